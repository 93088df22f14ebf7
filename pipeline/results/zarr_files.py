"""The files of a sharded Zarr 3 array, as the zarr library would write them. It is slow to import."""

import json
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
import pyarrow as pa

CHUNK = 512
SHARD = 8 * CHUNK
NO_CHUNK = 2**64 - 1
ZSTD_LEVEL = 1


def write_group(folder: Path, attributes: dict[str, Any]) -> None:
    _write_node(folder, {"attributes": attributes, "zarr_format": 3, "node_type": "group"})


def write_array(folder: Path, height: int, width: int, dtype: str) -> None:
    """Its description. Until shards are added, it is all 0."""
    little_endian = _step("bytes", endian="little")
    as_bytes = little_endian if np.dtype(dtype).itemsize > 1 else {"name": "bytes"}
    sharding = _step(
        "sharding_indexed",
        chunk_shape=[CHUNK, CHUNK],
        codecs=[as_bytes, _step("zstd", level=ZSTD_LEVEL, checksum=False)],
        index_codecs=[little_endian, {"name": "crc32c"}],
        index_location="end",
    )
    description = {
        "shape": [height, width],
        "data_type": dtype,
        "chunk_grid": _step("regular", chunk_shape=[SHARD, SHARD]),
        "chunk_key_encoding": _step("default", separator="/"),
        "fill_value": 0,
        "codecs": [sharding],
        "attributes": {},
        "dimension_names": ["y", "x"],
        "zarr_format": 3,
        "node_type": "array",
        "storage_transformers": [],
    }
    _write_node(folder, description)


def shard_bytes(chunks: dict[int, pa.Buffer]) -> bytes:
    """The compressed chunks, then each one's offset and length, then that index's checksum."""
    lengths = np.array([chunk.size for chunk in chunks.values()])
    offsets = lengths.cumsum() - lengths
    index = np.full(((SHARD // CHUNK) ** 2, 2), NO_CHUNK, "<u8")
    index[list(chunks)] = np.stack([offsets, lengths], axis=1)
    checksum = google_crc32c.value(index.tobytes()).to_bytes(4, "little")
    return b"".join([*chunks.values(), index.tobytes(), checksum])


def _step(name: str, **configuration: object) -> dict[str, Any]:
    return {"name": name, "configuration": configuration}


def _write_node(folder: Path, description: dict[str, Any]) -> None:
    folder.mkdir(parents=True)
    (folder / "zarr.json").write_text(json.dumps(description, indent=2), "utf-8")
