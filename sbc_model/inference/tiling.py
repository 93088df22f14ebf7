"""One grid of overlapping tiles for a whole image."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..geometry.box import Box
from ..spec import OVERLAP, TILE

Tile = tuple[int, int]
"""(row, column) on the grid."""


@dataclass(frozen=True)
class TileGrid:
    """Tiles over an image at the model's scale. The last row and column may hang over its edge."""

    width: int
    height: int
    overlap: int = OVERLAP

    @property
    def stride(self) -> int:
        return TILE - self.overlap

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = (max(1, -((self.overlap - size) // self.stride)) for size in (self.height, self.width))
        return rows, columns

    @property
    def bounds(self) -> Box:
        return Box(0, 0, self.width, self.height)

    def box(self, tile: Tile) -> Box:
        """The part of the image that a tile covers."""
        y, x = tile[0] * self.stride, tile[1] * self.stride
        return Box(x, y, min(x + TILE, self.width), min(y + TILE, self.height))

    def span(self, box: Box) -> tuple[slice, slice]:
        """The rows and the columns of the tiles that touch `box`."""
        rows, columns = (
            slice(max(0, (start - TILE) // self.stride + 1), min(count, -(-stop // self.stride)))
            for start, stop, count in zip((box.y0, box.x0), (box.y1, box.x1), self.shape)
        )
        return rows, columns

    def assemble(self, pixels: Mapping[Tile, np.ndarray], window: Box) -> np.ndarray:
        """The RGB of `window`, put together from its tiles."""
        canvas = np.zeros((window.height, window.width, 3), np.uint8)
        for tile in sorted(pixels):
            box = self.box(tile)
            if not (shared := box & window).empty:
                canvas[shared.within(window)] = pixels[tile][shared.within(box)]
        return canvas


def pad_tile(rgb: np.ndarray) -> np.ndarray:
    """Mirror a tile at the image's edge out to full size. The result is contiguous, and no view of a larger image."""
    if rgb.shape[:2] == (TILE, TILE):
        return np.require(rgb, requirements=["C_CONTIGUOUS", "OWNDATA", "WRITEABLE"])
    return np.pad(rgb, ((0, TILE - rgb.shape[0]), (0, TILE - rgb.shape[1]), (0, 0)), "symmetric")
