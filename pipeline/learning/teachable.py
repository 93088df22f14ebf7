"""A result that is open for teaching: what a classifier sees of any of its nuclei, worked out once for each."""

import math
from dataclasses import replace

import numpy as np

from sbc_model.geometry.neighbourhoods import reach
from sbc_model.inference.classifying import TAUGHT_NEIGHBOURHOODS_UM
from sbc_model.model import Classifier
from sbc_model.spec import ClassifierSpec
from sbc_model.training.regression import inputs_at, own_opinions

from ..results.evidence import StoredEvidence
from ..results.result import Result

SAMPLED_A_GROUP = 75


class Teachable:
    def __init__(self, result: Result) -> None:
        self.result, self.stored = result, StoredEvidence(result)
        self.start = self._start()
        """Gives the classes that the result has now, and has room for a taught classifier's neighbourhoods."""
        self._inputs: dict[int, np.ndarray] = {}
        self._centres_um: dict[int, np.ndarray] = {}

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        """(rows, 1 + neighbourhoods, traits)."""
        self._work_out(rows)
        inputs = np.array([self._inputs[row] for row in rows.tolist()], np.float32)
        return inputs.reshape(-1, *self.start.weights.shape[:2])

    def centres_um(self, rows: np.ndarray) -> np.ndarray:
        self._work_out(rows)
        return np.reshape([self._centres_um[row] for row in rows.tolist()], (-1, 2))

    def sample(self, count: int) -> np.ndarray:
        """About so many rows, always the same, from a few parts of the slide so that little need be read."""
        rng, nuclei = np.random.default_rng(0), self.result.summary["nuclei"]
        if nuclei <= count:
            return np.arange(nuclei)
        parts = math.ceil(count / SAMPLED_A_GROUP)
        ends = np.append(0, self.stored.row_ends)
        after = np.searchsorted(ends, (np.arange(parts) + 0.5) * nuclei / parts, "right")
        return np.unique([rng.integers(ends[index - 1], ends[index], count // parts) for index in after])

    def close(self) -> None:
        self.stored.close()

    def _work_out(self, rows: np.ndarray) -> None:
        sigmas = self.start.spec.neighbourhoods_um
        new = np.array([row for row in rows.tolist() if row not in self._inputs], np.int64)
        for index, positions, asked in self.stored.locate(new):
            centres_um = self.stored.group(index).evidence.centres_um[positions]
            near = self.stored.near(centres_um, reach(max(sigmas)))
            counted = np.flatnonzero(near.rows >= 0)
            own = counted[np.searchsorted(near.rows[counted], new[asked])]
            self._centres_um.update(zip(new[asked].tolist(), centres_um))
            self._inputs.update(zip(new[asked].tolist(), inputs_at(near.evidence, own, sigmas)))

    def _start(self) -> Classifier:
        before = self.stored.classifier
        if not before:
            spec = ClassifierSpec(classes=tuple(self.result.classes), neighbourhoods_um=TAUGHT_NEIGHBOURHOODS_UM)
            return own_opinions(spec, self.stored.none().evidence.traits().shape[1])
        added = tuple(sigma for sigma in TAUGHT_NEIGHBOURHOODS_UM if sigma not in before.spec.neighbourhoods_um)
        spec = before.spec.model_copy(update={"neighbourhoods_um": before.spec.neighbourhoods_um + added})
        return replace(before, spec=spec, weights=np.pad(before.weights, ((0, len(added)), (0, 0), (0, 0))))
