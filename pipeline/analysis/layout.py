"""A result as an analysis needs it: its nuclei, its tissue and what was drawn on it, in µm."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import shapely

from ..annotations.geojson import polygons, read_annotations
from ..errors import LabelError
from ..results.lookup import Lookup
from ..results.result import PARQUET, TISSUE, Result
from ..results.table import CENTROID, MEASUREMENTS, centroids, column, rows_where
from .drawn import Drawn
from .shapes import around_lines, around_points, joined
from .tumour import CELL_UM, POCKET_UM2, REACH_UM


@dataclass(frozen=True)
class Layout:
    """What was drawn as ignored is in neither the nuclei nor the tissue."""

    result: Result
    drawn: Drawn
    nuclei: pa.Table
    xy: np.ndarray
    kinds: np.ndarray
    """Each nucleus's class, counted from 0."""
    tissue: shapely.MultiPolygon
    outlined: bool
    """Whether that is the tissue's own outline. If not, it is only where the nuclei are, and no area is known."""
    ignored_um2: float

    @property
    def class_names(self) -> list[str]:
        return [kind.name for kind in self.result.classes]


def mpp_of(result: Result) -> np.ndarray:
    return np.array([result.summary["scale"]["mpp_x"], result.summary["scale"]["mpp_y"]])


def in_um(level0: shapely.Geometry, result: Result) -> shapely.Geometry:
    return shapely.transform(level0, lambda xy: xy * mpp_of(result))


def read_layout(result: Result, drawn: Drawn, threads: int) -> Layout:
    _check_on_slide(result, drawn)
    with closing(Lookup(result.path / PARQUET)) as lookup:
        nuclei = lookup.file.read(["id", "class_id", *CENTROID, *MEASUREMENTS], use_threads=False)
    shapely.prepare(drawn.ignored)
    nuclei = rows_where(nuclei, ~shapely.intersects_xy(drawn.ignored, *centroids(nuclei)))
    xy = np.column_stack(centroids(nuclei)) * mpp_of(result)

    outlined = (result.path / TISSUE).exists()
    whole = _read_tissue(result) if outlined else _where_nuclei_are(xy, threads)
    tissue = whole if drawn.ignored.is_empty else joined(whole - in_um(drawn.ignored, result))
    kinds = column(nuclei, "class_id").astype(np.intp) - 1
    return Layout(result, drawn, nuclei, xy, kinds, tissue, outlined, whole.area - tissue.area)


def _check_on_slide(result: Result, drawn: Drawn) -> None:
    width, height = result.summary["slide"]["width"], result.summary["slide"]["height"]
    if drawn.regions and not (drawn.regions.union & shapely.box(0, 0, width, height)).area:
        raise LabelError(
            f"every region lies off the slide, which is {width:,} x {height:,} px; were they drawn on another?"
        )


def _read_tissue(result: Result) -> shapely.MultiPolygon:
    areas = [found.geometry for found in read_annotations(result.path / TISSUE)]
    as_written = len(areas) == 1 and areas[0].is_valid  # to unite it with itself would take seconds
    return joined(in_um(areas[0] if as_written else shapely.union_all(list(map(polygons, areas))), result))


def _where_nuclei_are(xy: np.ndarray, threads: int) -> shapely.MultiPolygon:
    """Drawn as tightly as a tumour is, so that one that reaches the glass has no edge there."""
    if not len(xy):
        return joined([])
    reached = around_points(xy, REACH_UM, POCKET_UM2, threads)
    return joined(reached - around_lines(reached.boundary, REACH_UM - CELL_UM))
