"""The field's measures of one image, as PanNuke and HoVer-Net define them."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

PAIRING_RADIUS_UM = 3.0
"""12 pixels at 40x."""
FAR_UM = 25.0
"""Beyond this all distances cost the same, so that a stray nucleus cannot shift a chain of good pairs."""


class Matches(NamedTuple):
    """The true and predicted nuclei that overlap with an IoU above a half, which pairs each at most once."""

    true: np.ndarray
    predicted: np.ndarray
    iou: np.ndarray


def match_outlines(true: np.ndarray, predicted: np.ndarray) -> Matches:
    """Match two label images; the ids in the result are theirs."""
    both = (true > 0) & (predicted > 0)
    base = int(predicted.max(initial=0)) + 1
    pairs, shared = np.unique(true[both].astype(np.int64) * base + predicted[both], return_counts=True)
    t, p = pairs // base, pairs % base
    iou = shared / (np.bincount(true[true > 0])[t] + np.bincount(predicted[predicted > 0])[p] - shared)
    return Matches(t[iou > 0.5], p[iou > 0.5], iou[iou > 0.5])


def panoptic_quality(
    summed_iou: np.ndarray, matches: np.ndarray, true: np.ndarray, predicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """PQ, and PQ without the IoU term, which is what the SBC-UNet3+ paper prints. NaN where nothing is true."""
    # TP + FP / 2 + FN / 2 is the mean of the two counts.
    below = (true + predicted) / 2 * (true > 0)
    return ratio(summed_iou, below), ratio(matches, below)


def pair_centres(true_um: np.ndarray, predicted_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the pairs within PAIRING_RADIUS_UM, in the assignment with the least total distance."""
    distances = cdist(true_um, predicted_um)
    rows, columns = linear_sum_assignment(np.minimum(distances, FAR_UM))
    near = distances[rows, columns] <= PAIRING_RADIUS_UM
    return rows[near], columns[near]


def class_f1(confusion: np.ndarray) -> np.ndarray:
    """HoVer-Net's F1 of each class, from counts of (true, predicted) in which row and column 0 are the unpaired."""
    paired = confusion[1:, 1:]
    right = np.diag(paired)
    wrong = paired.sum(0) + paired.sum(1) - 2 * right
    # As in its code, "true negatives" are counted only among the pairs that involve the class: there are none.
    return ratio(2 * right, 2 * right + 2 * wrong + confusion[0, 1:] + confusion[1:, 0])


def pixel_scores(confusion: np.ndarray) -> dict[str, float]:
    """Accuracy, and IoU, F1 and recall averaged over the classes that occur, from counts of (true, predicted)."""
    right, true, predicted = np.diag(confusion), confusion.sum(1), confusion.sum(0)
    return {
        "accuracy": float(ratio(right.sum(), true.sum())),
        "IoU": mean(ratio(right, true + predicted - right)),
        "F1": mean(ratio(2 * right, true + predicted)),
        "recall": mean(ratio(right, true)),
    }


def count_pairs(true: np.ndarray, predicted: np.ndarray, size: int) -> np.ndarray:
    """The confusion matrix of two lists of numbers below `size`."""
    return np.bincount(true.astype(np.int64) * size + predicted, minlength=size**2).reshape(size, size)


def ratio(above: np.ndarray | float, below: np.ndarray | float) -> np.ndarray:
    """NaN where `below` is zero."""
    return above / np.where(np.equal(below, 0), np.nan, below)


def mean(values: np.ndarray | list[float]) -> float:
    """The mean of those that are not NaN, or NaN."""
    return float(ratio(np.nansum(values), int(np.count_nonzero(~np.isnan(values)))))
