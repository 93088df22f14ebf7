"""The class that each nucleus is shown in: the result's own, or a taught classifier's."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sbc_model.spec import NucleusClass

from ..pages.rendering import hex_colour
from ..results.probabilities import Probabilities
from ..results.table import PROBABILITY, column
from .draft import Drafter
from .nuclei import Nuclei

EXACT_AT_ONCE = 30_000
POOL = 50_000
"""The gallery chooses among so many nuclei, from all over the slide."""


class Marks(NamedTuple):
    """The nuclei that the user has labelled."""

    rows: np.ndarray = np.empty(0, int)
    colours: np.ndarray = np.empty((0, 3), int)
    by_region: np.ndarray = np.empty(0, bool)


class Colouring:
    """As the result has them."""

    drafted = False
    """Whether some of `indices` are only a draft."""

    def __init__(self, nuclei: Nuclei, classes: Sequence[NucleusClass], labels: Marks | None = None) -> None:
        self.nuclei, self.classes, self.labels = nuclei, classes, labels or Marks()
        self.pool = slice(None, None, len(nuclei.x) // POOL + 1)
        self._show(nuclei.stored_classes)

    def exactly(self, rows: np.ndarray) -> np.ndarray:
        return self.indices[rows]

    def shown(self, hidden: int) -> np.ndarray:
        """By class. `hidden` has a bit for each class that is switched off."""
        return np.array([not hidden >> index & 1 for index in range(len(self.classes))])

    def shown_among(self, rows: np.ndarray, hidden: int) -> np.ndarray:
        return rows[self.shown(hidden)[self.exactly(rows)]] if hidden else rows

    def legend(self) -> list[dict[str, Any]]:
        entries = zip(self.classes, self.counts.tolist())
        return [{"name": each.name, "colour": hex_colour(each.color), "count": count} for each, count in entries]

    def settle_some(self) -> None:
        """A moment's work towards exact classes for all, which these are already."""

    def pool_probabilities(self) -> np.ndarray:
        lookup, names = self.nuclei.lookup, [PROBABILITY + nucleus_class.name for nucleus_class in self.classes]
        tables = list(lookup.read_groups(lookup.groups(), names))
        return np.column_stack([np.concatenate([column(t, name) for t in tables])[self.pool] for name in names])

    def _show(self, indices: np.ndarray) -> None:
        self.indices = indices
        self.counts = np.bincount(indices, minlength=len(self.classes))


class TaughtColouring(Colouring):
    """A draft at first. Nuclei that are seen closely get the very classes that `classify` would give them."""

    def __init__(self, nuclei: Nuclei, probabilities: Probabilities, drafter: Drafter, labels: Marks) -> None:
        super().__init__(nuclei, probabilities.classifier.spec.classes, labels)
        self._probabilities, self._lock = probabilities, threading.Lock()
        draft = drafter.probabilities(probabilities.classifier)
        self._pool_draft = draft[self.pool].copy()
        self._is_exact = np.zeros(len(nuclei.x), bool)
        self._show(draft.argmax(1).astype(np.uint8))
        self.drafted = True
        if len(nuclei.x) <= EXACT_AT_ONCE:
            self.settle_some()

    def exactly(self, rows: np.ndarray) -> np.ndarray:
        with self._lock:
            if len(due := rows[~self._is_exact[rows]]):
                self.indices[due] = self._probabilities.of(due).argmax(1)
                self._is_exact[due] = True
        return self.indices[rows]

    def pool_probabilities(self) -> np.ndarray:
        return self._pool_draft

    def settle_some(self) -> None:
        self.exactly(np.flatnonzero(~self._is_exact)[:EXACT_AT_ONCE])
        if self._is_exact.all():
            self._show(self.indices)
            self.drafted = False
