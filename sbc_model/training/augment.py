"""Random changes to a batch of tiles. Their few numbers are drawn on the host; the pixels change on the device."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..datasets.samples import UNKNOWN
from ..support.stains import MIX, UNMIX
from .recipe import Augmentation
from .shelf import Tiles

LUMA = np.array([0.299, 0.587, 0.114])
DARKEST = 0.02
BLUR_RADIUS = 3
GRAFT_RADII = 24, 96


class Colouring(NamedTuple):
    """By tile: other amounts and hues of the stains, then another scanner's saturation, contrast, cast and gamma."""

    stains: Tensor
    scanner: Tensor
    contrast: Tensor
    cast: Tensor
    gamma: Tensor


class Optics(NamedTuple):
    """By tile."""

    taps: Tensor
    """Of a Gaussian blur."""
    blur: Tensor
    """The share of the blurred tile: 1 blurs, and under 0 sharpens."""
    noise: Tensor


class Discs(NamedTuple):
    """By tile. One with no radius is no patch."""

    x: Tensor
    y: Tensor
    radius: Tensor


def random_colouring(count: int, strength: float, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    strengths = strength * np.sqrt(rng.random((count, 1, 1)))
    amounts, cast = strengths * rng.uniform(-1, 1, (2, count, 3, 1))
    saturation, contrast, brightness, gamma = strengths * rng.uniform(-1, 1, (4, count, 1, 1))
    stains = np.exp(0.5 * amounts) * (MIX + 0.06 * strengths * rng.standard_normal((count, 3, 3)))
    scanner = (1 + 0.3 * contrast) * ((1 + 0.4 * saturation) * np.eye(3) - 0.4 * saturation * LUMA)
    return (UNMIX @ stains).mT, scanner, 0.3 * contrast, 0.1 * brightness + 0.04 * cast, np.exp(0.3 * gamma)


def restain(rgb: Tensor, colouring: Colouring) -> Tensor:
    stains, scanner, contrast, cast, gamma = (values[..., None] for values in colouring)
    light = _mixed(stains, (rgb / 255).clamp(min=DARKEST).log()).exp()
    light = _mixed(scanner, light) - contrast * light.mean((1, 2, 3), keepdim=True) + cast
    return 255 * light.clamp(0, 1) ** gamma


def _mixed(matrices: Tensor, channels: Tensor) -> Tensor:
    first, second, third = (matrices[:, :, index, None] * channels[:, index, None] for index in range(3))
    return first + second + third


def random_optics(count: int, settings: Augmentation, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    taps = np.exp(-0.5 * (np.arange(-BLUR_RADIUS, BLUR_RADIUS + 1) / rng.uniform(0.3, 1.5, (count, 1))) ** 2)
    draws = rng.random(count)
    blur = np.select([draws < settings.blur, draws < 2 * settings.blur], [1, -rng.uniform(0, 1.2, count)])
    return taps / taps.sum(1, keepdims=True), blur, settings.noise * rng.uniform(-1, 1, count).clip(0)


def refocus(rgb: Tensor, optics: Optics, grain: Tensor) -> Tensor:
    """`grain` is normal noise, in the shape of `rgb`."""
    kernels = optics.taps.repeat_interleave(3, 0)[:, None, None]
    planes = torch.nn.functional.pad(rgb.flatten(0, 1)[None], (BLUR_RADIUS,) * 4, "replicate")
    for kernel in (kernels, kernels.mT):
        planes = torch.nn.functional.conv2d(planes, kernel, groups=len(kernels))
    return rgb.lerp(planes.view_as(rgb), optics.blur.view(-1, 1, 1, 1)) + optics.noise.view(-1, 1, 1, 1) * grain


def random_discs(count: int, side: int, share: float, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return *rng.uniform(0, side, (2, count)), rng.uniform(*GRAFT_RADII, count) * (rng.random(count) < share)


def graft(tiles: Tiles, discs: Discs, ids: int) -> Tiles:
    """Put a round patch of one tile, with its labels, into the next, so that a class cannot rest on context alone."""
    donors = Tiles(*(values.roll(1, 0) for values in tiles))
    x, y, radius = (values.view(-1, 1, 1) for values in discs)
    steps = torch.arange(tiles.rgb.shape[-1], device=x.device)
    patch = (steps - x) ** 2 + (steps[:, None] - y) ** 2 < radius**2
    # The donor's nuclei come whole, and the host's that they cut are no longer labels.
    patch = patch | _whole_nuclei(donors.instances, patch, ids)
    cut = _whole_nuclei(tiles.instances, patch, ids)
    hosts = tiles._replace(
        instances=tiles.instances.masked_fill(cut, UNKNOWN),
        allowed=tiles.allowed * ~cut,
        outlined=tiles.outlined & ~cut,
    )
    return Tiles(*(new.where(patch if new.ndim == 3 else patch[:, None], old) for new, old in zip(donors, hosts)))


def _whole_nuclei(instances: Tensor, patch: Tensor, ids: int) -> Tensor:
    """The pixels of the nuclei that `patch` touches. No id is as high as `ids`."""
    rows = instances.clamp(min=0).flatten(1).long()
    touched = patch.new_zeros(len(rows), ids).scatter(1, rows * patch.flatten(1), True)
    return touched.gather(1, rows).view_as(patch) & (instances > 0)
