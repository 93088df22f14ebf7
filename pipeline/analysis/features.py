"""One slide's features. Each is defined in the line that works it out, so that the two cannot drift apart."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..annotations.overlays import COMPARTMENTS
from ..results.table import MEASUREMENTS, column
from .drawn import by_label
from .examination import Examination
from .layout import in_um
from .neighbours import RADIUS_UM

CLOSE_UM = 30
REGION = "region_"
WHERE = {
    "tissue": "the tissue",
    "tumour": "the tumour",
    "margin": "the margin",
    "rest": "the tissue that is neither tumour nor margin",
}
MEASURED = {
    "area_um2": ("area", "µm²"),
    "perimeter_um": ("perimeter", "µm"),
    "major_axis_um": ("length", "µm"),
    "minor_axis_um": ("width", "µm"),
    "eccentricity": ("eccentricity", ""),
    "solidity": ("solidity", ""),
    "haematoxylin_od": ("mean haematoxylin", "optical density"),
    "eosin_od": ("mean eosin", "optical density"),
}
AREAS, COUNTS, SHAPES, DISTANCES, REGIONS = TOPICS = (
    "Areas",
    "Counts, densities and shares",
    "Size, shape and stain",
    "Distances and mixing",
    "Drawn regions",
)


class Feature(NamedTuple):
    name: str
    value: float | str | None
    """None where it is undefined."""
    unit: str
    definition: str
    topic: str


class Place(NamedTuple):
    name: str
    in_words: str
    area_mm2: float | None
    counts: list[int] | None
    """By class."""


def features_of(examination: Examination) -> list[Feature]:
    tissue, *compartments = places = _tissue_and_compartments(examination)
    features = [*_areas(examination, places), *_tumour_cells(examination, tissue, compartments[0])]
    for place in places:
        features += _counts(examination, place, COUNTS)
    features += [*_shapes(examination), *_to_the_edge(examination), *_between_classes(examination)]
    for place in _regions(examination):
        features += [_area(place, REGIONS), *_counts(examination, place, REGIONS)]
    return features


def _tissue_and_compartments(examination: Examination) -> list[Place]:
    layout, divided = examination.layout, examination.compartments
    if layout.outlined:
        area = layout.tissue.area / 1e6
    else:
        area = layout.result.summary["tissue_area_mm2"] if layout.drawn.ignored.is_empty else None
    places = [Place("tissue", WHERE["tissue"], area, _by_class(examination, slice(None)))]
    for number, name in enumerate(COMPARTMENTS):
        area = divided.areas[name].area / 1e6 if divided and layout.outlined else None
        counts = _by_class(examination, divided.of_nuclei == number) if divided else None
        places.append(Place(name, WHERE[name], area, counts))
    return places


def _regions(examination: Examination) -> Iterator[Place]:
    layout = examination.layout
    for label, members in by_label(layout.drawn.classes, examination.in_regions).items():
        drawn = in_um(layout.drawn.area_of([label]), layout.result)
        area = (drawn & layout.tissue).area / 1e6 if layout.outlined else None
        yield Place(REGION + label, f"the tissue drawn as {label}", area, _by_class(examination, members))


def _by_class(examination: Examination, which: np.ndarray | slice) -> list[int]:
    layout = examination.layout
    return np.bincount(layout.kinds[which], minlength=len(layout.class_names)).tolist()


def _area(place: Place, topic: str) -> Feature:
    return Feature(f"area_mm2_{place.name}", place.area_mm2, "mm²", f"Area of {place.in_words}", topic)


def _areas(examination: Examination, places: list[Place]) -> Iterator[Feature]:
    layout, (tissue, tumour, *_) = examination.layout, places
    yield from (_area(place, AREAS) for place in places)
    ignored = layout.ignored_um2 / 1e6 if tissue.area_mm2 is not None else None
    yield Feature("area_mm2_ignored", ignored, "mm²", "Tissue drawn as Ignore*, which is in no other figure", AREAS)
    share = _ratio(tumour.area_mm2, tissue.area_mm2)
    yield Feature("tumour_area_fraction", share, "fraction", "Area of the tumour, over that of the tissue", AREAS)


def _tumour_cells(examination: Examination, tissue: Place, tumour: Place) -> Iterator[Feature]:
    is_tumour = np.isin(examination.layout.class_names, examination.tumour_classes)
    for name, place in (("tumour_cell_fraction", tissue), ("tumour_cell_fraction_tumour", tumour)):
        counts = place.counts
        share = _ratio(int(is_tumour @ counts), sum(counts)) if counts and is_tumour.any() else None
        yield Feature(name, share, "fraction", f"Tumour nuclei, over all nuclei, in {place.in_words}", COUNTS)


def _counts(examination: Examination, place: Place, topic: str) -> Iterator[Feature]:
    at, where = place.name, f"in {place.in_words}"
    total = sum(place.counts) if place.counts else None
    yield Feature(f"nuclei_{at}", total, "nuclei", f"Nuclei of any class {where}", topic)
    density = _ratio(total, place.area_mm2)
    yield Feature(f"nuclei_{at}_per_mm2", density, "per mm²", f"Density of nuclei of any class {where}", topic)
    for kind, name in enumerate(examination.layout.class_names):
        count = place.counts[kind] if place.counts else None
        density, share = _ratio(count, place.area_mm2), _ratio(count, total)
        yield Feature(f"count_{name}_{at}", count, "nuclei", f"{name} nuclei {where}", topic)
        yield Feature(f"density_{name}_{at}_per_mm2", density, "per mm²", f"Density of {name} nuclei {where}", topic)
        yield Feature(f"share_{name}_{at}", share, "fraction", f"{name} nuclei, over all nuclei, {where}", topic)


def _shapes(examination: Examination) -> Iterator[Feature]:
    layout = examination.layout
    for measurement in MEASUREMENTS:
        (words, unit), everyone = MEASURED[measurement], column(layout.nuclei, measurement)
        for kind, name in enumerate(layout.class_names):
            values = everyone[(layout.kinds == kind) & np.isfinite(everyone)]
            spread = float(np.ptp(np.percentile(values, [25, 75]))) if len(values) > 1 else None
            of_what = f"{words} of {name} nuclei"
            yield Feature(f"median_{measurement}_{name}", _median(values), unit, f"Median {of_what}", SHAPES)
            yield Feature(f"iqr_{measurement}_{name}", spread, unit, f"Interquartile range of the {of_what}", SHAPES)


def _to_the_edge(examination: Examination) -> Iterator[Feature]:
    layout, divided = examination.layout, examination.compartments
    for kind, name in enumerate(layout.class_names):
        median = _median(divided.edge_um[layout.kinds == kind]) if divided else None
        definition = f"Median distance from {name} nuclei to the tumour's edge. It is negative inside the tumour"
        yield Feature(f"median_tumour_edge_um_{name}", median, "µm", definition, DISTANCES)


def _between_classes(examination: Examination) -> Iterator[Feature]:
    layout, neighbours = examination.layout, examination.neighbours
    totals = _by_class(examination, slice(None))
    for kind, one in enumerate(layout.class_names):
        own = np.flatnonzero(layout.kinds == kind)
        pairs = neighbours.counts[:, own].sum(axis=1).tolist()
        for other_kind, other in enumerate(layout.class_names):
            nearest = neighbours.nearest_um[other_kind, own]
            others = totals[other_kind] - (kind == other_kind)

            definition = f"Median distance from {one} nuclei to the nearest {other} nucleus"
            yield Feature(f"median_nearest_um_{one}_to_{other}", _median(nearest), "µm", definition, DISTANCES)

            close = _ratio(int((nearest <= CLOSE_UM).sum()), len(own))
            definition = f"Share of {one} nuclei whose nearest {other} nucleus is within {CLOSE_UM} µm"
            yield Feature(f"close_{one}_to_{other}", close, "fraction", definition, DISTANCES)

            mixing = _ratio(_ratio(pairs[other_kind], sum(pairs)), _ratio(others, sum(totals) - 1))
            definition = (
                f"Mixing of {one} with {other}. The share of {other} among the neighbours of {one} nuclei, within "
                f"{RADIUS_UM} µm, over its share of all other nuclei: 1 as if by chance, below 1 if they keep apart"
            )
            yield Feature(f"mixing_{one}_with_{other}", mixing, "ratio", definition, DISTANCES)


def _ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


def _median(values: np.ndarray) -> float | None:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else None
