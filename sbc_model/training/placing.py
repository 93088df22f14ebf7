"""Where random tiles lie in their images, and how they are turned, flipped and stretched."""

import math
from collections.abc import Sequence

import numpy as np

from ..datasets.samples import Sample
from .recipe import Augmentation


class Placer:
    def __init__(self, samples: Sequence[Sample], sizes: np.ndarray, mpp: float) -> None:
        self.sizes = sizes
        scales, centres, ladders = zip(*((mpp / s.mpp, s.geometry[s.ids, :2], _ladder(s)) for s in samples))
        self.scales = np.array(scales)
        """By image: its pixels to one at the model's scale."""
        self.has_nuclei = np.array([len(ladder) > 0 for ladder in ladders])
        self.centres = np.concatenate(centres)
        self.ladder = np.concatenate([image + ladder for image, ladder in enumerate(ladders)])
        """A number drawn between an image's index and the next falls on the rung of one of its nuclei."""

    def place(
        self, images: np.ndarray, side: int, settings: Augmentation, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `origin` and `to_image` of `Placements`."""
        to_image = np.linalg.inv(_random_linear_maps(len(images), settings, rng)) * self.scales[images, None, None]
        centres = self._random_centres(images, side * self.scales[images, None], settings.balance, rng)
        return centres - to_image.sum(2) * (side - 1) / 2, to_image

    def _random_centres(
        self, images: np.ndarray, sides: np.ndarray, balance: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Centres that keep upright squares of `sides` inside their images, where they fit."""
        sizes = self.sizes[images]
        inset = sides / 4 * (sizes.min(1, keepdims=True) > 1.5 * sides)
        centres = inset + rng.random(sizes.shape) * (sizes - 2 * inset)
        on_nuclei = (rng.random(len(images)) < balance) & self.has_nuclei[images]
        nuclei = np.searchsorted(self.ladder, images[on_nuclei] + rng.random(on_nuclei.sum()), "right")
        centres[on_nuclei] = self.centres[nuclei] + rng.uniform(-0.4, 0.4, (len(nuclei), 2)) * sides[on_nuclei]
        border = np.minimum(sides, sizes) / 2
        return np.round(np.clip(centres, border, sizes - border)) - 0.5


def _ladder(sample: Sample) -> np.ndarray:
    """A rung for each nucleus, rising to exactly 1, on which each class has the same room."""
    _, labels, counts = np.unique(sample.allowed[sample.ids], return_inverse=True, return_counts=True)
    rungs = np.cumsum(1 / counts[labels])
    return rungs / rungs.max(initial=1)


def _random_linear_maps(count: int, settings: Augmentation, rng: np.random.Generator) -> np.ndarray:
    angles = rng.uniform(0, 2 * math.pi, count) if settings.rotate else rng.integers(4, size=count) * math.pi / 2
    zoom, stretch = np.exp(rng.uniform(-1, 1, (count, 2)) * (settings.zoom, settings.stretch)).T
    turns = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]]).transpose(2, 0, 1)
    scales = np.column_stack([zoom * stretch * rng.choice([-1, 1], count), zoom / stretch])
    return scales[..., None] * turns
