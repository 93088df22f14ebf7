"""Instance and class masks as OME-Zarr, painted from the outlines, so that the two cannot disagree.

The zarr library is not used: it holds the GIL for each chunk and would read through the glass, where this touches only
chunks with nuclei and lets every core compress.
"""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sbc_model.geometry.box import Box
from sbc_model.geometry.outlines import Outlines
from sbc_model.spec import NucleusClass
from sbc_model.support.marks import parts_of

from ..readers.scale import Scale
from .zarr_files import CHUNK, SHARD, ZSTD_LEVEL, shard_bytes, write_array, write_group

LEVEL_FACTOR = 4
NUCLEI_AT_ONCE = 8000
DTYPES = {"instances": "uint32", "classes": "uint8"}


class Shard(NamedTuple):
    level: int
    box: Box
    """In that level's pixels."""


class Painted(NamedTuple):
    """What one block puts into the masks."""

    outlines: Outlines
    instances: np.ndarray
    classes: np.ndarray

    def touching(self, level0_box: Box) -> "Painted | None":
        rows = self.outlines.touching(level0_box)
        return Painted(self.outlines[rows], self.instances[rows], self.classes[rows]) if len(rows) else None


class MaskWriter:
    def __init__(self, path: Path, level0_bounds: Box, reaches: Sequence[Box], load: Callable[[int], Painted]) -> None:
        """`reaches` say where each block's nuclei can lie, and `load` fetches a finished block."""
        self.path, self.reaches, self.load = path, reaches, lru_cache(32)(load)
        self.to_paint = list(DTYPES)
        self.levels = [level0_bounds]
        while max(self.levels[-1]) > 2 * CHUNK:
            self.levels.append(self.levels[-1].coarser(LEVEL_FACTOR))
        self.members: dict[Shard, list[int]] = {}
        """By shard, the blocks that reach it."""
        for level in range(len(self.levels)):
            by_cell = _by_cell(reaches, range(len(reaches)), LEVEL_FACTOR**level, SHARD)
            self.members |= {Shard(level, cell): numbers for cell, numbers in by_cell.items()}
        self.due: dict[int, list[Shard]] = defaultdict(list)
        """By block, the shards that are complete once it has its ids."""
        for shard, numbers in self.members.items():
            self.due[numbers[-1]].append(shard)

    def write_metadata(self, scale: Scale, classes: Sequence[NucleusClass], format_version: int) -> None:
        attributes = _ome({"labels": list(DTYPES)}) | {"sbc-wsi": {"format_version": format_version}}
        write_group(self.path, attributes)
        axes = [{"name": axis, "type": "space", "unit": "micrometer"} for axis in "yx"]
        datasets = [_dataset(level, scale) for level in range(len(self.levels))]
        for name, dtype in DTYPES.items():
            multiscale = {"name": name, "axes": axes, "datasets": datasets, "type": "nearest"}
            legend = _legend(classes) if name == "classes" else {}
            write_group(self.path / name, _ome({"multiscales": [multiscale], "image-label": legend}))
            for level, bounds in enumerate(self.levels):
                write_array(self.path / name / str(level), bounds.height, bounds.width, dtype)

    def copy_instances(self, masks: Path) -> None:
        """Only their contents, since a finished result may have been made read-only."""
        for part in parts_of(masks / "instances"):
            copy = self.path / part.relative_to(masks)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(part, copy)
        self.to_paint.remove("instances")

    def write_shard(self, shard: Shard) -> None:
        step = LEVEL_FACTOR**shard.level
        codec = pa.Codec("zstd", ZSTD_LEVEL)
        chunks: dict[str, dict[int, pa.Buffer]] = {name: {} for name in self.to_paint}
        by_cell = _by_cell(self.reaches, self.members[shard], step, CHUNK)
        for index, cell in enumerate(shard.box.cells(CHUNK, CHUNK)):
            for name, canvas in self._paint(cell, step, by_cell[cell]).items():
                chunks[name][index] = codec.compress(canvas.data)
        for name, compressed in chunks.items():
            if compressed:
                row = self.path / name / str(shard.level) / "c" / str(shard.box.y0 // SHARD)
                row.mkdir(parents=True, exist_ok=True)
                (row / str(shard.box.x0 // SHARD)).write_bytes(shard_bytes(compressed))

    def _paint(self, cell: Box, step: int, numbers: list[int]) -> dict[str, np.ndarray]:
        """One chunk of each mask, from these blocks; nothing if they have no nuclei there."""
        canvases: dict[str, np.ndarray] = {}
        level0_box = cell.scaled(step, step)
        touching = (part for number in numbers if (part := self.load(number).touching(level0_box)))
        for parts in _in_groups(touching):  # a coarse chunk can span the slide
            runs = Outlines.join([part.outlines for part in parts]).runs(cell, step)
            canvases = canvases or {name: np.zeros((CHUNK, CHUNK), DTYPES[name]) for name in self.to_paint}
            for name, canvas in canvases.items():
                runs.fill(canvas, np.concatenate([getattr(part, name) for part in parts]))
        return canvases


def _in_groups(parts: Iterable[Painted]) -> Iterator[list[Painted]]:
    """Each of about NUCLEI_AT_ONCE."""
    group: list[Painted] = []
    nuclei = 0
    for part in parts:
        group.append(part)
        nuclei += len(part.outlines)
        if nuclei >= NUCLEI_AT_ONCE:
            yield group
            group, nuclei = [], 0
    if group:
        yield group


def _by_cell(reaches: Sequence[Box], numbers: Iterable[int], step: int, side: int) -> dict[Box, list[int]]:
    """For each square of a level, the blocks that reach it."""
    by_cell = defaultdict(list)
    for number in numbers:
        for cell in reaches[number].coarser(step).cells(side, side):
            by_cell[cell].append(number)
    return by_cell


def _ome(metadata: dict[str, Any]) -> dict[str, Any]:
    return {"ome": {"version": "0.5"} | metadata}


def _legend(classes: Sequence[NucleusClass]) -> dict[str, Any]:
    return {
        "colors": [{"label-value": n, "rgba": [*c.color, 255]} for n, c in enumerate(classes, 1)],
        "properties": [{"label-value": n, "name": c.name} for n, c in enumerate(classes, 1)],
    }


def _dataset(level: int, scale: Scale) -> dict[str, Any]:
    step, mpp = LEVEL_FACTOR**level, np.array([scale.y, scale.x])
    transformations = [
        {"type": "scale", "scale": (mpp * step).tolist()},
        {"type": "translation", "translation": (mpp * (step - 1) / 2).tolist()},
    ]
    return {"path": str(level), "coordinateTransformations": transformations}
