"""A classifier, applied to a stored result: the probabilities that a run with it would give, without the network."""

from functools import lru_cache

import numpy as np

from sbc_model.inference.classifying import Votes, cast_votes, count_votes, reach_um
from sbc_model.model import Classifier

from .evidence import GROUPS_KEPT, StoredEvidence


class Probabilities:
    """Works out only what is asked for. Threads may share it."""

    def __init__(self, stored: StoredEvidence, classifier: Classifier, groups_kept: int = GROUPS_KEPT) -> None:
        self.stored, self.classifier = stored, classifier
        self._votes = lru_cache(groups_kept)(self._cast)

    def of(self, rows: np.ndarray) -> np.ndarray:
        """(rows, classes), for any rows of the result's table."""
        probabilities = np.empty((len(rows), len(self.classifier.bias)))
        for index, positions, asked in self.stored.locate(rows):
            probabilities[asked] = self._count(index, positions)
        return probabilities

    def of_all(self) -> np.ndarray:
        return self.of(np.arange(self.stored.result.summary["nuclei"]))

    def _cast(self, index: int) -> Votes:
        return cast_votes(self.classifier, self.stored.group(index).evidence)

    def _count(self, index: int, positions: np.ndarray) -> np.ndarray:
        own = self._votes(index).take(positions)
        near = self.stored.groups_near(own.centres_um, reach_um(self.classifier))
        return count_votes(self.classifier, own, Votes.join([self._votes(other).take(kept) for other, kept in near]))
