"""The slide, cut into tiles at every zoom."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sbc_model.geometry.box import Box
from sbc_model.support.stopwatch import Stopwatch
from sbc_model.support.threads import available_cores, thread_pool

from ..pages.drawing import resized
from ..readers.overview import Overview, read_overview
from ..readers.slide import Slide

TILE = 512
FINEST_LEVEL = -2
"""A pixel of level n is 2**n level-0 pixels wide. Below zero, outlines stay sharp on a blurred slide."""
MAX_READ = 8
"""Tiles' widths that one tile may read; past that, a slide with no pyramid is shown from its overview."""


class Tile(NamedTuple):
    level0_box: Box
    step: float
    """The level-0 pixels to one of its own, each way."""

    @property
    def size(self) -> tuple[int, int]:
        return math.ceil(self.level0_box.width / self.step), math.ceil(self.level0_box.height / self.step)


class Tiles:
    def __init__(self, slide: Slide) -> None:
        self.slide = slide
        self.coarsest = max(0, math.ceil(math.log2(max(slide.bounds) / TILE)))

    def at(self, level: int, column: int, row: int) -> Tile | None:
        if not FINEST_LEVEL <= level <= self.coarsest:
            return None
        side = round(TILE * 2.0**level)
        box = Box(0, 0, side, side).moved(column * side, row * side) & self.slide.bounds
        return None if box.empty else Tile(box, 2.0**level)

    def read(self, tile: Tile) -> np.ndarray:
        stored = self.slide.level_for(tile.step)
        downsample = self.slide.levels[stored].downsample
        if tile.step > MAX_READ * downsample:
            overview = self._overview
            shown = tile.level0_box.scaled(1 / overview.downsample, 1 / overview.downsample) & overview.box
            return resized(overview.rgb[shown.within(overview.box)], *tile.size)
        return resized(self.slide.read(stored, tile.level0_box.scaled(1 / downsample, 1 / downsample)), *tile.size)

    @cached_property
    def _overview(self) -> Overview:
        with thread_pool(available_cores(), "overview") as pool:
            return read_overview(self.slide, 2 * MAX_READ, pool, Stopwatch())
