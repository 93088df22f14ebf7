"""From a trained network to a whole model: its embedding, its ranges for int8, and its classifier."""

import logging
import math
from dataclasses import replace

import numpy as np
import torch

from ..inference.calibration import calibrate
from ..inference.predictor import Predictor
from ..model import Model
from ..network.sbc import SBCUNet3Plus
from ..network.weights import weights_of
from ..spec import EMBEDDING_SIZE, EMBEDDING_STRIDE, ModelSpec
from .batches import BatchMaker
from .shelf import Tiles
from .views import fit_familiar, fit_to_views, view_of

CALIBRATION_TILES = 96

log = logging.getLogger("sbc_wsi")


def finish(spec: ModelSpec, network: SBCUNet3Plus, maker: BatchMaker, most_tiles: float = math.inf) -> Model:
    recipe, device = maker.recipe, network.mean.device
    batch = maker.batch(int(min(CALIBRATION_TILES, most_tiles)), np.random.default_rng(recipe.seed))
    fit_embedder(network.eval(), batch)
    model = Model(spec, weights_of(network))
    model = replace(model, ranges=calibrate(model, batch.rgb))
    shifts = np.array([recipe.class_bias.get(name, 0.0) for name in spec.class_names], np.float32)
    if not recipe.classifier:
        return replace(model, weights={**model.weights, "class_head.bias": model.weights["class_head.bias"] + shifts})
    log.info("Fitting the classifier")
    settings, rng = recipe.classifier, np.random.default_rng(recipe.seed)
    with Predictor(model, device) as predictor:
        draws = zip(maker.draw(settings.views, rng), rng.spawn(settings.views))
        views = list(predictor.each(lambda draw: view_of(draw[0], maker, predictor, settings, draw[1]), draws))
    classifier = fit_to_views(views, spec, settings, rng)
    return replace(model, classifier=replace(classifier, bias=classifier.bias + shifts), familiar=fit_familiar(views))


@torch.no_grad()
def fit_embedder(network: SBCUNet3Plus, batch: Tiles) -> None:
    """Make the embedding the principal components of the network's features at the batch's nuclei."""
    middle = slice(EMBEDDING_STRIDE // 2, None, EMBEDDING_STRIDE)
    in_nucleus = batch.instances[:, middle, middle] > 0
    if in_nucleus.sum() < 2 * EMBEDDING_SIZE:
        in_nucleus[:] = True
    rows = []
    for tiles, chosen in zip(batch.rgb.split(4), in_nucleus.split(4)):
        features = network.features(tiles)
        rows.append(network.embedder.joined(features.embedded).permute(0, 2, 3, 1)[chosen].cpu())
    values = torch.cat(rows).double()

    mean, spread = values.mean(0), values.std(0)
    spread += 0.1 * spread.mean() + 1e-6  # so that a channel that hardly ever fires is not blown up
    variances, directions = torch.linalg.eigh(((values - mean) / spread).T.cov())
    variances, directions = variances.flip(0)[:EMBEDDING_SIZE], directions.flip(1)[:, :EMBEDDING_SIZE]
    # Every component gets a variance of one, so that each makes full use of its byte.
    matrix = directions.T / spread / variances.clamp(min=1e-2).sqrt()[:, None]
    matrix = torch.nn.functional.pad(matrix, (0, 0, 0, EMBEDDING_SIZE - len(matrix)))
    network.embedder.project_by(matrix, -matrix @ mean)
