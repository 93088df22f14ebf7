"""A model's scores on labelled images, by the predictor, decoder and classifier that slides go through."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..datasets.samples import Sample
from ..geometry.box import Box
from ..inference.classifying import classify
from ..inference.nuclei import Nuclei, find_in_image
from ..inference.predictor import Predictor
from ..spec import OVERLAP, TILE
from .scores import ImageScore, score_image
from .summary import Row, summarise

GRID_SHIFT = TILE // 2
KEPT_WITHIN_UM = 1.0


class Scored(NamedTuple):
    truth: Sample
    """At the model's scale."""
    found: Sample
    score: ImageScore


def score_images(predictor: Predictor, samples: Iterable[Sample]) -> Iterator[Scored]:
    def scored(sample: Sample) -> Scored:
        truth = sample.at_scale(predictor.model.spec.mpp)
        found = relabel(predictor, truth)
        return Scored(truth, found, score_image(truth, found, predictor.model.class_names))

    return predictor.each(scored, samples)


def score_model(predictor: Predictor, samples: Iterable[Sample]) -> dict[str, Row]:
    return summarise([scored.score for scored in score_images(predictor, samples)], predictor.model.class_names)


def relabel(predictor: Predictor, sample: Sample) -> Sample:
    """`sample`, which is at the model's scale, with the model's nuclei in place of its own."""
    nuclei = find_in_image(predictor, sample.rgb, sample.mpp)
    return with_nuclei(sample, nuclei, classify(predictor.model, nuclei.evidence))


def with_nuclei(sample: Sample, nuclei: Nuclei, probabilities: np.ndarray) -> Sample:
    ids = np.arange(1, len(nuclei) + 1, dtype=np.uint32)
    height, width = sample.rgb.shape[:2]
    return replace(
        sample,
        instances=nuclei.outlines.paint(ids, Box(0, 0, width, height)).view(np.int32),
        allowed=np.concatenate([[0], 1 << probabilities.argmax(1)]),
        outlined=np.ones(len(nuclei) + 1, bool),
    )


def count_kept(predictor: Predictor, found: Sample) -> np.ndarray:
    """How many of the `found` nuclei are found again when the grid of tiles moves half a tile; and of how many."""
    centres = found.geometry[found.ids, :2]
    centres = centres[(centres > GRID_SHIFT + OVERLAP).all(1)]  # clear of the edge that the move cuts
    if not len(centres):
        return np.zeros(2, int)
    moved = relabel(predictor, replace(found, rgb=found.rgb[GRID_SHIFT:, GRID_SHIFT:]))
    distances, _ = KDTree(moved.geometry[moved.ids, :2] + GRID_SHIFT).query(centres)
    return np.array([np.count_nonzero(distances * found.mpp <= KEPT_WITHIN_UM), len(centres)])
