"""From folders, slides and CSV lists to jobs."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sbc_model.support.marks import KEPT
from sbc_model.support.tables import Row, read_number, read_table

from ..errors import UsageError
from ..readers.files import EXTENSIONS, companions, dicom_series, slide_name
from ..readers.scale import COARSEST_MPP, FINEST_MPP
from ..readers.unsupported import UNSUPPORTED
from ..results.names import folded
from ..results.result import FILES, SUMMARY
from ..runs.job import Job
from ..runs.naming import refuse_shared_names
from ..runs.scenes import by_scene
from ..settings import Settings
from .headers import check_headers

LIST_EXTENSIONS = (".csv", ".tsv", ".txt")
KNOWN_COLUMNS = ("slide", "name", "mpp", "roi")
NO_VALUE = ("", "na", "n/a", "nan", "none", "null", "-")


def find_jobs(sources: Sequence[Path], settings: Settings, names: Mapping[Path, str] | None = None) -> list[Job]:
    """`names` are those that slides have in the cohort already. They keep them, unless a list gives another."""
    jobs: list[Job] = []
    for source in map(Path.absolute, sources):
        if source.suffix.lower() in LIST_EXTENSIONS:
            jobs += _from_list(source)
            continue
        is_folder = source.is_dir() and source.suffix.lower() != ".zarr"
        found = _from_folder(source, PurePosixPath(), frozenset()) if is_folder else [Job(source, slide_name(source))]
        jobs += [replace(job, name=(names or {}).get(job.slide, job.name)) for job in found]
    if not jobs:
        raise UsageError(f"no slides in {', '.join(map(str, sources))}")
    settings.require_regions(listed=any(job.roi for job in jobs))
    roi = settings.roi and settings.roi.absolute()
    jobs = [replace(job, fallback_mpp=settings.mpp, roi=job.roi or roi) for job in jobs]
    return refuse_shared_names(by_scene(jobs))


def in_shard(job: Job, shard: tuple[int, int] | None) -> bool:
    """By the result's name alone, so that a slide keeps its shard when others come and go.

    Shard N is shard 0, so arrays numbered from 0 and from 1 both cover every slide once.
    """
    if shard is None:
        return True
    index, count = shard
    if not 0 <= index <= count or count < 1:
        raise UsageError(f"there is no shard {index} of {count}")
    digest = hashlib.sha256(os.fsencode(folded(job.name))).digest()
    return int.from_bytes(digest) % count == index % count


def _from_folder(folder: Path, below: PurePosixPath, parents: frozenset[Path]) -> Iterator[Job]:
    if folder.resolve() in parents:  # a link back up
        return
    try:
        entries = sorted(p for p in folder.iterdir() if not p.name.startswith(".") and not _is_of_a_result(p.name))
    except OSError as error:
        yield Job(folder, str(below), refusal=f"this folder cannot be searched: {error.strerror}")
        return
    parts = {part for entry in entries if entry.suffix.lower() in (".vms", ".vmu") for part in companions(entry)}
    parts |= {entry.with_suffix("") for entry in entries if entry.suffix.lower() == ".mrxs"}
    parts |= {entry.with_name(f"_{entry.stem}_") for entry in entries if entry.suffix.lower() == ".vsi"}
    series_seen = set()
    for entry in entries:
        if entry in parts:
            continue
        if entry.is_dir() and entry.suffix.lower() != ".zarr":
            yield from _from_folder(entry, below / entry.name, parents | {folder.resolve()})
        elif entry.suffix.lower() in (*EXTENSIONS, *UNSUPPORTED):
            series = (entry.suffix.lower() == ".dcm" and dicom_series(entry)) or entry
            if series not in series_seen:
                series_seen.add(series)
                yield Job(entry, str(below / slide_name(entry)))


def _is_of_a_result(name: str) -> bool:
    return re.sub(rf"{re.escape(KEPT)}\d+", "", name) in FILES


def _from_list(path: Path) -> Iterator[Job]:
    rows = read_table(path, KNOWN_COLUMNS[:1], KNOWN_COLUMNS[1:])
    if rows:
        check_headers(path, rows[0].cells)
    for row in rows:
        cells = dict.fromkeys(KNOWN_COLUMNS, "") | row.cells
        slide = _listed_path(path, cells["slide"]) if cells["slide"] else path
        name = PurePosixPath(cells["name"].replace("\\", "/") or slide_name(slide))
        job = Job(slide, str(name), carried={key: cell for key, cell in cells.items() if key not in KNOWN_COLUMNS})
        try:
            if not cells["slide"]:
                job = replace(job, name=f"line {row.line}")
                raise UsageError(f"{path}, line {row.line}: the slide cell is empty")
            if not _can_name_a_result(name):
                raise UsageError(f"{path}, line {row.line}: '{name}' cannot name a folder inside the output folder")
            roi = None if cells["roi"].lower() in NO_VALUE else _listed_path(path, cells["roi"])
            mpp = None if cells["mpp"].lower() in NO_VALUE else _listed_mpp(path, row)
            yield replace(job, mpp=mpp, roi=roi)
        except UsageError as error:
            yield replace(job, refusal=str(error))


def _can_name_a_result(name: PurePosixPath) -> bool:
    reserved = any(part.startswith(".") or part in (*FILES, SUMMARY) for part in name.parts)
    return bool(name.parts) and not name.is_absolute() and not reserved


def _listed_path(listing: Path, cell: str) -> Path:
    """From the list's folder or, if nothing is there, from the current one."""
    typed = Path(os.path.expanduser(cell.replace("\\", "/")))  # noqa: PTH111 (an unknown ~user is not an error)
    options = [listing.parent / cell, listing.parent / typed, typed.absolute()]
    return next(filter(os.path.exists, options), options[1])


def _listed_mpp(listing: Path, row: Row) -> float:
    mpp = read_number(listing, row, "mpp")
    if not FINEST_MPP <= mpp <= COARSEST_MPP:
        raise UsageError(f"{listing}, line {row.line}: mpp is {mpp:g}, not from {FINEST_MPP} to {COARSEST_MPP}")
    return mpp
