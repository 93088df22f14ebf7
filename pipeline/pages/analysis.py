"""An analysis's page: each slide's compartments, and how the features are spread over the cohort."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely
from PIL import Image

from .cohort import FOLDERS
from .rendering import render
from .scale_bar import ScaleBar, scale_bar

MAP_SIZE = 560, 420
"""Twice what is shown, so that the browser smooths the edges. Flat colours keep a map to a few kilobytes."""
MAP_BORDER = 12
SUBPIXEL_BITS = 4
GLASS, UNDIVIDED = (255, 255, 255), (200, 202, 208)

Colours = Mapping[str, tuple[int, int, int]]


class Map(NamedTuple):
    url: str
    bar: ScaleBar


def draw_map(areas_um: Mapping[str, shapely.Geometry], colours: Colours) -> Map | None:
    """None if there is no tissue. An area that has no colour is grey."""
    shown = {name: area for name, area in areas_um.items() if not area.is_empty}
    if not shown:
        return None
    low, high = shapely.total_bounds(list(shown.values())).reshape(2, 2)
    zoom = min((np.array(MAP_SIZE) - 2 * MAP_BORDER) / (high - low))
    canvas = np.zeros(MAP_SIZE[::-1], np.uint8)
    for number, area in reversed(list(enumerate(shown.values(), 1))):  # the first on top
        rings = shapely.get_rings(shapely.get_parts(area))
        on_canvas = (shapely.get_coordinates(rings) - (low + high) / 2) * zoom + np.array(MAP_SIZE) / 2
        points = (on_canvas * 2**SUBPIXEL_BITS).astype(np.int32)
        polygons = np.split(points, np.cumsum(shapely.get_num_coordinates(rings))[:-1])
        cv2.fillPoly(canvas, polygons, (number,), shift=SUBPIXEL_BITS)

    picture, png = Image.fromarray(canvas), io.BytesIO()
    picture.putpalette([*GLASS, *(level for name in shown for level in colours.get(name, UNDIVIDED))])
    picture.save(png, "PNG")
    return Map(f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}", scale_bar(MAP_SIZE[0] / zoom))


def write_analysis_page(
    path: Path,
    slides: Sequence[dict[str, Any]],
    features: Mapping[str, dict[str, Any]],
    main: Sequence[str],
    groups: Sequence[str],
    colours: Colours,
    cautions: Sequence[str],
) -> None:
    """Each slide has its `row`, `map`, `warnings` and `notes`. `main` names the features that are shown at first."""
    done = [slide for slide in slides if not slide["row"]["error"]]
    failed = [(row["name"], FOLDERS.sub("", row["error"])) for slide in slides if (row := slide["row"])["error"]]
    rows = [slide["row"] for slide in done]
    noted: dict[str, list[str]] = {}
    for slide in done:
        for note in slide["notes"]:
            noted.setdefault(note, []).append(slide["row"]["name"])
    cohort = {
        "names": [row["name"] for row in rows],
        "groups": [{"name": name, "values": [row[name] for row in rows]} for name in groups],
        "features": [feature | {"value": [_short(row[name]) for row in rows]} for name, feature in features.items()],
        "main": main,
    }
    shown = {"slides": done, "failed": failed, "noted": noted, "cautions": cautions}
    path.write_bytes(render("analysis.html", **shown, cohort=cohort, colours=colours))


def _short(value: float | None) -> float | None:
    return float(f"{value:.5g}") if isinstance(value, float) else value
