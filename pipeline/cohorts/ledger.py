"""The cohort's table. Each slide's outcome is a small file, so jobs that never meet can each write the whole table."""

import hashlib
import json
import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sbc_model.support.files import atomic, same_file
from sbc_model.support.locks import locked
from sbc_model.support.own_files import OwnFiles
from sbc_model.support.tables import write_table

from ..errors import LabelError, MissingScale, ModelError, OtherSettings, ResultError, UsageError
from ..pages.cohort import write_cohort_page
from ..results.result import load
from ..results.roster import RECORDS, TABLE, Member, merged, read_roster, write_roster
from ..runs.job import Job, Outcome

PAGE = "cohort.html"
STARTS = {TABLE: b"name,slide,status,", PAGE: b"<!doctype html>"}
FIGURES = ("status", "tissue_area_mm2", "nuclei", "counts", "densities_per_mm2")
OF_OPTIONS = (UsageError, ModelError, LabelError, MissingScale, OtherSettings)
PENDING = {"status": "pending", "error": ""}

Entry = dict[str, Any]

log = logging.getLogger("sbc_wsi")


class Ledger:
    def __init__(self, out: Path, jobs: Sequence[Job], sources: Sequence[Path]) -> None:
        self.out, self.sources, self.folder = out, sources, out / RECORDS
        slides = {job.slide for job in jobs if not job.refusal}
        searched = [str(source) for source in map(Path.absolute, sources) if source not in slides]
        self.members = [Member(str(job.slide), job.name, job.carried, searched) for job in jobs]

    def check_way(self, overwrite: bool) -> None:
        """Refuse a folder in which the table would take the place of a file of the user's. Writes nothing."""
        if any(same_file(source, self.out / TABLE) for source in self.sources):
            raise UsageError(
                f"{self.out / TABLE} is where the cohort's table goes; rename the list, or choose another -o"
            )
        if not overwrite:
            self._own_files().refuse_others()

    def record(self, outcome: Outcome) -> None:
        """A wrong or forgotten option takes no figures from the table, since their result is still there."""
        file = self._file(str(outcome.job.slide), outcome.job.name)
        status: str = outcome.status
        if isinstance(outcome.error, OF_OPTIONS) and file.exists():
            status = json.loads(file.read_bytes())["status"]
        self._save(file, {"status": status, "error": str(outcome.error or "")})

    def carry_over_failure(self, member: Member, other_cohort: Path) -> bool:
        """Whether the slide failed in the cohort that this one is made from. If so, it has failed here too."""
        file = self._file(*member.key)
        theirs = other_cohort / RECORDS / file.name
        if not theirs.exists() or (entry := json.loads(theirs.read_bytes()))["status"] != "failed":
            return False
        self._save(file, entry)
        return True

    def write_table(self) -> None:
        """Under a lock, so that the last job to write has seen every row."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with locked(self.folder / "lock"):
            own = self._own_files()
            known = {member.key: self._entry(member) for member in self.members}
            finished = {entry["name"] for entry in known.values() if "counts" in entry}
            members = merged(read_roster(self.out), self.members, finished, self.out)
            write_roster(self.out, members)

            entries = [known.get(member.key) or self._entry(member) for member in members]
            _warn_of_mixing(entries)
            classes = {c["name"]: c["color"] for entry in entries for c in entry.get("classes", ())}
            rows = [_row(member, entry, list(classes)) for member, entry in zip(members, entries)]
            with own.writing(TABLE) as scratch:
                write_table(scratch, rows)
            with own.writing(PAGE) as scratch:
                write_cohort_page(scratch, entries, classes)

    def _save(self, file: Path, entry: Entry) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with atomic(file) as scratch:
            scratch.write_text(json.dumps(entry), "utf-8")

    def _own_files(self) -> OwnFiles:
        return OwnFiles(self.out, STARTS, self.folder / "written", begun=self.folder.exists())

    def _entry(self, member: Member) -> Entry:
        try:
            entry = json.loads(self._file(*member.key).read_bytes())
            if entry["status"] != "failed":
                entry |= _figures(self.out / member.name)
        except (FileNotFoundError, ResultError):
            entry = PENDING
        return {"name": member.name, "slide": member.slide} | entry

    def _file(self, slide: str, name: str) -> Path:
        digest = hashlib.sha256(os.fsencode(f"{slide}|{name}")).hexdigest()
        return self.folder / f"{digest[:32]}.json"


def _figures(folder: Path) -> Entry:
    """From the result as it is now, since `run` may have replaced it."""
    result = load(folder)
    summary = result.summary
    model, precision = summary["model"]["sha256"][:12], summary["device"]["precision"]
    making = f"model {model}, {precision}, tissue {summary['settings']['tissue']}, format {summary['format_version']}"
    return {name: summary[name] for name in FIGURES} | {
        "warnings": result.warnings,
        "seconds": summary["timings"]["seconds"],
        "classes": summary["model"]["classes"],
        "model_sha256": model,
        "precision": precision,
        "making": making,
    }


def _warn_of_mixing(entries: Sequence[Entry]) -> None:
    """Give a warning to each result that was not made as most were."""
    done = [entry for entry in entries if entry["status"] == "done"]
    makings = Counter(entry["making"] for entry in done)
    if len(makings) < 2:
        return
    usual = makings.most_common(1)[0][0]
    for entry in done:
        if entry["making"] != usual:
            message = f"Made with {entry['making']}, but the cohort mostly with {usual}."
            entry["warnings"] = [*entry["warnings"], {"code": "mixed", "message": message}]
    kinds = "; ".join(f"{count} with {making}" for making, count in makings.most_common())
    advice = "To compare them, run them all with one model and one precision, and --overwrite"
    log.warning("Warning: the table mixes results that were made differently (%s). %s", kinds, advice)


def _row(member: Member, entry: Entry, classes: list[str]) -> dict[str, object]:
    row = {name: entry.get(name) for name in ("name", "slide", "status", "error", "tissue_area_mm2", "nuclei")}
    row |= {f"count_{name}": entry.get("counts", {}).get(name) for name in classes}
    row |= {f"density_{name}_per_mm2": entry.get("densities_per_mm2", {}).get(name) for name in classes}
    row["seconds"] = entry.get("seconds")
    row["warnings"] = " ".join(warning["code"] for warning in entry.get("warnings", []))
    row |= {name: entry.get(name) for name in ("model_sha256", "precision")}
    return row | {f"listed_{name}" if name in row else name: cell for name, cell in member.carried.items()}
