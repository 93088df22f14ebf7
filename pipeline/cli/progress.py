"""Progress on standard error: a bar on a terminal, plain lines in a log."""

import sys
import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from ..runs.job import Job, Outcome
from ..runs.progress import Watcher
from .console import printable, say

LINE_SECONDS = 10


class Display(Watcher):
    def __init__(self, slides_bar: bool = False) -> None:
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        self.bar = Progress(
            *columns,
            TextColumn("{task.fields[pace]}"),
            console=Console(stderr=True),
            transient=True,
            disable=not sys.stderr.isatty(),
        )
        self.task = self.bar.add_task("Starting", total=None, pace="")
        self.slides_bar = slides_bar
        self.subject: str | None = None
        self.began = self.said = time.monotonic()
        self.done_before = 0

    def progressed(self, job: Job, done: int, total: int) -> None:
        if self.subject != job.name:
            self.subject, self.done_before, self.began = job.name, done, time.monotonic()
            self.said = self.began - LINE_SECONDS / 2  # any sooner, and the rate is only that of starting up
        self._show(job.name, done, total, "tiles")

    def finished(self, outcome: Outcome, count: int, total: int) -> None:
        place = f"[{count}/{total}] " if total > 1 else ""
        if outcome.result is None:
            say(f"{place}Error: {outcome.job.slide}: {outcome.error}")
        elif outcome.status == "done":
            summary = outcome.result.summary
            took = "done already" if outcome.skipped else f"{summary['timings']['seconds']:.1f} s"
            found = f"{summary['nuclei']:,} nuclei in {summary['tissue_area_mm2']:.3g} mm² of tissue"
            say(f"{place}{outcome.job.slide}: {found}, {took} -> {outcome.result.path}")
        for warning in outcome.warnings:
            say(f"{place}Warning: {outcome.job.slide}: {warning}")
        if self.slides_bar:
            self._show("Cohort", count, total, "slides")

    def _show(self, subject: str, done: int, total: int, unit: str) -> None:
        now, pace = time.monotonic(), ""
        if done > self.done_before:
            rate = (done - self.done_before) / max(now - self.began, 1e-3)
            decimals = 0 if rate >= 10 else 2
            left = timedelta(seconds=round((total - done) / rate))
            pace = f"{rate:,.{decimals}f} {unit}/s, {left} left"
        self.bar.update(self.task, description=printable(subject), completed=done, total=total, pace=pace)
        if self.bar.disable and pace and done < total and now - self.said > LINE_SECONDS:
            self.said = now
            say(f"{subject}: {done / total:.0%} of {total:,} {unit}, {pace}")

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bar.disable:
            self.bar.stop()
