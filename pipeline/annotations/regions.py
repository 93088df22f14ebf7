"""Regions of interest."""

import hashlib
import itertools
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from sbc_model.geometry.box import Box

from ..errors import LabelError
from .geojson import MAX_COORDINATE, Annotation, polygons, read_annotations
from .overlays import TISSUE, is_overlay

OF_INTEREST = "region*"
"""QuPath's class for an area to work in. It says nothing of what is there."""
EVERYWHERE = Annotation(shapely.box(0, 0, MAX_COORDINATE, MAX_COORDINATE), False, None, None, None)


class Regions:
    """Areas in level-0 pixels. Prepared geometries are not thread-safe, so use each `Regions` from one thread."""

    def __init__(self, members: Sequence[Annotation], ignored: shapely.Geometry | None = None) -> None:
        """With no members, all is wanted but what is `ignored`."""
        self.members = members
        self.geometries = np.array([member.geometry for member in members], object)
        self.union = shapely.union_all(self.geometries) if members else EVERYWHERE.geometry - ignored
        self.tree = shapely.STRtree(self.geometries)
        shapely.prepare([self.union, *self.geometries])

    @cached_property
    def sha256(self) -> str:
        described = [(member.geometry.wkb_hex, member.class_name, member.name) for member in self.members]
        return hashlib.sha256(repr(described or self.union.wkb_hex).encode()).hexdigest()

    @property
    def bounds(self) -> Box:
        return Box(*self.union.bounds).scaled(1, 1)

    def contains(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return shapely.intersects_xy(self.union, x, y)

    def near(self, boxes: np.ndarray, reach: int) -> np.ndarray:
        """Which of the boxes (n, 4) are within `reach` of a region."""
        x0, y0, x1, y1 = boxes.T
        return shapely.intersects(self.union, shapely.box(x0 - reach, y0 - reach, x1 + reach, y1 + reach))

    def membership(self, x: np.ndarray, y: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Each region that may hold some of the points, with which it holds."""
        nearby = self.tree.query(shapely.box(x.min(), y.min(), x.max(), y.max())) if len(x) else []
        return [(index, shapely.intersects_xy(self.geometries[index], x, y)) for index in nearby]


def read_regions(path: Path, classes: Sequence[str] = ()) -> Regions:
    """The areas in a GeoJSON file: those with one of these classes or names, if any are given.

    Ignored areas are cut out of the others, unless they are asked for by name.
    """
    areas = [found._replace(geometry=polygons(found.geometry)) for found in read_annotations(path)]
    areas = [found for found in areas if found.geometry.area > 0]
    if not areas:
        raise LabelError(f"{path}: holds no areas, only points, lines or nothing")
    # An export of all objects has the cells too, but the regions are what was drawn.
    areas = [found for found in areas if not found.detection] or areas
    for wanted in classes:
        if not any(_is_called(found, wanted) for found in areas):
            present = sorted({name for found in areas if (name := found.class_name or found.name)})
            raise LabelError(
                f"{path}: no region is called '{wanted}' (there are: {', '.join(present[:20]) or 'no names'})"
            )
    if classes:
        chosen = [any(_is_called(found, name) for name in classes) for found in areas]
    else:
        chosen = [not is_ignored(found.class_name) for found in areas]
    ignored = [found.geometry for found, kept in zip(areas, chosen) if is_ignored(found.class_name) and not kept]
    members = list(itertools.compress(areas, chosen))
    if not classes:  # a result's own outline of the tissue would swallow the regions that were drawn on it
        members = [found for found in members if not (is_overlay(found) and found.name == TISSUE)] or members
    if not members:
        return Regions([], shapely.union_all(ignored))
    if ignored:
        members = _without(members, shapely.union_all(ignored))
    if not members:
        raise LabelError(f"{path}: its regions lie wholly inside ones that are ignored, such as Ignore*")
    return Regions(members)


def is_ignored(class_name: str | None) -> bool:
    """QuPath ignores the classes that end in a star. Of those, only Region* is drawn round what is wanted."""
    if not class_name or "*" not in class_name:
        return False
    return any(part.endswith("*") and part != OF_INTEREST for part in _lineage(class_name))


def _without(regions: Sequence[Annotation], ignored: shapely.Geometry) -> list[Annotation]:
    cut = [region._replace(geometry=polygons(region.geometry - ignored)) for region in regions]
    return [region for region in cut if region.geometry.area > 0]


def _is_called(region: Annotation, wanted: str) -> bool:
    """As in QuPath, a derived class such as 'Tumor: Invasive' is also of the class that it derives from."""
    lineage = _lineage(wanted)
    if region.class_name and _lineage(region.class_name)[: len(lineage)] == lineage:
        return True
    return bool(region.name) and _lineage(region.name or "") == lineage


def _lineage(class_name: str) -> list[str]:
    return [part.strip() for part in class_name.casefold().split(":")]
