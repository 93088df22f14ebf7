"""From a label image to smooth, valid polygons that keep each nucleus's area."""

import math
from typing import NamedTuple

import numpy as np

from ..support.kernels import kernel
from .outlines import PRECISION, Outlines

EDGES_A_VERTEX = 4
FEWEST_VERTICES = 10
SMOOTHING = np.array([1, 8, 28, 56, 70, 56, 28, 8, 1]) / 256
OPTICAL_DENSITY = -np.log10(np.maximum(np.arange(256), 1) / 255)
# Right, down, left, up: the step, and the pixel that lies on the right hand of that step.
STEP_X, STEP_Y = np.array([1, 0, -1, 0]), np.array([0, 1, 0, -1])
HAND_X, HAND_Y = np.array([0, -1, -1, 0]), np.array([0, 0, -1, -1])
# The columns of a label's extent.
LEFT, TOP, RIGHT, BOTTOM, AREA = range(5)


class Placement(NamedTuple):
    """Where a label image lies in the frame of the outlines: (position + origin) * scale, up to the frame's size."""

    origin_x: int
    origin_y: int
    scale_x: float
    scale_y: float
    width: int
    height: int


class Traced(NamedTuple):
    kept: np.ndarray
    """For each label from 1, whether it has an outline."""
    outlines: Outlines
    optical_density: np.ndarray
    """(outlines, 3): the mean of red, green and blue."""


def trace(labels: np.ndarray, rgb: np.ndarray, wanted: np.ndarray, min_area: int, placement: Placement) -> Traced:
    """Outline the largest piece of each wanted label, holes filled, if it has `min_area` pixels."""
    extents, density, edges = _survey(labels, rgb, len(wanted))
    vertices, counts = _trace(labels, extents, wanted, min_area, edges, placement)
    kept = counts > 0
    return Traced(kept, Outlines.from_counts(vertices, counts[kept]), density[kept] / extents[kept, AREA, None])


@kernel
def _survey(labels: np.ndarray, rgb: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Each label's left, top, right, bottom and area; its summed optical density; and a bound on all their edges."""
    extents = np.zeros((count, 5), np.int64)
    density = np.zeros((count, 3))
    height, width = labels.shape
    edges = 0
    for y in range(height):
        row, colours = labels[y], rgb[y]
        x = 0
        while x < width:
            label, start = row[np.uint64(x)], x  # an unsigned index saves the test for one that counts from the end
            if label == 0:
                x += 1
                continue
            red = green = blue = 0.0
            while x < width and row[np.uint64(x)] == label:
                at = np.uint64(x)
                red += OPTICAL_DENSITY[colours[at, 0]]
                green += OPTICAL_DENSITY[colours[at, 1]]
                blue += OPTICAL_DENSITY[colours[at, 2]]
                x += 1
            i = label - 1
            if extents[i, AREA] == 0:
                extents[i, LEFT], extents[i, TOP] = start, y
            extents[i, LEFT] = min(extents[i, LEFT], start)
            extents[i, RIGHT] = max(extents[i, RIGHT], x)
            extents[i, BOTTOM] = y + 1
            extents[i, AREA] += x - start
            density[i, 0] += red
            density[i, 1] += green
            density[i, 2] += blue
            edges += 2 * (x - start) + 2
    return extents, density, edges


@kernel
def _holds(labels: np.ndarray, label: int, x: int, y: int) -> bool:
    return 0 <= y < labels.shape[0] and 0 <= x < labels.shape[1] and labels[y, x] == label


@kernel
def _walk(labels: np.ndarray, label: int, start_x: int, start_y: int, path: np.ndarray) -> tuple[int, int]:
    """Follow pixel edges from a top-left corner. Fills `path` with their midpoints, relative to that corner.

    Returns their number and the area inside, which is negative round a hole. Pixels that touch only at a corner
    are apart, so the midpoints always form a simple polygon.
    """
    x, y, heading, length, area = start_x, start_y, 0, 0, 0
    while length == 0 or x != start_x or y != start_y or heading != 0:
        path[length, 0], path[length, 1] = x - start_x + STEP_X[heading] / 2, y - start_y + STEP_Y[heading] / 2
        length += 1
        area += x * STEP_Y[heading]
        x, y = x + STEP_X[heading], y + STEP_Y[heading]
        left = (heading + 3) % 4
        if not _holds(labels, label, x + HAND_X[heading], y + HAND_Y[heading]):
            heading = (heading + 1) % 4
        elif _holds(labels, label, x + HAND_X[left], y + HAND_Y[left]):
            heading = left
    return length, area


@kernel
def _largest_piece(labels: np.ndarray, label: int, extent: np.ndarray, path: np.ndarray) -> tuple[int, int, int, int]:
    """Walk round a label's largest piece. Returns the corner that the walk starts at, its length and its area."""
    best_x = best_y = best_area = 0
    for y in range(extent[TOP], extent[BOTTOM]):
        for x in range(extent[LEFT], extent[RIGHT]):
            if labels[y, x] == label and not _holds(labels, label, x - 1, y) and not _holds(labels, label, x, y - 1):
                length, area = _walk(labels, label, x, y, path)
                if 2 * area >= extent[AREA]:
                    return x, y, length, area
                if area > best_area:
                    best_x, best_y, best_area = x, y, area
    length, area = _walk(labels, label, best_x, best_y, path)
    return best_x, best_y, length, area


@kernel
def _smooth(path: np.ndarray, length: int, area: int, ring: np.ndarray) -> int:
    """Fill `ring` with a few smoothed points of `path`, spread from their mean until they hold `area` again."""
    count = min(length, max(FEWEST_VERTICES, length // EDGES_A_VERTEX))
    mean_x = mean_y = twice_area = 0.0
    for v in range(count):
        x = y = 0.0
        for tap in range(len(SMOOTHING)):
            at = (v * length // count + tap) % length
            x, y = x + SMOOTHING[tap] * path[at, 0], y + SMOOTHING[tap] * path[at, 1]
        ring[v, 0], ring[v, 1] = x, y
        mean_x, mean_y = mean_x + x / count, mean_y + y / count
    for v in range(count):
        twice_area += ring[v, 0] * ring[(v + 1) % count, 1] - ring[v, 1] * ring[(v + 1) % count, 0]
    if twice_area < area:  # smoothing has collapsed a thread of pixels
        return 0
    spread = math.sqrt(2 * area / twice_area)
    for v in range(count):
        ring[v, 0], ring[v, 1] = mean_x + (ring[v, 0] - mean_x) * spread, mean_y + (ring[v, 1] - mean_y) * spread
    return count


@kernel
def _place(ring: np.ndarray, count: int, x: int, y: int, at: Placement, out: np.ndarray) -> None:
    """Round a ring that is relative to (x, y) into the frame, and close it."""
    for v in range(count + 1):
        frame_x = (ring[v % count, 0] + (x + at.origin_x)) * at.scale_x
        frame_y = (ring[v % count, 1] + (y + at.origin_y)) * at.scale_y
        out[v, 0] = round(min(max(frame_x, 0), at.width) * PRECISION)
        out[v, 1] = round(min(max(frame_y, 0), at.height) * PRECISION)


@kernel
def _turn(ring: np.ndarray, a: int, b: int, c: int) -> float:
    ax, ay = float(ring[a, 0]), float(ring[a, 1])
    return (ring[b, 0] - ax) * (ring[c, 1] - ay) - (ring[b, 1] - ay) * (ring[c, 0] - ax)


@kernel
def _is_simple(ring: np.ndarray, count: int) -> bool:
    """Whether no edge of a closed ring touches any but its two neighbours. Exact, as the vertices are integers."""
    for a in range(count):
        left, right = min(ring[a, 0], ring[a + 1, 0]), max(ring[a, 0], ring[a + 1, 0])
        top, bottom = min(ring[a, 1], ring[a + 1, 1]), max(ring[a, 1], ring[a + 1, 1])
        for b in range(a + 2, count - (a == 0)):
            if (
                max(ring[b, 0], ring[b + 1, 0]) >= left
                and min(ring[b, 0], ring[b + 1, 0]) <= right
                and max(ring[b, 1], ring[b + 1, 1]) >= top
                and min(ring[b, 1], ring[b + 1, 1]) <= bottom
                and _turn(ring, a, a + 1, b) * _turn(ring, a, a + 1, b + 1) <= 0
                and _turn(ring, b, b + 1, a) * _turn(ring, b, b + 1, a + 1) <= 0
            ):
                return False
    return True


@kernel
def _trace(
    labels: np.ndarray, extents: np.ndarray, wanted: np.ndarray, min_area: int, edges: int, placement: Placement
) -> tuple[np.ndarray, np.ndarray]:
    longest = 4 * extents[:, AREA].max() if len(extents) else 0
    path, ring = np.empty((longest, 2)), np.empty((longest, 2))
    vertices = np.empty((edges + len(wanted), 2), np.int32)
    counts = np.zeros(len(wanted), np.int64)
    used = 0
    for i in range(len(wanted)):
        if not wanted[i] or extents[i, AREA] < min_area:
            continue
        x, y, length, area = _largest_piece(labels, i + 1, extents[i], path)
        if area < min_area:
            continue
        out = vertices[used:]
        count = _smooth(path, length, area, ring)
        if count:
            _place(ring, count, x, y, placement, out)
        if not count or not _is_simple(out, count):
            count = length
            _place(path, count, x, y, placement, out)
        counts[i] = count + 1
        used += count + 1
    return vertices[:used], counts
