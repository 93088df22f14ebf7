"""GeoJSON that QuPath loads, a feature to a line."""

import json
import zipfile
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal import isal_zlib

from sbc_model.spec import NucleusClass

from .decimals import numbers_text, rings_text
from .table import arrow, column, measurement_labels, outlines_of, text

HEAD, TAIL = b'{"type":"FeatureCollection","features":[', b"\n]}\n"
ZIP_ABOVE = 200_000
ZIP_PART = 50_000
MEASUREMENT_PRECISION = 1000


def feature_lines(table: pa.Table, classes: Sequence[NucleusClass], uuid_prefix: str) -> pa.Array:
    """Each nucleus as text that starts with a comma and a new line. Its UUID ends in its id."""
    ids = table["id"].combine_chunks().cast(pa.string())
    classifications = text([json.dumps(c.model_dump(), separators=(",", ":")) for c in classes])
    parts = [
        f',\n{{"type":"Feature","id":"{uuid_prefix}',
        pc.utf8_lpad(ids, 12, "0"),
        '","geometry":{"type":"Polygon","coordinates":[',
        rings_text(outlines_of(table)),
        ']},"properties":{"objectType":"detection","classification":',
        classifications.take(arrow(column(table, "class_id") - 1)),
        ',"measurements":{"Nucleus ID":',
        ids,
    ]
    for name, label in measurement_labels([c.name for c in classes]).items():
        parts += [f",{json.dumps(label)}:", numbers_text(column(table, name), MEASUREMENT_PRECISION)]
    parts.append("}}}")
    pieces = [_literal(part) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*pieces, _literal(""))


@lru_cache
def _literal(string: str) -> pa.Scalar:
    return text([string])[0]


class GeoJsonWriter:
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.count = file, 0
        self.part_starts = [file.write(HEAD) - 1]
        """Where the comma before every ZIP_PART-th feature is, or would be."""

    def add(self, lines: pa.Array) -> None:
        if not len(lines):
            return
        _, offset_bytes, characters = lines.buffers()
        offsets = np.frombuffer(offset_bytes, np.int32, len(lines) + 1).astype(np.int64)
        skip = 0 if self.count else 1  # no comma before the first
        next_part_row = len(self.part_starts) * ZIP_PART - self.count
        for row in range(next_part_row, len(lines), ZIP_PART):
            self.part_starts.append(self.file.tell() + int(offsets[row]) - skip)
        self.file.write(characters[skip : offsets[-1]])
        self.count += len(lines)

    def finish(self) -> None:
        self.part_starts.append(self.file.tell())
        self.file.write(TAIL)


def zip_part(archive: zipfile.ZipFile, geojson: Path, start: int, stop: int) -> None:
    """Copy the features between two of a writer's `part_starts` into a collection of their own."""
    name = f"nuclei-{len(archive.filelist) + 1:04d}.geojson"
    with geojson.open("rb") as source, archive.open(name, "w") as part:
        # zlib would hold a GPU's run back, and zipfile has no other way to be given a compressor.
        part._compressor = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS)  # type: ignore[attr-defined]
        source.seek(start + 1)
        part.write(HEAD)
        while size := min(stop - source.tell(), 2**22):
            part.write(source.read(size))
        part.write(TAIL)
