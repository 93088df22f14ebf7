"""Slides of several gigapixels: the time that is not the network's, and memory."""

import shutil
from collections.abc import Iterator

import numpy as np
import shapely

from . import inputs
from .bench import Bench, Row, cost
from .uses import uses


def scale(bench: Bench) -> Iterator[Row]:
    usual = bench.build("usual", 13, lambda row, column: row < 7)
    yield "Replayed, 0.5 gigapixels, one core", cost(*bench.replay(usual, cores=1))
    yield "Replayed, 0.5 gigapixels", cost(*bench.replay(usual))
    yield (
        "The same with no pyramid",
        cost(*bench.replay(bench.build("flat", 13, lambda row, column: row < 7, False))),
    )
    huge = bench.build("huge", 40, lambda row, column: row < 24)
    yield "Replayed, 5.1 gigapixels", cost(*bench.replay(huge))
    region = bench.scratch / "region.geojson"
    region.write_text(shapely.to_geojson(shapely.box(30000, 30000, 32000, 32000)))
    yield from uses(bench, "5.1 gigapixels", bench.scratch / "huge", region)
    shutil.rmtree(bench.scratch / "huge")
    yield "`run --roi`, a small region of 5.1 gigapixels", cost(*bench.run(huge, "--roi", region))
    glass = bench.build("glass", 40, lambda row, column: row == column == 20)
    yield "`run`, 5.1 gigapixels of nearly all glass", cost(*bench.run(glass))


def memory(bench: Bench) -> Iterator[Row]:
    layouts = {"Sparse and ragged": inputs.ragged(48), "Dense": inputs.in_squares(40, lambda row, _: row < 28)}
    for title, layout in layouts.items():
        reading, summary = bench.run(inputs.repeated_slide(bench.scratch / "large.tif", bench.square, layout))
        size = f"{layout.size * inputs.STORED**2 / 1e9:.1f} gigapixels, {summary['blocks']['total']:,} blocks"
        quarters = ", ".join(f"{part.max():.2f}" for part in np.array_split(reading.history_gb, 4))
        yield f"{title}, {size}", f"{cost(reading, summary)}; by quarter of the run, {quarters} GB"
