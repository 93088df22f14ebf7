"""Tally: counts of nuclei, kept as the blocks go by: by class, by region and by place."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from sbc_model.geometry.box import Box

from ..annotations.regions import Regions
from ..readers.scale import Scale
from ..results.table import centroids, column
from .tissue import Tissue

MAP_CELLS = 300
"""Along the longer side of a density map, at most."""
SMALLEST_CELL_UM = 25


class Tally:
    def __init__(self, class_names: list[str], level0_box: Box, scale: Scale, regions: Regions | None) -> None:
        self.class_names, self.box, self.scale, self.regions = class_names, level0_box, scale, regions
        longer_side = max(level0_box.width, level0_box.height)
        self.cell = math.ceil(max(longer_side / MAP_CELLS, SMALLEST_CELL_UM / scale.x))
        """The side of a map's cell, in level-0 pixels."""
        cells = Box(0, 0, level0_box.width, level0_box.height).coarser(self.cell)
        self.by_place = np.zeros((len(class_names), cells.height, cells.width), np.int64)
        self.by_region = np.zeros((len(regions.members) if regions else 0, len(class_names)), np.int64)

    def counting(self, blocks: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """The same blocks, each counted as it passes."""
        for table in blocks:
            self.add(table)
            yield table

    def add(self, table: pa.Table) -> None:
        x, y = centroids(table)
        classes = column(table, "class_id") - 1
        _, height, width = self.by_place.shape
        rows = ((y - self.box.y0) // self.cell).clip(0, height - 1).astype(int)
        columns = ((x - self.box.x0) // self.cell).clip(0, width - 1).astype(int)
        np.add.at(self.by_place, (classes, rows, columns), 1)
        if self.regions:
            for region, inside in self.regions.membership(x, y):
                self.by_region[region] += np.bincount(classes[inside], minlength=len(self.class_names))

    @property
    def counts(self) -> np.ndarray:
        return self.by_place.sum(axis=(1, 2))

    def analysed(self, level0_bounds: Box) -> shapely.Geometry:
        """The part of the slide that is counted."""
        slide = shapely.box(*level0_bounds)
        return self.regions.union & slide if self.regions else slide

    def summary(self, tissue: Tissue, counted: shapely.Geometry, level0_bounds: Box) -> dict[str, Any]:
        """`counted` is the tissue in the part that is analysed."""
        slide = shapely.box(*level0_bounds)
        whole = self._figures(self.counts, self._mm2(counted.area))
        regions = []
        for region, counts in zip(self.regions.members if self.regions else [], self.by_region):
            about = {"name": region.name, "class": region.class_name, "area_mm2": self._mm2(region.geometry.area)}
            regions.append(about | self._figures(counts, self._mm2(tissue.outline_in(region.geometry & slide).area)))
        return whole | {"regions": regions}

    def recounted(self, summary: dict[str, Any]) -> dict[str, Any]:
        """The same figures, over the areas that an earlier summary of these nuclei gives."""
        pairs = zip(summary["regions"], self.by_region, strict=True)
        regions = [region | self._figures(counts, region["tissue_area_mm2"]) for region, counts in pairs]
        return self._figures(self.counts, summary["tissue_area_mm2"]) | {"regions": regions}

    def _mm2(self, level0_pixels: float) -> float:
        return round(level0_pixels * self.scale.x * self.scale.y / 1e6, 8)

    def _figures(self, counts: np.ndarray, area: float) -> dict[str, Any]:
        by_class = dict(zip(self.class_names, counts.tolist()))
        return {
            "tissue_area_mm2": area,
            "nuclei": int(counts.sum()),
            "counts": by_class,
            "densities_per_mm2": {name: round(count / area, 2) if area else None for name, count in by_class.items()},
        }
