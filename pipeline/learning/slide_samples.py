"""Training samples from users' slides and annotations."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from sbc_model.datasets.samples import UNKNOWN, Sample
from sbc_model.geometry.box import Box
from sbc_model.geometry.resampling import resampled_bounds
from sbc_model.inference.nuclei import Frame
from sbc_model.inference.predictor import Predictor
from sbc_model.scoring.evaluation import relabel
from sbc_model.spec import ModelSpec, NucleusClass
from sbc_model.training.weak_labels import adopt_outlines, clear_round_points, distance_um

from ..annotations.geojson import read_annotations
from ..annotations.labels import Labels, read_labels
from ..errors import LabelError, SlideError
from ..readers.files import slide_name
from ..readers.formats import count_scenes, open_slide
from ..readers.scale import choose_scale
from ..readers.scenes import scene_drawn_on
from ..stages.plan import frame_for
from ..stages.tiles import read_scaled
from .class_choice import choose_classes, knows_all
from .label_images import paint_labels

PATCH = 384
MAX_PATCHES = 1000
"""Over all slides; they are held in memory, at 1 MB each."""
FEWEST_EXAMPLES = 10
BACKGROUND_UM = 6

log = logging.getLogger("sbc_wsi")


class LabelledSlide(NamedTuple):
    path: Path
    frame: Frame
    bounds: Box
    """At the model's scale, as are the labels."""
    labels: Labels
    colours: dict[str, tuple[int, int, int]]
    scene: int | None = None


def read_labelled_slide(path: Path, annotations: Path | None, mpp: float | None, model_mpp: float) -> LabelledSlide:
    scenes = count_scenes(path)
    scene = scene_drawn_on(annotations or _annotations_beside(path), scenes) if scenes > 1 else None
    try:
        with open_slide(path, scene) as slide:
            scale, size = choose_scale(slide.scale, mpp), slide.bounds
    except SlideError as error:
        raise type(error)(f"{path}: {error}") from None
    frame = frame_for(size, scale, model_mpp)
    bounds = resampled_bounds(frame.width, frame.height, frame.scale_x, frame.scale_y)
    source = annotations or _annotations_beside(path)
    found = read_annotations(source)
    labels = read_labels(found, (1 / frame.scale_x, 1 / frame.scale_y), model_mpp, regions_label=False)
    if not len(labels.nuclei):
        raise LabelError(f"{source}: holds no nuclei; they must be points, detections or outlines of a nucleus's size")
    on_slide = shapely.intersects_xy(shapely.box(*bounds), *labels.centres.T)
    if off := np.count_nonzero(~on_slide):
        message = f"{source}: {off:,} of {len(labels.nuclei):,} nuclei lie off the slide"
        if off > 0.05 * len(labels.nuclei):
            raise LabelError(f"{message} of {size.width:,} x {size.height:,} px; were they drawn on another?")
        log.warning("%s and are left out", message)
    if not labels.regions:
        log.info(
            "%s: no annotation encloses nuclei, so background is only what lies within %d um of a labelled nucleus "
            "and holds no nucleus for the starting model",
            *(source, BACKGROUND_UM),
        )
    else:
        log.info("%s: background is whatever is not a nucleus inside the annotations that enclose nuclei", source)
    colours = {a.class_name.casefold(): a.color for a in found if a.class_name and a.color}
    return LabelledSlide(path, frame, bounds, labels, colours, scene)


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


def classes_of(slides: Sequence[LabelledSlide], start: ModelSpec) -> tuple[NucleusClass, ...]:
    """The classes to train, which must have examples enough."""
    names = [name for slide in slides for name in slide.labels.class_names if name]
    colours = {name: colour for slide in slides for name, colour in slide.colours.items()}
    classes = choose_classes(names, start.classes, colours)
    tally = Counter(map(str.casefold, names))
    counts = {c.name: tally[c.name.casefold()] for c in classes}
    if few := [f"'{name}' ({count})" for name, count in counts.items() if count < FEWEST_EXAMPLES]:
        message = f"too few examples of {', '.join(few)}: a class needs at least {FEWEST_EXAMPLES}"
        labelled = sum(len(slide.labels.nuclei) for slide in slides)
        if not knows_all(start.classes, names) or labelled < FEWEST_EXAMPLES:
            raise LabelError(f"{message}; label more, or give those nuclei another class")
        log.warning("Warning: %s, so the model may forget it", message)
    log.info("Classes: %s", ", ".join(f"{name} ({count:,})" for name, count in counts.items()))
    return classes


def cut_samples(
    slide: LabelledSlide, classes: Sequence[str], start: Predictor, most: int, rng: np.random.Generator
) -> list[Sample]:
    labels, samples = slide.labels, []
    areas = shapely.union_all([region.geometry for region in labels.regions])
    tree = shapely.STRtree(labels.nuclei)
    with open_slide(slide.path, slide.scene) as pixels:
        for box in _patches(slide, most, rng):
            chosen = np.sort(tree.query(shapely.box(*box)))
            rgb = read_scaled(pixels, slide.frame, box)
            sample = paint_labels(labels, chosen, areas, box, classes, rgb, slide.path.name)
            if not sample.exhaustive or not sample.outlined.all():
                sample = _complete(sample, relabel(start, sample).instances)
            samples.append(sample)
    return samples


def _patches(slide: LabelledSlide, most: int, rng: np.random.Generator) -> list[Box]:
    """The cells of a grid that hold labels. If there are too many, those with rare classes are the likeliest."""
    labels = slide.labels
    cells, cell_of = np.unique((labels.centres // PATCH).astype(int), axis=0, return_inverse=True)
    _, class_of, sizes = np.unique([name or "" for name in labels.class_names], return_inverse=True, return_counts=True)
    worth = np.bincount(cell_of, 1 / sizes[class_of])
    picked = rng.choice(len(cells), min(most, len(cells)), replace=False, p=worth / worth.sum())
    corners = cells[np.sort(picked)] * PATCH
    boxes = (Box(x, y, x + PATCH, y + PATCH) & slide.bounds for x, y in corners.tolist())
    return [box for box in boxes if min(box.width, box.height) >= 16]


def _complete(sample: Sample, seen: np.ndarray) -> Sample:
    """Fill in from the nuclei that the starting model has `seen`, without ever calling a nucleus background."""
    sample = adopt_outlines(sample, seen)
    if not sample.exhaustive:
        drawn = (sample.instances > 0) & sample.outlined[sample.instances.clip(0)]
        unlabelled = (seen > 0) & ~np.isin(seen, seen[drawn])
        near = distance_um(drawn, sample.mpp) <= BACKGROUND_UM
        clear = distance_um(unlabelled, sample.mpp) > 1
        sample = replace(sample, instances=np.where((sample.instances == UNKNOWN) & near & clear, 0, sample.instances))
    return clear_round_points(sample, seen)
