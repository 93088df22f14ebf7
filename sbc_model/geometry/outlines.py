"""Many polygons in two arrays, and their painting into masks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..support.kernels import kernel
from .box import Box

PRECISION = 100
"""Vertices are whole hundredths of a pixel, the grid that QuPath snaps to."""
TINY_AREA = 12
A_LAYER = 2**32
"""More than the pixels of any image that is painted."""


class Runs(NamedTuple):
    """Stretches of an image's rows, in the order in which they are painted."""

    rings: np.ndarray
    ends: np.ndarray
    """(runs, 2): the first pixel and the one after the last, counted row by row."""

    def fill(self, canvas: np.ndarray, values: np.ndarray) -> None:
        """Give each run its ring's value, on a canvas that is an array of its own."""
        _fill(canvas.reshape(-1), self.ends, values.take(self.rings))


@dataclass(frozen=True)
class Outlines:
    vertices: np.ndarray
    """(v, 2) int32 (x, y) in 1 / PRECISION pixels. Each ring ends with its first vertex."""
    starts: np.ndarray
    """(n + 1,) int32: ring i is vertices[starts[i] : starts[i + 1]]."""

    @classmethod
    def from_counts(cls, vertices: np.ndarray, counts: np.ndarray) -> Self:
        starts = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
        return cls(np.array(vertices, np.int32, order="C"), starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def none(cls) -> Self:
        return cls.from_counts(np.empty((0, 2)), np.empty(0, int))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        counts = np.concatenate([np.diff(part.starts) for part in parts])
        return cls.from_counts(np.concatenate([part.vertices for part in parts]), counts)

    def __getitem__(self, keep: np.ndarray) -> Self:
        """The rings at these indices, or where these booleans are true."""
        firsts = self.starts[:-1][keep]
        counts = self.starts[1:][keep] - firsts
        new_firsts = np.cumsum(counts) - counts
        rows = np.arange(counts.sum()) + np.repeat(firsts - new_firsts, counts)
        return self.from_counts(self.vertices.take(rows, axis=0), counts)

    @cached_property
    def _extents(self) -> np.ndarray:
        """(5, n): each ring's left, top, right, bottom and doubled area."""
        return _extents(self.vertices, self.starts)

    def touching(self, box: Box) -> np.ndarray:
        """The indices of the rings whose bounds touch `box`."""
        left, top, right, bottom, _ = self._extents
        x0, y0, x1, y1 = (side * PRECISION for side in box)
        return np.flatnonzero((left <= x1) & (right >= x0) & (top <= y1) & (bottom >= y0))

    def paint(self, values: np.ndarray, box: Box, step: float = 1.0) -> np.ndarray:
        """An image of `box` in which pixels, `step` wide, take the value of the ring around their centre."""
        canvas = np.zeros((box.height, box.width), values.dtype)
        self.runs(box, step).fill(canvas, values)
        return canvas

    def runs(self, box: Box, step: float = 1.0) -> Runs:
        """What `paint` fills. Smaller rings lie on top, and at a step of 1 or less no ring is left without a pixel."""
        left, top, _, _, doubled_areas = self._extents
        order = np.lexsort((left, top, -doubled_areas))  # which does not depend on that of the rings
        unit = float(step * PRECISION)
        tiny = (doubled_areas < 2 * TINY_AREA * unit**2) & (step <= 1)
        crossings = _crossings(self.vertices, self.starts, order, tiny, Box(*map(int, box)), unit)
        crossings.sort()  # now each two are the ends of a run
        layers = crossings[::2] // A_LAYER
        return Runs(order.take(layers // 2), crossings.astype(np.uint32).reshape(-1, 2))


@kernel
def _extents(vertices: np.ndarray, starts: np.ndarray) -> np.ndarray:
    extents = np.empty((5, len(starts) - 1), np.int64)
    for ring in range(len(starts) - 1):
        points = vertices[starts[ring] : starts[ring + 1]]
        left = right = last_x = np.int64(points[0, 0])
        top = bottom = last_y = np.int64(points[0, 1])
        twice = 0
        for v in range(len(points)):
            x, y = np.int64(points[v, 0]), np.int64(points[v, 1])
            left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
            twice += int((x + last_x) * (y - last_y))
            last_x, last_y = x, y
        extents[0, ring], extents[1, ring], extents[2, ring], extents[3, ring] = left, top, right, bottom
        extents[4, ring] = abs(twice)
    return extents


@kernel
def _crossings(
    vertices: np.ndarray, starts: np.ndarray, order: np.ndarray, tiny: np.ndarray, box: Box, unit: float
) -> np.ndarray:
    """The pixels at which edges cross the middles of rows, each plus its layer times A_LAYER.

    The rings, in `order`, have two layers each. The upper is for the one pixel that a tiny ring is sure of.
    """
    width, height = box.x1 - box.x0, box.y1 - box.y0
    rows = np.empty(len(vertices), np.int64)  # the first row below each vertex
    for v in range(len(vertices)):
        rows[v] = min(max(math.ceil(vertices[v, 1] / unit - 0.5) - box.y0, 0), height)
    most = 2 * len(order)
    for ring in order:
        for v in range(starts[ring], starts[ring + 1] - 1):
            most += abs(rows[v + 1] - rows[v])

    crossings, count = np.empty(most, np.int64), 0
    for place, ring in enumerate(order):
        first, last, layer = starts[ring], starts[ring + 1] - 1, 2 * place * A_LAYER
        sum_x = sum_y = 0.0
        for v in range(first, last):
            ax, ay, bx, by = vertices[v, 0], vertices[v, 1], vertices[v + 1, 0], vertices[v + 1, 1]
            sum_x, sum_y = sum_x + ax, sum_y + ay
            for row in range(min(rows[v], rows[v + 1]), max(rows[v], rows[v + 1])):
                x = ax + ((row + box.y0 + 0.5) * unit - ay) * (bx - ax) / (by - ay)
                column = min(max(math.ceil(x / unit - 0.5) - box.x0, 0), width)
                crossings[count] = layer + row * width + column
                count += 1
        if tiny[ring]:
            row = math.floor(sum_y / (last - first) / unit) - box.y0
            column = math.floor(sum_x / (last - first) / unit) - box.x0
            if 0 <= row < height and 0 <= column < width:
                crossings[count] = layer + A_LAYER + row * width + column
                crossings[count + 1] = crossings[count] + 1
                count += 2
    return crossings[:count]


@kernel
def _fill(pixels: np.ndarray, ends: np.ndarray, values: np.ndarray) -> None:
    for run in range(len(ends)):
        pixels[ends[run, 0] : ends[run, 1]] = values[run]
