"""Where a report's close-ups are."""

import cv2
import numpy as np

from sbc_model.geometry.box import Box

from ..stages.tally import Tally
from ..stages.tissue import Tissue

SIDE_UM, MOST_SPOTS = 120, 8
MOST_TRIES = 50
WELL_COVERED = 0.98
"""Of the most tissue that any close-up could show."""


def choose_spots(tally: Tally, tissue: Tissue, bounds: Box) -> dict[Box, str]:
    """Places to zoom in on, with their titles, none overlapping: a typical one, then where each class is densest."""
    if not tally.by_place.any():
        return {}
    rankings = {"Typical density": _most_typical(tally, tissue)}
    rankings |= {f"Most {name}": _densest(counts, tally) for name, counts in zip(tally.class_names, tally.by_place)}
    spots: dict[Box, str] = {}
    for title, cells in rankings.items():
        boxes = (_square_around(row, column, tally, bounds) for row, column in cells[:MOST_TRIES].tolist())
        free = next((box for box in boxes if all((box & other).empty for other in spots)), None)
        if free and len(spots) < MOST_SPOTS:
            spots[free] = title
    return spots


def _most_typical(tally: Tally, tissue: Tissue) -> np.ndarray:
    """The map's cells whose close-up is full of tissue, from the nearest to their median count; deepest first."""
    total = tally.by_place.sum(axis=0)
    is_tissue = cv2.resize(tissue.mask * 255, total.shape[::-1], interpolation=cv2.INTER_AREA)
    cover = np.where(total > 0, _in_close_up(is_tissue, tally), -1)
    is_full = cover >= WELL_COVERED * cover.max()
    counts = _in_close_up(total, tally)[is_full]
    depths = cv2.distanceTransform(np.pad(is_tissue // 128, 1), cv2.DIST_L2, 3)[1:-1, 1:-1][is_full]
    return np.argwhere(is_full)[np.lexsort([-depths, np.abs(counts - np.median(counts))])]


def _densest(counts: np.ndarray, tally: Tally) -> np.ndarray:
    """The map's cells that have any of `counts`, from the one whose close-up has most."""
    return np.argwhere(counts)[np.argsort(-_in_close_up(counts, tally)[counts > 0], kind="stable")]


def _in_close_up(values: np.ndarray, tally: Tally) -> np.ndarray:
    """For each cell of the map, the sum over a close-up that is centred on it."""
    cells = int(SIDE_UM / tally.scale.x / tally.cell) | 1  # odd, so that it has a centre
    return cv2.boxFilter(values.astype(float), -1, (cells, cells), normalize=False, borderType=cv2.BORDER_CONSTANT)


def _square_around(row: int, column: int, tally: Tally, bounds: Box) -> Box:
    """A close-up's box, centred on a cell of the map, then moved to lie on the slide."""
    side = round(SIDE_UM / tally.scale.x)
    left = tally.box.x0 + (column + 0.5) * tally.cell - side / 2
    top = tally.box.y0 + (row + 0.5) * tally.cell - side / 2
    x = int(max(min(left, bounds.x1 - side), 0))
    y = int(max(min(top, bounds.y1 - side), 0))
    return Box(x, y, x + side, y + side) & bounds
