"""Write: one pass over a slide's blocks that writes all its files of nuclei."""

import zipfile
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from sbc_model.geometry.box import Box
from sbc_model.model import Model
from sbc_model.support.files import flush
from sbc_model.support.stopwatch import Stopwatch
from sbc_model.support.threads import ordered_map, thread_pool

from ..readers.scale import Scale
from ..results import geojson
from ..results.masks import MaskWriter, Painted
from ..results.parquet import GEO, to_geometry, writing
from ..results.result import FORMAT_VERSION, GEOJSON, MASKS, PARQUET, ZIP
from ..results.table import EMBEDDING, OPINIONS, column, outlines_of
from .block_store import BlockStore
from .measure import empty_table


@dataclass(frozen=True)
class Outputs:
    folder: Path
    passed: BlockStore
    """Where blocks wait to be painted: a part of the masks is painted once all its blocks have passed."""
    level0_bounds: Box
    reaches: list[Box]
    """By block, where its nuclei can lie."""
    scale: Scale
    model: Model
    uuid_prefix: str
    stopwatch: Stopwatch

    def write(self, blocks: Iterable[pa.Table], pool: Executor, ahead: int, instances_from: Path | None = None) -> None:
        """`instances_from` are masks of the same nuclei, from which the mask of ids need only be copied."""
        masks = self._start_masks()
        if instances_from:
            masks.copy_instances(instances_from)
        write_shard = self.stopwatch.timed("masks", masks.write_shard)
        shards: deque[Future[None]] = deque()
        most_shards = 2 * ahead + len(masks.levels)
        with ExitStack() as stack:
            features = geojson.GeoJsonWriter(stack.enter_context((self.folder / GEOJSON).open("wb")))
            rows = stack.enter_context(writing(self.folder / PARQUET, self._schema(), {"geo": GEO}))
            parts = _ZipParts(self.folder, features, stack, self.stopwatch)
            encoded = ordered_map(self._encode, self._passing(blocks), pool, ahead)
            for number, (lines, table) in enumerate(encoded):
                shards.extend(pool.submit(write_shard, shard) for shard in masks.due[number])
                with self.stopwatch.stage("write"):
                    features.add(lines)
                    rows.add(table)
                parts.catch_up()
                while len(shards) > most_shards:
                    shards.popleft().result()
            features.finish()
            parts.catch_up()
            features.file.flush()
            flush(self.folder / GEOJSON)  # the longest wait for the disk, while the last shards keep the cores busy
            for future in (*shards, *parts.futures):
                future.result()

    def _start_masks(self) -> MaskWriter:
        masks = MaskWriter(self.folder / MASKS, self.level0_bounds, self.reaches, self._painted)
        masks.write_metadata(self.scale, self.model.classes, FORMAT_VERSION)
        return masks

    def _passing(self, blocks: Iterable[pa.Table]) -> Iterator[pa.Table]:
        for number, table in enumerate(blocks):
            self.passed.save(number, table.select(["id", "class_id", "outline"]))
            yield table

    def _painted(self, number: int) -> Painted:
        table = self.passed.load(number)
        return Painted(outlines_of(table), column(table, "id"), column(table, "class_id"))

    def _encode(self, table: pa.Table) -> tuple[pa.Array, pa.Table]:
        with self.stopwatch.stage("write"):
            return geojson.feature_lines(table, self.model.classes, self.uuid_prefix), to_geometry(table)

    def _schema(self) -> pa.Schema:
        return to_geometry(empty_table(self.model).drop_columns([OPINIONS, EMBEDDING])).schema


class _ZipParts:
    """Once there are enough nuclei, zips each whole part of the GeoJSON, on a thread of its own."""

    def __init__(self, folder: Path, features: geojson.GeoJsonWriter, stack: ExitStack, stopwatch: Stopwatch) -> None:
        self.folder, self.features, self.stack = folder, features, stack
        self.zip_part = stopwatch.timed("zip", geojson.zip_part)
        self.futures: list[Future[None]] = []

    def catch_up(self) -> None:
        if self.features.count <= geojson.ZIP_ABOVE:
            return
        not_zipped = self.features.part_starts[len(self.futures) :]
        for start, stop in pairwise(not_zipped):
            if not self.futures:
                self._open()
            self.features.file.flush()
            self.futures.append(self.thread.submit(self.zip_part, self.archive, self.folder / GEOJSON, start, stop))

    def _open(self) -> None:
        archive = zipfile.ZipFile(self.folder / ZIP, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        self.archive = self.stack.enter_context(archive)
        self.thread = self.stack.enter_context(thread_pool(1, "zip"))
