"""Which slides a cohort's table has: this run's, and those of earlier runs into the same folder."""

import csv
import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sbc_model.support.files import atomic

from .result import SUMMARY

TABLE, RECORDS = "cohort.csv", ".cohort"


class Member(NamedTuple):
    slide: str
    name: str
    carried: dict[str, str]
    sources: list[str]
    """The folders and lists of the run that it came in. A slide that was named by itself has none."""

    @property
    def key(self) -> tuple[str, str]:
        return self.slide, self.name


def read_roster(out: Path) -> list[Member]:
    if (out / RECORDS / "roster").exists():
        return [Member(*fields) for fields in json.loads((out / RECORDS / "roster").read_bytes())]
    return _roster_of_table(out / TABLE) if (out / RECORDS).exists() and (out / TABLE).is_file() else []


def write_roster(out: Path, members: Sequence[Member]) -> None:
    with atomic(out / RECORDS / "roster") as scratch:
        scratch.write_text(json.dumps(members), "utf-8")


def earlier_names(out: Path) -> dict[Path, str]:
    """The name of each slide that has results in `out` under just one, be it from a list or from its subfolder."""
    names = defaultdict(set)
    for member in read_roster(out):
        if _has_result(member, out):
            names[Path(member.slide)].add(re.sub(r"/scene-\d+$", "", member.name))
    return {slide: found.pop() for slide, found in names.items() if len(found) == 1}


def _has_result(member: Member, out: Path) -> bool:
    return os.path.exists(out / member.name / SUMMARY)  # noqa: PTH110 (a refused name may be no path at all)


def _roster_of_table(table: Path) -> list[Member]:
    """Release 0.1.0 kept the names and the list's columns only in the table itself, after `seconds`."""
    with table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = list(csv.DictReader(file, restval=""))
    members = []
    for row in rows:
        if {"slide", "name", "seconds"} <= row.keys():
            columns = [column for column in row if column]
            carried = {column: row[column] for column in columns[columns.index("seconds") + 1 :]}
            name = row["name"] if (table.parent / row["name"]).exists() else row["name"].removeprefix("'")
            members.append(Member(row["slide"], name, carried, []))
    return members


def merged(earlier: Sequence[Member], current: Sequence[Member], finished: set[str], out: Path) -> list[Member]:
    """The earlier rows in their order, then the new. `finished` names this run's slides that have results."""
    by_key = {member.key: member for member in current}
    slides = {member.slide for member in current}
    sources = {source for member in current[:1] for source in member.sources}
    members = {}
    for old in earlier:
        if new := by_key.get(old.key):
            members[old.key] = new._replace(carried=new.carried or old.carried, sources=new.sources or old.sources)
            continue
        withdrawn = old.slide in slides or (bool(old.sources) and sources.issuperset(old.sources))
        if old.name not in finished and (_has_result(old, out) or not withdrawn):
            members[old.key] = old
    return [*members.values(), *(member for member in current if member.key not in members)]
