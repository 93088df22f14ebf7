"""Labelled sets as results whose nuclei have their true classes, to see how well a few examples teach."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

import sbc_wsi
from sbc_model.support.tables import read_table
from sbc_wsi import Result

CONSEP = ("Necrotic", "Immune", "Healthy", "Malignant", "Fibroblast", "Muscle", "Endothelial")
ORGANS = ("kidney", "endometrium", "bladder")
MPP = 0.25
MATCH_UM = 3
"""As in OCELOT's own measure."""


class Known(NamedTuple):
    """The nuclei of a result that match a true one."""

    result: Result
    rows: np.ndarray
    names: np.ndarray


def consep(data: Path, split: str, scratch: Path) -> Iterator[Known]:
    """A nucleus has the class of the true one that its centroid is in."""
    for cells, result in _run(data / "nuclei", scratch, source="consep", split=split):
        x, y = _centroids(result).astype(int).T
        numbers = np.asarray(cv2.imread(str(data / "nuclei" / cells["classes"]), cv2.IMREAD_UNCHANGED))[y, x]
        rows = np.flatnonzero(numbers)
        yield Known(result, rows, np.array(CONSEP)[numbers[rows] - 1])


def ocelot(data: Path, split: str, organ: str, scratch: Path) -> Iterator[Known]:
    """A nucleus has the class of the nearest true point, if that is near enough."""
    for cells, result in _run(data / "more-nuclei", scratch, source="ocelot", split=split, tissue=organ):
        points = [row.cells for row in read_table(data / "more-nuclei" / cells["points"], ["x", "y", "class"])]
        if points and result.summary["nuclei"]:
            tree = KDTree([(float(point["x"]), float(point["y"])) for point in points])
            distances, nearest = tree.query(_centroids(result))
            names = np.array(["Tumour" if point["class"] == "Neoplastic" else "Other" for point in points])
            rows = np.flatnonzero(distances <= MATCH_UM / MPP)
            yield Known(result, rows, names[nearest[rows]])


def _run(folder: Path, scratch: Path, **wanted: str) -> Iterator[tuple[dict[str, str], Result]]:
    listed = [row.cells for row in read_table(folder / "manifest.csv", ["image"])]
    chosen = [cells for cells in listed if wanted.items() <= cells.items()]
    out = scratch / f"{wanted['source']}-{wanted['split']}"
    return zip(chosen, sbc_wsi.run([folder / cells["image"] for cells in chosen], out, mpp=MPP, tissue="all"))


def _centroids(result: Result) -> np.ndarray:
    return result.table[["centroid_x_px", "centroid_y_px"]].to_numpy()
