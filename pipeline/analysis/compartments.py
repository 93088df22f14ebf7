"""Dividing the tissue, and its nuclei, into tumour, margin and the rest.

Each fragment of tissue is divided by itself, so that nothing reaches across the glass to another.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely

from ..annotations.overlays import COMPARTMENTS
from .shapes import NOTHING, areas_of, around_lines, distance_to, joined, nearest_area, segments_of

TUMOUR, MARGIN, REST = range(3)
COLOURS = {"tumour": (200, 50, 70), "margin": (245, 180, 70), "rest": (150, 175, 205)}
ROUNDING_UM = 0.05
"""Two outlines that are this close are the same one."""

TumourFinder = Callable[[shapely.Polygon, np.ndarray], shapely.Geometry]
"""Given a fragment and the indices of its nuclei, an area whose overlap with the fragment is its tumour."""


@dataclass(frozen=True)
class Compartments:
    areas: dict[str, shapely.MultiPolygon]
    """In µm."""
    of_nuclei: np.ndarray
    """TUMOUR, MARGIN or REST."""
    edge_um: np.ndarray
    """From each nucleus to the tumour's edge: below 0 in the tumour, and NaN in a fragment that has no such edge."""


def divide(
    tissue: shapely.Geometry, xy: np.ndarray, find_tumour: TumourFinder, margin_um: float, threads: int
) -> Compartments:
    """A nucleus that lies just off the tissue belongs to the nearest fragment."""
    fragments = areas_of(tissue)
    pieces: list[tuple[shapely.Geometry, ...]] = [(NOTHING, NOTHING, NOTHING)]
    of_nuclei, edge_um = np.full(len(xy), REST, np.int8), np.full(len(xy), np.nan, np.float32)
    for fragment, members in zip(fragments, _nuclei_by_fragment(fragments, xy)):
        tumour = find_tumour(fragment, members)
        shapely.prepare(tumour)
        if not tumour.intersects(fragment):
            pieces.append((NOTHING, NOTHING, fragment))
            continue
        within, edge = fragment & tumour, _edge_in(fragment, tumour)
        if edge.is_empty:  # the fragment is all on one side
            is_tumour = within.area > fragment.area / 2
            pieces.append((fragment, NOTHING, NOTHING) if is_tumour else (NOTHING, NOTHING, fragment))
            of_nuclei[members] = TUMOUR if is_tumour else REST
            continue
        without, near = joined(fragment - tumour), around_lines(edge, margin_um)
        pieces.append((within, without & near, without - near))

        inside = shapely.intersects_xy(tumour, xy[members])
        distances = distance_to(edge, xy[members], threads)
        of_nuclei[members] = np.select([inside, distances <= margin_um], [TUMOUR, MARGIN], REST)
        edge_um[members] = np.where(inside, -distances, distances)
    areas = {name: joined(list(parts)) for name, parts in zip(COMPARTMENTS, zip(*pieces))}
    return Compartments(areas, of_nuclei, edge_um)


def _nuclei_by_fragment(fragments: np.ndarray, xy: np.ndarray) -> list[np.ndarray]:
    homes = nearest_area(fragments, xy)
    order = np.argsort(homes, kind="stable")
    return np.split(order, np.searchsorted(homes[order], np.arange(1, len(fragments))))


def _edge_in(fragment: shapely.Polygon, tumour: shapely.Geometry) -> shapely.Geometry:
    """Where the tumour meets other tissue. Where it meets the glass, it was only cut."""
    segments = segments_of(tumour.boundary & fragment)
    rim = fragment.boundary
    shapely.prepare(rim)
    along_rim = shapely.dwithin(rim, shapely.points(segments.mean(axis=1)), ROUNDING_UM)
    if along_rim.all():
        return shapely.MultiLineString()
    return shapely.line_merge(shapely.multilinestrings(shapely.linestrings(segments[~along_rim])))
