"""Inspection: what is noted of a slide's pixels and nuclei as its blocks go by, for `quality` to judge."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from sbc_model.geometry.box import Box
from sbc_model.inference.classifying import LOOKS, SIZES, Evidence
from sbc_model.spec import EMBEDDING_SIZE, EMBEDDING_UNIT

from .classes import Block
from .looks import LOOK, looks_of
from .plan import Plan

CROWD_UM = 20
SHARP_RATIO = 0.48
"""Of the contrast at about 1.5 um to that at 3 um. Sharp tissue is above 0.55, and that blurred by 1 um under 0.44."""
LEAST_CONTRAST = 1.0
"""At 3 um. A tile with less is too plain for its focus to be told."""


class Inspection:
    def __init__(self) -> None:
        self.nuclei = 0
        self._measured = np.zeros(len(SIZES) + len(LOOKS) + 1)
        self._embeddings = np.zeros(EMBEDDING_SIZE)
        self._looks = bytearray()

    def noting(self, blocks: Iterable[Block]) -> Iterator[pa.Table]:
        """The blocks' tables, each noted as it passes."""
        for table, evidence in blocks:
            self.add(evidence, looks_of(table))
            yield table

    def add(self, evidence: Evidence, looks: np.ndarray) -> None:
        measured = evidence.measurements
        columns = [*(np.log(measured[name]) for name in SIZES), *(measured[name] for name in LOOKS)]
        self._measured += np.column_stack([*columns, np.log(_crowds(evidence.centres_um))]).sum(0)
        self._embeddings += evidence.embeddings.sum(0) / EMBEDDING_UNIT
        self.nuclei += len(evidence.embeddings)
        self._looks += looks.tobytes()

    @property
    def looks(self) -> np.ndarray:
        return np.frombuffer(bytes(self._looks), LOOK)

    @property
    def mean_embedding(self) -> np.ndarray:
        return self._embeddings / self.nuclei

    def signs_of_scale(self) -> dict[str, float]:
        """The means that change with the scale: of the nuclei's measurements, and of the contrast by octave."""
        means = dict(zip([*SIZES, *LOOKS, "crowd"], self._measured / self.nuclei))
        detail = np.log(self.looks["detail"].mean(0) + 1e-3)
        return means | {f"octave_{octave}": step for octave, step in enumerate(np.diff(detail), 1)}

    def focus(self) -> tuple[np.ndarray, np.ndarray]:
        """The looks of the tiles whose focus can be told, and which of those are blurred."""
        looks = self.looks[self.looks["detail"][:, 2] >= LEAST_CONTRAST]
        return looks, looks["detail"][:, 1] < SHARP_RATIO * looks["detail"][:, 2]

    def blurred_boxes(self, plan: Plan) -> list[Box]:
        """In level-0 pixels, the parts of the slide that the blurred tiles stand for."""
        looks, blurred = self.focus()
        skipped = (plan.inspection_step - 1) * plan.grid.stride // 2
        boxes = (Box(*box).grown(skipped) for box in looks["box"][blurred].tolist())
        return [box.scaled(plan.frame.scale_x, plan.frame.scale_y) for box in boxes]


def _crowds(centres_um: np.ndarray) -> np.ndarray:
    """For each nucleus, how many share its square of CROWD_UM."""
    column, row = (centres_um // CROWD_UM).astype(np.int64).T
    _, square, counts = np.unique(row << 32 | column, return_inverse=True, return_counts=True)
    return counts[square]
