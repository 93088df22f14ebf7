"""What is scored against a user's GeoJSON: another GeoJSON file, a result, or a model on the slide itself."""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from sbc_model.model import load_model
from sbc_model.scoring.scores import ImageScore

from ..annotations.geojson import Annotation, read_annotations
from ..annotations.labels import Labels, read_labels
from ..errors import UsageError
from ..readers.scenes import scene_name
from ..results.result import GEOJSON, SUMMARY, Result, load
from ..runs.in_process import run
from ..settings import Settings
from .comparison import SCORING_MPP, compare, enclosing_regions
from .labelled_slides import LabelledSlide, read_labelled_slide, require_labels

AROUND_UM = 30
"""The model looks this far round the labels."""


def score_file(predicted: Path, truth: Path, mpp: float | None) -> tuple[ImageScore, list[str]]:
    zoom = (mpp or _recorded_mpp([predicted, truth])) / SCORING_MPP
    found = _predictions(read_annotations(predicted), (zoom, zoom))
    known = filter(None, found.class_names)
    true = read_labels(read_annotations(truth), (zoom, zoom), SCORING_MPP, known, regions_label=False)
    require_labels(true, truth)
    return compare(found, true, predicted.name, truth, everywhere=True)


def score_slide(path: Path, truth: Path, settings: Settings) -> tuple[ImageScore, list[str]]:
    """The model is run as `run` would run it, but only where there are labels, and its result is not kept."""
    known = load_model(settings.model).class_names
    slide = read_labelled_slide(path, truth, settings.mpp, SCORING_MPP, known, regions_label=False)
    frame, everywhere = slide.frame, _may_cover_all(slide)
    area = shapely.box(*slide.bounds) if everywhere else _surroundings(slide.labels)
    with tempfile.TemporaryDirectory() as scratch:
        roi = Path(scratch, f"{scene_name(slide.scene or 1)}.geojson")
        roi.write_text(shapely.to_geojson(shapely.transform(area, lambda xy: xy * (frame.scale_x, frame.scale_y))))
        result = run(path, Path(scratch, "results"), roi=roi, **settings.model_dump(exclude={"roi"}))
        found = _predictions(_nuclei_of(result), (1 / frame.scale_x, 1 / frame.scale_y))
    return compare(found, slide.labels, path.name, truth, everywhere)


def _recorded_mpp(files: Sequence[Path]) -> float:
    """GeoJSON has no scale, and none is guessed; but a result's has its summary beside it."""
    for file in files:
        if file.name == GEOJSON and file.with_name(SUMMARY).exists():
            scale = load(file).summary["scale"]
            return math.sqrt(scale["mpp_x"] * scale["mpp_y"])
    raise UsageError("GeoJSON has no scale; give the slide's µm per pixel with --mpp (about 0.25 at 40x, 0.5 at 20x)")


def _predictions(annotations: Sequence[Annotation], zoom: tuple[float, float]) -> Labels:
    return read_labels(annotations, zoom, SCORING_MPP, all_detections=True)


def _nuclei_of(result: Result) -> list[Annotation]:
    outlines, names = shapely.from_wkb(result.table["geometry"]), result.table["class"]
    return [Annotation(outline, True, name, None, None) for outline, name in zip(outlines, names)]


def _may_cover_all(slide: LabelledSlide) -> bool:
    """Whether labels with no area round them may be those of the whole slide. Of points, it takes very many."""
    labels = slide.labels
    if enclosing_regions(labels):
        return False
    return labels.is_point.mean() <= 0.5 or 10 * _surroundings(labels).area > shapely.box(*slide.bounds).area


def _surroundings(labels: Labels) -> shapely.Geometry:
    reach = AROUND_UM / labels.mpp
    corners = np.unique(labels.centres // reach, axis=0) * reach
    squares = shapely.box(*(corners - reach).T, *(corners + 2 * reach).T)
    return shapely.union_all([*squares, *(region.geometry.buffer(reach) for region in enclosing_regions(labels))])
