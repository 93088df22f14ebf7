"""Means over the nuclei around a place, in which nearer ones count for more.

The nuclei are summed in the cells of a grid that is fixed to the slide, in whole numbers small enough for floats to
hold exactly. So a mean is the same, bit for bit, whichever other nuclei beyond its reach are given, and in any order.
"""

from collections.abc import Iterator

import cv2
import numpy as np

CELLS_A_SIGMA = 3
RADIUS = 2 * CELLS_A_SIGMA
"""In cells."""
TAPS = np.round(32 * np.exp(-0.5 * (np.arange(-RADIUS, RADIUS + 1) / CELLS_A_SIGMA) ** 2))


def reach(sigma: float) -> float:
    """A point farther than this from a place, in x or in y, is no part of its mean."""
    return (RADIUS + 1.5) * sigma / CELLS_A_SIGMA


def gaussian_means(points: np.ndarray, values: np.ndarray, places: np.ndarray, sigma: float) -> np.ndarray:
    """At each of `places` (m, 2), which are among `points` (n, 2), the mean of their whole `values` (n, channels)."""
    if not len(places):
        return np.empty((0, values.shape[1]))
    cell = sigma / CELLS_A_SIGMA
    # Each place lies between the centres of four cells.
    before, fraction = np.divmod(np.ascontiguousarray(places.T) / cell - 0.5, 1)
    corner = before.min(1, keepdims=True) - RADIUS
    before = (before - corner).astype(int)
    width, height = before.max(1) + 2 + RADIUS

    columns, rows = (np.floor(np.ascontiguousarray(points.T) / cell) - corner).astype(int)
    on_grid = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
    cells = np.where(on_grid, rows * width + columns, width * height)
    upper_left = before[1] * width + before[0]

    def around(channel: np.ndarray) -> np.ndarray:
        sums = np.bincount(cells, channel, width * height + 1)[:-1].reshape(height, width)
        return _interpolate(cv2.sepFilter2D(sums, -1, TAPS, TAPS), upper_left, *fraction)

    return (np.array([around(channel) for channel in values.T]) / around(np.ones(len(values)))).T


def gaussian_shares(points: np.ndarray, places: np.ndarray, sigma: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each place, the points in its mean and the share that each has: quicker, where the places are few."""
    cell = sigma / CELLS_A_SIGMA
    columns, rows = np.floor(points / cell).astype(int).T
    order = np.argsort(columns)
    columns, rows = columns[order], rows[order]
    before, fraction = np.divmod(places / cell - 0.5, 1)
    # By place and axis, the weights of the cells from RADIUS before it on.
    weights = (1 - fraction[..., None]) * np.append(TAPS, 0) + fraction[..., None] * np.append(0, TAPS)
    for (left, top), (across, down) in zip((before - RADIUS).astype(int).tolist(), weights):
        start, stop = columns.searchsorted([left, left + len(across)])
        strip = rows[start:stop]
        near = start + np.flatnonzero((top <= strip) & (strip < top + len(down)))
        shares = across[columns[near] - left] * down[rows[near] - top]
        yield order[near], shares / shares.sum()


def _interpolate(grid: np.ndarray, upper_left: np.ndarray, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """`upper_left` counts the cells row by row."""
    lower_left = upper_left + grid.shape[1]
    upper = grid.take(upper_left) * (1 - across) + grid.take(upper_left + 1) * across
    lower = grid.take(lower_left) * (1 - across) + grid.take(lower_left + 1) * across
    return upper * (1 - down) + lower * down
