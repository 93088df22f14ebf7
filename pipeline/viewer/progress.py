"""What has been learned from the labels as they stand, and how the page words it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from sbc_model.model import Classifier
from sbc_model.spec import NucleusClass

from ..annotations.examples import Examples, find_examples
from ..annotations.geojson import Annotation
from ..errors import LabelError
from ..learning.teachable import Teachable
from ..learning.teaching import Course, Lesson, prepare
from ..learning.validation import Accuracy, validate
from ..results.probabilities import Probabilities
from .colouring import Colouring, Marks, TaughtColouring
from .draft import Drafter
from .nuclei import Nuclei

VOTES_KEPT = 24
"""Groups of nuclei: enough for a band of the slide and its neighbours."""
FIRST_STEP = "Choose or add a class, then click or lasso its nuclei. About 30 of each, from several places, will do."
ONLY_LABELLED = "With two or more classes of your own, only the labelled classes are used."


class Progress:
    def __init__(self, annotations: list[Annotation], nuclei: Nuclei, teachable: Teachable, drafter: Drafter) -> None:
        result = teachable.result
        self.examples = examples = _examples(annotations, nuclei, list(result.counts))
        self.course: Course | None = None
        self.classifier: Classifier | None = None
        self.accuracy: Accuracy | None = None
        names = [examples.class_names[index] for index in examples.classes.tolist()]
        try:
            self.course = prepare([Lesson(teachable, examples.rows, names, examples.by_region)], examples.colours)
        except LabelError as error:
            self.advice = f"Nothing is learned yet: {error}." if annotations else FIRST_STEP
            self.colouring = Colouring(nuclei, result.classes, _marks(examples, result.classes))
            return
        self.advice = f"{examples}." if self.course.keeps_classes else f"{examples}. {ONLY_LABELLED}"
        self.classifier = self.course.exercise.fit()
        probabilities = Probabilities(teachable.stored, self.classifier, VOTES_KEPT)
        self.colouring = TaughtColouring(nuclei, probabilities, drafter, _marks(examples, self.classifier.spec.classes))

    @property
    def is_unchecked(self) -> bool:
        return bool(self.course and not self.accuracy)

    def check(self) -> None:
        """This takes four more fits, so it waits for a pause."""
        assert self.course
        self.accuracy = validate(self.course)

    def legend(self) -> list[dict[str, Any]]:
        legend = self.colouring.legend()
        for entry, labels in zip(legend, self.course.counts.tolist() if self.course else []):
            if labels:
                entry["learned"] = f"{labels:,} labelled{self._verdict(entry['name'])}"
        return legend

    def _verdict(self, name: str) -> str:
        if not self.accuracy:
            return ""
        share = self.accuracy.by_class[name]
        return ", too few to judge" if share is None else f", {share:.0%} right when held out"


def _examples(annotations: list[Annotation], nuclei: Nuclei, class_names: list[str]) -> Examples:
    """Only the nuclei near a label are looked through, which is far quicker than a million."""
    parts = shapely.get_parts([found.geometry for found in annotations])
    near = nuclei.near(shapely.bounds(parts))
    found = find_examples(
        annotations, nuclei.centroids(near), nuclei.mpp, class_names, lambda rows: nuclei.polygons(near[rows])
    )
    return replace(found, rows=near[found.rows])


def _marks(examples: Examples, classes: Sequence[NucleusClass]) -> Marks:
    known = {nucleus_class.name.casefold(): nucleus_class.color for nucleus_class in classes}
    colours = np.reshape([known.get(name.casefold(), (128, 128, 128)) for name in examples.class_names], (-1, 3))
    return Marks(examples.rows, colours[examples.classes], examples.by_region)
