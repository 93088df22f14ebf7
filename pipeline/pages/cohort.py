"""A cohort's page: each slide's composition, with the failures, the warnings and the outliers first."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from ..results.result import REPORT
from .rendering import render

FEWEST_SLIDES = 5
OUTLIER_DEVIATIONS = 3.5
DEVIATIONS_A_MAD = 1.4826
"""Standard deviations to one median absolute deviation, in a normal distribution."""
SMALLEST_SPREAD = 0.03
"""Of a share, or of a logarithm: in a very even cohort, a small difference is still no outlier."""
FOLDERS = re.compile(r"(?<![^\s('])([A-Za-z]:)?[/\\]+([^/\\:;]*[^/\\:;\s][/\\])+")
"""The start of an absolute path in a message. The page is passed on, so it names only files."""


def write_cohort_page(path: Path, entries: Sequence[dict[str, Any]], classes: dict[str, list[int]]) -> None:
    done = [entry for entry in entries if entry["status"] == "done"]
    slides = [_counted(entry, notes) for entry, notes in zip(done, outliers(done, list(classes)))]
    others = [_uncounted(entry) for entry in entries if entry["status"] != "done"]
    path.write_bytes(render("cohort.html", slides=slides, others=others, classes=classes))


def _counted(entry: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    nuclei, area = entry["nuclei"], entry["tissue_area_mm2"]
    shares = {name: count / nuclei for name, count in entry["counts"].items() if nuclei}
    return entry | {"notes": notes, "link": _link(entry), "density": nuclei / area if area else None, "shares": shares}


def _uncounted(entry: dict[str, Any]) -> dict[str, Any]:
    """A slide with no tissue has a report, whose overview shows whether that is right."""
    link = _link(entry) if entry["status"] == "no tissue" else None
    return entry | {"error": FOLDERS.sub("", entry["error"]), "link": link}


def _link(entry: dict[str, Any]) -> str:
    return quote(f"{entry['name']}/{REPORT}", errors="replace")


def outliers(done: Sequence[dict[str, Any]], classes: Sequence[str]) -> list[list[str]]:
    """For each slide, the ways in which it is far from the median, in robust standard deviations."""
    notes: list[list[str]] = [[] for _ in done]
    if len(done) < FEWEST_SLIDES:
        return notes
    totals = np.array([entry["nuclei"] for entry in done])
    areas = np.array([entry["tissue_area_mm2"] for entry in done])
    measures = {"density of nuclei": np.log10(1 + totals / areas.clip(1e-9))}
    for name in classes:
        counts = np.array([entry["counts"].get(name, 0) for entry in done])
        measures[f"share of {name}"] = counts / totals.clip(1)
    for name, values in measures.items():
        away = values - np.median(values)
        spread = max(DEVIATIONS_A_MAD * np.median(np.abs(away)), SMALLEST_SPREAD)
        for index in np.flatnonzero(np.abs(away) > OUTLIER_DEVIATIONS * spread):
            notes[index].append(f"{'high' if away[index] > 0 else 'low'} {name}")
    return notes
