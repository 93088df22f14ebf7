"""Teaching, in memory: from labelled nuclei to a classifier, and from that to every nucleus's class. Needs no torch.

    nuclei = Teachable(result)                 # once: it remembers what it has read and worked out
    classifier = learn([Lesson(nuclei, rows, names)], colours)
    probabilities = Probabilities(nuclei.stored, classifier)          # from results/probabilities.py
    probabilities.of(rows), probabilities.of_all()                    # by `classifier.spec.classes`
    replace(find_network(result), classifier=classifier).save(path)   # from networks.py

Rows are those of the result's table, from 0. The same labels give the same classifier, in whatever order.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sbc_model.model import Classifier
from sbc_model.spec import NucleusClass

from ..errors import LabelError, ResultError
from .class_choice import Colour, choose_classes, new_names
from .taught_fit import Exercise, blank, classes_by, going_on_from
from .teachable import Teachable

MOST_SINGLE, MOST_BY_REGION = 400, 150
"""Examples of one class that are learned from. More are sampled, which costs little accuracy and bounds the time."""
BYSTANDERS = 600


class Lesson(NamedTuple):
    """The labelled nuclei of one result."""

    nuclei: Teachable
    rows: np.ndarray
    names: Sequence[str]
    """By row, its class."""
    by_region: np.ndarray | None = None
    """By row, whether only a region labels it."""


class Course(NamedTuple):
    """Lessons, ready to be learned and validated."""

    exercise: Exercise
    counts: np.ndarray
    """By class, the nuclei that are labelled, whether or not they were sampled."""
    keeps_classes: bool


def learn(lessons: Sequence[Lesson], colours: Mapping[str, Colour] = {}, keep: bool | None = None) -> Classifier:
    """`colours` are by class name. `keep` says whether the results' classes stay; by default, as `keeps_classes`."""
    return prepare(lessons, colours, keep).exercise.fit()


def keeps_classes(names: Sequence[str], before: Sequence[NucleusClass]) -> bool:
    """The classes that a result has stay, unless the labels bring two or more of their own."""
    return len(new_names(names, before)) < 2


def prepare(
    lessons: Sequence[Lesson], colours: Mapping[str, Colour] = {}, keep: bool | None = None, forget: bool = False
) -> Course:
    """With `forget`, what was read of one result is let go before the next is read."""
    lessons = [lesson for lesson in lessons if len(lesson.rows)]
    if not lessons:
        raise LabelError("no nucleus is labelled")
    spelled: dict[str, int] = {}
    spellings = np.array([spelled.setdefault(name, len(spelled)) for lesson in lessons for name in lesson.names])
    names, before = [str(name) for name in spelled], lessons[0].nuclei.start
    keep = keeps_classes(names, before.spec.classes) if keep is None else keep
    _require_alike(lessons, keep)
    start = _start(before, names, {name.casefold(): colour for name, colour in colours.items()}, keep)

    numbers = {known.name.casefold(): number for number, known in enumerate(start.spec.classes)}
    classes = np.array([numbers[name.casefold()] for name in names])[spellings]
    rows = np.concatenate([lesson.rows for lesson in lessons])
    sources = np.repeat(np.arange(len(lessons)), [len(lesson.rows) for lesson in lessons])
    by_region = np.concatenate([_by_region(lesson) for lesson in lessons])
    chosen = _sample(sources, rows, classes, by_region)

    inputs, centres_um, bystanders = [], [], []
    for number, (nuclei, labelled, *_) in enumerate(lessons):
        own = rows[chosen[sources[chosen] == number]]
        sampled = nuclei.sample(math.ceil(BYSTANDERS / len(lessons))) if keep else own[:0]
        inputs.append(nuclei.inputs(own))
        centres_um.append(nuclei.centres_um(own))
        bystanders.append(nuclei.inputs(sampled[~np.isin(sampled, labelled)]))
        if forget:
            nuclei.stored.forget()
    others = np.concatenate(bystanders)
    exercise = Exercise(
        start=start,
        inputs=np.concatenate(inputs),
        classes=classes[chosen],
        by_region=by_region[chosen],
        lessons=sources[chosen],
        centres_um=np.concatenate(centres_um),
        bystanders=others,
        their_classes=classes_by(before, others),
    )
    return Course(exercise, np.bincount(classes, minlength=len(numbers)), keep)


def _require_alike(lessons: Sequence[Lesson], keep: bool) -> None:
    first, *others = (lesson.nuclei.result for lesson in lessons)
    for other in others:
        models = first.summary["model"], other.summary["model"]
        differ = f"{first.path} was made by the model {models[0]['name']}, and {other.path} by {models[1]['name']}"
        if models[0]["network_sha256"] != models[1]["network_sha256"]:
            raise ResultError(f"{differ}, whose network is another; run their slides with one --model")
        if keep and models[0]["sha256"] != models[1]["sha256"]:
            raise ResultError(f"{differ}, which classifies otherwise; give them one model with 'sbc-wsi classify'")


def _start(before: Classifier, names: list[str], colours: Mapping[str, Colour], keep: bool) -> Classifier:
    known = before.spec.classes
    if keep:
        return going_on_from(before, choose_classes([*(c.name for c in known), *names], known, colours))
    labelled = {name.casefold() for name in names}
    if len(labelled) < 2:
        raise LabelError(f"only '{names[0]}' is labelled, and a classifier needs a second class to tell it from")
    return blank(before, [c for c in choose_classes(names, known, colours) if c.name.casefold() in labelled])


def _by_region(lesson: Lesson) -> np.ndarray:
    return np.zeros(len(lesson.rows), bool) if lesson.by_region is None else lesson.by_region


def _sample(sources: np.ndarray, rows: np.ndarray, classes: np.ndarray, by_region: np.ndarray) -> np.ndarray:
    """Which examples to learn from, by lesson and row. One more label leaves nearly all the others as they were."""
    keys = sources.astype(np.uint64) << 32 | rows.astype(np.uint64)
    lots = keys * np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, which spreads any run of rows evenly
    kept = []
    for number in np.flatnonzero(np.bincount(classes)):
        for regional, most in (False, MOST_SINGLE), (True, MOST_BY_REGION):
            alike = np.flatnonzero((classes == number) & (by_region == regional))
            kept.append(alike if len(alike) <= most else alike[np.argpartition(lots[alike], most)[:most]])
    chosen = np.concatenate(kept)
    return chosen[np.argsort(keys[chosen])]
