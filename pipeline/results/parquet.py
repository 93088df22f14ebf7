"""The table of nuclei, as GeoParquet."""

import json
import os
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from sbc_model.geometry.outlines import PRECISION, Outlines
from sbc_model.support.kernels import kernel

from .result import FORMAT_VERSION
from .table import CENTROID, outlines_of, ragged, with_outlines

ROW_GROUP = 16_000
"""Rows that lie together on the slide; a region is read from the few groups whose centroids' ranges touch it."""
MOST_WAITING = 32
"""Blocks to a row group, however few rows they have. Many small tables that wait long keep the allocator from reusing
the memory between them."""
# A null CRS says that the coordinates are not places on the Earth.
GEO = {
    "version": "1.1.0",
    "primary_column": "geometry",
    "columns": {"geometry": {"encoding": "WKB", "geometry_types": ["Polygon"], "crs": None}},
}
WKB_HEAD = np.frombuffer(struct.pack("<BII", 1, 3, 1), np.uint8)
"""Little-endian; a polygon; of one ring."""


def to_geometry(table: pa.Table) -> pa.Table:
    """Replace the outlines with well-known binary."""
    outlines = outlines_of(table)
    wkb = ragged(pa.binary(), *_polygons_wkb(outlines.vertices, outlines.starts))
    return table.drop_columns("outline").append_column("geometry", wkb)


@kernel
def _polygons_wkb(vertices: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each polygon starts, and their bytes: the head, the number of vertices, and the coordinates."""
    coordinates = np.empty(2 * len(vertices))
    for v in range(len(vertices)):
        coordinates[2 * v], coordinates[2 * v + 1] = vertices[v, 0] / PRECISION, vertices[v, 1] / PRECISION
    coordinate_bytes = coordinates.view(np.uint8)
    offsets = np.zeros(len(starts), np.int64)
    out = np.empty((len(WKB_HEAD) + 4) * (len(starts) - 1) + len(coordinate_bytes), np.uint8)
    for ring in range(len(starts) - 1):
        first, stop = starts[ring], starts[ring + 1]
        at = _append(out, offsets[ring], WKB_HEAD)
        for byte in range(4):
            out[at + byte] = (stop - first) >> 8 * byte & 255
        offsets[ring + 1] = _append(out, at + 4, coordinate_bytes[16 * first : 16 * stop])
    return offsets, out


@kernel
def _append(out: np.ndarray, at: int, more: np.ndarray) -> int:
    room = out[at:]
    for index in range(len(more)):
        room[index] = more[index]
    return at + len(more)


def from_geometry(table: pa.Table) -> pa.Table:
    """The reverse."""
    polygons = polygons_of(table)
    vertices = (shapely.get_coordinates(polygons) * PRECISION).round()
    outlines = Outlines.from_counts(vertices, shapely.get_num_coordinates(polygons))
    return with_outlines(table.drop_columns("geometry"), outlines)


def polygons_of(table: pa.Table) -> np.ndarray:
    """Shapely's polygons, from a table as it is stored."""
    return shapely.from_wkb(np.array(table["geometry"].to_pylist(), object))


class ParquetWriter:
    def __init__(self, file: pq.ParquetWriter) -> None:
        self.file = file
        self.waiting: list[pa.Table] = []

    def add(self, table: pa.Table) -> None:
        self.waiting.append(table)
        if sum(map(len, self.waiting)) >= ROW_GROUP or len(self.waiting) >= MOST_WAITING:
            self.flush()

    def flush(self) -> None:
        if any(map(len, self.waiting)):
            self.file.write_table(pa.concat_tables(self.waiting))
        self.waiting = []


@contextmanager
def writing(path: Path, schema: pa.Schema, metadata: Mapping[str, object]) -> Iterator[ParquetWriter]:
    """A table of nuclei that `Lookup` can search by place. Each value of `metadata` is stored as JSON."""
    metadata = {**metadata, "sbc-wsi": {"format_version": FORMAT_VERSION}}
    schema = schema.with_metadata({key: json.dumps(value) for key, value in metadata.items()})
    options = {"compression": "zstd", "use_dictionary": ["class"], "write_statistics": ["id", *CENTROID]}
    with pa.OSFile(os.fsencode(path), "wb") as sink, pq.ParquetWriter(sink, schema, **options) as file:  # any path
        writer = ParquetWriter(file)
        yield writer
        writer.flush()
