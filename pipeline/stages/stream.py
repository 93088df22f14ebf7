"""Stream: tiles are read, predicted, blended and decoded, all at once, and blocks of nuclei come out."""

import itertools
import math
from collections.abc import Iterator
from concurrent.futures import Executor

import numpy as np
import pyarrow as pa

from sbc_model.inference.nuclei import PredictedTile, find_nuclei, predict_tiles
from sbc_model.inference.predictor import Predictor
from sbc_model.inference.tiling import Tile
from sbc_model.support.stopwatch import Stopwatch
from sbc_model.support.threads import ordered_map

from ..readers.slide import Slide
from ..results.table import centroids, rows_where
from .looks import look_at, with_looks
from .measure import make_table
from .plan import Plan, Step
from .tiles import read_tile
from .tissue import Tissue

Predicted = tuple[Step, dict[Tile, PredictedTile]]


def stream_blocks(
    slide: Slide, tissue: Tissue, plan: Plan, first: int, predictor: Predictor, pool: Executor, stopwatch: Stopwatch
) -> Iterator[pa.Table]:
    """The nuclei of the plan's blocks from `first` on. The queues are bounded by the cores, and so is the memory."""
    spec = predictor.model.spec
    ahead = math.ceil(predictor.cores / 2)

    def read(step: Step) -> list[tuple[Tile, np.ndarray]]:
        with stopwatch.stage("read"):
            return [(tile, read_tile(slide, tissue, plan.frame, plan.grid.box(tile))) for tile in step.fresh]

    def decode(item: Predicted) -> pa.Table:
        step, tiles = item
        nuclei = find_nuclei(spec, plan.grid, tiles, step.block, plan.frame, stopwatch)
        with stopwatch.stage("looks"):
            looks = [look_at(plan.grid.box(tile), tiles[tile].rgb) for tile in plan.inspected(step)]
        with stopwatch.stage("measure"):
            return with_looks(make_table(nuclei.outlines, nuclei.evidence), looks)

    steps, to_read = itertools.tee(plan.steps(first))
    pixels = itertools.chain.from_iterable(ordered_map(read, to_read, pool, ahead))
    predicted = predict_tiles(predictor, plan.grid, pixels, stopwatch)
    return ordered_map(decode, _by_block(steps, predicted), pool, ahead)


def outside_ink(blocks: Iterator[pa.Table], tissue: Tissue) -> Iterator[pa.Table]:
    """Without any nucleus whose centroid is on a pen mark, which the tissue's area leaves out too."""
    for table in blocks:
        yield rows_where(table, ~tissue.is_inked(*centroids(table))) if tissue.has_ink else table


def _by_block(steps: Iterator[Step], predicted: Iterator[PredictedTile]) -> Iterator[Predicted]:
    """Give each block its fresh tiles and those that it shares with earlier ones; keep those that later ones need."""
    kept: dict[Tile, PredictedTile] = {}
    for step in steps:
        kept.update({tile: next(predicted) for tile in step.fresh})
        yield step, {tile: kept[tile] for tile in step.needs}
        for tile in step.spent:
            del kept[tile]
