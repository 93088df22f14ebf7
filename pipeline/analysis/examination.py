"""One result's analysis, in order: layout, neighbours, tumour, compartments and regions. It writes nothing."""

from dataclasses import dataclass

import numpy as np
import shapely

from ..errors import UsageError
from ..results.result import TISSUE, Result
from ..results.table import centroids
from .compartments import Compartments, TumourFinder, divide
from .drawn import Drawn
from .layout import Layout, in_um, read_layout
from .neighbours import Neighbours, find_neighbours
from .options import Options
from .tumour import tumour_around, without_strays

FROM_REGIONS, FROM_NUCLEI = "drawn", "density"


@dataclass(frozen=True)
class Examination:
    layout: Layout
    options: Options
    neighbours: Neighbours
    tumour_classes: list[str]
    """Of nuclei."""
    tumour_from: str | None
    compartments: Compartments | None
    """None if nothing says where the tumour is."""
    in_regions: list[np.ndarray]
    """For each drawn region, the indices of its nuclei."""

    @property
    def notes(self) -> list[str]:
        """What is missing, and why."""
        notes = []
        if not self.layout.outlined:
            notes.append(
                f"it has no {TISSUE}, which release 0.1.0 did not write, so areas and densities are given only for the "
                "whole tissue, and the tissue's edge is estimated from the nuclei; run the slide again for the rest"
            )
        if not self.compartments:
            notes.append(
                f"it has no tumour class (there are: {', '.join(self.layout.class_names)}), so it has no "
                "compartments; name one with --tumour, or draw the tumour and give --roi"
            )
        return notes


def examine(result: Result, drawn: Drawn, options: Options, threads: int) -> Examination:
    names = [kind.name for kind in result.classes]
    if options.tumour and not options.asked_among([*names, *drawn.classes]):
        regions = f"; of regions: {', '.join(dict.fromkeys(drawn.classes))}" if drawn.classes else ""
        raise UsageError(f"the result has no class '{options.tumour}' (there are: {', '.join(names)}{regions})")
    tumour_classes, tumour_regions = options.tumour_among(names), options.tumour_among(drawn.classes)

    layout = read_layout(result, drawn, threads)
    neighbours = find_neighbours(layout.xy, layout.kinds, len(names), threads)
    tumour_from, finder = None, None
    if tumour_regions:
        tumour_from, finder = FROM_REGIONS, _as_drawn(in_um(drawn.area_of(tumour_regions), result))
    elif tumour_classes:
        tumour_from, finder = FROM_NUCLEI, _by_density(layout, tumour_classes, neighbours, threads)
    compartments = divide(layout.tissue, layout.xy, finder, options.margin_um, threads) if finder else None
    in_regions = drawn.holding(*centroids(layout.nuclei))
    return Examination(layout, options, neighbours, tumour_classes, tumour_from, compartments, in_regions)


def _as_drawn(tumour: shapely.Geometry) -> TumourFinder:
    return lambda _fragment, _members: tumour


def _by_density(layout: Layout, classes: list[str], neighbours: Neighbours, threads: int) -> TumourFinder:
    tumour_kinds = list(map(layout.class_names.index, classes))
    believed = without_strays(layout.xy, layout.kinds, tumour_kinds, neighbours)
    return lambda fragment, members: tumour_around(layout.xy[members[believed[members]]], fragment, threads)
