"""Whether a trained model still finds the nuclei that the model it started from did."""

from collections.abc import Sequence

import numpy as np
import torch

from ..datasets.samples import Sample
from ..inference.nuclei import find_in_image
from ..inference.predictor import Predictor
from ..model import Model

LEAST_KEPT = 0.5
IMAGES = 12
FEWEST_NUCLEI = 20
"""With fewer in the images that are looked at, nothing can be told."""
MUCH_BACKGROUND = 0.25


def why_lost(start: Model, trained: Model, samples: Sequence[Sample], device: torch.device) -> str | None:
    """The cause, if `trained` has lost most of the nuclei that `start` finds in some of the training images."""
    spread = np.unique(np.linspace(0, len(samples) - 1, IMAGES).astype(int))
    images = [samples[index].at_scale(start.spec.mpp) for index in spread]
    before, after = _centres(start, images, device), _centres(trained, images, device)
    had, has = sum(map(len, before)), sum(map(len, after))
    if had < FEWEST_NUCLEI or has >= LEAST_KEPT * had:
        return None
    loss = f"it finds {has:,} nuclei where the starting model finds {had:,}"
    background = sum(np.count_nonzero(image.instances[at[:, 1], at[:, 0]] == 0) for image, at in zip(images, before))
    if background < MUCH_BACKGROUND * had:
        return f"{loss}. The labels do not explain it, so lower the recipe's learning_rate"
    return (
        f"{loss}, because the labels call {background / had:.0%} of those background. "
        "Label every nucleus in the areas that you have enclosed, or make the areas smaller"
    )


def _centres(model: Model, images: Sequence[Sample], device: torch.device) -> list[np.ndarray]:
    """By image, the (x, y) pixel of each nucleus."""
    with Predictor(model, device) as predictor:
        found = [find_in_image(predictor, image.rgb, image.mpp) for image in images]
    return [(nuclei.evidence.centres_um / image.mpp).astype(int) for nuclei, image in zip(found, images)]
