"""A classifier from a few examples of each class. The constants were chosen on CoNSeP's and OCELOT's training sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sbc_model.inference.classifying import LOOKS, SIZES, deferring, softmax
from sbc_model.model import Classifier
from sbc_model.spec import EMBEDDING_SIZE, ClassifierSpec, NucleusClass
from sbc_model.training.regression import Restraint, corrected, logits_of

PENALTY = 10
"""Against a loss that is summed over the examples."""
TOLERANCE = 1e-5
OPINION_SPREAD, NEIGHBOURHOOD_SPREAD = 0.15, 0.5
MEASURED_SPREADS = {
    "area_um2": 0.5,
    "major_axis_um": 0.25,
    "minor_axis_um": 0.25,
    "eccentricity": 0.15,
    "solidity": 0.03,
    "haematoxylin_od": 0.2,
    "eosin_od": 0.1,
}
"""Spreads are fixed, since a few examples cannot tell them."""
PLACE_UM, ENOUGH_PLACES = 150, 20
"""Neighbours have their full say once each class has examples in so many squares of this side. With fewer, they
would tell only where the user happened to click."""
REGIONS_WORTH = 30
"""A class's regions count for this many clicks at most, however large they are."""
MOST_BOOST = 5
"""Classes count alike, but an example of a rare one for no more than this many."""
NEW_CLASS_BIAS = -1
BYSTANDERS_WEIGHT, BYSTANDERS_LEAST = 2, 10
"""Together they count for so many times a labelled class, and so many clicks more."""
ALIKE_QUANTILE, MOST_ALIKE, ENOUGH_EXAMPLES = 0.2, 0.4, 20


@dataclass(frozen=True)
class Exercise:
    """What a classifier is fitted to."""

    start: Classifier
    inputs: np.ndarray
    classes: np.ndarray
    """By example, an index into the classes of `start`."""
    by_region: np.ndarray
    lessons: np.ndarray
    """By example, the number of the result that it is in."""
    centres_um: np.ndarray
    bystanders: np.ndarray
    """The inputs of some unlabelled nuclei, which keep the class that they have unless they look like examples."""
    their_classes: np.ndarray

    def fit(self, chosen: np.ndarray | slice = slice(None)) -> Classifier:
        """To all the examples, or to the `chosen`. Only the classes that have examples change."""
        inputs, classes = self.inputs[chosen], self.classes[chosen]
        places = np.column_stack([classes, self.lessons[chosen], self.centres_um[chosen] // PLACE_UM]).astype(int)
        spread = _spread(self.start, _neighbours_say(places))
        labelled = np.unique(classes)
        importance = _importance(classes, self.by_region[chosen])

        unlike = np.ones(len(self.bystanders), bool)
        if unlike.any():
            for number in labelled:
                unlike &= ~_look_like(inputs[classes == number] / spread, self.bystanders / spread)
        together = BYSTANDERS_WEIGHT * importance.sum() / len(labelled) + BYSTANDERS_LEAST
        importance = np.append(importance, np.full(unlike.sum(), together / max(unlike.sum(), 1)))
        inputs = np.concatenate([inputs, self.bystanders[unlike]])
        classes = np.append(classes, self.their_classes[unlike])

        allowed = np.eye(len(self.start.bias), dtype=bool)[classes]
        restraint = Restraint(PENALTY / importance.sum(), spread, labelled, TOLERANCE)
        start = replace(self.start, taught=tuple(sorted({*self.start.taught, *labelled.tolist()})))
        return corrected(start, inputs, allowed, importance, restraint)

    def share_unchanged(self, classifier: Classifier) -> float | None:
        """Of the unlabelled nuclei, if their classes are kept."""
        if not len(self.bystanders):
            return None
        return float(np.mean(classes_by(classifier, self.bystanders) == self.their_classes))


def going_on_from(before: Classifier, classes: Sequence[NucleusClass]) -> Classifier:
    """With `classes`, of which the first are those of `before`."""
    added = len(classes) - len(before.bias)
    weights = np.pad(before.weights, ((0, 0), (0, 0), (0, added)))
    bias = np.pad(before.bias, (0, added), constant_values=NEW_CLASS_BIAS)
    return Classifier(before.spec.model_copy(update={"classes": tuple(classes)}), weights, bias, before.taught)


def blank(before: Classifier, classes: Sequence[NucleusClass]) -> Classifier:
    """One that sees what `before` sees, but knows nothing yet of its `classes`."""
    weights = np.zeros((*before.weights.shape[:2], len(classes)), np.float32)
    spec = ClassifierSpec(classes=tuple(classes), neighbourhoods_um=before.spec.neighbourhoods_um)
    return Classifier(spec, weights, np.zeros(len(classes)))


def classes_by(classifier: Classifier, inputs: np.ndarray) -> np.ndarray:
    count = _opinions(classifier)
    return deferring(classifier, softmax(logits_of(classifier, inputs)), inputs[:, 0, count : 2 * count]).argmax(1)


def _opinions(classifier: Classifier) -> int:
    """How many classes its network has."""
    return (classifier.weights.shape[1] - EMBEDDING_SIZE - len(MEASURED_SPREADS)) // 2


def _neighbours_say(places: np.ndarray) -> float:
    """Up to 1. Each row of `places` is an example's class, then its place."""
    _, by_class = np.unique(np.unique(places, axis=0)[:, 0], return_counts=True)
    return float(np.minimum(by_class / ENOUGH_PLACES, 1).mean())


def _spread(classifier: Classifier, neighbours_say: float) -> np.ndarray:
    """(1 + neighbourhoods, traits), in the order of `Evidence.traits`."""
    parts, opinions = len(classifier.weights), _opinions(classifier)
    measured = [MEASURED_SPREADS[name] for name in SIZES + LOOKS]
    own = np.concatenate([np.ones(opinions), np.full(opinions, OPINION_SPREAD), np.ones(EMBEDDING_SIZE), measured])
    return np.stack([own, *[own * NEIGHBOURHOOD_SPREAD / neighbours_say] * (parts - 1)], dtype=np.float32)


def _importance(classes: np.ndarray, by_region: np.ndarray) -> np.ndarray:
    """How many clicks each example counts for."""
    in_regions = np.bincount(classes, by_region)[classes]
    worth = np.where(by_region, REGIONS_WORTH / in_regions.clip(REGIONS_WORTH), 1)
    by_class = np.bincount(classes, worth)
    return worth * (by_class[by_class > 0].mean() / by_class[classes]).clip(max=MOST_BOOST)


def _look_like(examples: np.ndarray, bystanders: np.ndarray) -> np.ndarray:
    """Which bystanders may be of the examples' class, unlabelled: they lie as far towards it as most examples do.

    Left in, they would teach that a common class has no members but those that were clicked.
    """
    count, centre = len(examples), bystanders.mean(0)
    examples, bystanders = ((inputs - centre).reshape(len(inputs), -1) for inputs in (examples, bystanders))
    if count < 2:
        return np.zeros(len(bystanders), bool)
    of_the_others = (examples.sum(0) - examples) / (count - 1)
    own_likeness, likeness = (examples * of_the_others).sum(1), bystanders @ examples.mean(0)
    most = MOST_ALIKE * min(count / ENOUGH_EXAMPLES, 1)
    return likeness > max(np.quantile(own_likeness, ALIKE_QUANTILE), np.quantile(likeness, 1 - most))
