"""How often a taught classifier is right, on examples from places that it did not learn from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .taught_fit import Exercise, classes_by
from .teaching import Course

FOLDS = 4
GAP_UM = 30
"""Examples this near to one that is held out are not learned from either: they share most of their neighbours."""
FEWEST_LEARNED, FEWEST_CHECKED = 3, 10


class Accuracy(NamedTuple):
    by_class: dict[str, float | None]
    """For each class with examples, the share of them that is classed right; None if they are too few to tell."""
    held_out: str
    """What was held out in turn: `results` or `places`."""


def validate(course: Course) -> Accuracy:
    exercise, classes = course.exercise, course.exercise.classes
    labelled = np.unique(classes)
    by_result = all(len(set(exercise.lessons[classes == number] % FOLDS)) > 1 for number in labelled)
    folds = _results(exercise) if by_result else _places(exercise)

    checked, right = np.zeros((2, len(classes)), bool)
    for held, learned in folds:
        known = np.bincount(classes[learned], minlength=classes.max() + 1) >= FEWEST_LEARNED
        # A lone class that replaces the model's own is always right, which tells nothing.
        if known.sum() >= (1 if course.keeps_classes else 2):
            checked[held] = known[classes[held]]
            right[held] = classes_by(exercise.fit(learned), exercise.inputs[held]) == classes[held]

    by_class = {}
    for number in labelled:
        verdicts = right[checked & (classes == number)]
        enough = len(verdicts) >= FEWEST_CHECKED
        by_class[exercise.start.spec.classes[number].name] = float(verdicts.mean()) if enough else None
    return Accuracy(by_class, "results" if by_result else "places")


def _results(exercise: Exercise) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Which examples are held out, and which are learned from."""
    for fold in range(FOLDS):
        if (held := exercise.lessons % FOLDS == fold).any():
            yield held, ~held


def _places(exercise: Exercise) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each class is cut into parts along its longer side, so that a class in one corner can be checked too."""
    classes, centres = exercise.classes, exercise.centres_um
    parts = np.empty(len(classes), int)
    for number in np.unique(classes):
        own = np.flatnonzero(classes == number)
        along = centres[own, np.ptp(centres[own], axis=0).argmax()]
        parts[own[np.lexsort([along, exercise.lessons[own]])]] = np.arange(len(own)) * FOLDS // len(own)
    for part in np.unique(parts):
        held = parts == part
        near = np.zeros(len(classes), bool)
        for lesson, (x, y) in zip(exercise.lessons[held], centres[held]):
            near |= (exercise.lessons == lesson) & (np.hypot(centres[:, 0] - x, centres[:, 1] - y) < GAP_UM)
        yield held, ~near
