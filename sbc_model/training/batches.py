"""Batches of augmented tiles. A batch depends only on its seed, so a resumed run sees what it would have seen."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..datasets.samples import UNKNOWN, Sample
from ..support.errors import LabelError
from .augment import Crop, random_crop
from .recipe import Recipe

GRAFT_RADII = 24, 96


class Batch(NamedTuple):
    rgb: Tensor
    """(batch, y, x, 3) uint8."""
    instances: Tensor
    """(batch, y, x): UNKNOWN, 0, or a row of the three tables below."""
    geometry: Tensor
    allowed: Tensor
    outlined: Tensor


def collate(samples: Sequence[Sample], crops: Sequence[Crop]) -> Batch:
    firsts = np.cumsum([0] + [len(sample.allowed) for sample in samples], dtype=np.int32)
    arrays = (
        np.stack([crop.rgb for crop in crops]),
        np.stack([crop.instances + (crop.instances > 0) * first for crop, first in zip(crops, firsts)]),
        np.concatenate([crop.geometry for crop in crops], dtype=np.float32),
        np.concatenate([sample.allowed for sample in samples]),
        np.concatenate([sample.outlined for sample in samples]),
    )
    return Batch(*map(torch.from_numpy, arrays))


def graft(batch: Batch, share: float, rng: np.random.Generator) -> None:
    """Put a round patch of one tile, with its labels, into another, so that a class cannot rest on context alone."""
    rgb, instances = batch.rgb.numpy(), batch.instances.numpy()
    donor_rgb, donor_instances = np.roll(rgb, 1, 0), np.roll(instances, 1, 0)
    size = rgb.shape[1]
    y, x = np.ogrid[:size, :size]
    for tile in np.flatnonzero(rng.random(len(rgb)) < share):
        centre, radius = rng.uniform(0, size, 2), rng.uniform(*GRAFT_RADII)
        patch = np.hypot(y - centre[0], x - centre[1]) < radius
        # The donor's nuclei come whole, and the host's that they cut are no longer labels.
        patch |= _whole_nuclei(donor_instances[tile], patch)
        instances[tile][_whole_nuclei(instances[tile], patch)] = UNKNOWN
        instances[tile][patch] = donor_instances[tile][patch]
        rgb[tile][patch] = donor_rgb[tile][patch]


def _whole_nuclei(instances: np.ndarray, patch: np.ndarray) -> np.ndarray:
    return (instances > 0) & np.isin(instances, instances[patch])


class BatchMaker:
    def __init__(self, samples: Sequence[Sample], recipe: Recipe, mpp: float) -> None:
        self.samples, self.recipe, self.mpp = samples, recipe, mpp
        self.chances = _chances(samples, recipe.shares) if recipe.shares else None

    def __call__(self, seed: tuple[int, ...]) -> Batch:
        return self.batch(self.recipe.batch, np.random.default_rng(seed))

    def batch(self, tiles: int, rng: np.random.Generator) -> Batch:
        recipe, samples = self.recipe, self.draw(tiles, rng)
        batch = collate(samples, [random_crop(s, recipe.crop, self.mpp, recipe.augmentation, rng) for s in samples])
        if recipe.augmentation.graft:
            graft(batch, recipe.augmentation.graft, rng)
        return batch

    def draw(self, count: int, rng: np.random.Generator) -> list[Sample]:
        if self.chances is None:
            return [self.samples[index] for index in rng.choice(len(self.samples), count)]
        # Evenly spaced draws give every batch about its share of each source, so no term of the loss rests on one tile.
        draws = (rng.permutation(count) + rng.random(count)) / count
        return [self.samples[index] for index in np.searchsorted(self.chances.cumsum()[:-1], draws, "right")]


def _chances(samples: Sequence[Sample], shares: dict[str, float]) -> np.ndarray:
    """A kind that has a share of its own counts as a source."""
    sources = [sample.kind if sample.kind and sample.kind in shares else sample.source for sample in samples]
    counts = Counter(sources)
    if counts.keys() != shares.keys() or not any(shares.values()):
        raise LabelError(
            f"the recipe has shares for {', '.join(sorted(shares))}, "
            f"but the data's sources are {', '.join(sorted(counts))}"
        )
    chances = np.array([shares[source] / counts[source] for source in sources])
    return chances / chances.sum()
