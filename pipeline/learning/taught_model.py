"""`sbc_wsi.teach`: from labels on results to a model with those classes, and how well it does."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sbc_model.model import load_model
from sbc_model.support.files import PathLike, as_paths, same_file
from sbc_model.support.locate import BUNDLED, FILE_NAME, RECIPE, as_typed

from ..errors import ModelError, SbcError, UsageError
from ..results.finding import Results, find_results
from .class_choice import Colour
from .lessons import labelled_results
from .networks import find_network
from .teachable import Teachable
from .teaching import Lesson, prepare
from .validation import validate


@dataclass(frozen=True)
class Taught:
    """Stands for the model's file wherever a path is taken."""

    path: Path
    examples: dict[str, int]
    """By class of the model, the nuclei that were labelled."""
    accuracy: dict[str, float | None]
    """By labelled class, the share that was classed right while held out; None if they are too few to tell."""
    held_out: str
    """`results` or `places`."""
    kept_classes: bool
    """Whether the model has the results' classes too, or only those of the labels."""
    unchanged: float | None
    """If it has, the share of a sample of the unlabelled nuclei that keep their class."""

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__


def teach(
    results: Results,
    out: PathLike,
    *,
    labels: PathLike | Iterable[PathLike] = (),
    model: PathLike | None = None,
    keep: bool | None = None,
    overwrite: bool = False,
) -> Taught:
    """Learn the classes that are labelled on `results`, and write a model that `classify` and `run` take.

    `labels` are GeoJSON files, one for each result; by default, each result's own `labels.geojson`.
    `model` is the one that made the results, if it cannot be found. `keep` says whether their classes stay beside
    the labelled ones; by default they do, unless the labels have two or more new classes.
    """
    target, lessons = _file_for(Path(out), overwrite), []
    colours: dict[str, Colour] = {}
    with ExitStack() as stack:
        for result, examples in labelled_results(find_results(results), as_paths(labels)):
            nuclei = stack.enter_context(closing(Teachable(result)))
            names = np.array(examples.class_names, object)[examples.classes].tolist()
            lessons.append(Lesson(nuclei, examples.rows, names, examples.by_region))
            colours |= examples.colours
        course = prepare(lessons, colours, keep, forget=True)
    source = next(lesson.nuclei.result for lesson in lessons if len(lesson.rows))
    classifier = course.exercise.fit()
    taught = replace(find_network(source, model and as_typed(str(model))), classifier=classifier)
    accuracy = validate(course)

    target.parent.mkdir(parents=True, exist_ok=True)
    taught.save(target)
    counts = dict(zip(taught.class_names, course.counts.tolist()))
    unchanged = course.exercise.share_unchanged(classifier)
    return Taught(target, counts, accuracy.by_class, accuracy.held_out, course.keeps_classes, unchanged)


def _file_for(out: Path, overwrite: bool) -> Path:
    """A name that does not end in .safetensors is a folder, as for `train`."""
    target = out if out.suffix.lower() == ".safetensors" or out.is_file() else out / FILE_NAME
    if same_file(target.parent, BUNDLED) or (target.name == FILE_NAME and target.with_name(RECIPE).exists()):
        raise UsageError(f"{out} holds a trained network; choose another -o")
    if target.exists():
        try:
            load_model(target)
        except ModelError:
            raise SbcError(f"{target} exists and is not a model; choose another -o") from None
        if not overwrite:
            raise SbcError(f"{target} exists; add --overwrite to replace it, or choose another -o")
    return target
