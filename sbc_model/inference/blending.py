"""Each tile's maps fade towards its edges, and the faded maps of neighbours are summed, so that no seam is left."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from ..geometry.box import Box
from ..spec import ONE, TILE
from ..support.kernels import kernel
from .maps import HostMaps
from .tiling import Tile, TileGrid


def fade(grid: TileGrid, tile: Tile, maps: HostMaps) -> HostMaps:
    """A tile's maps in fixed point, weighted so that they and its neighbours' sum to their blend."""
    (row, column), (rows, columns) = tile, grid.shape
    faded = HostMaps(*(np.empty(values.shape, np.int16) for values in maps))
    for values, out in zip(maps, faded):
        side, _, channels = values.shape
        down = _ramp(side, grid.overlap, row > 0, row < rows - 1, 1)
        across = _ramp(side, grid.overlap, column > 0, column < columns - 1, channels)
        _weigh(_by_rows(values), 1 if values.dtype == np.int16 else ONE, down, across, _by_rows(out))
    return faded


def blend(grid: TileGrid, faded: Mapping[Tile, HostMaps], window: Box) -> HostMaps:
    """The blended maps of `window`, whose corner is a multiple of every stride. Missing tiles are empty.

    Only integers are added here, so a pixel has the same value in whatever window it lies.
    """
    tiles = sorted(faded)
    corners = (np.array(tiles) * grid.stride - (window.y0, window.x0)).tolist()
    canvases = []
    for layer in zip(*(faded[tile] for tile in tiles)):
        side, _, channels = layer[0].shape
        stride = TILE // side
        area = window.coarser(stride)
        canvas = np.zeros((area.height, area.width, channels), np.int16)
        for values, (top, left) in zip(layer, corners):
            _add(values, top // stride, left // stride, canvas)
        canvases.append(canvas)
    return HostMaps(*canvases)


def _by_rows(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1)


@cache
def _ramp(size: int, overlap: int, rises: bool, falls: bool, channels: int) -> np.ndarray:
    """Squared ramps that sum to one with the neighbour's; a side at the image's edge does not fade."""
    ramp = np.minimum((np.arange(size, dtype=np.float32) + 0.5) * TILE / size / overlap, 1)
    rise, flat = ramp**2 / (ramp**2 + (1 - ramp) ** 2), np.ones_like(ramp)
    return np.repeat((rise if rises else flat) * (rise[::-1] if falls else flat), channels)


@kernel
def _weigh(values: np.ndarray, unit: int, down: np.ndarray, across: np.ndarray, out: np.ndarray) -> None:
    for y in range(len(down)):
        weight = np.float32(unit) * down[y]
        for x in range(len(across)):
            out[y, x] = np.int32(np.rint(np.float32(values[y, x]) * (weight * across[x])))


@kernel
def _add(values: np.ndarray, top: int, left: int, canvas: np.ndarray) -> None:
    """Add what falls on the canvas of `values`, whose corner is at `top` and `left`."""
    side, _, channels = values.shape
    height, width, _ = canvas.shape
    start, stop = max(left, 0), min(left + side, width)
    # As flat runs, which the compiler can take many numbers at a time.
    source, target = values.reshape(-1), canvas.reshape(-1)
    for y in range(max(top, 0), min(top + side, height)):
        run = source[((y - top) * side + start - left) * channels :]
        total = target[(y * width + start) * channels :]
        for index in range((stop - start) * channels):
            total[index] += run[index]
