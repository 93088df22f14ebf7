"""Scoring one set of nuclei against the user's labels."""

import logging
from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely
from scipy.spatial import KDTree

from sbc_model.datasets.class_bits import class_bits
from sbc_model.geometry.box import Box
from sbc_model.scoring.metrics import PAIRING_RADIUS_UM
from sbc_model.scoring.scores import ImageScore, count_sparse, score_image
from sbc_model.scoring.summary import total_counts
from sbc_model.spec import MAX_CLASSES, STANDARD_CLASSES
from sbc_model.support.threads import available_cores, thread_pool

from ..annotations.examples import Places, nuclei_at
from ..annotations.labels import Labels, Region, say_left_out
from ..annotations.regions import EVERYWHERE
from ..annotations.whole_areas import whole_area
from ..errors import LabelError
from .label_images import paint_labels

CELL, CELL_MARGIN = 1024, 128
SCORING_MPP = 0.25

log = logging.getLogger("sbc_wsi")


def enclosing_regions(true: Labels) -> list[Region]:
    return [region for region in true.regions if shapely.intersects_xy(region.geometry, *true.centres.T).any()]


def compare(found: Labels, true: Labels, name: str, truth: Path, everywhere: bool) -> tuple[ImageScore, list[str]]:
    """The scores, as of one image called `name`; and the classes' names.

    Only where the truth is whole can a nucleus be false. If it has no areas, it may be whole all over, provided that
    nuclei were looked for `everywhere`.
    """
    names = _class_names(true, found)
    regions = enclosing_regions(true) or everywhere * [Region(EVERYWHERE.geometry - true.ignored, None)]
    whole = whole_area(true, regions, np.arange(len(true.nuclei)), found.centres)
    shapely.prepare(whole)
    in_whole = shapely.intersects_xy(whole, *true.centres.T)
    _say_how_read(true, found, in_whole, truth)

    parts = _score_whole(found, true, np.flatnonzero(in_whole), whole, names) if in_whole.any() else []
    if not in_whole.all():
        parts.append(_score_sparse(found, true, np.flatnonzero(~in_whole), names))
    unscorable = _unscorable(true, in_whole) | _unscorable(found, np.ones(len(found.nuclei), bool))
    counts = {measure: count for measure, count in total_counts(parts).items() if measure not in unscorable}
    return ImageScore(name, truth.name, counts=counts), names


def _say_how_read(true: Labels, found: Labels, in_whole: np.ndarray, truth: Path) -> None:
    whole, sparse = np.count_nonzero(in_whole), np.count_nonzero(~in_whole)
    kinds = [f"{whole:,} nuclei are in areas that are labelled whole"] if whole else []
    if sparse:
        kinds.append(f"{sparse:,} nuclei lie among unlabelled ones, so they are scored for class and recall only")
    log.info("%s: %s%s", truth, "; ".join(kinds), say_left_out(true.left_out))
    true_names, found_names = ({name.casefold() for name in labels.class_names if name} for labels in (true, found))
    if true_names and found_names and not true_names & found_names:
        log.warning("Warning: no nucleus was given a class that %s names, so every class counts as wrong", truth)


def _score_sparse(found: Labels, true: Labels, chosen: np.ndarray, names: list[str]) -> ImageScore:
    outlines_of = None if found.is_point.any() else found.nuclei.__getitem__
    paired, rows = nuclei_at(true.centres[chosen], Places(found.centres), SCORING_MPP, outlines_of)
    true_bits, found_bits = (
        np.array([class_bits([labels.class_names[index] or ""], names) for index in indices], np.int64)
        for labels, indices in ((true, chosen), (found, rows))
    )
    return ImageScore("", "", counts=count_sparse(true_bits, found_bits, paired, len(names)))


def _score_whole(
    found: Labels, true: Labels, chosen: np.ndarray, whole: shapely.Geometry, names: list[str]
) -> list[ImageScore]:
    """Cell by cell, so that the area's size does not matter."""
    distance, nearest = KDTree(true.centres[chosen]).query(found.centres)
    found_cells, true_cells = found.centres // CELL, true.centres[chosen] // CELL
    # A prediction goes with the true nucleus that it may pair with, so that no pair is parted.
    near = distance * SCORING_MPP <= 3 * PAIRING_RADIUS_UM
    found_cells[near] = true_cells[nearest[near]]
    counted = _counted(found, distance, nearest, whole)
    true_by_cell, found_by_cell = _by_cell(chosen, true_cells), _by_cell(counted, found_cells[counted])

    def score_cell(cell: tuple[int, int]) -> ImageScore:
        x, y = cell[0] * CELL, cell[1] * CELL
        box = Box(x, y, x + CELL, y + CELL).grown(CELL_MARGIN)
        blank = np.broadcast_to(np.uint8(0), (box.height, box.width, 3))
        true_part, found_part = (
            paint_labels(labels, np.array(by_cell.get(cell, []), int), shapely.box(*box), box, names, blank, "")
            for labels, by_cell in ((true, true_by_cell), (found, found_by_cell))
        )
        return score_image(true_part, found_part, names)

    with thread_pool(available_cores(), "score") as pool:
        return list(pool.map(score_cell, sorted(true_by_cell.keys() | found_by_cell.keys())))


def _counted(found: Labels, distance: np.ndarray, nearest: np.ndarray, whole: shapely.Geometry) -> np.ndarray:
    """The predictions that are in the whole area, and those just outside it that are the closest to a true nucleus."""
    closest_first = np.argsort(distance, kind="stable")
    closest = closest_first[np.unique(nearest[closest_first], return_index=True)[1]]
    paired = closest[distance[closest] * SCORING_MPP <= PAIRING_RADIUS_UM]
    return np.union1d(np.flatnonzero(shapely.intersects_xy(whole, *found.centres.T)), paired)


def _by_cell(indices: np.ndarray, cells: np.ndarray) -> dict[tuple[int, int], list[int]]:
    groups = defaultdict(list)
    for index, (x, y) in zip(indices.tolist(), cells.astype(int).tolist()):
        groups[x, y].append(index)
    return groups


def _unscorable(labels: Labels, in_whole: np.ndarray) -> set[str]:
    """The measures that need classes or outlines which these labels lack. A few points among outlines do no harm."""
    measures = set()
    if not any(labels.class_names):
        measures |= {"nuclei", "mPQ", "class map"}
    if 2 * np.count_nonzero(labels.is_point & in_whole) > np.count_nonzero(in_whole):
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
