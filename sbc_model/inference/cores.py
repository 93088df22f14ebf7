"""Parting nuclei by the paper's outputs alone: cores inside the smoothed boundary, grown back over the foreground."""

import numpy as np

from ..spec import ONE, Decoding
from ..support.kernels import kernel

CORE_REACH = 64
GROWTH = 6
REACH = 2 * (CORE_REACH + GROWTH)


def part_by_cores(nucleus: np.ndarray, boundary: np.ndarray, decoding: Decoding) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and the (y, x) of the last pixel of each one's core."""
    # With a rim of background, every pixel that matters has four neighbours.
    foreground = np.pad(nucleus > int(decoding.foreground * ONE), 1)
    core = np.flatnonzero(foreground & np.pad(boundary[..., 0] < int(decoding.boundary * ONE), 1))
    width = foreground.shape[1]

    # Every pixel of a core comes to hold the index of the core's last pixel.
    names = np.zeros(foreground.size, np.int32)
    names[core] = core
    for _ in range(CORE_REACH):
        if not _take_largest_neighbour(names, core, width):
            break
    unnamed = np.flatnonzero(foreground)
    for _ in range(GROWTH):
        unnamed = unnamed[names[unnamed] == 0]
        _take_largest_neighbour(names, unnamed, width)

    last_pixels = core[names[core] == core]
    labels = np.zeros_like(names)
    labels[last_pixels] = np.arange(1, len(last_pixels) + 1)
    return labels[names.reshape(-1, width)[1:-1, 1:-1]], np.column_stack(np.divmod(last_pixels, width)) - 1


@kernel
def _take_largest_neighbour(names: np.ndarray, pixels: np.ndarray, width: int) -> bool:
    """All `pixels` at once, so that a name travels one pixel a call. Returns whether any changed."""
    largest = np.empty(len(pixels), np.int32)
    for index, pixel in enumerate(pixels):
        largest[index] = max(names[pixel - width], names[pixel - 1], names[pixel + 1], names[pixel + width])
    changed = False
    for index, pixel in enumerate(pixels):
        changed |= largest[index] > names[pixel]
        names[pixel] = max(names[pixel], largest[index])
    return changed
