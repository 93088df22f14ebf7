"""Slide pixels and outlines as pictures."""

import base64
from collections.abc import Sequence

import cv2
import numpy as np
import pyarrow as pa
import simplejpeg

from sbc_model.geometry.box import Box
from sbc_model.geometry.outlines import PRECISION

from ..results.table import column, outlines_of

NUCLEUS_REACH_UM = 20
"""No outline is further than this from its centroid."""
SUBPIXEL_BITS = 4


def draw_outlines(
    canvas: np.ndarray,
    nuclei: pa.Table,
    level0_box: Box,
    zoom: float,
    colours: Sequence[Sequence[int] | None],
    width: int,
    classes: np.ndarray | None = None,
) -> None:
    """Draw on a canvas that shows `level0_box` at `zoom`. A class with no colour is left out.

    `classes` has an index into `colours` for each nucleus, if that is not to be its stored class.
    """
    outlines = outlines_of(nuclei)
    classes = column(nuclei, "class_id") - 1 if classes is None else classes
    on_canvas = (outlines.vertices / PRECISION - (level0_box.x0, level0_box.y0)) * zoom
    points = ((on_canvas - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)  # OpenCV counts from a pixel's centre
    for index, colour in enumerate(colours):
        if colour:
            rings = [points[outlines.starts[i] : outlines.starts[i + 1]] for i in np.flatnonzero(classes == index)]
            cv2.polylines(canvas, rings, False, colour, width, cv2.LINE_AA, SUBPIXEL_BITS)


def resized(rgb: np.ndarray, width: int, height: int) -> np.ndarray:
    interpolation = cv2.INTER_AREA if width < rgb.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(rgb, (max(width, 1), max(height, 1)), interpolation=interpolation)


def jpeg(rgb: np.ndarray) -> bytes:
    return simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), 85)


def data_url(rgb: np.ndarray) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg(rgb)).decode()}"
