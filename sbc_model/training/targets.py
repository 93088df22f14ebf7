"""What each pixel should be, worked out on the training device."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..spec import OFFSET_UNIT
from .batches import Batch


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


def make_targets(batch: Batch) -> Targets:
    rows = batch.instances.clamp(min=0)

    def look_up(table: Tensor) -> Tensor:
        return table.index_select(0, rows.flatten()).view(rows.shape)

    labelled = batch.instances > 0
    nucleus = labelled & look_up(batch.outlined)
    ids = rows * nucleus
    x, y, area = (look_up(column) for column in batch.geometry.T.contiguous())
    down, right = (torch.arange(size, device=rows.device) for size in rows.shape[1:])
    return Targets(
        nucleus=nucleus,
        point=labelled & ~nucleus,
        known=nucleus | (batch.instances == 0),
        boundary=_meets_another(ids, 1, background_counts=True),
        crowded=nucleus & _meets_another(ids, 3, background_counts=False),
        offsets=torch.stack([y - down[:, None], x - right], 1) / OFFSET_UNIT,
        area=area,
        allowed=look_up(batch.allowed) * labelled,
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
