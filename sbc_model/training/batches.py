"""Batches of augmented tiles. A batch depends only on its seed, so a resumed run sees what it would have seen."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from ..datasets.samples import Sample
from ..support.errors import LabelError
from .augment import Colouring, Discs, Optics, graft, random_colouring, random_discs, random_optics, refocus, restain
from .placing import Placer
from .recipe import Augmentation, Recipe
from .shelf import Placements, Shelf, Tiles


class BatchMaker:
    def __init__(self, samples: Sequence[Sample], recipe: Recipe, mpp: float, device: torch.device) -> None:
        self.samples, self.recipe, self.device = samples, recipe, device
        self.chances = _chances(samples, recipe.shares) if recipe.shares else None
        self.shelf = Shelf(samples, device)
        self.placer = Placer(samples, self.shelf.sizes, mpp)
        self.compiled = torch.compile(_render, dynamic=False) if recipe.compile else _render

    def __call__(self, seed: tuple[int, ...]) -> Tiles:
        rng = np.random.default_rng(seed)
        return self.tiles(self.draw(self.recipe.batch, rng), self.recipe.crop, self.recipe.augmentation, rng, True)

    def batch(self, count: int, rng: np.random.Generator) -> Tiles:
        """Like those of training, but of any size."""
        return self.tiles(self.draw(count, rng), self.recipe.crop, self.recipe.augmentation, rng)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Indices of images."""
        if self.chances is None:
            return rng.choice(len(self.samples), count)
        # Evenly spaced draws give every batch about its share of each source, so no term of the loss rests on one tile.
        draws = (rng.permutation(count) + rng.random(count)) / count
        return np.searchsorted(self.chances.cumsum()[:-1], draws, "right")

    def tiles(
        self, images: np.ndarray, side: int, settings: Augmentation, rng: np.random.Generator, compiled: bool = False
    ) -> Tiles:
        """A random tile of each of `images`."""
        count, device = len(images), self.shelf.device

        def sent(arrays: Iterable[np.ndarray]) -> list[Tensor]:
            return [torch.from_numpy(values.astype(np.float32, "C")).to(device, non_blocking=True) for values in arrays]

        indices = torch.from_numpy(images).to(device, non_blocking=True)
        placements = Placements(indices, *sent(self.placer.place(images, side, settings, rng)))
        colouring = Colouring(*sent(random_colouring(count, settings.stain, rng))) if settings.stain else None
        optics = Optics(*sent(random_optics(count, settings, rng)))
        generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
        grain = torch.randn(3, side, side, generator=generator, device=device)
        discs = Discs(*sent(random_discs(count, side, settings.graft, rng))) if settings.graft else None
        tiles = (self.compiled if compiled else _render)(self.shelf, placements, colouring, optics, grain, discs)
        return tiles.to(self.device)


def _render(
    shelf: Shelf,
    placements: Placements,
    colouring: Colouring | None,
    optics: Optics,
    grain: Tensor,
    discs: Discs | None,
) -> Tiles:
    tiles = shelf.cut(placements, grain.shape[-1])
    rgb = restain(tiles.rgb, colouring) if colouring else tiles.rgb
    tiles = tiles._replace(rgb=refocus(rgb, optics, grain).round().clamp(0, 255))
    return graft(tiles, discs, shelf.ids) if discs else tiles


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
