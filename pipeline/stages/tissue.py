"""Tissue: where to look. Losing tissue is a wrong result and extra glass only costs time, so doubt keeps."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import shapely

from sbc_model.geometry.box import Box

from ..readers.glass import Glass
from ..readers.overview import Overview
from ..readers.pyramid import ROUNDING
from ..readers.scale import Scale
from ..readers.slide import not_rgb
from .ink import ink_colours, marks_at_tissue, pen_marks
from .masks import disc, outline, parts_holding, without_small_parts

OVERVIEW_MPP = 4.0
DARKER_THAN_GLASS = 9
"""In green, which both stains absorb most. Pale stroma and the walls of fat cells pass; JPEG noise does not."""
GAP_UM = 20
HOLE_UM2 = 10_000
"""Smaller holes, such as fat cells, count as tissue."""
SPECK_UM2 = 60
STAINED_SHARE, DIRT_UM2 = 0.1, 50_000
"""A fragment with less of a stain's colour than the one is dirt, unless it is larger than the other."""
NO_GLASS = (250, 250, 250)
SAMPLE_PIXELS = 500_000


@dataclass(frozen=True)
class Tissue:
    overview: Overview
    mask: np.ndarray
    """uint8, 0 or 1, on the overview's pixels."""
    ink: np.ndarray
    """Likewise: pen marks that lie on tissue or beside it. They are in neither the area nor the counts."""
    glass: Glass

    @cached_property
    def has_ink(self) -> bool:
        return bool(self.ink.any())

    def is_inked(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Which of the level-0 points are under ink. `x` and `y` are broadcast together."""
        box = self.overview.box
        rows = (y / self.overview.downsample - box.y0).astype(int).clip(0, box.height - 1)
        columns = (x / self.overview.downsample - box.x0).astype(int).clip(0, box.width - 1)
        return self.ink[rows, columns] > 0

    def outline_in(self, area: shapely.Geometry) -> shapely.Geometry:
        """The tissue in an area of the slide, in level-0 pixels."""
        box, downsample = self.overview.box, self.overview.downsample
        if area.area == 0:
            return shapely.MultiPolygon()
        wanted = Box(*area.bounds).scaled(1 / downsample, 1 / downsample)
        window = wanted & box
        if window.empty:
            return shapely.MultiPolygon()
        # A pyramid's level may end a little short of the slide.
        short = min(wanted.y1 - window.y1, ROUNDING), min(wanted.x1 - window.x1, ROUNDING)
        mask = np.pad(self.mask[window.within(box)], ((0, short[0]), (0, short[1])), "edge")
        return shapely.transform(outline(mask), lambda xy: (xy + window[:2]) * downsample) & area

    def touches(self, level0_boxes: np.ndarray) -> np.ndarray:
        """Which of the boxes (..., 4) have any part of a pixel of tissue in them."""
        box = self.overview.box
        corners = level0_boxes / self.overview.downsample - (box.x0, box.y0, box.x0, box.y0)
        whole_pixels = np.concatenate([np.floor(corners[..., :2]), np.ceil(corners[..., 2:])], axis=-1)
        inside = whole_pixels.clip(0, (box.width, box.height, box.width, box.height)).astype(int)
        x0, y0, x1, y1 = np.moveaxis(inside, -1, 0)
        sums = cv2.integral(self.mask)
        return sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0] > 0


def find_tissue(overview: Overview, scale: Scale, glass: Glass) -> Tissue:
    pixel_um = overview.downsample * (scale.x * scale.y) ** 0.5
    red, green, blue = cv2.split(overview.rgb)
    white = glass.corrected_colour or NO_GLASS
    darker = green < _glass_green(overview.rgb, white[1]) - DARKER_THAN_GLASS
    coloured, stain_coloured = _colours((red, green, blue), white)
    # The blurred rim of a pen mark or a border has lost its colour; next to one, only clear magenta counts.
    magenta = (cv2.subtract(red, green) > 12) & (cv2.subtract(blue, green) > 6)
    inky = ink_colours(red, green, blue)
    rim = cv2.dilate(inky, _square(5))
    stained = (darker & coloured & (magenta | (rim == 0)) & (inky == 0)).view(np.uint8)

    mask = cv2.morphologyEx(stained, cv2.MORPH_CLOSE, disc(GAP_UM / pixel_um))
    mask = 1 - without_small_parts(1 - mask, HOLE_UM2 / pixel_um**2)
    marks = pen_marks(overview.rgb, inky, pixel_um)
    mask[marks > 0] = 0
    largest_dirt = min(DIRT_UM2 / pixel_um**2, mask.size / 4)
    mask = parts_holding(mask, stained & stain_coloured, STAINED_SHARE, largest_dirt)
    mask = without_small_parts(mask, SPECK_UM2 / pixel_um**2)

    marks_with_rims = cv2.subtract(cv2.dilate(marks, _square(5)), mask)
    return Tissue(overview, mask, marks_at_tissue(marks_with_rims, mask, pixel_um), glass)


def all_tissue(overview: Overview, glass: Glass) -> Tissue:
    everywhere = np.ones(overview.rgb.shape[:2], np.uint8)
    return Tissue(overview, everywhere, np.zeros_like(everywhere), glass)


def check_brightfield(overview: Overview) -> None:
    """Refuse fluorescence, and grey-scale that was saved as RGB."""
    pixels = _sample(overview.rgb)
    brightest, darkest = pixels.max(0), pixels.min(0)
    # Black may be unscanned glass, so only what is lit is judged; but there, H&E lets all three colours through.
    lit = brightest > 48
    few_pass_all_colours = np.count_nonzero(darkest > 70) <= 0.1 * np.count_nonzero(lit)
    if few_pass_all_colours and np.median(darkest) < 24:
        raise not_rgb("its background is dark")
    colourless = (brightest - darkest).max() <= 2
    darker_than_glass = lit & (brightest < np.percentile(brightest, 95) - 30)
    if colourless and darker_than_glass.mean() > 0.02:  # bare glass has no colour either
        raise not_rgb("it has no colour")


def _sample(rgb: np.ndarray) -> np.ndarray:
    """(3, n) of the pixels, evenly spread."""
    step = 1 + int((rgb.size / 3 / SAMPLE_PIXELS) ** 0.5)
    return np.ascontiguousarray(rgb[::step, ::step].reshape(-1, 3).T)


def _glass_green(rgb: np.ndarray, otherwise: int) -> int:
    """The commonest green among bright, colourless pixels, if there are any: an image of all tissue has none."""
    pixels = _sample(rgb)
    red, green, blue = pixels.astype(np.int16)
    # Pure white is unscanned, and often brighter than the glass. Pale tissue is never without a trace of magenta.
    bright = (pixels.min(0) > 170) & (pixels.min(0) < 255)
    colourless = np.ptp(pixels, axis=0) < 25
    magenta = red + blue - 2 * green >= 12
    glass = bright & colourless & ~magenta
    if np.count_nonzero(glass) < 0.02 * glass.size:
        return otherwise
    histogram = np.bincount(green[glass], minlength=256)
    smoothed = np.convolve(histogram, [1, 2, 3, 2, 1], "same")
    return int(smoothed.argmax())


def _colours(channels: tuple[np.ndarray, ...], white: tuple[int, int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Which pixels have a colour at all, as scratches and shadows do not; and which a stain's, as brown dust does not.

    Both are judged against the glass, by how much of each channel is absorbed.
    """
    red, green, blue = (cv2.subtract(np.full_like(channel, level), channel) for channel, level in zip(channels, white))
    most, least = cv2.max(cv2.max(red, green), blue), cv2.min(cv2.min(red, green), blue)
    halfway = cv2.addWeighted(red, 0.5, blue, 0.5, 0)  # both stains absorb more green than this; browns do not
    noise = most // 10 + 2
    return cv2.subtract(most, least) > noise, cv2.subtract(green, halfway) > noise // 2


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)
