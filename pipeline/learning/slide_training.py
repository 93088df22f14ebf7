"""From users' slides and labels to a model with their classes, and the samples to train it on."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import torch

from sbc_model.datasets.samples import Sample
from sbc_model.inference.predictor import Predictor
from sbc_model.model import Model, load_model
from sbc_model.spec import NucleusClass
from sbc_model.training.recipe import Recipe
from sbc_model.training.start import starting_model, with_classes
from sbc_model.training.trainer import expected_tiles

from ..errors import LabelError, UsageError
from .class_choice import choose_classes, new_names, with_known
from .labelled_slides import read_labelled_slide
from .patches import survey_slide
from .slide_samples import Lessons

FEWEST_PATCHES, MOST_PATCHES = 32, 1000
"""Over all slides; they are held in memory, at 1 MB each."""
TILES_A_PATCH = 6
FEWEST_EXAMPLES = 10

log = logging.getLogger("sbc_wsi")


def prepare_slides(
    paths: Sequence[Path],
    sources: Sequence[Path],
    mpp: float | None,
    recipe: Recipe,
    device: torch.device,
    rng: np.random.Generator,
) -> tuple[Model, list[Sample]]:
    """`sources` are the labels' files, in the order of the slides; with none, each is looked for beside its slide."""
    if not recipe.start:
        raise UsageError("training on slides needs a trained model to start from; give --from")
    start = load_model(recipe.start)
    slides = [
        read_labelled_slide(path, sources[index] if sources else None, mpp, start.spec.mpp, start.class_names)
        for index, path in enumerate(paths)
    ]
    named = {name for slide in slides for name in (*slide.labels.class_names, *slide.labels.region_classes) if name}
    patches = np.clip(expected_tiles(recipe, device) / TILES_A_PATCH, FEWEST_PATCHES, MOST_PATCHES)
    most, roam = max(1, int(patches) // len(slides)), _must_rehearse(named, start)
    with Predictor(start, device) as predictor:
        lessons = [Lessons(slide, survey_slide(slide, predictor, most, roam, rng)) for slide in slides]
    for lesson in lessons:
        log.info("%s: %s", lesson.slide.source, lesson)

    counts = sum((lesson.counts() for lesson in lessons), Counter[str]())
    colours = {name.casefold(): colour for slide in slides for name, colour in slide.labels.colours.items()}
    classes = choose_classes(with_known(list(counts), start.classes), start.classes, colours)
    lacking = _lacking(classes, counts, sum(len(slide.labels.nuclei) for slide in slides), start)
    rehearsed = lacking if _must_rehearse(counts, start) else []
    if rehearsed:
        log.info("For %s, the starting model's own nuclei stand in as examples", ", ".join(rehearsed))
    elif lacking:
        log.warning("Warning: too few examples of %s, which the model may forget", ", ".join(lacking))

    names = [chosen.name for chosen in classes]
    samples = [sample for lesson in lessons for sample in lesson.samples(names, start.class_names, rehearsed)]
    return with_classes(starting_model(recipe), classes, _mean_opinions(lessons, start)), samples


def _must_rehearse(names: Collection[str], start: Model) -> bool:
    """Whether the labels alone would wipe out classes that the model is to keep."""
    new = new_names(names, start.classes)
    was_taught = start.class_names != start.spec.class_names  # the network has yet to learn those classes
    return len(new) == 1 or (not new and (was_taught or len(set(map(str.casefold, names))) == 1))


def _lacking(classes: Sequence[NucleusClass], counts: Counter[str], nuclei: int, start: Model) -> list[str]:
    """The starting model's classes that have too few examples. For a new class, that is an error."""
    tally = Counter(name.casefold() for name in counts.elements())
    few = [chosen.name for chosen in classes if tally[chosen.name.casefold()] < FEWEST_EXAMPLES]
    too_little = max(nuclei, counts.total()) < FEWEST_EXAMPLES
    if refused := few if too_little else new_names(few, start.classes):
        listed = ", ".join(f"'{name}' ({tally[name.casefold()]})" for name in refused)
        raise LabelError(
            f"too few examples of {listed}: a class needs at least {FEWEST_EXAMPLES}; "
            "label more, or give those nuclei another class"
        )
    log.info("Classes: %s", ", ".join(f"{chosen.name} ({tally[chosen.name.casefold()]:,})" for chosen in classes))
    return few


def _mean_opinions(lessons: Sequence[Lessons], start: Model) -> dict[str, np.ndarray]:
    """By class: what the starting network takes its examples for."""
    opinions = defaultdict(list)
    for lesson in lessons:
        for name, values in lesson.opinions(start.class_names):
            opinions[name.casefold()].append(values)
    return {name: np.concatenate(values).mean(0) for name, values in opinions.items()}
