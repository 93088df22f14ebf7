"""The nuclei of a tile, as a transparent picture. Drawn here, they cost the browser the same however many."""

import math

import cv2
import numpy as np

from sbc_model.geometry.box import Box

from ..pages.drawing import draw_outlines
from .colouring import Colouring, Marks
from .nuclei import Nuclei
from .tiles import Tile

OUTLINES_UP_TO_MPP, THICK_UP_TO_MPP = 0.8, 0.15
DOT_UM = 4.5
RARE_SHARE, RARE_DOT = 0.08, 5
"""A class's dots grow, up to this many pixels across, for as long as they cover no more than this share of tissue."""
LABEL_RADIUS = 7


def draw_overlay(colouring: Colouring, tile: Tile, hidden: int) -> bytes:
    """A PNG, without the classes that have a bit in `hidden`."""
    nuclei, shown = colouring.nuclei, colouring.shown(hidden)
    width, height = tile.size
    canvas = np.zeros((height, width, 4), np.uint8)
    colours = np.array([(*c.color[::-1], 255) for c in colouring.classes], np.uint8)  # BGRA
    if nuclei.mpp * tile.step <= OUTLINES_UP_TO_MPP:
        rows, outlines = nuclei.outlined(tile.level0_box)
        visible = [colour if is_shown else None for colour, is_shown in zip(colours.tolist(), shown)]
        line = 2 if nuclei.mpp * tile.step <= THICK_UP_TO_MPP else 1
        draw_outlines(canvas, outlines, tile.level0_box, 1 / tile.step, visible, line, colouring.exactly(rows))
    else:
        _draw_dots(canvas, colouring, tile, colours, shown)
    _draw_labels(canvas, nuclei, colouring.labels, tile, shown[colouring.indices[colouring.labels.rows]])
    return cv2.imencode(".png", cv2.cvtColor(canvas, cv2.COLOR_mRGBA2RGBA))[1].tobytes()


def _draw_dots(canvas: np.ndarray, colouring: Colouring, tile: Tile, colours: np.ndarray, shown: np.ndarray) -> None:
    """Common classes share the pixels fairly. Rare ones would vanish among them, so they lie on top, and larger."""
    nuclei = colouring.nuclei
    mpp = nuclei.mpp * tile.step
    usual = math.ceil(DOT_UM / mpp)
    room = np.sqrt(RARE_SHARE * nuclei.tissue_um2 / mpp**2 / colouring.counts.clip(1))
    sides = room.clip(usual, max(usual, RARE_DOT)).astype(int)
    is_rare = room >= usual

    rows = nuclei.near(tile.level0_box.grown(round(RARE_DOT * tile.step)))
    classes = colouring.indices[rows]
    x, y = _on_tile(nuclei, rows, tile)
    rare = [index for index in np.argsort(-colouring.counts) if is_rare[index] and shown[index]]
    layers = [((shown & ~is_rare)[classes], usual), *((classes == index, sides[index]) for index in rare)]
    packed = colours.view(np.uint32)[:, 0]  # with its four bytes as one number, a pixel is set in one step
    for chosen, side in layers:
        _stamp(canvas.view(np.uint32)[..., 0], x[chosen], y[chosen], packed[classes[chosen]], side)


def _stamp(pixels: np.ndarray, x: np.ndarray, y: np.ndarray, values: np.ndarray, side: int) -> None:
    """A round dot at each place."""
    height, width = pixels.shape
    from_centre = np.indices((side, side)) - (side - 1) / 2
    left, top = np.rint(x - side / 2).astype(np.int32), np.rint(y - side / 2).astype(np.int32)
    for down, across in np.argwhere(np.hypot(*from_centre) <= side / 2).tolist():
        columns, rows = left + across, top + down
        inside = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        pixels[rows[inside], columns[inside]] = values[inside]


def _draw_labels(canvas: np.ndarray, nuclei: Nuclei, labels: Marks, tile: Tile, shown: np.ndarray) -> None:
    """A disc of the label's colour, ringed in white and black. `shown` is by label."""
    radius = LABEL_RADIUS if nuclei.mpp * tile.step <= OUTLINES_UP_TO_MPP else LABEL_RADIUS - 2
    x, y = _on_tile(nuclei, labels.rows, tile)
    seen = shown & ~labels.by_region & Box(0, 0, *tile.size).grown(radius + 1).holds(x, y)
    for centre, colour in zip(np.column_stack([x, y])[seen].astype(int).tolist(), labels.colours[seen].tolist()):
        for inset, ring in ((0, (0, 0, 0)), (1, (255, 255, 255)), (3, colour[::-1])):
            cv2.circle(canvas, centre, radius - inset, (*ring, 255), cv2.FILLED, cv2.LINE_AA)


def _on_tile(nuclei: Nuclei, rows: np.ndarray, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    return (nuclei.x[rows] - tile.level0_box.x0) / tile.step, (nuclei.y[rows] - tile.level0_box.y0) / tile.step
