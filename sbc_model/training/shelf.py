"""All the training images end to end on one device, so that a whole batch of tiles is cut from them at once."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from ..datasets.samples import UNKNOWN, Sample

BYTES_A_PIXEL = 8
MOST_OF_A_GPU = 0.5
"""The share of its free memory that the images may take. Larger sets stay on the host."""


class Tiles(NamedTuple):
    """Pixels and their labels. Each is (tile, y, x) unless it says otherwise."""

    rgb: Tensor
    """(tile, 3, y, x), from 0 to 255."""
    instances: Tensor
    """UNKNOWN, 0 for background, or a nucleus's id."""
    to_centre: Tensor
    """(tile, 2, y, x): pixels down and right to the centre of the whole nucleus."""
    area: Tensor
    """Of the whole nucleus."""
    allowed: Tensor
    """The bits of the classes that the pixel may be, or 0."""
    outlined: Tensor

    def to(self, device: torch.device) -> "Tiles":
        return Tiles(*(values.to(device) for values in self))


class Placements(NamedTuple):
    """Where each tile lies in its image."""

    image: Tensor
    origin: Tensor
    """(tile, 2): the x and y of its first pixel."""
    to_image: Tensor
    """(tile, 2, 2): from a step in the tile to one in the image, both as x and y."""


class Shelf:
    def __init__(self, samples: Sequence[Sample], device: torch.device) -> None:
        self.sizes = np.array([sample.rgb.shape[1::-1] for sample in samples])
        """By image: its width and height."""
        ends = self.sizes.prod(1).cumsum()
        self.device = device = _with_room_for(int(ends[-1]) * BYTES_A_PIXEL, device)
        starts = ends - self.sizes.prod(1)
        self.layout = torch.from_numpy(np.column_stack([starts, self.sizes])).to(device)
        # A pixel's three colours share one number, which is fetched in one step.
        self.colours, self.instances = torch.empty(2, int(ends[-1]), dtype=torch.int32, device=device)
        tables, self.ids = [], 0
        for sample, start, end in zip(samples, starts, ends):
            self.colours[start:end] = torch.from_numpy(cv2.cvtColor(sample.rgb, cv2.COLOR_RGB2RGBA).view("<i4").ravel())
            ids = torch.tensor(sample.instances.ravel(), device=device)
            self.instances[start:end] = torch.where(ids > 0, ids + self.ids, ids)
            tables.append((*sample.geometry.T.astype(np.float32), sample.allowed, sample.outlined))
            self.ids += len(sample.allowed)
        columns = (torch.from_numpy(np.concatenate(column)).to(device) for column in zip(*tables))
        self.x, self.y, self.area, self.allowed, self.outlined = columns

    def cut(self, placements: Placements, side: int) -> Tiles:
        """Past an image's edge, its pixels are mirrored and its labels are unknown."""
        start, width, height = self.layout[placements.image].T[..., None, None]
        (a, b), (c, d) = placements.to_image.permute(1, 2, 0)[..., None, None]
        x0, y0 = placements.origin.T[..., None, None]
        steps = torch.arange(side, device=self.device)
        x, y = x0 + a * steps + b * steps[:, None], y0 + c * steps + d * steps[:, None]

        column, row = x.round().long(), y.round().long()
        inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
        instances = torch.where(inside, self.instances.take((start + row * width + column) * inside), UNKNOWN)
        ids = instances.clamp(min=0).long()
        right, down, scale = self.x.take(ids) - x, self.y.take(ids) - y, a * d - b * c
        return Tiles(
            rgb=self._colours_at(_mirrored(x, width), _mirrored(y, height), start, width),
            instances=instances,
            to_centre=torch.stack([(a * down - c * right) / scale, (d * right - b * down) / scale], 1),
            area=self.area.take(ids) / scale.abs(),
            allowed=self.allowed.take(ids) * (ids > 0),
            outlined=self.outlined.take(ids) & (ids > 0),
        )

    def cut_upright(self, image: int, x: int, y: int, side: int) -> Tiles:
        """One tile, as it is."""
        placement = torch.tensor([image]), torch.tensor([[x, y]]).float(), torch.eye(2)[None]
        return self.cut(Placements(*(values.to(self.device) for values in placement)), side)

    def _colours_at(self, x: Tensor, y: Tensor, start: Tensor, width: Tensor) -> Tensor:
        """Bilinear."""
        shifts = torch.arange(0, 24, 8, dtype=torch.int32, device=self.device).view(3, 1, 1)
        columns, rows = (x.long(), x.ceil().long()), (start + y.long() * width, start + y.ceil().long() * width)

        def along(row: Tensor) -> Tensor:
            left, right = ((self.colours.take(row + column)[:, None] >> shifts & 255).float() for column in columns)
            return left.lerp(right, x.frac()[:, None])

        return along(rows[0]).lerp(along(rows[1]), y.frac()[:, None])


def _mirrored(position: Tensor, size: Tensor) -> Tensor:
    folded = size - 0.5 - ((position + 0.5) % (2 * size) - size).abs()
    return folded.clamp(min=0).minimum(size - 1)


def _with_room_for(size: int, device: torch.device) -> torch.device:
    fits = device.type == "cuda" and size < MOST_OF_A_GPU * torch.cuda.mem_get_info(device)[0]
    return device if fits else torch.device("cpu")
