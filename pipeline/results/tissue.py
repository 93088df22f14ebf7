"""The tissue that a result's densities are over, as an annotation for QuPath."""

import json
from pathlib import Path

import shapely
from shapely.geometry import mapping

from sbc_model.geometry.outlines import PRECISION

from ..annotations.overlays import TISSUE, overlay_properties

PROPERTIES = overlay_properties(TISSUE, (0, 150, 110))


def write_tissue(path: Path, tissue: shapely.Geometry) -> None:
    """One object, or none. QuPath rounds coordinates before it checks a shape, so they are rounded here, validly."""
    parts = shapely.get_parts(shapely.get_parts(tissue))
    areas = shapely.MultiPolygon([part for part in parts if part.area > 0])
    rounded = shapely.set_precision(areas, 1 / PRECISION, "pointwise")
    if not rounded.is_valid:
        rounded = shapely.set_precision(areas, 1 / PRECISION)  # which mends as it rounds, but is many times as slow
    features = [] if rounded.is_empty else [{"type": "Feature", "geometry": mapping(rounded), "properties": PROPERTIES}]
    collection = {"type": "FeatureCollection", "features": features}
    path.write_text(json.dumps(collection, separators=(",", ":")) + "\n", "utf-8")
