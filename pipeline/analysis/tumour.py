"""The tumour, from where its nuclei are dense. Its edge follows the outermost of them, however dense they are."""

import numpy as np
import shapely

from .neighbours import Neighbours
from .shapes import NOTHING, areas_of, around_lines, around_points, joined, points_in, tree_of

LEAST_SHARE = 0.2
"""Of the nuclei around a tumour nucleus. Where fewer are of the tumour's class, it is a stray call."""
BORDER_UM = 30
REACH_UM = 60
"""Tissue is outside the tumour where a circle of this radius holds no tumour nucleus."""
CELL_UM = 8
"""How far the edge lies beyond the centres of the outermost nuclei."""
POCKET_UM2 = 20_000
"""Stroma in the tumour, up to about 250 µm across, is a part of it. This is the room there for that circle's centre."""
BAY_UM2 = 4_000
"""The same at the edge of the tissue, where a sparse tumour leaves small gaps by chance."""
FEWEST_NUCLEI = 25


def without_strays(xy: np.ndarray, kinds: np.ndarray, tumour_kinds: list[int], neighbours: Neighbours) -> np.ndarray:
    """Which nuclei are of the tumour's class, and lie among enough others that are."""
    called = np.isin(kinds, tumour_kinds)
    share = (1 + neighbours.counts[tumour_kinds].sum(axis=0)) / (1 + neighbours.counts.sum(axis=0))
    believed = called & (share >= LEAST_SHARE)
    # At the edge, a crowd of lymphocytes outside would outvote the last rows of the tumour.
    doubted = called & ~believed
    believed[doubted] = tree_of(xy[believed]).query(xy[doubted], distance_upper_bound=BORDER_UM)[0] < np.inf
    return believed


def tumour_around(xy: np.ndarray, fragment: shapely.Polygon, threads: int) -> shapely.Geometry:
    """The tumour that these nuclei of one fragment of tissue make. It overhangs the glass, and so has no edge there."""
    if len(xy) < FEWEST_NUCLEI:
        return NOTHING
    reached = around_points(xy, REACH_UM, POCKET_UM2, threads)
    gaps = areas_of(fragment - reached)
    bays = shapely.buffer(gaps[shapely.area(gaps) < BAY_UM2], 1, quad_segs=1)  # grown, so that no crack is left
    reached = shapely.union_all([reached, *bays])
    front = reached.boundary & fragment
    pieces = areas_of(reached - around_lines(front, REACH_UM - CELL_UM))
    _, holders = points_in(pieces, xy)
    return joined(pieces[np.bincount(holders, minlength=len(pieces)) >= FEWEST_NUCLEI])
