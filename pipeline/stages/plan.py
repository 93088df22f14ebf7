"""Plan: which tiles of a slide are predicted, and the blocks that they are worked through in."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sbc_model.geometry.box import Box
from sbc_model.geometry.resampling import resampled_bounds, steps_to
from sbc_model.inference.classifying import TAUGHT_REACH_UM, reach_um
from sbc_model.inference.decoding import margin
from sbc_model.inference.nuclei import Frame
from sbc_model.inference.tiling import Tile, TileGrid
from sbc_model.model import Model
from sbc_model.spec import TILE

from ..annotations.regions import Regions
from ..readers.scale import Scale
from ..settings import Settings
from .tissue import Tissue

BAND = 8192
"""Blocks run in rows across a band this wide, then down it, so the tiles that wait for the next row never grow with
the slide. The few columns of tiles between bands are predicted twice."""
RIM = 0.25
"""The outer share of an overlap, in which a tile's weight in the blend is under a tenth."""
ALL_INSPECTED = 250
"""Up to this many tiles, all are inspected. Beyond, their number grows as the cube root of the slide's: a few hundred
settle the verdict on focus and stain, and the rest only refine the map of what is blurred."""


class Step(NamedTuple):
    number: int
    block: Box
    needs: list[Tile]
    fresh: list[Tile]
    """Those of `needs` that no earlier step left."""
    spent: list[Tile]
    """Those that no later step needs."""


@dataclass(frozen=True)
class Plan:
    """Boxes are in pixels at the model's scale unless they say level 0."""

    grid: TileGrid
    frame: Frame
    margin: int
    """Round a block, where its nuclei can lie."""
    class_reach: int
    """Round a block, where the blocks lie whose nuclei can change the classes of its own."""
    wanted: np.ndarray
    """By tile."""
    blocks: list[Box]

    @property
    def tile_count(self) -> int:
        return int(self.wanted.sum())

    def tiles(self, block: Box) -> list[Tile]:
        """The wanted tiles that can change a block's nuclei."""
        rows, columns = self.grid.span(block.grown(self.margin))
        offsets = np.argwhere(self.wanted[rows, columns]).tolist()
        return [(rows.start + row, columns.start + column) for row, column in offsets]

    @cached_property
    def inspection_step(self) -> int:
        """One tile in this many, each way, has its pixels inspected."""
        return max(math.ceil(math.cbrt(self.tile_count / ALL_INSPECTED)), 1)

    def inspected(self, step: Step) -> list[Tile]:
        """Those of a block's tiles whose pixels it inspects, and no other block does."""
        on_grid = [tile for tile in step.needs if not any(index % self.inspection_step for index in tile)]
        corners = (self.grid.box(tile)[:2] for tile in on_grid)
        block = step.block
        return [tile for tile, (x, y) in zip(on_grid, corners) if block.x0 <= x < block.x1 and block.y0 <= y < block.y1]

    @cached_property
    def neighbours(self) -> list[list[int]]:
        """By block, the numbers of the blocks within its `class_reach`, its own too."""
        numbers = {block: number for number, block in enumerate(self.blocks)}
        around = (block.grown(self.class_reach).cells(block.width, block.height) for block in self.blocks)
        return [[numbers[cell] for cell in cells if cell in numbers] for cells in around]

    def tiles_done(self) -> list[int]:
        """The progress after 0, 1, 2... blocks. Blocks share tiles, so their counts are scaled to the true total."""
        counts = [int(self.wanted[self.grid.span(block)].sum()) for block in self.blocks]
        shares = np.cumsum([0, *counts]) / max(sum(counts), 1)
        return [round(share * self.tile_count) for share in shares]

    def level0_reaches(self) -> list[Box]:
        """By block, where its nuclei can lie."""
        grown = (block.grown(self.margin).scaled(self.frame.scale_x, self.frame.scale_y) for block in self.blocks)
        return [box & Box(0, 0, self.frame.width, self.frame.height) for box in grown]

    def steps(self, first: int = 0) -> Iterator[Step]:
        """A step for each block from `first` on."""
        numbers = range(first, len(self.blocks))
        for _, band in itertools.groupby(numbers, lambda number: _band(self.blocks[number], self.grid)):
            needs = {number: self.tiles(self.blocks[number]) for number in band}
            last_use = {tile: number for number, tiles in needs.items() for tile in tiles}
            seen: set[Tile] = set()
            for number, tiles in needs.items():
                fresh = [tile for tile in tiles if tile not in seen]
                spent = [tile for tile in tiles if last_use[tile] == number]
                seen.update(fresh)
                yield Step(number, self.blocks[number], tiles, fresh, spent)


def frame_for(level0_bounds: Box, scale: Scale, model_mpp: float) -> Frame:
    """A slide near the model's scale is not resampled; one with non-square pixels is made square."""
    return Frame(level0_bounds.width, level0_bounds.height, scale.x, scale.y, *steps_to(model_mpp, scale.x, scale.y))


def region_margin(frame: Frame, model: Model) -> int:
    """Level-0 pixels round a region that can change the outline or the class of a nucleus whose centroid is inside."""
    # Whatever the classifier, the result keeps enough neighbours for one that is taught later.
    neighbours = _pixels(max(reach_um(model.classifier), TAUGHT_REACH_UM), frame)
    return round((neighbours + 1.5 * margin(model.spec)) * max(frame.scale_x, frame.scale_y))


def overview_margin(frame: Frame, model: Model) -> int:
    """Level-0 pixels round a region in which tissue must be known: all of every tile that comes near it."""
    return region_margin(frame, model) + round(2 * TILE * max(frame.scale_x, frame.scale_y))


def _pixels(um: float, frame: Frame) -> int:
    """At the model's scale, rounded up."""
    return math.ceil(um / min(frame.mpp_x * frame.scale_x, frame.mpp_y * frame.scale_y))


def make_plan(frame: Frame, model: Model, settings: Settings, tissue: Tissue, regions: Regions | None) -> Plan:
    bounds = resampled_bounds(frame.width, frame.height, frame.scale_x, frame.scale_y)
    grid = TileGrid(bounds.width, bounds.height, settings.overlap)
    wanted = _wanted_tiles(grid, frame, tissue, regions, region_margin(frame, model))
    cells = grid.bounds.cells(settings.block, settings.block)
    blocks = [block for block in cells if wanted[grid.span(block)].any()]
    blocks.sort(key=lambda block: (_band(block, grid), block.y0, block.x0))
    # A centroid can lie a margin outside its block, and so can its neighbour's.
    class_reach = _pixels(reach_um(model.classifier), frame) + 2 * margin(model.spec)
    return Plan(grid, frame, margin(model.spec), class_reach, wanted, blocks)


def _band(block: Box, grid: TileGrid) -> int:
    """A small slide has memory to spare, so up to twice the width it is one band, and no tile is predicted twice."""
    return block.x0 // BAND if grid.width > 2 * BAND else 0


def _wanted_tiles(
    grid: TileGrid, frame: Frame, tissue: Tissue, regions: Regions | None, level0_margin: int
) -> np.ndarray:
    """By tile: whether it has tissue and, if there are regions, is within `level0_margin` of one."""
    surveyed = tissue.overview.level0_box().scaled(1 / frame.scale_x, 1 / frame.scale_y) & grid.bounds
    span = grid.span(surveyed)
    rows, columns = np.mgrid[span]
    top, left = rows * grid.stride, columns * grid.stride
    boxes = np.stack([left, top, left + TILE, top + TILE], axis=-1)
    # In the rim of its overlap with a neighbour, a tile has next to no say.
    has_neighbour = np.stack([columns > 0, rows > 0, columns < grid.shape[1] - 1, rows < grid.shape[0] - 1], axis=-1)
    boxes_with_say = boxes + has_neighbour * (1, 1, -1, -1) * grid.overlap * RIM
    to_level0 = frame.scale_x, frame.scale_y, frame.scale_x, frame.scale_y
    keep = tissue.touches(boxes_with_say * to_level0)
    if regions:
        keep[keep] = regions.near(boxes[keep] * to_level0, level0_margin)
    wanted = np.zeros(grid.shape, bool)
    wanted[span] = keep
    return wanted
