"""The one way from predicted tiles to nuclei, which slides, evaluation and training all take."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from operator import or_
from typing import NamedTuple

import numpy as np

from ..geometry.box import Box
from ..geometry.measuring import measure
from ..geometry.outlines import Outlines
from ..geometry.tracing import Placement, Traced, trace
from ..spec import ModelSpec
from ..support.stains import UNMIX
from ..support.stopwatch import Stopwatch
from ..support.threads import ordered_map
from .blending import blend, fade
from .classifying import Evidence
from .decoding import decode, margin
from .maps import HostMaps
from .predictor import Predictor
from .tiling import Tile, TileGrid, pad_tile


class PredictedTile(NamedTuple):
    rgb: np.ndarray
    faded: HostMaps


@dataclass(frozen=True)
class Nuclei:
    """As the network found them; `classifying` gives them their classes."""

    outlines: Outlines
    evidence: Evidence

    def __len__(self) -> int:
        return len(self.outlines)


class Frame(NamedTuple):
    """The image that outlines are given in: its size, its um per pixel, and its pixels to one at the model's scale."""

    width: int
    height: int
    mpp_x: float
    mpp_y: float
    scale_x: float = 1.0
    scale_y: float = 1.0


def predict_tiles(
    predictor: Predictor, grid: TileGrid, tiles: Iterable[tuple[Tile, np.ndarray]], stopwatch: Stopwatch
) -> Iterator[PredictedTile]:
    """One for each tile and its pixels, in order. It reads ahead to fill every batch but the last."""
    engine, unread = predictor.engine, iter(tiles)

    def predict(batch: list[tuple[Tile, np.ndarray]]) -> list[PredictedTile]:
        places, pixels = zip(*batch)

        def keep(index: int, maps: HostMaps) -> PredictedTile:
            return PredictedTile(pixels[index], fade(grid, places[index], maps))

        return engine.predict(pixels, keep, stopwatch)

    batches = iter(lambda: list(islice(unread, engine.batch)), [])
    for predicted in ordered_map(predict, batches, engine.pool, engine.ahead):
        yield from predicted


def find_nuclei(
    spec: ModelSpec, grid: TileGrid, tiles: Mapping[Tile, PredictedTile], block: Box, frame: Frame, stopwatch: Stopwatch
) -> Nuclei:
    """Blend, decode, trace and measure the nuclei centred in `block`, from the tiles within its margin."""
    # A hop that leaves the tiles must land where it would on the whole slide, so they too get the margin.
    covered = reduce(or_, map(grid.box, tiles))
    window = block.grown(margin(spec)) & covered.grown(margin(spec)) & grid.bounds
    with stopwatch.stage("blend"):
        maps = blend(grid, {tile: predicted.faded for tile, predicted in tiles.items()}, window)
    with stopwatch.stage("decode"):
        labels, centres, opinions, embeddings, confident = decode(maps, spec)
        del maps
    with stopwatch.stage("trace"):
        y, x = (centres + np.array([window.y0, window.x0])).T
        in_block = (block.x0 <= x) & (x < block.x1) & (block.y0 <= y) & (y < block.y1)
        rgb = grid.assemble({tile: predicted.rgb for tile, predicted in tiles.items()}, window)
        placement = Placement(window.x0, window.y0, frame.scale_x, frame.scale_y, frame.width, frame.height)
        traced = trace(labels, rgb, confident & in_block, spec.decoding.min_area, placement)
    with stopwatch.stage("measure"):
        measured = _measure(traced, frame)
        centres_um = np.column_stack([measured["centroid_x_px"] * frame.mpp_x, measured["centroid_y_px"] * frame.mpp_y])
    return Nuclei(traced.outlines, Evidence(centres_um, opinions[traced.kept], embeddings[traced.kept], measured))


def _measure(traced: Traced, frame: Frame) -> dict[str, np.ndarray]:
    stains = (traced.optical_density[:, :, None] * UNMIX[:, :2]).sum(1)
    shapes = measure(traced.outlines, frame.mpp_x, frame.mpp_y)
    return shapes | {"haematoxylin_od": stains[:, 0], "eosin_od": stains[:, 1]}


def find_in_image(predictor: Predictor, rgb: np.ndarray, mpp: float | None = None) -> Nuclei:
    """The nuclei of an image that fits in memory and is at the model's scale, or at an `mpp` near it."""
    spec, stopwatch = predictor.model.spec, Stopwatch()
    height, width = rgb.shape[:2]
    grid, frame = TileGrid(width, height), Frame(width, height, mpp or spec.mpp, mpp or spec.mpp)
    tiles = [(row, column) for row, column in np.ndindex(grid.shape)]
    pixels = (pad_tile(rgb[grid.box(tile).within(grid.bounds)]) for tile in tiles)
    predicted = dict(zip(tiles, predict_tiles(predictor, grid, zip(tiles, pixels), stopwatch)))
    return find_nuclei(spec, grid, predicted, grid.bounds, frame, stopwatch)
