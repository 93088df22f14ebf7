"""A quick draft of a classifier's opinion of every nucleus, for the far views of a large result.

Exact classes for a million nuclei would keep the user waiting after each label. The draft has the same weights, but
sums in single precision, and takes the neighbourhoods on a coarser grid.
"""

import cv2
import numpy as np

from sbc_model.inference.classifying import TRAIT_UNIT, deferring, softmax
from sbc_model.model import Classifier

from ..results.evidence import StoredEvidence

ROWS_AT_ONCE = 4096
"""So few that they stay in the processor's cache."""
MOST_CELLS = 1e6
CELL_SIGMAS = 0.5


class Drafter:
    """Holds 200 bytes a nucleus."""

    def __init__(self, stored: StoredEvidence) -> None:
        self.traits, opinions, centres = [], [], []
        for group in map(stored.group, stored.lookup.groups()):
            evidence = group.evidence.take(np.flatnonzero(group.rows >= 0))
            self.traits.append(evidence.traits().astype(np.int16))
            opinions.append(evidence.opinions)
            centres.append(evidence.centres_um.astype(np.float32))
        self.opinions = np.asfortranarray(np.concatenate(opinions))  # by class, which makes sums over them quick
        self.centres_um = np.concatenate(centres)
        self._grids: dict[float, _Grid] = {}

    def probabilities(self, classifier: Classifier) -> np.ndarray:
        """(nuclei, classes)."""
        own, *others = self._votes(classifier)
        for sigma, votes in zip(classifier.spec.neighbourhoods_um, others):
            if sigma not in self._grids:
                self._grids[sigma] = _Grid(self.centres_um, sigma)
            for total, of_class in zip(own, votes):
                total += self._grids[sigma].means(of_class)
        own += classifier.bias[:, None]
        for start in range(0, len(self.opinions), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            own.T[rows] = deferring(classifier, softmax(own.T[rows]), self.opinions[rows])
        return own.T

    def _votes(self, classifier: Classifier) -> np.ndarray:
        """(1 + neighbourhoods, classes, nuclei)."""
        parts, traits, classes = classifier.weights.shape
        weights = classifier.weights.transpose(0, 2, 1).reshape(-1, traits) / np.float32(TRAIT_UNIT)
        votes = np.empty((len(weights), len(self.centres_um)), np.float32)
        start = 0
        for group in self.traits:
            for chunk in np.split(group, range(ROWS_AT_ONCE, len(group), ROWS_AT_ONCE)):
                votes[:, start : start + len(chunk)] = weights @ chunk.astype(np.float32).T
                start += len(chunk)
        return votes.reshape(parts, classes, -1)


class _Grid:
    def __init__(self, centres_um: np.ndarray, sigma_um: float) -> None:
        places = centres_um - centres_um.min(0)
        cell_um = max(CELL_SIGMAS * sigma_um, float(np.sqrt(places.max(0).prod() / MOST_CELLS)))
        columns, rows = (places / cell_um).astype(int).T
        self.shape, self.sigma = (rows.max() + 1, columns.max() + 1), sigma_um / cell_um
        self.cells = rows * self.shape[1] + columns
        self.weights = self._blurred_sums(np.ones(len(places))).clip(1e-9)

    def means(self, values: np.ndarray) -> np.ndarray:
        return (self._blurred_sums(values) / self.weights).take(self.cells)

    def _blurred_sums(self, values: np.ndarray) -> np.ndarray:
        sums = np.bincount(self.cells, values, np.prod(self.shape)).astype(np.float32).reshape(self.shape)
        return cv2.GaussianBlur(sums, (0, 0), self.sigma, borderType=cv2.BORDER_CONSTANT)
