"""Which of a result's files are lost or cut short. Reads only their ends, so that "done already" stays quick."""

import json
import re
import zipfile
from pathlib import Path

import google_crc32c

from sbc_model.support.marks import Mark, ends_well, last_bytes, parts_of, size_of

from .geojson import HEAD
from .result import GEOJSON, MASKS, REPORT, TISSUE, ZIP, Result
from .zarr_files import CHUNK, SHARD

SHARD_INDEX_BYTES = 16 * (SHARD // CHUNK) ** 2


def damaged_files(result: Result) -> list[str]:
    """A file that the user has corrected is not damaged."""
    marks = result.summary.get("marks", {})
    return [name for name in result.summary["files"] if not _is_whole(result.path / name, marks.get(name))]


def _is_whole(path: Path, mark: Mark | None) -> bool:
    if not path.exists():
        return False
    if path.name == MASKS:
        return _masks_are_whole(path, mark)
    if path.name == GEOJSON:
        return _features_are_whole(path)
    if path.name == TISSUE:
        return (mark is not None and path.stat().st_size >= mark["bytes"]) or _is_json(path)
    if path.name == REPORT:
        return b"</html>" in last_bytes(path, 2**16)
    return zipfile.is_zipfile(path) if path.name == ZIP else ends_well(path)


def _features_are_whole(path: Path) -> bool:
    """Ours has a feature to a line, and a last line that closes them. Another program may lay it out as it likes."""
    with path.open("rb") as file:
        laid_out_by_us = (HEAD + b"\n").startswith(file.read(len(HEAD) + 1))
    return not laid_out_by_us or bool(re.search(rb"(\n|\}\})\s*\]\s*\}\s*$", last_bytes(path, 64)))


def _masks_are_whole(path: Path, mark: Mark | None) -> bool:
    if mark:
        size = size_of(path)
        if size["files"] < mark["files"]:
            return False
        if size["bytes"] == mark["bytes"]:
            return True
    parts = parts_of(path)
    shards = (part for part in parts if part.name.isdecimal())
    descriptions = [part for part in parts if part.name == "zarr.json"]
    return bool(descriptions) and all(map(_is_json, descriptions)) and all(map(_shard_is_whole, shards))


def _shard_is_whole(path: Path) -> bool:
    """A shard ends with its index, and the index's checksum."""
    end = last_bytes(path, SHARD_INDEX_BYTES + 4)
    return google_crc32c.value(end[:-4]).to_bytes(4, "little") == end[-4:]


def _is_json(path: Path) -> bool:
    try:
        json.loads(path.read_bytes())
    except ValueError:
        return False
    return True
