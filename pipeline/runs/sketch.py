"""What a report shows in place of the slide, when a result is classified again without it."""

from pathlib import Path

import cv2
import numpy as np
import shapely

from sbc_model.geometry.box import Box
from sbc_model.spec import NucleusClass

from ..annotations.geojson import polygons, read_annotations
from ..readers.glass import Glass
from ..readers.overview import Overview
from ..readers.pyramid import Level
from ..readers.slide import Slide
from ..stages.tally import Tally
from ..stages.tissue import Tissue

PIXELS_A_CELL = 4
TISSUE_GREY = 232


class BlankSlide(Slide):
    """Of the slide's name and size, but white."""

    def __init__(self, path: Path, bounds: Box) -> None:
        super().__init__(path, "none", [Level(bounds.width, bounds.height, 1, 512, 512)], None)

    def decode(self, level: int, chunk: Box) -> None:
        return None

    def close(self) -> None:
        pass


def sketch_tissue(tissue_file: Path, tally: Tally, classes: tuple[NucleusClass, ...]) -> Tissue:
    """The stored outline of the tissue, on a map in which each place has the colour of its commonest class."""
    downsample = tally.cell / PIXELS_A_CELL
    commonest = np.array([c.color for c in classes])[tally.by_place.argmax(0)]
    colours = np.where(tally.by_place.sum(0)[..., None] > 0, commonest, TISSUE_GREY).astype(np.uint8)
    rgb = colours.repeat(PIXELS_A_CELL, 0).repeat(PIXELS_A_CELL, 1)
    corner = np.array(tally.box[:2]) // downsample
    box = Box(0, 0, rgb.shape[1], rgb.shape[0]).moved(*corner.astype(int).tolist())

    areas = shapely.get_parts([polygons(found.geometry) for found in read_annotations(tissue_file)])
    rings = [shapely.get_coordinates(ring) / downsample - corner for ring in shapely.get_rings(areas)]
    mask = np.zeros(rgb.shape[:2], np.uint8)
    cv2.fillPoly(mask, [ring.astype(np.int32) for ring in rings], (1,))
    rgb[mask == 0] = 255
    return Tissue(Overview(rgb, box, downsample), mask, np.zeros_like(mask), Glass())
