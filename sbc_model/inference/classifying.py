"""Classes from what the network found, without the network. Needs no torch.

Traits and weights are rounded to whole numbers of small units, so their sums are exact, and a nucleus gets the same
probabilities in whatever block it is classified.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from ..geometry import neighbourhoods
from ..model import Classifier, Model
from ..spec import EMBEDDING_SIZE, EMBEDDING_UNIT

TRAIT_UNIT, WEIGHT_UNIT, VOTE_UNIT = 2**10, 2**16, 2**16
LEAST_PROBABILITY = 1e-3
FADE = 0.15
"""The classifier's say fades out over this range of the network's certainty, up to where it is sure."""
SIZES = ("area_um2", "major_axis_um", "minor_axis_um")
LOOKS = ("eccentricity", "solidity", "haematoxylin_od", "eosin_od")
TAUGHT_NEIGHBOURHOODS_UM = (20.0, 75.0)
TAUGHT_REACH_UM = neighbourhoods.reach(max(TAUGHT_NEIGHBOURHOODS_UM))


class Evidence(NamedTuple):
    """All that a classifier may know of some nuclei, a row each."""

    centres_um: np.ndarray
    opinions: np.ndarray
    """The network's own class probabilities."""
    embeddings: np.ndarray
    measurements: Mapping[str, np.ndarray]

    def take(self, rows: np.ndarray) -> "Evidence":
        measurements = {name: values[rows] for name, values in self.measurements.items()}
        return Evidence(self.centres_um[rows], self.opinions[rows], self.embeddings[rows], measurements)

    @staticmethod
    def join(parts: Sequence["Evidence"]) -> "Evidence":
        centres_um, opinions, embeddings, measured = zip(*parts)
        measurements = {name: np.concatenate([part[name] for part in measured]) for name in measured[0]}
        return Evidence(np.concatenate(centres_um), np.concatenate(opinions), np.concatenate(embeddings), measurements)

    def traits(self) -> np.ndarray:
        """(n, traits), in whole numbers of 1 / TRAIT_UNIT. The first are the logarithms of the opinions."""
        measured = {name: self.measurements[name].astype(np.float32) for name in SIZES + LOOKS}  # as they are stored
        columns = [
            np.log(np.maximum(self.opinions, LEAST_PROBABILITY)),
            self.opinions,
            self.embeddings / np.float32(EMBEDDING_UNIT),
            *(np.log1p(measured[name]) for name in SIZES),
            *(measured[name] for name in LOOKS),
        ]
        return np.rint(np.column_stack(columns) * TRAIT_UNIT)


class Votes(NamedTuple):
    """What some nuclei say for each class: of themselves, and of the nuclei in each neighbourhood."""

    centres_um: np.ndarray
    values: np.ndarray
    """(n, 1 + neighbourhoods, classes), in whole numbers of 1 / VOTE_UNIT."""
    opinions: np.ndarray

    def take(self, rows: np.ndarray) -> "Votes":
        return Votes(*(values.take(rows, 0) for values in self))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts)))


def embedding_columns(classes: int) -> slice:
    """Where the embedding is among the traits, for a network with this many classes."""
    return slice(2 * classes, 2 * classes + EMBEDDING_SIZE)


def reach_um(classifier: Classifier | None) -> float:
    """How far away, in x or in y, a nucleus can change another's class."""
    return neighbourhoods.reach(max(classifier.spec.neighbourhoods_um, default=0)) if classifier else 0


def cast_votes(classifier: Classifier, evidence: Evidence) -> Votes:
    weights = np.round(classifier.weights.astype(np.float64) * WEIGHT_UNIT)
    exact = np.tensordot(evidence.traits().astype(np.float64), weights, (1, 1))
    values = np.rint(exact * (VOTE_UNIT / (TRAIT_UNIT * WEIGHT_UNIT)))
    return Votes(evidence.centres_um, values, evidence.opinions)


def count_votes(classifier: Classifier, own: Votes, around: Votes) -> np.ndarray:
    """The class probabilities of the nuclei of `own`. `around` holds them, and all others within reach of them."""
    total = own.values[:, 0].copy()
    for index, sigma in enumerate(classifier.spec.neighbourhoods_um, 1):
        total += neighbourhoods.gaussian_means(around.centres_um, around.values[:, index], own.centres_um, sigma)
    return deferring(classifier, softmax(total / VOTE_UNIT + classifier.bias), own.opinions)


def deferring(classifier: Classifier, probabilities: np.ndarray, opinions: np.ndarray) -> np.ndarray:
    """Where the network is sure, its opinion divides all that the taught classes leave to its own."""
    untaught = [number for number in range(opinions.shape[1]) if number not in classifier.taught]
    if classifier.spec.sure is None or not untaught:
        return probabilities
    say = ((classifier.spec.sure - opinions.max(1, keepdims=True)) / FADE).clip(0, 1)
    own, networks = probabilities[:, untaught], opinions[:, untaught]
    if classifier.taught:
        networks = networks + LEAST_PROBABILITY
        networks = networks * (own.sum(1, keepdims=True) / networks.sum(1, keepdims=True))
    deferred = probabilities.copy()
    deferred[:, untaught] = say * own + (1 - say) * networks
    return deferred


def classify(model: Model, evidence: Evidence) -> np.ndarray:
    """The class probabilities of all the nuclei of an image."""
    if not model.classifier:
        return evidence.opinions
    votes = cast_votes(model.classifier, evidence)
    return count_votes(model.classifier, votes, votes)


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)
