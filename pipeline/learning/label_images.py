"""Labels painted into images, for training and scoring."""

from collections.abc import Sequence

import numpy as np
import shapely

from sbc_model.datasets.class_bits import class_bits
from sbc_model.datasets.samples import UNKNOWN, Sample, draw_points
from sbc_model.geometry.box import Box
from sbc_model.geometry.outlines import PRECISION, Outlines

from ..annotations.geojson import polygons
from ..annotations.labels import Labels


def paint_labels(
    labels: Labels,
    chosen: np.ndarray,
    whole: shapely.Geometry,
    box: Box,
    classes: Sequence[str],
    rgb: np.ndarray,
    name: str,
) -> Sample:
    """The `chosen` nuclei, drawn in `box`. Background is marked where the labels are `whole`, and nowhere else."""
    drawn, points = chosen[~labels.is_point[chosen]], chosen[labels.is_point[chosen]]
    drawn_ids = np.arange(1, len(drawn) + 1, dtype=np.uint32)
    rings = shapely.get_exterior_ring(labels.nuclei[drawn])
    instances = _outlines(rings).paint(drawn_ids, box).view(np.int32)
    draw_points(instances, labels.centres[points] - (box.x0, box.y0), len(drawn) + 1, labels.mpp)
    is_whole = paint_area(whole, box)
    instances[(instances == 0) & ~is_whole] = UNKNOWN

    allowed = np.array([0, *(class_bits([labels.class_names[index] or ""], classes) for index in (*drawn, *points))])
    outlined = np.arange(len(allowed)) <= len(drawn)
    return Sample(name, "slides", name, rgb, labels.mpp, instances, allowed, outlined, exhaustive=bool(is_whole.any()))


def paint_area(area: shapely.Geometry, box: Box) -> np.ndarray:
    parts = shapely.get_parts(polygons(area & shapely.box(*box)))
    rings, owners = shapely.get_rings(parts, return_index=True)
    is_shell = np.diff(owners, prepend=-1) > 0
    # Smaller rings lie on top, so holes cut their shells and islands fill the holes.
    return _outlines(rings).paint(is_shell.astype(np.uint8), box) > 0


def _outlines(rings: np.ndarray) -> Outlines:
    vertices = (shapely.get_coordinates(rings) * PRECISION).round()
    return Outlines.from_counts(vertices, shapely.get_num_coordinates(rings))
