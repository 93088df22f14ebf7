"""The scores of one image."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..datasets.class_bits import allows, class_bits, class_numbers
from ..datasets.kinds import BENIGN, EMPTY, KINDS
from ..datasets.samples import NO_SOURCE, UNKNOWN, Sample
from . import metrics

TUMOUR = KINDS["tumour"].own


@dataclass
class ImageScore:
    name: str
    tissue: str
    source: str = NO_SOURCE
    counts: dict[str, np.ndarray] = field(default_factory=dict)
    """Sums, so that the parts of an image, or the images of a tissue, can be added up."""
    of_kind: dict[str, float] = field(default_factory=dict)
    """The measures of an image that is labelled with a kind."""

    @cached_property
    def values(self) -> dict[str, float]:
        """The measures that are taken for each image and then averaged."""
        values: dict[str, float] = {
            name: metrics.ratio(*self.counts[name]).item() for name in ("Dice", "loss") if name in self.counts
        }
        for name in ("bPQ", "mPQ"):
            if name in self.counts:
                by_class = metrics.panoptic_quality(*self.counts[name].T)
                values[name], values[f"{name} without IoU"] = map(metrics.mean, by_class)
        return values | self.of_kind


def score_image(truth: Sample, found: Sample, class_names: Sequence[str]) -> ImageScore:
    """Compare two labellings of one image. Only what `truth` knows is scored."""
    score, classes = ImageScore(truth.name, truth.tissue, truth.source), len(class_names)
    true_ids, found_ids = truth.ids, found.ids
    if truth.absent is not None:
        score.counts[f"without {truth.absent}"] = _count_classes(found, found_ids, classes)
    if truth.kind:
        score.of_kind = _score_kind(truth.kind, found.allowed[found_ids], class_names)
    if not len(true_ids) and not truth.exhaustive:
        return score

    true_paired, found_paired = pair_nuclei(truth, true_ids, found, found_ids)
    has_background = bool((truth.instances == 0).any())
    if has_background or not truth.exhaustive:
        # A nucleus that lies where nothing was labelled is not a false one.
        x, y = found.geometry[found_ids, :2].round().astype(int).T
        found_ids = np.union1d(found_ids[truth.instances[y, x] != UNKNOWN], found_paired)
    shows_false_nuclei = has_background or truth.exhaustive
    score.counts["recall"] = np.array([len(true_paired), len(true_ids)])
    if shows_false_nuclei:
        score.counts["detection"] = np.array([len(true_paired), len(true_ids), len(found_ids)])

    if _is_classified(truth):
        score.counts["nuclei"] = _confusion(truth, found, found_ids, (true_paired, found_paired), classes)
        score.counts |= _count_right(truth.allowed[true_paired], found.allowed[found_paired])
        if shows_false_nuclei:
            score.counts |= _count_matches(truth, found, found_ids, classes)
    outlined = truth.outlined[true_ids]
    if has_background and (outlined.any() or not len(true_ids)):
        of_points = found_paired[~truth.outlined[true_paired]]
        if not outlined.all():
            truth, found = _without_points(truth, found, of_points)
        _score_outlines(score, truth, found, true_ids[outlined], np.setdiff1d(found_ids, of_points), classes)
    return score


def count_sparse(true: np.ndarray, found: np.ndarray, paired: np.ndarray, classes: int) -> dict[str, np.ndarray]:
    """Recall and classes, for nuclei picked out from among others. `found` has the labels of the `paired` of `true`."""
    found_numbers = np.zeros(len(true), int)
    found_numbers[paired] = class_numbers(found)
    confusion = metrics.count_pairs(class_numbers(true)[true > 0], found_numbers[true > 0], classes + 1)
    return {"recall": np.array([len(paired), len(true)]), "nuclei": confusion} | _count_right(true[paired], found)


def pair_nuclei(
    truth: Sample, true_ids: np.ndarray, found: Sample, found_ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ids, on each side, of the nuclei whose centres pair."""
    true_um, found_um = truth.geometry[true_ids, :2] * truth.mpp, found.geometry[found_ids, :2] * truth.mpp
    rows, columns = metrics.pair_centres(true_um, found_um)
    return true_ids[rows], found_ids[columns]


def _count_classes(sample: Sample, ids: np.ndarray, classes: int) -> np.ndarray:
    """By class number."""
    return np.bincount(class_numbers(sample.allowed[ids]), minlength=classes + 1)


def _score_kind(kind: str, found: np.ndarray, class_names: Sequence[str]) -> dict[str, float]:
    if kind == EMPTY:
        return {"nuclei in empty": len(found)}

    def share(name: str) -> float:
        return metrics.mean(found == class_bits([name], class_names))

    measures = {f"{KINDS[kind].own} in {kind}": share(KINDS[kind].own)}
    return measures | ({f"{TUMOUR} in benign kinds": share(TUMOUR)} if kind in BENIGN else {})


def _confusion(
    truth: Sample, found: Sample, found_ids: np.ndarray, pairs: tuple[np.ndarray, np.ndarray], classes: int
) -> np.ndarray:
    """Counts of (true, found) class numbers, in which row and column 0 are the unpaired."""
    true_paired, found_paired = pairs
    true_labels, found_labels = truth.allowed[true_paired], found.allowed[found_paired]
    # A nucleus that may be of several classes is of the predicted one, if that is among them.
    true_labels = np.where(true_labels & found_labels, found_labels, true_labels)
    known = true_labels > 0
    confusion = metrics.count_pairs(class_numbers(true_labels[known]), class_numbers(found_labels[known]), classes + 1)
    confusion[:, 0] += _count_classes(truth, np.setdiff1d(truth.ids, true_paired), classes)
    confusion[0] += _count_classes(found, np.setdiff1d(found_ids, found_paired), classes)
    return confusion


def _count_right(true: np.ndarray, found: np.ndarray) -> dict[str, np.ndarray]:
    """For each label, its paired nuclei that got a class that it allows, and all its paired nuclei."""
    right = (true & found) > 0
    labels = np.unique(true[true > 0])
    return {f"right {label}": np.array([right[true == label].sum(), (true == label).sum()]) for label in labels}


def _count_matches(truth: Sample, found: Sample, found_ids: np.ndarray, classes: int) -> dict[str, np.ndarray]:
    """For each label, its nuclei that pair with one of a class that it allows, and all its nuclei; as in OCELOT."""
    counts = {"found": allows(found.allowed[found_ids], classes).sum(0)}
    labels = truth.allowed[truth.ids]
    for label in np.unique(labels[labels > 0]):
        candidates = found_ids[(found.allowed[found_ids] & label) > 0]
        paired, _ = pair_nuclei(truth, truth.ids[labels == label], found, candidates)
        counts[f"matched {label}"] = np.array([len(paired), np.count_nonzero(labels == label)])
    return counts


def _without_points(truth: Sample, found: Sample, of_points: np.ndarray) -> tuple[Sample, Sample]:
    """A point says nothing of shape, so neither it nor the nucleus that was found for it counts among the outlines."""
    is_outlined = truth.outlined[truth.instances.clip(0)]
    is_theirs = np.isin(found.instances, of_points)
    is_unknown = np.where(truth.instances > 0, ~is_outlined, is_theirs)
    return (
        replace(truth, instances=np.where(is_unknown, UNKNOWN, truth.instances)),
        replace(found, instances=np.where(is_theirs, 0, found.instances)),
    )


def _score_outlines(
    score: ImageScore, truth: Sample, found: Sample, true_ids: np.ndarray, found_ids: np.ndarray, classes: int
) -> None:
    matches = metrics.match_outlines(truth.instances, found.instances)
    score.counts["bPQ"] = np.array([[matches.iou.sum(), len(matches.iou), len(true_ids), len(found_ids)]])
    known = truth.instances != UNKNOWN
    true_pixels, found_pixels = truth.instances[known], found.instances[known].clip(0)
    overlap = np.count_nonzero((true_pixels > 0) & (found_pixels > 0))
    score.counts["Dice"] = np.array([2 * overlap, np.count_nonzero(true_pixels) + np.count_nonzero(found_pixels)])
    if not _is_classified(truth):
        return
    true_class, found_class = class_numbers(truth.allowed), class_numbers(found.allowed)
    agreed = np.where(true_class[matches.true] == found_class[matches.predicted], true_class[matches.true], 0)
    sums = (agreed, matches.iou), (agreed, None), (true_class[true_ids], None), (found_class[found_ids], None)
    score.counts["mPQ"] = np.stack([np.bincount(numbers, weights, classes + 1)[1:] for numbers, weights in sums], 1)
    classed = (true_pixels == 0) | (true_class[true_pixels] > 0)
    score.counts["class map"] = metrics.count_pairs(
        true_class[true_pixels[classed]], found_class[found_pixels[classed]], classes + 1
    )


def _is_classified(truth: Sample) -> bool:
    """An image with no nuclei has none of any class, so what is found in it is false."""
    return bool(truth.allowed.any()) or len(truth.allowed) == 1
