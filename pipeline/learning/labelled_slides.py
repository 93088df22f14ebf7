"""A user's slide with its labels, which are checked to belong to it."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from sbc_model.geometry.box import Box
from sbc_model.geometry.resampling import resampled_bounds
from sbc_model.inference.nuclei import Frame

from ..annotations.geojson import read_annotations
from ..annotations.labels import Labels, read_labels, say_left_out
from ..errors import LabelError, SlideError
from ..readers.files import slide_name
from ..readers.formats import count_scenes, open_slide
from ..readers.scale import choose_scale
from ..readers.scenes import scene_drawn_on
from ..stages.plan import frame_for

MOST_OFF_SLIDE = 0.05

log = logging.getLogger("sbc_wsi")


class LabelledSlide(NamedTuple):
    path: Path
    scene: int | None
    frame: Frame
    bounds: Box
    """At the scale of the labels."""
    labels: Labels
    source: Path
    """The labels' file."""


def read_labelled_slide(
    path: Path,
    annotations: Path | None,
    mpp: float | None,
    label_mpp: float,
    model_classes: Iterable[str] = (),
    regions_label: bool = True,
) -> LabelledSlide:
    """`mpp` takes the place of the slide's own scale. The labels are brought to `label_mpp`."""
    scenes = count_scenes(path)
    scene = scene_drawn_on(annotations or _annotations_beside(path), scenes) if scenes > 1 else None
    try:
        with open_slide(path, scene) as slide:
            scale, size = choose_scale(slide.scale, mpp), slide.bounds
    except SlideError as error:
        raise type(error)(f"{path}: {error}") from None
    frame = frame_for(size, scale, label_mpp)
    bounds = resampled_bounds(frame.width, frame.height, frame.scale_x, frame.scale_y)
    source = annotations or _annotations_beside(path)
    zoom = 1 / frame.scale_x, 1 / frame.scale_y
    labels = read_labels(read_annotations(source), zoom, label_mpp, model_classes, regions_label=regions_label)
    require_labels(labels, source)

    on_slide = shapely.intersects_xy(shapely.box(*bounds), *labels.centres.T)
    if off := np.count_nonzero(~on_slide):
        message = f"{source}: {off:,} of {len(labels.nuclei):,} nuclei lie off the slide"
        if off > MOST_OFF_SLIDE * len(labels.nuclei):
            raise LabelError(f"{message} of {size.width:,} x {size.height:,} px; were they drawn on another?")
        log.warning("%s and are left out", message)
    return LabelledSlide(path, scene, frame, bounds, labels, source)


def require_labels(labels: Labels, source: Path) -> None:
    if not len(labels.nuclei) and not labels.region_classes:
        raise LabelError(
            f"{source}: holds no nuclei; they must be points, detections or outlines of a nucleus's size"
            f"{say_left_out(labels.left_out)}"
        )


def _annotations_beside(slide: Path) -> Path:
    names = [
        f"{stem}{end}".casefold()
        for stem in (slide_name(slide), slide.stem, slide.name)
        for end in (".geojson", ".geojson.gz", ".json")
    ]
    beside = {file.name.casefold(): file for file in slide.parent.iterdir()}
    for name in names:
        if name in beside:
            return beside[name]
    raise LabelError(
        f"{slide}: no {slide_name(slide)}.geojson beside it; export one from QuPath, or give --annotations"
    )
