"""Wherever several results are taken, a folder of results serves too."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sbc_model.support.files import PathLike

from ..errors import ResultError, UsageError
from .names import folded
from .result import PARTIAL, SUMMARY, Result, folder_of
from .roster import read_roster

SCENE = re.compile(r"scene-\d+")

Results = PathLike | Result | Iterable[PathLike | Result]


class Found(NamedTuple):
    """A result that is not yet opened: `load(found.path)` can still fail, and should stop no other."""

    name: str
    """As in its cohort's table, such as `case-7/slide` or `slide/scene-2`."""
    path: Path
    carried: dict[str, str]
    """The other columns of its row in its cohort's list."""


def find_results(results: Results) -> list[Found]:
    """Each result that is given, and those below each other folder: in its cohort's order, and the rest by name."""
    found: dict[Path, Found] = {}
    for path in given_folders(results):
        below = [_alone(path)] if _is_result(path) else _below(path)
        if not below:
            raise ResultError(f"{path}: neither a result nor a folder of results (no {SUMMARY})")
        for one in below:
            found.setdefault(one.path.resolve(), one)
    return list(found.values())


def given_folders(results: Results) -> list[Path]:
    several = [results] if isinstance(results, str | os.PathLike | Result) else results
    return [one.path if isinstance(one, Result) else folder_of(one) for one in several]


def is_one_result(results: Results) -> bool:
    """As opposed to a list, or a folder of results, however few they hold."""
    return isinstance(results, str | os.PathLike | Result) and _is_result(*given_folders(results))


def require_distinct_names(found: Sequence[Found]) -> None:
    """For a command that writes a row or a folder under each name."""
    first: dict[str, Found] = {}
    for one in found:
        other = first.setdefault(folded(one.name), one)
        if other is not one:
            raise UsageError(
                f"{other.path} and {one.path} are both called '{one.name}'; "
                "give the folder that holds them both, or take them one at a time"
            )


def _is_result(folder: Path) -> bool:
    return (folder / SUMMARY).is_file() or (folder / PARTIAL).is_dir()


def _alone(folder: Path) -> Found:
    """A result keeps the name and the columns that it has in a cohort above it."""
    absolute = Path(os.path.abspath(folder))  # noqa: PTH100 (a link keeps its own name)
    for parent in absolute.parents:
        name = absolute.relative_to(parent).as_posix()
        for member in read_roster(parent):
            if member.name == name:
                return Found(name, folder, member.carried)
    parts = absolute.parts[-2:] if SCENE.fullmatch(absolute.name) else [absolute.name]
    return Found("/".join(parts), folder, {})


def _below(folder: Path) -> list[Found]:
    names = list(_names_below(folder, PurePosixPath(), frozenset())) if folder.is_dir() else []
    if all(map(SCENE.fullmatch, names)):  # one slide's folder
        return [_alone(folder / name) for name in names]
    present = set(names)
    carried = {member.name: member.carried for member in read_roster(folder) if member.name in present}
    return [Found(name, folder / name, carried.get(name, {})) for name in dict.fromkeys([*carried, *names])]


def _names_below(folder: Path, below: PurePosixPath, parents: frozenset[Path]) -> Iterator[str]:
    if folder.resolve() in parents:  # a link back up
        return
    for entry in sorted(folder.iterdir(), key=_numbers_in_order):
        if entry.is_dir() and not entry.name.startswith(".") and entry.suffix != ".zarr":
            if _is_result(entry):
                yield str(below / entry.name)
            yield from _names_below(entry, below / entry.name, parents | {folder.resolve()})


def _numbers_in_order(path: Path) -> tuple[int, str]:
    """Scene 10 comes after scene 9."""
    return len(path.name) if SCENE.fullmatch(path.name) else 0, path.name
