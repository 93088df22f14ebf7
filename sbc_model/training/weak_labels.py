"""Learning from images that have no outlines: only points, a kind of tissue, or a class that is absent.

The starting model finds their nuclei once, and what the label says of each becomes a model-made label. It stays
fixed: a network that learns from its own changing opinion drifts towards one class.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..datasets.class_bits import allows, class_bits
from ..datasets.kinds import KINDS, Kind
from ..datasets.samples import UNKNOWN, Sample
from ..inference.classifying import classify
from ..inference.nuclei import find_in_image
from ..inference.predictor import Predictor
from ..scoring.evaluation import with_nuclei
from .recipe import Absence, Recipe

SURE = 0.6


def is_weak(sample: Sample) -> bool:
    only_points = len(sample.outlined) > 1 and not sample.outlined[1:].any()
    return only_points or sample.kind in KINDS or sample.absent is not None


def strengthen(sample: Sample, predictor: Predictor, recipe: Recipe, names: Sequence[str]) -> Sample:
    """A weakly labelled image with the nuclei that the starting model finds in it. `names` are the pupil's classes."""
    if len(sample.allowed) > 1 and sample.absent is not None:
        sample = _rule_out(sample, sample.absent, len(names))
    if sample.outlined[1:].any():
        return sample
    sample = sample.at_scale(predictor.model.spec.mpp)
    nuclei = find_in_image(predictor, sample.rgb, sample.mpp)
    probabilities = classify(predictor.model, nuclei.evidence)
    seen = with_nuclei(sample, nuclei, probabilities).instances
    if len(sample.allowed) > 1:
        sample = adopt_outlines(sample, seen)
    else:
        opinions = _in_terms_of(names, probabilities, predictor.model.class_names)
        if sample.absent is None:
            allowed = classes_by_kind(opinions, KINDS[str(sample.kind)], names)
        else:
            allowed = classes_by_absence(opinions, sample.absent, recipe.absent.get(names[sample.absent]), names)
        allowed = np.concatenate([[0], allowed])
        sample = replace(sample, instances=seen, allowed=allowed, outlined=np.ones(len(allowed), bool))
    return _without_shapes(sample)


def adopt_outlines(sample: Sample, seen: np.ndarray) -> Sample:
    """Give each point that lies alone in one of the `seen` nuclei the outline of that nucleus."""
    points = np.flatnonzero(~sample.outlined & (sample.geometry[:, 2] > 0))
    x, y = sample.geometry[points, :2].round().astype(int).T
    hit = seen[y, x]
    alone = (hit > 0) & (np.bincount(hit)[hit] == 1)
    point_in = np.zeros(seen.max() + 1, np.int32)
    point_in[hit[alone]] = points[alone]
    outlined = sample.outlined.copy()
    outlined[points[alone]] = True

    instances = np.where(np.isin(sample.instances, points[alone]), UNKNOWN, sample.instances)
    adopted = point_in[seen]
    instances = np.where((adopted > 0) & (instances <= 0), adopted, instances)
    return replace(sample, instances=instances, outlined=outlined)


def classes_by_kind(opinions: np.ndarray, kind: Kind, names: Sequence[str]) -> np.ndarray:
    """The kind's own class, unless the model takes a nucleus for one of the others that the kind allows."""
    own = class_bits([kind.own], names)
    rivals = opinions * allows(class_bits(kind.others, names), len(names))
    doubt, rival = rivals.sum(1), 1 << rivals.argmax(1)
    most_rivals = int((1 - kind.least) * len(opinions))
    rank = np.argsort(np.argsort(-doubt))
    is_rival = (doubt > 0.5) & (rank < most_rivals)
    # A model that sees more rivals than the kind has room for is wrong here, as on a sarcoma that it takes for stroma.
    credible = np.count_nonzero(doubt > 0.5) <= most_rivals
    sure = credible & (rivals.max(1, initial=0) >= SURE)
    return np.where(is_rival, np.where(sure, rival, rival | own), own)


def classes_by_absence(opinions: np.ndarray, absent: int, rule: Absence | None, names: Sequence[str]) -> np.ndarray:
    """The class that the model is sure of, or else any but the absent one."""
    opinions = opinions.copy()
    if rule:
        opinions[:, names.index(rule.instead)] += opinions[:, absent]
    opinions[:, absent] = 0
    best, certainty = 1 << opinions.argmax(1), opinions.max(1)
    if rule and rule.mostly:
        doubtful = np.where(certainty >= SURE, best, 0) | class_bits([rule.instead], names)
        return np.where(certainty >= (1 + SURE) / 2, best, doubtful)
    return np.where(certainty >= SURE, best, _all_but(absent, len(names)))


def _all_but(absent: int, classes: int) -> int:
    return (1 << classes) - 1 - (1 << absent)


def _rule_out(sample: Sample, absent: int, classes: int) -> Sample:
    others = _all_but(absent, classes)
    return replace(sample, allowed=np.where(sample.allowed & others, sample.allowed & others, others))


def _in_terms_of(names: Sequence[str], probabilities: np.ndarray, known: Sequence[str]) -> np.ndarray:
    """Probabilities of the `known` classes as those of `names`; a class that is not known has none."""
    return probabilities @ np.array([allows(class_bits([name], names), len(names)) for name in known])


def _without_shapes(sample: Sample) -> Sample:
    """The starting model's outlines carry classes, but teach neither shape nor background: that made outlines worse."""
    instances = np.where(sample.instances > 0, sample.instances, UNKNOWN)
    return replace(sample, instances=instances, outlined=np.zeros(len(sample.outlined), bool))
