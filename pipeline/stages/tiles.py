"""Tiles: uint8 tiles at the model's scale."""

import cv2
import numpy as np

from sbc_model.geometry.box import Box
from sbc_model.geometry.resampling import resample, source_box
from sbc_model.inference.nuclei import Frame
from sbc_model.inference.tiling import pad_tile

from ..readers.glass import WHITE
from ..readers.slide import Slide
from .tissue import Tissue

BLACK = 2
UNSCANNED = np.ones((15, 15), np.uint8)
"""No stain is pure black over a square this large."""


def read_scaled(slide: Slide, frame: Frame, box: Box) -> np.ndarray:
    """`box`, which is in pixels at the model's scale, as RGB."""
    level = slide.level_for(min(frame.scale_x, frame.scale_y))
    layout = slide.levels[level]
    step_x, step_y = frame.scale_x / layout.downsample, frame.scale_y / layout.downsample
    if step_x == step_y == 1:
        return _unscanned_to_white(slide.read(level, box))
    source = source_box(box, step_x, step_y) & layout.bounds
    rgb = _unscanned_to_white(slide.read(level, source))
    return resample(rgb, source, box, step_x, step_y)


def _unscanned_to_white(rgb: np.ndarray) -> np.ndarray:
    """Some scanners and converters fill what they skipped with black."""
    glance = rgb[:: len(UNSCANNED), :: len(UNSCANNED)]  # every such square has one of these pixels
    if glance.max(axis=2).min() <= BLACK:
        black = cv2.inRange(rgb, np.zeros(3), np.full(3, float(BLACK)))
        unscanned = cv2.morphologyEx(black, cv2.MORPH_OPEN, UNSCANNED)
        with_rim = cv2.dilate(unscanned, np.ones((3, 3), np.uint8))
        rgb[with_rim > 0] = 255
    return rgb


def _ink_to_glass(rgb: np.ndarray, tissue: Tissue, frame: Frame, box: Box) -> np.ndarray:
    """With a dark stroke in its tile, the network misses nuclei in the clean tissue beside it."""
    if tissue.has_ink:
        x = (box.x0 + np.arange(rgb.shape[1]) + 0.5) * frame.scale_x
        y = (box.y0 + np.arange(rgb.shape[0]) + 0.5) * frame.scale_y
        rgb[tissue.is_inked(x, y[:, None])] = tissue.glass.corrected_colour or WHITE
    return rgb


def read_tile(slide: Slide, tissue: Tissue, frame: Frame, box: Box) -> np.ndarray:
    """What the network is given of `box`."""
    pixels = read_scaled(slide, frame, box)
    return pad_tile(_ink_to_glass(pixels, tissue, frame, box))
