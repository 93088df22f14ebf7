"""Fitting a classifier: a logistic regression on the traits of a nucleus and its neighbours. Needs no torch."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import scipy.optimize

from ..datasets.class_bits import allows
from ..geometry.neighbourhoods import gaussian_means, gaussian_shares
from ..inference.classifying import TRAIT_UNIT, Evidence, softmax
from ..model import Classifier
from ..spec import ClassifierSpec

ITERATIONS = 300


class Restraint(NamedTuple):
    """How far a fit may go from the classifier that it starts with."""

    penalty: float
    spread: np.ndarray
    """(1 + neighbourhoods, traits): how much each input usually varies. The less, the larger its weights may be."""
    changing: np.ndarray
    """The classes whose weights may change."""
    tolerance: float | None = None


def inputs_of(evidence: Evidence, neighbourhoods_um: Sequence[float]) -> np.ndarray:
    """(n, 1 + neighbourhoods, traits): what the classifier's weights multiply."""
    traits, centres = evidence.traits(), evidence.centres_um
    means = [gaussian_means(centres, traits, centres, sigma) for sigma in neighbourhoods_um]
    return np.stack([traits, *means], 1, dtype=np.float32) / TRAIT_UNIT


def inputs_at(evidence: Evidence, rows: np.ndarray, neighbourhoods_um: Sequence[float]) -> np.ndarray:
    """The same for a few rows, at the cost of their neighbours alone."""
    centres = evidence.centres_um
    neighbourhoods = [list(gaussian_shares(centres, centres[rows], sigma)) for sigma in neighbourhoods_um]
    needed = np.zeros(len(centres), bool)
    needed[rows] = True
    for near, _ in chain(*neighbourhoods):
        needed[near] = True
    traits, position = evidence.take(np.flatnonzero(needed)).traits(), needed.cumsum() - 1
    means = [[shares @ traits.take(position[near], 0) for near, shares in places] for places in neighbourhoods]
    return np.stack([traits[position[rows]], *means], 1, dtype=np.float32) / TRAIT_UNIT


def own_opinions(spec: ClassifierSpec, traits: int) -> Classifier:
    """The classifier that leaves the network's opinions as they are. Its classes must be the network's."""
    classes = len(spec.classes)
    weights = np.zeros((1 + len(spec.neighbourhoods_um), traits, classes), np.float32)
    weights[0, :classes] = np.eye(classes)
    return Classifier(spec, weights, np.zeros(classes, np.float32))


def logits_of(classifier: Classifier, inputs: np.ndarray) -> np.ndarray:
    return np.tensordot(inputs, classifier.weights, 2) + classifier.bias


def fit_classifier(
    spec: ClassifierSpec, inputs: np.ndarray, labels: np.ndarray, importance: np.ndarray, penalty: float
) -> Classifier:
    """A correction to the network's own opinions. `labels` are bits; `penalty` keeps the correction small."""
    classes = len(spec.classes)
    restraint = Restraint(penalty, inputs.std(0) + 1e-3, np.arange(classes))
    return corrected(own_opinions(spec, inputs.shape[2]), inputs, allows(labels, classes), importance, restraint)


def corrected(
    start: Classifier, inputs: np.ndarray, allowed: np.ndarray, importance: np.ndarray, restraint: Restraint
) -> Classifier:
    """`start`, changed so that each nucleus gets a class that it is `allowed`, (n, classes)."""
    penalty, spread, changing, tolerance = restraint
    mean, share, offsets = inputs.mean(0), importance / importance.sum(), logits_of(start, inputs)
    standard = ((inputs - mean) / spread).reshape(len(inputs), -1)
    standard = np.column_stack([standard, np.ones(len(inputs))]).astype(np.float32)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logits = offsets.astype(np.float64)
        logits[:, changing] += standard @ parameters.reshape(-1, len(changing)).astype(np.float32)
        probabilities = softmax(logits)
        right = (probabilities * allowed).sum(1, keepdims=True) + 1e-30
        errors = share[:, None] * probabilities * (1 - allowed / right)
        loss = -share @ np.log(right[:, 0]) + penalty / 2 * parameters @ parameters
        return loss, (standard.T @ errors[:, changing].astype(np.float32)).ravel() + penalty * parameters

    no_change = np.zeros(standard.shape[1] * len(changing))
    best = scipy.optimize.minimize(
        loss_and_gradient, no_change, jac=True, method="L-BFGS-B", tol=tolerance, options={"maxiter": ITERATIONS}
    )
    matrix = np.zeros((standard.shape[1], len(start.bias)))
    matrix[:, changing] = best.x.reshape(-1, len(changing))
    weights = matrix[:-1].reshape(start.weights.shape) / spread[..., None]
    bias = matrix[-1] - np.tensordot(mean, weights, 2)
    weights, bias = start.weights + weights, start.bias + bias
    return replace(start, weights=weights.astype(np.float32), bias=bias.astype(np.float32))
