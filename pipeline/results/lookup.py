"""Finding nuclei by place in a result's table, without reading all of it."""

import os
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sbc_model.geometry.box import Box
from sbc_model.support.threads import available_cores, ordered_map, thread_pool

from ..errors import ResultError
from .parquet import from_geometry
from .table import CENTROID, centroids, rows_where

MOST_READERS = 8


class Lookup:
    def __init__(self, path: Path) -> None:
        self.source = pa.OSFile(os.fsencode(path))  # as bytes, a path need not be UTF-8
        try:
            self.file = pq.ParquetFile(self.source)
        except pa.ArrowInvalid:
            raise ResultError(f"{path}: damaged") from None
        self.bounds = np.array([self._bounds(index) for index in range(self.file.num_row_groups)]).reshape(-1, 4)
        self._recent = lru_cache(16)(self.read_group)

    def _bounds(self, index: int) -> tuple[float, float, float, float]:
        """Of a row group's centroids, from the file's statistics."""
        x, y = (self.statistics(index, name) for name in CENTROID)
        return x.min, y.min, x.max, y.max

    def statistics(self, index: int, name: str) -> pq.Statistics:
        return self.file.metadata.row_group(index).column(self.file.schema.names.index(name)).statistics

    def read_group(self, index: int, columns: list[str] | None = None) -> pa.Table:
        """With a reader of its own, so that threads can read at once."""
        reader = pq.ParquetFile(self.source, metadata=self.file.metadata)
        return reader.read_row_group(index, columns, use_threads=False)

    def read_groups(self, indices: Iterable[int], columns: list[str] | None = None) -> Iterator[pa.Table]:
        """In order, with a few more being read meanwhile."""
        readers = min(available_cores(), MOST_READERS)
        with thread_pool(readers, "read") as pool:
            yield from ordered_map(partial(self.read_group, columns=columns), indices, pool, readers)

    def empty(self) -> pa.Table:
        schema = self.file.schema_arrow
        return pa.Table.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)

    def groups(self, box: Box | None = None) -> Iterator[int]:
        """The row groups that may have centroids in `box`."""
        if box is None:
            return iter(range(len(self.bounds)))
        left, top, right, bottom = self.bounds.T
        overlaps = (left < box.x1) & (right >= box.x0) & (top < box.y1) & (bottom >= box.y0)
        return iter(np.flatnonzero(overlaps).tolist())

    def within(self, box: Box) -> pa.Table:
        """The nuclei with their centroid in `box`, with outlines."""
        parts = [self.empty()]
        for table in map(self._recent, self.groups(box)):
            parts.append(rows_where(table, box.holds(*centroids(table))))
        return from_geometry(pa.concat_tables(parts))

    def close(self) -> None:
        self.source.close()
