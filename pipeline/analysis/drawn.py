"""The regions that were drawn on one slide, by class, and which of them hold each nucleus."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from ..annotations.geojson import Annotation, polygons, read_annotations
from ..annotations.regions import Regions, is_ignored, read_regions
from ..results.result import EMBEDDINGS, Result
from ..results.table import arrow, text
from .options import spelling

UNCLASSIFIED = "Unclassified"
SEPARATOR = "; "
POINTS_AT_ONCE = 20_000
"""Neighbours in a result's table lie together, so these few are tried against few regions."""


class Drawn:
    """In level-0 pixels. A region with no class goes by its name."""

    def __init__(self, members: Sequence[Annotation] = (), ignored: Sequence[shapely.Geometry] = ()) -> None:
        self.regions = Regions(members) if members else None
        self.ignored = shapely.union_all(ignored)
        self.areas = [member.geometry for member in members]
        self.names = [member.name or "" for member in members]
        first_spelt: dict[tuple[str, ...], str] = {}
        typed = [member.class_name or member.name or UNCLASSIFIED for member in members]
        self.classes = [first_spelt.setdefault(spelling(label), label) for label in typed]

    def area_of(self, classes: Sequence[str]) -> shapely.Geometry:
        return shapely.union_all([area for area, label in zip(self.areas, self.classes) if label in classes])

    def holding(self, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        """For each region, the indices of the points in it."""
        held = [[np.empty(0, np.intp)] for _ in self.classes]
        for start in range(0, len(x), POINTS_AT_ONCE):
            some = slice(start, start + POINTS_AT_ONCE)
            for region, inside in self.regions.membership(x[some], y[some]) if self.regions else []:
                held[region].append(start + np.flatnonzero(inside))
        return list(map(np.concatenate, held))

    def columns(self, held: Sequence[np.ndarray], count: int) -> dict[str, pa.DictionaryArray]:
        """The classes and the names of the regions that hold each of `count` points."""
        return {
            "region": _listed(by_label(self.classes, held), count),
            "region_name": _listed(by_label(self.names, held), count),
        }


class Chosen(NamedTuple):
    drawn: Drawn
    name: str
    """Of the file that they came from."""
    notes: list[str]


def regions_for(result: Result, roi: Path | None) -> Chosen:
    """Those of `roi`, or else those that the run was given."""
    if roi:
        return Chosen(_read(roi), roi.name, [])
    name = result.summary["settings"]["roi"]
    if not name:
        return Chosen(Drawn(), "", [])
    if not (result.path / EMBEDDINGS).exists():
        note = "it was run within regions, but does not hold their outlines; give their file to --roi to use them here"
        return Chosen(Drawn(), "", [note])
    from ..results.evidence import StoredEvidence  # brings the classifier's libraries, which most exports do without

    with closing(StoredEvidence(result)) as stored:
        return Chosen(Drawn(stored.regions.members if stored.regions else ()), name, [])


def _read(path: Path) -> Drawn:
    ignored = [polygons(found.geometry) for found in read_annotations(path) if _is_to_be_left_out(found)]
    return Drawn(read_regions(path).members, ignored)


def by_label(labels: Sequence[str], held: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """A point in two regions of one label is there once."""
    groups = defaultdict(list)
    for label, points in zip(labels, held):
        if label:
            groups[label].append(points)
    return {label: np.unique(np.concatenate(group)) for label, group in groups.items()}


def _listed(points_by_label: Mapping[str, np.ndarray], count: int) -> pa.DictionaryArray:
    """Each point's labels as one text, or null."""
    texts: list[str] = []
    codes = np.full(count, -1, np.int32)
    for label, points in sorted(points_by_label.items()):
        so_far, which = np.unique(codes[points], return_inverse=True)
        codes[points] = len(texts) + which
        texts += [label if code < 0 else texts[code] + SEPARATOR + label for code in so_far]
    return pa.concat_arrays([pa.nulls(1, pa.string()), text(texts)]).take(arrow(codes + 1)).dictionary_encode()


def _is_to_be_left_out(found: Annotation) -> bool:
    return is_ignored(found.class_name) and not found.detection
