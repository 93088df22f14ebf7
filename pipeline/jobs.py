"""A slide to run, the name of its result, and how it went."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from .errors import SbcError, SlideError, describe
from .result import Result

PathLike = str | Path


@dataclass(frozen=True)
class Job:
    slide: Path
    name: str
    """The result's folder, below the output folder."""
    mpp: float | None = None
    fallback_mpp: float | None = None
    """Used only if the slide has no believable scale."""
    roi: Path | None = None
    carried: dict[str, str] = field(default_factory=dict)
    """The other columns of its row in a cohort's list."""
    refusal: str | None = None


@dataclass(frozen=True)
class Outcome:
    job: Job
    result: Result | None = None
    error: SbcError | None = None
    skipped: bool = False
    """The result was there already."""

    @property
    def status(self) -> Literal["done", "no tissue", "failed", "pending"]:
        return self.result.summary["status"] if self.result else "failed" if self.error else "pending"


def failure(job: Job, error: BaseException) -> Outcome:
    """The outcome of an error, made safe to send between processes."""
    kind = type(error) if isinstance(error, SbcError) else SlideError
    return Outcome(job, error=kind(describe(error)))


def refuse_shared_names(jobs: Iterable[Job]) -> list[Job]:
    """Drop repeats, and refuse slides that would share a folder on any file system, some of which ignore case."""
    by_name: dict[str, list[Job]] = defaultdict(list)
    seen = set()
    for job in jobs:
        if (identity := (os.path.realpath(job.slide), job.name, job.mpp, job.roi)) not in seen:
            seen.add(identity)
            by_name[folded(job.name)].append(job)
    return [
        replace(job, refusal=_sharing(job, group)) if len(group) > 1 else job
        for group in by_name.values()
        for job in group
    ]


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _sharing(job: Job, group: list[Job]) -> str:
    other = next(other for other in group if other is not job)
    return (
        f"would share the result '{job.name}' with {other.slide}; give each its own -o, "
        "or a name in the 'name' column of a list for 'sbc-wsi cohort'"
    )


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
