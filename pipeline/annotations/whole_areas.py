"""Where the user has plainly labelled every nucleus, so that all else there is background."""

from collections.abc import Iterable

import numpy as np
import shapely

from .labels import Labels, Region

PLAINLY_ALL = 2 / 3
"""The labels that an area must hold, as a share of the nuclei that a model finds in it."""
PLAINLY_ALL_CHECKED = 1 / 3
"""The same where the user went through outlines, and may have deleted many."""


def whole_area(labels: Labels, regions: Iterable[Region], counted: np.ndarray, found: np.ndarray) -> shapely.Geometry:
    """The union of those `regions` that are labelled whole, to judge by the centres that a model has `found`.

    `counted` are the indices of the labels that lie where the model has looked.
    """
    label_tree = shapely.STRtree(shapely.points(labels.centres[counted]))
    found_tree = shapely.STRtree(shapely.points(found))
    whole = []
    for region in regions:
        inside = counted[label_tree.query(region.geometry, "intersects")]
        expected = len(found_tree.query(region.geometry, "intersects"))
        if len(inside) and len(inside) >= _share_needed(labels, region, inside) * expected:
            whole.append(region.geometry)
    return shapely.union_all(whole)


def _share_needed(labels: Labels, region: Region, inside: np.ndarray) -> float:
    # A region that has a class may have been drawn only to name the tissue.
    checked = labels.detected[inside] if region.class_name else ~labels.is_point[inside]
    return PLAINLY_ALL_CHECKED if checked.mean() > 0.5 else PLAINLY_ALL
