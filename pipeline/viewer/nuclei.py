"""A result's nuclei, by place. A nucleus is known by its row in the table, counted from 0."""

import math
from functools import lru_cache

import numpy as np
import pyarrow as pa
import shapely

from sbc_model.geometry.box import Box

from ..annotations.examples import BESIDE_UM, ON_CENTROID_UM
from ..pages.drawing import NUCLEUS_REACH_UM
from ..results.lookup import Lookup
from ..results.parquet import from_geometry, polygons_of
from ..results.result import Result
from ..results.table import CENTROID, arrow, centroids, column

CELL_UM = 25
GROUPS_KEPT, TILES_KEPT = 16, 64


class Nuclei:
    """Holds 17 bytes a nucleus, which is all that the far views need. Outlines are read when they are wanted."""

    def __init__(self, result: Result, lookup: Lookup) -> None:
        self.lookup = lookup
        self.mpp = result.summary["scale"]["mpp_x"]
        self.reach = math.ceil(NUCLEUS_REACH_UM / self.mpp)
        self.tissue_um2 = result.summary["tissue_area_mm2"] * 1e6
        parts = [_read_dots(table) for table in lookup.read_groups(lookup.groups(), [*CENTROID, "class_id"])]
        self.x, self.y, self.stored_classes = map(np.concatenate, zip(_read_dots(lookup.empty()), *parts))
        self._starts = np.cumsum([0, *(len(x) for x, _, _ in parts)])

        self._cell = CELL_UM / self.mpp
        rows, columns = (self.y / self._cell).astype(int), (self.x / self._cell).astype(int)
        self._grid = rows.max(initial=0) + 1, columns.max(initial=0) + 1
        self._cells = rows * self._grid[1] + columns

        self._polygons: dict[int, shapely.Polygon] = {}
        self._group = lru_cache(GROUPS_KEPT)(lookup.read_group)
        self.outlined = lru_cache(TILES_KEPT)(self._outlined)

    def centroids(self, rows: np.ndarray) -> np.ndarray:
        return np.column_stack([self.x[rows], self.y[rows]]).astype(float)

    def existing(self, rows: list[int]) -> np.ndarray:
        return np.array([row for row in rows if 0 <= row < len(self.x)], int)

    def near(self, level0_boxes: np.ndarray | Box) -> np.ndarray:
        """The rows, ascending, of all that may reach into any of the boxes (n, 4), and of a few more."""
        boxes = np.reshape(level0_boxes, (-1, 4)) + self.reach * np.array([-1, -1, 1, 1])
        boxes = boxes[~np.isnan(boxes[:, 0])]  # an empty shape has no bounds
        cells = (np.floor(boxes / self._cell).astype(int) + np.array([0, 0, 1, 1])).clip(0)
        wanted = np.zeros(self._grid, bool)
        for left, top, right, bottom in cells.tolist():
            wanted[top:bottom, left:right] = True
        return np.flatnonzero(wanted.take(self._cells))

    def inside(self, area: shapely.Geometry) -> np.ndarray:
        rows = self.near(shapely.bounds(area))
        shapely.prepare(area)
        return rows[shapely.intersects_xy(area, self.x[rows], self.y[rows])]

    def at(self, points: np.ndarray) -> np.ndarray:
        """For each of the points (n, 2), the row of the nucleus that it lies in or just beside, or -1."""
        near = self.near(np.tile(points, 2))
        rows = _nearest(points, near, shapely.points(self.centroids(near)), ON_CENTROID_UM / self.mpp)
        if (in_doubt := rows < 0).any():
            near = self.near(np.tile(points[in_doubt], 2))
            rows[in_doubt] = _nearest(points[in_doubt], near, self.polygons(near), BESIDE_UM / self.mpp)
        return rows

    def table(self, rows: np.ndarray) -> pa.Table:
        """Of ascending rows, as it is stored."""
        by_group = enumerate(np.split(rows, np.searchsorted(rows, self._starts[1:-1])))
        parts = [self._group(group).take(arrow(own - self._starts[group])) for group, own in by_group if len(own)]
        return pa.concat_tables([self.lookup.empty(), *parts])

    def polygons(self, rows: np.ndarray) -> np.ndarray:
        """Of ascending rows. They are remembered, since the same labels are matched to nuclei again and again."""
        new = np.array([row for row in rows.tolist() if row not in self._polygons], int)
        self._polygons.update(zip(new.tolist(), polygons_of(self.table(new))))
        return np.array([self._polygons[row] for row in rows.tolist()], object)

    def _outlined(self, level0_box: Box) -> tuple[np.ndarray, pa.Table]:
        """The rows of all that may reach into a box, and their outlines."""
        rows = self.near(level0_box)
        return rows, from_geometry(self.table(rows).select(["geometry"]))


def _read_dots(table: pa.Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x, y = centroids(table)
    return x.astype(np.float32), y.astype(np.float32), column(table, "class_id") - 1


def _nearest(points: np.ndarray, rows: np.ndarray, shapes: np.ndarray, reach: float) -> np.ndarray:
    """For each point, the one of `rows` whose shape is nearest, or -1 if none is within reach."""
    hit, nearest = shapely.STRtree(shapes).query_nearest(shapely.points(points), reach, all_matches=False)
    found = np.full(len(points), -1)
    found[hit] = rows[nearest]
    return found
