"""Scoring one GeoJSON file against another."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from scipy.spatial import KDTree

from sbc_model.datasets.samples import UNKNOWN
from sbc_model.geometry.box import Box
from sbc_model.scoring.metrics import PAIRING_RADIUS_UM
from sbc_model.scoring.scores import ImageScore, score_image
from sbc_model.scoring.summary import total_counts
from sbc_model.spec import MAX_CLASSES, STANDARD_CLASSES
from sbc_model.support.threads import available_cores, thread_pool

from ..annotations.geojson import read_annotations
from ..annotations.labels import Labels, read_labels
from ..errors import LabelError
from .label_images import paint_labels

CELL, CELL_MARGIN = 1024, 128
SCORING_MPP = 0.25


def compare(predicted: Path, truth: Path, mpp: float) -> tuple[list[ImageScore], list[str]]:
    """The two files as one image, scored cell by cell so that its size does not matter; and the classes' names."""
    zoom = mpp / SCORING_MPP
    found = read_labels(read_annotations(predicted), (zoom, zoom), SCORING_MPP, all_detections=True)
    true = read_labels(read_annotations(truth), (zoom, zoom), SCORING_MPP, regions_label=False)
    areas = shapely.union_all([region.geometry for region in true.regions])
    if not len(true.nuclei):
        raise LabelError(f"{truth}: holds no nuclei to score against")
    names = _class_names(true, found)
    true_cells, found_cells = _cells(true, found)

    def score_cell(cell: np.ndarray) -> ImageScore:
        x, y = map(int, cell * CELL)
        box = Box(x, y, x + CELL, y + CELL).grown(CELL_MARGIN)
        blank = np.broadcast_to(np.uint8(0), (box.height, box.width, 3))
        true_here = np.flatnonzero((true_cells == cell).all(axis=1))
        found_here = np.flatnonzero((found_cells == cell).all(axis=1))
        true_part = paint_labels(true, true_here, areas, box, names, blank, truth.name)
        found_part = paint_labels(found, found_here, areas, box, names, blank, truth.name)
        if areas.is_empty:  # a truth with no areas is whole
            true_part.instances[true_part.instances == UNKNOWN] = 0
        return score_image(replace(true_part, exhaustive=True), found_part, names)

    occupied = np.unique(np.concatenate([true_cells, found_cells]), axis=0)
    with thread_pool(available_cores(), "score") as pool:
        counts = total_counts(list(pool.map(score_cell, occupied)))
    unscorable = _unscorable(true, found)
    counts = {name: count for name, count in counts.items() if name not in unscorable}
    return [ImageScore(predicted.name, truth.name, counts=counts)], names


def _cells(true: Labels, found: Labels) -> tuple[np.ndarray, np.ndarray]:
    """Each nucleus's cell. A prediction goes with the true nucleus that it may pair with, so that no pair is parted."""
    true_cells, found_cells = true.centres // CELL, found.centres // CELL
    distance, nearest = KDTree(true.centres).query(found.centres)
    paired = distance <= 3 * PAIRING_RADIUS_UM / SCORING_MPP
    found_cells[paired] = true_cells[nearest[paired]]
    return true_cells, found_cells


def _unscorable(true: Labels, found: Labels) -> set[str]:
    """The measures that need classes or outlines which one of the files lacks."""
    measures = set()
    for labels in (true, found):
        if not any(labels.class_names):
            measures |= {"nuclei", "mPQ", "class map"}
        if (shapely.get_type_id(labels.nuclei) == shapely.GeometryType.POINT).any():
            measures |= {"bPQ", "mPQ", "Dice", "class map"}
    return measures


def _class_names(true: Labels, found: Labels) -> list[str]:
    """Matched by name, in any letter case; ours first, in their usual order."""
    spelling = {name.casefold(): name for name in (*found.class_names, *true.class_names) if name}
    if len(spelling) > MAX_CLASSES:
        raise LabelError(f"the two files have {len(spelling)} classes, and the limit is {MAX_CLASSES}")
    standard = [c.name.casefold() for c in STANDARD_CLASSES if c.name.casefold() in spelling]
    others = sorted(spelling.keys() - set(standard))
    return [spelling[key] for key in standard + others]
