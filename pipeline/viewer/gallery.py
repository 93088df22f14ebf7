"""The nuclei that are most worth a label: those that the classifier is least sure of, and unlike each other."""

from collections import Counter

import numpy as np

from sbc_model.geometry.box import Box

from ..pages.drawing import draw_outlines, resized
from ..readers.slide import Slide
from ..results.parquet import from_geometry
from .colouring import Colouring
from .nuclei import Nuclei

APART_UM = 100
RECENT = 24
"""An offer keeps away from so many of those before it, and evens out their classes."""
PICTURE_UM, PICTURE_PIXELS = 40, 288


def least_sure(colouring: Colouring, offered: list[int], count: int) -> list[int]:
    """Rows that are neither labelled nor `offered`. The classes take turns, and each offers its closest call."""
    nuclei = colouring.nuclei
    rows = np.arange(len(nuclei.x))[colouring.pool]
    probabilities = np.pad(colouring.pool_probabilities(), ((0, 0), (0, 1)))  # a lone class has a runner-up too
    second, first = np.sort(probabilities, 1)[:, -2:].T
    order = np.argsort(first - second, kind="stable")
    order = order[~np.isin(rows[order], [*offered, *colouring.labels.rows])]
    rows, guesses = rows[order], probabilities[order].argmax(1)

    recent = offered[-RECENT:]
    turns = Counter(colouring.indices[recent].tolist())
    crowding = sum((_are_near(nuclei, rows, row) for row in recent), np.zeros(len(rows), int))
    chosen: list[int] = []
    while len(chosen) < count and len(rows):
        free = np.flatnonzero(crowding == crowding.min())
        _, firsts = np.unique(guesses[free], return_index=True)
        best = min(free[np.sort(firsts)], key=lambda index: turns[guesses[index]])
        chosen.append(int(rows[best]))
        turns[guesses[best]] += 1
        crowding += _are_near(nuclei, rows, rows[best])
        rows, guesses, crowding = (np.delete(values, best) for values in (rows, guesses, crowding))
    return chosen


def _are_near(nuclei: Nuclei, rows: np.ndarray, row: int) -> np.ndarray:
    return np.hypot(nuclei.x[rows] - nuclei.x[row], nuclei.y[rows] - nuclei.y[row]) < APART_UM / nuclei.mpp


def picture(slide: Slide, nuclei: Nuclei, row: int) -> np.ndarray:
    """A nucleus, outlined, in the middle of its surroundings."""
    x, y = int(nuclei.x[row]), int(nuclei.y[row])
    box = Box(x, y, x, y).grown(round(PICTURE_UM / 2 / nuclei.mpp))
    rgb, on_slide = np.full((box.height, box.width, 3), 255, np.uint8), box & slide.bounds
    rgb[on_slide.within(box)] = slide.read(0, on_slide)
    rgb = resized(rgb, PICTURE_PIXELS, PICTURE_PIXELS)
    outline = from_geometry(nuclei.table(np.array([row])))
    draw_outlines(rgb, outline, box, PICTURE_PIXELS / box.width, [(255, 230, 0)], 2, np.zeros(1))
    return rgb
