"""Parting nuclei by votes: each pixel follows the offsets, votes where it lands, and joins the nearest peak."""

import math

import numpy as np

from ..spec import OFFSET_UNIT, ONE, Decoding
from ..support.kernels import kernel

HOPS = 3
LONGEST_HOP = 21
PIXEL = int(ONE / OFFSET_UNIT)
"""A blended offset of one pixel."""
CELL = 2
"""Votes are counted in squares of this many pixels a side."""
CAPTURE = 4
"""A peak collects the votes within this many cells; also the padding of the grid of cells."""
SMOOTHING = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1])
REACH = HOPS * LONGEST_HOP + CELL * (3 * CAPTURE + 3)
"""Rival peaks lie within two captures, and each depends on its rivals in turn and on the smoothing."""


def part_by_votes(nucleus: np.ndarray, offsets: np.ndarray, decoding: Decoding) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and the (y, x) of each one's peak."""
    height, width = nucleus.shape
    inside, hops = nucleus > int(decoding.foreground * ONE), np.empty((height, width), np.int32)
    _hops(inside, offsets.reshape(height, 2 * width), hops)

    rows, columns = (math.ceil(size / CELL) + 2 * CAPTURE for size in (height, width))
    pixels = np.flatnonzero(inside)
    cells, votes = np.empty(len(pixels), np.int32), np.zeros((rows, columns), np.int32)
    _vote(pixels, hops.ravel(), width, columns, cells, votes.ravel())

    voted = np.column_stack(np.divmod(np.flatnonzero(votes > 0), columns))
    smooth, is_peak = np.zeros_like(votes), np.zeros(len(voted), bool)
    _smooth(votes, voted, smooth)
    _mark_peaks(smooth, voted, int(SMOOTHING.max() * decoding.min_votes), decoding.peak_radius // CELL, is_peak)
    peaks = voted[is_peak]

    owners = np.zeros_like(votes)
    _capture(peaks, owners)
    labels = hops  # which is 0 on the background already, and so saves a pass over the window
    _look_up(pixels, cells, owners.ravel(), labels.ravel())
    return labels, (peaks - CAPTURE) * CELL


@kernel
def _hops(inside: np.ndarray, offsets: np.ndarray, hops: np.ndarray) -> None:
    """How far one hop takes each pixel, along the flattened image. A pixel that lands on background stays there."""
    height, width = inside.shape
    for y in range(height):
        for x in range(width):
            down = min(max(_whole_pixels(offsets[y, 2 * x]), -y), height - 1 - y)
            right = min(max(_whole_pixels(offsets[y, 2 * x + 1]), -x), width - 1 - x)
            hops[y, x] = (down * width + right) * inside[y, x]


@kernel
def _whole_pixels(offset: int) -> int:
    return min(max((offset + PIXEL // 2) // PIXEL, -LONGEST_HOP), LONGEST_HOP)


@kernel
def _vote(pixels: np.ndarray, hops: np.ndarray, width: int, columns: int, cells: np.ndarray, votes: np.ndarray) -> None:
    """Count the votes in each cell, and note the cell of each of `pixels`. All indices are flat."""
    for index in range(len(pixels)):
        place = pixels[index]
        for _ in range(HOPS):
            place += hops[np.uint64(place)]  # an unsigned index is not checked for counting from the end
        cells[index] = place
    for index in range(len(pixels)):
        y = np.int32((cells[index] + 0.5) * (1 / width))  # many times as fast as dividing integers
        x = cells[index] - y * width
        cells[index] = (y // CELL + CAPTURE) * columns + x // CELL + CAPTURE
    for index in range(len(pixels)):
        votes[np.uint32(cells[index])] += 1


@kernel
def _smooth(votes: np.ndarray, voted: np.ndarray, smooth: np.ndarray) -> None:
    """Few cells have votes, so it is quicker to spread theirs than to gather for every cell."""
    side = len(SMOOTHING)
    for index in range(len(voted)):
        row, column = voted[index, 0], voted[index, 1]
        count = votes[row, column]
        for down in range(side):
            for right in range(side):
                smooth[row + down - side // 2, column + right - side // 2] += count * SMOOTHING[down, right]


@kernel
def _mark_peaks(smooth: np.ndarray, voted: np.ndarray, fewest: int, radius: int, is_peak: np.ndarray) -> None:
    for index in range(len(voted)):
        row, column = voted[index, 0], voted[index, 1]
        # The small square first, since it rules most cells out cheaply.
        if smooth[row, column] > fewest and _is_highest(smooth, row, column, min(radius, 1)):
            is_peak[index] = _is_highest(smooth, row, column, radius)


@kernel
def _is_highest(smooth: np.ndarray, row: int, column: int, radius: int) -> bool:
    """Of cells that are equally high, the first is the highest."""
    own = smooth[row, column]
    for y in range(row - radius, row + radius + 1):
        for x in range(column - radius, column + radius + 1):
            earlier = y < row or (y == row and x < column)
            if smooth[y, x] > own or (earlier and smooth[y, x] == own):
                return False
    return True


@kernel
def _capture(peaks: np.ndarray, owners: np.ndarray) -> None:
    """Give each cell the label of the nearest peak within CAPTURE; of two as near, the later."""
    for index in range(len(peaks)):
        row, column = peaks[index, 0], peaks[index, 1]
        for y in range(row - CAPTURE, row + CAPTURE + 1):
            for x in range(column - CAPTURE, column + CAPTURE + 1):
                rival, nearest = owners[y, x] - 1, CAPTURE**2
                if rival >= 0:
                    nearest = (y - peaks[rival, 0]) ** 2 + (x - peaks[rival, 1]) ** 2
                if (y - row) ** 2 + (x - column) ** 2 <= nearest:
                    owners[y, x] = index + 1


@kernel
def _look_up(pixels: np.ndarray, cells: np.ndarray, owners: np.ndarray, labels: np.ndarray) -> None:
    for index in range(len(pixels)):
        labels[np.uint64(pixels[index])] = owners[np.uint32(cells[index])]
