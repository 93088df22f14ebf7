"""What the user meant by each object in a file. `teach`, `train` and `evaluate` all read labels by these rules."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely

from .detections import touched_by_user
from .geojson import Annotation, Colour, polygons
from .overlays import TISSUE, is_overlay
from .regions import OF_INTEREST, is_ignored

LARGEST_NUCLEUS_UM2 = 900
IGNORED_POINT_UM = 3
"""A point of an ignored class stands for a disc of this radius."""

UNCHECKED = "detections that you neither changed nor enclosed"
IGNORED = "in Ignore*"


class Region(NamedTuple):
    geometry: shapely.Geometry
    """Without what is ignored."""
    class_name: str | None
    """What it says that the nuclei inside it are. None if it only encloses them."""


@dataclass(frozen=True)
class Labels:
    nuclei: np.ndarray
    """Those that the user vouches for, one by one: polygons and points, in pixels of `mpp`."""
    class_names: list[str | None]
    detected: np.ndarray
    """By nucleus: whether a program outlined it."""
    regions: list[Region]
    """Outer ones first."""
    ignored: shapely.Geometry
    colours: dict[str, Colour]
    left_out: Counter[str]
    """How many nuclei, by the reason."""
    mpp: float

    @cached_property
    def centres(self) -> np.ndarray:
        return _centres(self.nuclei)

    @cached_property
    def is_point(self) -> np.ndarray:
        return shapely.get_type_id(self.nuclei) == shapely.GeometryType.POINT

    @property
    def region_classes(self) -> list[str]:
        return [region.class_name for region in self.regions if region.class_name]


class _Parts(NamedTuple):
    """Single points and polygons, with what their objects say of them."""

    geometries: np.ndarray
    centres: np.ndarray
    class_names: np.ndarray
    detected: np.ndarray
    touched: np.ndarray
    has_probabilities: np.ndarray

    def where(self, keep: np.ndarray) -> "_Parts":
        return _Parts(*(values[keep] for values in self))

    def inside(self, area: shapely.Geometry) -> np.ndarray:
        shapely.prepare(area)
        return shapely.intersects_xy(area, *self.centres.T)


def read_labels(
    annotations: Sequence[Annotation],
    zoom: tuple[float, float],
    mpp: float,
    model_classes: Iterable[str] = (),
    *,
    regions_label: bool = True,
    all_detections: bool = False,
) -> Labels:
    """Sort annotations into nuclei and regions, multiplied by `zoom` into pixels of `mpp`.

    Without `regions_label`, a region's class is passed over. With `all_detections`, as for a program's output,
    nobody need have checked them.
    """
    annotations = [found for found in annotations if found.detection or not _says_nothing(found)]
    spelling = _spellings(annotations)
    parts = _parts(annotations, spelling, zoom, model_classes)
    is_starred = np.array([is_ignored(name) for name in parts.class_names], bool)
    ignored = _area_of(parts.geometries[is_starred], IGNORED_POINT_UM / mpp)
    parts = parts.where(~is_starred)

    is_region = _is_region(parts, mpp)
    drawn, nuclei = parts.where(is_region), parts.where(~is_region)
    in_ignored = nuclei.inside(ignored)
    nuclei = nuclei.where(~in_ignored)

    regions = _regions(drawn, ignored)
    if not regions_label or _were_corrected(regions, nuclei):
        regions = [Region(region.geometry, None) for region in regions]
    vouched = _is_vouched_for(nuclei, regions) | all_detections
    nuclei = _with_points_merged(nuclei.where(vouched))

    left_out = Counter({UNCHECKED: int(np.count_nonzero(~vouched)), IGNORED: int(np.count_nonzero(in_ignored))})
    colours = {spelling[a.class_name.casefold()]: a.color for a in annotations if a.class_name and a.color}
    names = nuclei.class_names.tolist()
    return Labels(nuclei.geometries, names, nuclei.detected, regions, ignored, colours, +left_out, mpp)


def say_labelled(count: int) -> str:
    return "1 nucleus is labelled" if count == 1 else f"{count:,} nuclei are labelled"


def say_left_out(left_out: Counter[str]) -> str:
    """A clause to end a sentence with, which is empty if nothing was left out."""
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
    return f"; left out: {reasons}" if reasons else ""


def _says_nothing(drawn: Annotation) -> bool:
    """Neither our overlays nor any outline of the tissue name a class of nucleus, or an area that somebody checked."""
    return is_overlay(drawn) or (drawn.class_name or "").casefold() == TISSUE


def _spellings(annotations: Sequence[Annotation]) -> dict[str, str]:
    """Names that differ only in letter case are one class, spelled as it first was."""
    return {found.class_name.casefold(): found.class_name for found in reversed(annotations) if found.class_name}


def _parts(
    annotations: Sequence[Annotation], spelling: dict[str, str], zoom: tuple[float, float], model_classes: Iterable[str]
) -> _Parts:
    keys = [(found.class_name or "").casefold() for found in annotations]
    names = np.array([None if key == OF_INTEREST else spelling.get(key) for key in keys], object)
    detected = np.array([found.detection for found in annotations], bool)
    has_probabilities = np.array([bool(found.likeliest) for found in annotations], bool)
    touched = np.zeros(len(annotations), bool)
    touched[detected] = touched_by_user([found for found in annotations if found.detection], model_classes)

    geometries = shapely.transform([found.geometry for found in annotations], lambda xy: xy * zoom)
    parts, owners = shapely.get_parts(geometries, return_index=True)
    kinds = shapely.get_type_id(parts)
    is_point = (kinds == shapely.GeometryType.POINT) & ~shapely.is_empty(parts)
    is_polygon = (kinds == shapely.GeometryType.POLYGON) & (shapely.area(parts) > 0)
    parts, owners = parts[is_point | is_polygon], owners[is_point | is_polygon]
    return _Parts(parts, _centres(parts), names[owners], detected[owners], touched[owners], has_probabilities[owners])


def _centres(geometries: np.ndarray) -> np.ndarray:
    return shapely.get_coordinates(shapely.centroid(geometries))


def _area_of(geometries: np.ndarray, point_radius: float) -> shapely.Geometry:
    return shapely.union_all([polygons(part) if part.area else part.buffer(point_radius) for part in geometries])


def _is_region(parts: _Parts, mpp: float) -> np.ndarray:
    """A drawing is a region if it is larger than a nucleus, or encloses several."""
    sizes = shapely.area(parts.geometries) * mpp**2
    is_region = ~parts.detected & (sizes > LARGEST_NUCLEUS_UM2)
    small = np.flatnonzero(~parts.detected & ~is_region & (sizes > 0))
    if len(small):
        others = np.flatnonzero(~is_region)
        outer, inner = shapely.STRtree(shapely.points(parts.centres[others])).query(parts.geometries[small], "contains")
        enclosed = np.bincount(outer[small[outer] != others[inner]], minlength=len(small))
        # One or two centres are more likely overlapping neighbours, or its own point.
        is_region[small[enclosed >= 3]] = True
    return is_region


def _regions(drawn: _Parts, ignored: shapely.Geometry) -> list[Region]:
    largest_first = np.argsort(-shapely.area(drawn.geometries), kind="stable")
    regions = [Region(polygons(drawn.geometries[i]) - ignored, drawn.class_names[i]) for i in largest_first]
    return [region for region in regions if region.geometry.area > 0]


def _were_corrected(regions: Sequence[Region], nuclei: _Parts) -> bool:
    """Whether the classified regions are where the user checked detections, so that their own classes label nothing.

    They are, unless they hold no classified detections, or only ones that are seen to be as the program left them.
    """
    classified = shapely.union_all([region.geometry for region in regions if region.class_name])
    may_be_changed = nuclei.detected & ~nuclei.has_probabilities & nuclei.class_names.astype(bool)
    return bool(nuclei.where(nuclei.touched | may_be_changed).inside(classified).any())


def _is_vouched_for(nuclei: _Parts, regions: Sequence[Region]) -> np.ndarray:
    """What the user drew, touched or enclosed. In a file with nothing else, only the detections can be meant."""
    labelling = shapely.union_all([region.geometry for region in regions if region.class_name])
    # A frame round regions that label is only the area of interest: nobody went through it.
    checked = shapely.union_all([region.geometry for region in regions if not region.geometry.intersects(labelling)])
    vouched = ~nuclei.detected | nuclei.touched | nuclei.inside(checked)
    return vouched if vouched.any() or not labelling.is_empty else ~vouched


def _with_points_merged(nuclei: _Parts) -> _Parts:
    """A point on an outlined nucleus is no second nucleus: it gives that one its class."""
    is_point = shapely.get_type_id(nuclei.geometries) == shapely.GeometryType.POINT
    points, outlines = np.flatnonzero(is_point), np.flatnonzero(~is_point)
    if not len(points):
        return nuclei
    point, outline = shapely.STRtree(nuclei.geometries[outlines]).query(nuclei.geometries[points], "within")
    point, outline = points[point], outlines[outline]
    names = nuclei.class_names.copy()
    named = names[point].astype(bool)
    names[outline[named]] = names[point[named]]
    return nuclei._replace(class_names=names).where(~np.isin(np.arange(len(names)), point))
