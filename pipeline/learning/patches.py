"""The patches of a labelled slide that a training learns from, and the starting model's nuclei in them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import shapely

from sbc_model.geometry.box import Box
from sbc_model.geometry.outlines import Outlines
from sbc_model.inference.classifying import classify
from sbc_model.inference.nuclei import find_in_image
from sbc_model.inference.predictor import Predictor

from ..errors import LabelError
from ..readers.formats import open_slide
from ..readers.slide import Slide
from ..stages.tiles import read_scaled
from .labelled_slides import LabelledSlide

PATCH = 384
SMALLEST_SIDE = 16
FEW_OTHERS = 12
"""Patches with no labels must not drown those with."""
TRIES_A_PATCH = 20
LEAST_CONTRAST = 10
"""Glass has a smaller standard deviation of green than this."""


class Patch(NamedTuple):
    box: Box
    rgb: np.ndarray
    outlines: Outlines
    """Of the starting model's nuclei, in the patch's own pixels."""
    rows: slice
    """Where those are in the `Survey`."""

    def seen(self) -> np.ndarray:
        """The outlines as an image of ids, from 1."""
        ids = np.arange(1, len(self.outlines) + 1, dtype=np.uint32)
        return self.outlines.paint(ids, Box(0, 0, self.box.width, self.box.height)).view(np.int32)


@dataclass(frozen=True)
class Survey:
    """The arrays have a row for each nucleus that the starting model finds in the patches."""

    patches: list[Patch]
    centres: np.ndarray
    """In the pixels of the labels."""
    classes: np.ndarray
    """Indices into the starting model's classes, taught ones too."""
    opinions: np.ndarray
    """The probabilities of its network's own classes."""
    embeddings: np.ndarray


def survey_slide(slide: LabelledSlide, start: Predictor, most: int, roam: bool, rng: np.random.Generator) -> Survey:
    """At most `most` patches that hold labels. With `roam`, some of any tissue too, if there is room."""
    boxes = _labelled_boxes(slide, most, rng)
    others = min(most - len(boxes), max(len(boxes), FEW_OTHERS)) if roam else 0
    patches, columns, row = [], [], 0
    with open_slide(slide.path, slide.scene) as pixels:
        images = [(box, read_scaled(pixels, slide.frame, box)) for box in boxes]
        images += islice(_elsewhere(slide, pixels, boxes, others * TRIES_A_PATCH, rng), others)
    for box, rgb in images:
        nuclei = find_in_image(start, rgb, slide.labels.mpp)
        evidence = nuclei.evidence
        centres = evidence.centres_um / slide.labels.mpp + (box.x0, box.y0)
        columns.append((centres, classify(start.model, evidence).argmax(1), evidence.opinions, evidence.embeddings))
        patches.append(Patch(box, rgb, nuclei.outlines, slice(row, row + len(nuclei))))
        row += len(nuclei)
    return Survey(patches, *map(np.concatenate, zip(*columns)))


def _labelled_boxes(slide: LabelledSlide, most: int, rng: np.random.Generator) -> list[Box]:
    """The cells of a grid that hold labels. If there are too many, those with rare classes are the likeliest."""
    labels, places = slide.labels, [slide.labels.centres]
    kinds = [name or "" for name in labels.class_names]
    for geometry, class_name in labels.regions:
        if class_name or shapely.intersects_xy(geometry, *labels.centres.T).any():
            places.append(_places_in(geometry & shapely.box(*slide.bounds)))
            kinds += [f"region of {class_name}"] * len(places[-1])
    _, kind_of, sizes = np.unique(kinds, return_inverse=True, return_counts=True)
    cells, cell_of = np.unique((np.concatenate(places) // PATCH).astype(int), axis=0, return_inverse=True)
    boxes = [_box(slide, cell) for cell in cells]
    worth = np.bincount(cell_of, 1 / sizes[kind_of]) * [_is_usable(box) for box in boxes]
    if not worth.any():
        raise LabelError(f"{slide.source}: its labels lie off the slide; were they drawn on another?")
    count = min(most, int(np.count_nonzero(worth)))
    picked = rng.choice(len(cells), count, replace=False, p=worth / worth.sum())
    return [boxes[index] for index in np.sort(picked)]


def _places_in(area: shapely.Geometry) -> np.ndarray:
    """(x, y) points that stand for an area: some in each cell that it has much of, and one in each of its parts."""
    if area.is_empty:
        return np.empty((0, 2))
    left, top, right, bottom = area.bounds
    step = PATCH / 2
    grid = np.mgrid[left + step / 2 : right : step, top + step / 2 : bottom : step].reshape(2, -1).T
    shapely.prepare(area)
    of_parts = shapely.get_coordinates(shapely.point_on_surface(shapely.get_parts(area)))
    return np.concatenate([grid[shapely.intersects_xy(area, *grid.T)], of_parts])


def _elsewhere(
    slide: LabelledSlide, pixels: Slide, taken: list[Box], tries: int, rng: np.random.Generator
) -> Iterator[tuple[Box, np.ndarray]]:
    """Other cells of the grid, in a random order, that are not glass."""
    shape = np.ceil(np.array([slide.bounds.width, slide.bounds.height]) / PATCH).astype(int)
    for number in rng.permutation(shape.prod())[:tries]:
        box = _box(slide, np.array(divmod(number, shape[1])))
        if _is_usable(box) and box not in taken:
            rgb = read_scaled(pixels, slide.frame, box)
            if rgb[..., 1].std() >= LEAST_CONTRAST:
                yield box, rgb


def _box(slide: LabelledSlide, cell: np.ndarray) -> Box:
    x, y = (cell * PATCH).tolist()
    return Box(x, y, x + PATCH, y + PATCH) & slide.bounds


def _is_usable(box: Box) -> bool:
    return min(box.width, box.height) >= SMALLEST_SIDE
