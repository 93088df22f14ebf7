"""Each tile's maps fade towards its edges, and the faded maps of neighbours are summed, so that no seam is left."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from ..geometry.box import Box
from ..spec import ONE, TILE
from ..support.kernels import kernel
from .maps import HostMaps
from .tiling import Tile, TileGrid

Arrays = tuple[np.ndarray, ...]
Fades = tuple[bool, bool]
"""Whether a tile fades at its start, and at its end."""


def fade(grid: TileGrid, tile: Tile, maps: HostMaps) -> HostMaps:
    """A tile's maps in fixed point, weighted so that they and its neighbours' sum to their blend."""
    (row, column), (rows, columns) = tile, grid.shape
    shapes = tuple(values.shape for values in maps)
    downs, acrosses = _ramps(shapes, grid.overlap, (row > 0, row < rows - 1), (column > 0, column < columns - 1))
    faded = tuple(np.empty(shape, np.int16) for shape in shapes)
    _weigh(tuple(maps), 1 if maps.nucleus.dtype == np.int16 else ONE, downs, acrosses, faded)
    return HostMaps(*faded)


def blend(grid: TileGrid, faded: Mapping[Tile, HostMaps], window: Box) -> HostMaps:
    """The blended maps of `window`, whose corner is a multiple of every stride. Missing tiles are empty.

    Only integers are added here, so a pixel has the same value in whatever window it lies.
    """
    shapes = (values.shape for values in next(iter(faded.values())))
    areas = ((window.coarser(TILE // side), channels) for side, _, channels in shapes)
    canvases = tuple(np.zeros((area.height, area.width, channels), np.int16) for area, channels in areas)
    for (row, column), maps in faded.items():
        _add(tuple(maps), row * grid.stride - window.y0, column * grid.stride - window.x0, canvases)
    return HostMaps(*canvases)


@cache
def _ramps(shapes: tuple[tuple[int, ...], ...], overlap: int, down: Fades, across: Fades) -> tuple[Arrays, Arrays]:
    """For each map, the weights of its rows, and of the numbers along a row."""
    return (
        tuple(_ramp(side, overlap, *down) for side, _, _ in shapes),
        tuple(_ramp(side, overlap, *across).repeat(channels) for side, _, channels in shapes),
    )


def _ramp(size: int, overlap: int, rises: bool, falls: bool) -> np.ndarray:
    """Squared ramps that sum to one with the neighbour's; a side at the image's edge does not fade."""
    ramp = np.minimum((np.arange(size, dtype=np.float32) + 0.5) * TILE / size / overlap, 1)
    rise, flat = ramp**2 / (ramp**2 + (1 - ramp) ** 2), np.ones_like(ramp)
    return (rise if rises else flat) * (rise[::-1] if falls else flat)


# Each loop takes all of a tile's maps, since with many cores every call ends in a wait for the GIL.


@kernel
def _weigh(maps: Arrays, unit: int, downs: Arrays, acrosses: Arrays, faded: Arrays) -> None:
    for values, down, across, out in zip(maps, downs, acrosses, faded):
        rows, faded_rows = values.reshape(len(down), -1), out.reshape(len(down), -1)
        for y in range(len(down)):
            weight = np.float32(unit) * down[y]
            for x in range(len(across)):
                faded_rows[y, x] = np.int32(np.rint(np.float32(rows[y, x]) * (weight * across[x])))


@kernel
def _add(maps: Arrays, top: int, left: int, canvases: Arrays) -> None:
    """Add what falls on the canvases of a tile whose corner is at the pixel `top` and `left`."""
    for values, canvas in zip(maps, canvases):
        stride = TILE // len(values)
        _add_one(values, top // stride, left // stride, canvas)


@kernel
def _add_one(values: np.ndarray, top: int, left: int, canvas: np.ndarray) -> None:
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
