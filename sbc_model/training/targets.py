"""What each pixel should be, worked out on the training device."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..spec import OFFSET_UNIT
from .shelf import Tiles


class Targets(NamedTuple):
    """Each is (batch, y, x) unless it says otherwise."""

    nucleus: Tensor
    """Inside an outline."""
    point: Tensor
    known: Tensor
    """Inside an outline or known to be background: only here are shapes taught."""
    boundary: Tensor
    """The paper's target: a neighbour has another label."""
    crowded: Tensor
    """Inside a nucleus, and near another."""
    offsets: Tensor
    """(batch, 2, y, x): down and right to the nucleus's centre."""
    area: Tensor
    allowed: Tensor
    """The bits of the classes that the pixel may be, or 0."""


def make_targets(tiles: Tiles) -> Targets:
    nucleus = tiles.outlined
    ids = tiles.instances * nucleus
    return Targets(
        nucleus=nucleus,
        point=(tiles.instances > 0) & ~nucleus,
        known=nucleus | (tiles.instances == 0),
        boundary=_meets_another(ids, 1, background_counts=True),
        crowded=nucleus & _meets_another(ids, 3, background_counts=False),
        offsets=tiles.to_centre / OFFSET_UNIT,
        area=tiles.area,
        allowed=tiles.allowed,
    )


def _meets_another(ids: Tensor, distance: int, background_counts: bool) -> Tensor:
    """Whether any of the eight pixels at `distance` has another id."""
    height, width = ids.shape[1:]
    padded = torch.nn.functional.pad(ids, (distance,) * 4, "replicate")
    meets = torch.zeros_like(ids, dtype=torch.bool)
    for y in (0, distance, 2 * distance):
        for x in (0, distance, 2 * distance):
            other = padded[:, y : y + height, x : x + width]
            meets = meets | ((other != ids) if background_counts else (other != ids) & (other > 0))
    return meets
