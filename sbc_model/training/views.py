"""What is fitted to the nuclei that a trained network finds in whole training images.

The network knows those images too well. Restained and resized, they are more like the ones that it will meet.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..inference.classifying import Evidence, embedding_columns
from ..inference.nuclei import find_in_image
from ..inference.predictor import Predictor
from ..model import Classifier
from ..spec import EMBEDDING_SIZE, EMBEDDING_UNIT, TILE, ClassifierSpec, ModelSpec
from ..support.errors import SbcError
from .batches import BatchMaker
from .recipe import ClassifierFit
from .regression import fit_classifier, inputs_of

LARGEST_VIEW = 800
"""Pixels a side."""
FEWEST_NUCLEI = 20
"""For a view's mean embedding to say something of its tissue."""
FAMILIAR_MARGIN = 1.15
"""Tissue is strange this many times farther out than 99% of the views."""


class View(NamedTuple):
    evidence: Evidence
    labels: np.ndarray
    """For each nucleus, the bits of the classes that it may be; 0 if it has no label."""
    tiles: float
    """Its area."""


def view_of(
    image: int, maker: BatchMaker, predictor: Predictor, settings: ClassifierFit, rng: np.random.Generator
) -> View:
    sample, mpp = maker.samples[image], predictor.model.spec.mpp
    side = min(round(min(sample.rgb.shape[:2]) * sample.mpp / mpp), LARGEST_VIEW)
    tiles = maker.tiles(np.array([image]), side, settings.augmentation, rng)
    evidence = find_in_image(predictor, tiles.rgb[0].permute(1, 2, 0).byte().contiguous().cpu().numpy()).evidence
    x, y = (evidence.centres_um / mpp).astype(int).T
    return View(evidence, tiles.allowed[0].cpu().numpy()[y, x], (side / TILE) ** 2)


def fit_to_views(
    views: Sequence[View], spec: ModelSpec, settings: ClassifierFit, rng: np.random.Generator
) -> Classifier:
    labels = np.concatenate([view.labels for view in views])
    known = labels > 0
    if not known.any():
        raise SbcError("the network finds no labelled nucleus to fit the classifier on; train it for longer")
    inputs = np.concatenate([inputs_of(view.evidence, settings.neighbourhoods_um) for view in views])[known]
    # As in the network's training, a view counts for one tile, however large it is.
    importance = np.concatenate([np.full(len(view.labels), 1 / view.tiles) for view in views])[known]
    # Some nuclei are given the neighbours of others, so that the classifier does not lean on them alone.
    strays = np.flatnonzero(rng.random(len(inputs)) < settings.strays)
    inputs[strays, 1:] = inputs[rng.permutation(strays), 1:]
    if not settings.embedding:
        inputs[..., embedding_columns(len(spec.classes))] = 0  # a trait that never varies gets no weight
    classifier_spec = ClassifierSpec(
        classes=spec.classes, neighbourhoods_um=settings.neighbourhoods_um, sure=settings.sure
    )
    return fit_classifier(classifier_spec, inputs, labels[known], importance, settings.penalty)


def fit_familiar(views: Sequence[View]) -> np.ndarray | None:
    """`Model.familiar`, by the Mahalanobis distance among the views' mean embeddings; nothing if they are too few."""
    embeddings = [view.evidence.embeddings for view in views if len(view.labels) >= FEWEST_NUCLEI]
    if len(embeddings) < 3 * EMBEDDING_SIZE:
        return None
    means = np.array([values.mean(0) for values in embeddings]) / EMBEDDING_UNIT
    centre = means.mean(0)
    whiten = np.linalg.inv(np.linalg.cholesky(np.cov(means.T) + 0.01 * np.eye(EMBEDDING_SIZE)))
    limit = FAMILIAR_MARGIN * np.percentile(np.linalg.norm((means - centre) @ whiten.T, axis=1), 99)
    return (np.column_stack([whiten, -whiten @ centre]) / limit).astype(np.float32)
