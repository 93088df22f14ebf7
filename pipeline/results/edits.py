"""Which files in a result's folder are not as sbc-wsi wrote them, and so must never be replaced."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from sbc_model.support.marks import ends_well, mark_of, parts_of
from sbc_model.support.own_files import LAST_FILE_SECONDS

from ..errors import ResultError
from .geojson import HEAD, TAIL, feature_lines
from .lookup import Lookup
from .parquet import from_geometry
from .result import FILES, GEOJSON, PARQUET, SUMMARY, ZIP, Result

FORMAT_1_KEYS = {
    *("format_version", "status", "name", "finished", "slide", "scale", "origin", "tissue_area_mm2", "nuclei"),
    *("counts", "densities_per_mm2", "regions", "columns", "model", "settings", "identity", "uuid_prefix", "tiles"),
    *("blocks", "device", "versions", "timings", "files"),
}


def sealed(summary: dict[str, Any], folder: Path) -> dict[str, Any]:
    """`summary`, with the names and the marks of the files in `folder`, and a checksum of its own."""
    names = [name for name in FILES if (folder / name).exists()]
    summary = summary | {"files": names, "marks": {name: mark_of(folder / name) for name in names}}
    return summary | {"crc32": _checksum(summary)}


def changed_files(folder: Path, summary_file: Path) -> list[str]:
    """Of our names, those that the user's own files have in `folder`, or files of ours that were changed."""
    present = [name for name in (SUMMARY, *FILES) if (folder / name).exists()]
    try:
        summary = json.loads(summary_file.read_bytes())
        if summary["format_version"] == 1:
            unchanged = _unchanged_of_format_1(Result(folder, summary), summary_file)
        else:
            unchanged = _unchanged(folder, summary)
    except (OSError, ValueError, KeyError, TypeError):  # no summary of ours, so nothing is known to be ours
        return present
    return [name for name in present if name not in unchanged]


def _checksum(summary: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps({key: value for key, value in summary.items() if key != "crc32"}).encode())


def _unchanged(folder: Path, summary: dict[str, Any]) -> set[str]:
    marks = {name: mark for name, mark in summary["marks"].items() if (folder / name).exists()}
    names = {name for name, mark in marks.items() if mark_of(folder / name) == mark}
    return names | {SUMMARY} if summary["crc32"] == _checksum(summary) else names


def _unchanged_of_format_1(result: Result, summary_file: Path) -> set[str]:
    """Format 1 has no marks. The detections can be made again from the table; the rest is older than the summary."""
    paths = [result.path / name for name in result.summary["files"] if (result.path / name).exists()]
    finished = summary_file.stat().st_mtime_ns
    older = (path for path in paths if all(part.stat().st_mtime_ns <= finished for part in parts_of(path)))
    names = {path.name for path in older if ends_well(path)} - {GEOJSON, ZIP}
    newest = max((path.stat().st_mtime for path in paths if path.name in names), default=0)
    written_with_them = summary_file.stat().st_mtime <= newest + LAST_FILE_SECONDS
    if written_with_them and result.summary.keys() == FORMAT_1_KEYS:
        names.add(SUMMARY)
    try:
        expected = _crc32(_features_from_table(result))
        if (result.path / GEOJSON) in paths and mark_of(result.path / GEOJSON)["crc32"] == expected:
            names.add(GEOJSON)
        if (result.path / ZIP) in paths and _crc32(_features_from_zip(result.path / ZIP)) == expected:
            names.add(ZIP)
    except (OSError, ValueError, KeyError, AttributeError, ResultError, zipfile.BadZipFile, zlib.error):
        names.discard(PARQUET)
    return names


def _crc32(features: Iterator[bytes]) -> int:
    """Of the collection that these runs of features make."""
    checksum = zlib.crc32(HEAD)
    for index, text in enumerate(features):
        checksum = zlib.crc32(b"," + text if index else text, checksum)
    return zlib.crc32(TAIL, checksum)


def _features_from_table(result: Result) -> Iterator[bytes]:
    with closing(Lookup(result.path / PARQUET)) as lookup:
        for table in filter(len, map(lookup.read_group, lookup.groups())):
            lines = feature_lines(from_geometry(table), result.classes, result.summary["uuid_prefix"])
            yield "".join(lines.to_pylist()).removeprefix(",").encode()


def _features_from_zip(path: Path) -> Iterator[bytes]:
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            yield archive.read(name).removeprefix(HEAD).removesuffix(TAIL)
