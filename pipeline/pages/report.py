"""A slide's report: one self-contained page that shows whether the run went well."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely

from sbc_model.geometry.box import Box

from ..readers.slide import Slide
from ..results.facts import result_facts
from ..results.lookup import Lookup
from ..stages.tally import Tally
from ..stages.tissue import Tissue
from .drawing import NUCLEUS_REACH_UM, data_url, draw_outlines, resized
from .rendering import render
from .scale_bar import scale_bar
from .spots import choose_spots

THUMBNAIL = 1200
ZOOM_PIXELS = 480
MAX_REGIONS = 200
TISSUE_COLOUR, REGION_COLOUR = (0, 150, 110), (255, 140, 0)
BLUR_COLOUR, INK_COLOUR = (255, 225, 0), (0, 200, 255)


def write_report(
    path: Path, summary: dict[str, Any], slide: Slide, tissue: Tissue, tally: Tally, nuclei: Lookup, blurred: list[Box]
) -> None:
    """`blurred` are the parts of the slide that are out of focus."""
    classes = summary["model"]["classes"]
    spots = choose_spots(tally, tissue, slide.bounds)
    page = render(
        "report.html",
        summary=summary,
        classes=[c | {"map": _density_map(counts, c["color"], tally)} for c, counts in zip(classes, tally.by_place)],
        sketched="classified_from" in summary,
        has_blur=bool(blurred),
        has_ink=tissue.has_ink,
        overview=_overview(tissue, tally, list(spots), blurred),
        zooms=[_zoom(slide, box, nuclei, tally, classes) | {"title": title} for box, title in spots.items()],
        regions=summary["regions"][:MAX_REGIONS],
        facts=result_facts(summary) | {"Slide": slide.path.name},  # a report is passed on, and folders can tell much
    )
    path.write_bytes(page)


def _zoom(slide: Slide, box: Box, nuclei: Lookup, tally: Tally, classes: list[dict[str, Any]]) -> dict[str, Any]:
    zoom = ZOOM_PIXELS / max(box.width, box.height)
    rgb = resized(slide.read(0, box), round(box.width * zoom), round(box.height * zoom))
    near = nuclei.within(box.grown(round(NUCLEUS_REACH_UM / tally.scale.x)))
    draw_outlines(rgb, near, box, zoom, [c["color"] for c in classes], 2)
    return {"url": data_url(rgb), "bar": scale_bar(box.width * tally.scale.x)}


def _overview(tissue: Tissue, tally: Tally, spots: list[Box], blurred: list[Box]) -> dict[str, Any]:
    """The marks and the scale bar are laid over the picture by the page, so they are legible at any size."""
    whole = tissue.overview.level0_box()
    marks = [
        {
            "left": (box.x0 + box.width / 2 - whole.x0) / whole.width,
            "top": (box.y0 + box.height / 2 - whole.y0) / whole.height,
            "width": box.width / whole.width,
            "height": box.height / whole.height,
        }
        for box in spots
    ]
    url, bar = _thumbnail(tissue, tally, blurred), scale_bar(whole.width * tally.scale.x)
    return {"url": url, "aspect": whole.width / whole.height, "marks": marks, "bar": bar}


def _thumbnail(tissue: Tissue, tally: Tally, blurred: list[Box]) -> str:
    overview = tissue.overview
    zoom = min(THUMBNAIL / max(overview.box.width, overview.box.height), 8)
    size = round(overview.box.width * zoom), round(overview.box.height * zoom)
    rgb = resized(overview.rgb, *size)

    def placed(level0_points: np.ndarray) -> np.ndarray:
        return ((level0_points / overview.downsample - overview.box[:2]) * zoom).astype(np.int32)

    blur = np.zeros(rgb.shape[:2], np.uint8)
    for box in blurred:
        corner, opposite = placed(np.reshape(box, (2, 2))).tolist()
        cv2.rectangle(blur, corner, opposite, (1,), cv2.FILLED)
    for where, colour in (blur, BLUR_COLOUR), (resized(tissue.ink * 255, *size) > 64, INK_COLOUR):
        rgb[where > 0] = rgb[where > 0] // 2 + np.array(colour, np.uint8) // 2

    mask = (resized(tissue.mask * 255, *size) > 64).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(rgb, contours, -1, TISSUE_COLOUR, 2, cv2.LINE_AA)
    if tally.regions:
        rings = shapely.get_rings(shapely.get_parts(tally.regions.union))
        lines = [placed(shapely.get_coordinates(ring)) for ring in rings]
        cv2.polylines(rgb, lines, True, REGION_COLOUR, 3, cv2.LINE_AA)
    return data_url(rgb)


def _density_map(counts: np.ndarray, colour: list[int], tally: Tally) -> dict[str, Any]:
    """White for none, grey for other classes only, then the class's colour up to its 99th percentile."""
    density = cv2.GaussianBlur(counts.astype(np.float32), (0, 0), 1.0)
    top = max(float(np.percentile(density[density > 0], 99)), 0.5) if counts.any() else 1.0
    share = np.minimum(density / top, 1)[..., None]
    ground = np.where(tally.by_place.any(0), 232, 255)[..., None]
    rgb = (ground * (1 - share) + np.multiply(colour, 0.85) * share).astype(np.uint8)
    cell_mm2 = tally.cell**2 * tally.scale.x * tally.scale.y / 1e6
    return {"url": data_url(rgb), "top": top / cell_mm2}
