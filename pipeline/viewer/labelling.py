"""Giving nuclei a class, and taking that back."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import shapely

from sbc_model.spec import NucleusClass

from .label_file import Document, LabelFile, Point
from .nuclei import Nuclei

Points = dict[int, list[Point]]
"""By the row of the nucleus that they lie on."""


class Change(NamedTuple):
    before: Points
    after: Points


def label(file: LabelFile, nuclei: Nuclei, rows: np.ndarray, given: NucleusClass | None) -> Change:
    """Put a point on each nucleus, in place of those that it has. With no class, only take those away."""
    with file.editing() as document:
        before = _points_on(document, nuclei, rows)
        places = dict(zip(rows.tolist(), nuclei.centroids(rows).round(2).tolist()))
        after = {row: [Point.new(places[row], given, old)] if given else [] for row, old in before.items()}
        return _apply(document, Change(before, after))


def undo(file: LabelFile, nuclei: Nuclei, change: Change) -> Change:
    """A nucleus that has been labelled again since, in another tab perhaps, keeps its newer label."""
    with file.editing() as document:
        now = _points_on(document, nuclei, np.array(list(change.after)))
        untouched = {row: points for row, points in now.items() if points == change.after[row]}
        return _apply(document, Change(untouched, change.before))


def _apply(document: Document, wanted: Change) -> Change:
    """Returns the part of it that made a difference."""
    before = {row: points for row, points in wanted.before.items() if points != wanted.after[row]}
    after = {row: wanted.after[row] for row in before}
    document.remove([point for points in before.values() for point in points])
    document.add([point for points in after.values() for point in points])
    return Change(before, after)


def _points_on(document: Document, nuclei: Nuclei, rows: np.ndarray) -> Points:
    points = document.points()
    places = np.reshape([point.place[:2] for point in points], (-1, 2))
    centroids = shapely.STRtree(shapely.points(nuclei.centroids(rows)))
    near = np.unique(centroids.query(shapely.points(places), "dwithin", nuclei.reach)[0])
    found = defaultdict(list)
    for index, row in zip(near.tolist(), nuclei.at(places[near]).tolist()):
        found[row].append(points[index])
    return {row: found[row] for row in rows.tolist()}
