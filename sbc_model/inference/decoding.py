"""From blended maps to separate nuclei.

Both ways of parting them have a bounded reach and count in integers. So a window with `margin` pixels around a block
finds exactly the nuclei, centred in that block, that the whole slide would.
"""

from typing import NamedTuple

import numpy as np

from ..spec import CLASS_STRIDE, EMBEDDING_STRIDE, EMBEDDING_UNIT, ONE, ModelSpec
from ..support.kernels import kernel
from . import cores, votes
from .maps import HostMaps


class Instances(NamedTuple):
    labels: np.ndarray
    """(y, x) int32: 0 for background, else 1 + the nucleus's row in the other fields."""
    centres: np.ndarray
    """(n, 2): the (y, x) that decides which block a nucleus belongs to."""
    probabilities: np.ndarray
    """(n, classes)."""
    embeddings: np.ndarray
    """(n, EMBEDDING_SIZE) int8."""
    confident: np.ndarray
    """(n,): whether its pixels are, on the whole, likely enough to be a nucleus."""


def margin(spec: ModelSpec) -> int:
    """How far from a nucleus's centre the maps can still change it, rounded up to a multiple of 16."""
    reach = votes.REACH if spec.architecture.offsets else cores.REACH
    return -(-reach // 16) * 16


def decode(maps: HostMaps, spec: ModelSpec) -> Instances:
    part = votes.part_by_votes if spec.architecture.offsets else cores.part_by_cores
    labels, centres = part(maps.nucleus[..., 0], maps.parting, spec.decoding)

    # The cell at a nucleus's centre counts too, so that one that holds no cell still has a class and an embedding.
    cells = _Cells.of(labels, CLASS_STRIDE, len(centres))
    classes = cells.sums(maps.classes) + _at(centres, maps.classes, CLASS_STRIDE)
    probabilities = np.divide(classes, classes.sum(1, keepdims=True).clip(min=1), dtype=np.float32)
    foreground = cells.sums(_sampled(maps.nucleus, CLASS_STRIDE))[:, 0]
    confident = foreground >= cells.counts() * int(spec.decoding.confidence * ONE)

    cells = _Cells.of(labels, EMBEDDING_STRIDE, len(centres))
    sums = cells.sums(maps.embedding) + _at(centres, maps.embedding, EMBEDDING_STRIDE)
    embeddings = np.divide(sums, (cells.counts()[:, None] + 1) * (ONE // EMBEDDING_UNIT), dtype=np.float32)
    return Instances(labels, centres, probabilities, embeddings.round().astype(np.int8), confident)


class _Cells(NamedTuple):
    """The cells of a coarse map whose centres lie in a nucleus."""

    rows: np.ndarray
    columns: np.ndarray
    owners: np.ndarray
    nuclei: int

    @classmethod
    def of(cls, labels: np.ndarray, stride: int, nuclei: int) -> "_Cells":
        coarse = _sampled(labels, stride)
        flat = np.flatnonzero(coarse > 0)
        rows, columns = np.divmod(flat, coarse.shape[1])
        return cls(rows, columns, coarse.ravel()[flat] - 1, nuclei)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(nuclei, channels), of `values` (y, x, channels)."""
        sums = np.zeros((self.nuclei, values.shape[2]), np.int32)
        _add_up(values, self.rows, self.columns, self.owners, sums)
        return sums

    def counts(self) -> np.ndarray:
        return np.bincount(self.owners, minlength=self.nuclei)


@kernel
def _add_up(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, owners: np.ndarray, sums: np.ndarray) -> None:
    for index in range(len(owners)):
        row, column, owner = rows[index], columns[index], owners[index]
        for channel in range(sums.shape[1]):
            sums[owner, channel] += values[row, column, channel]


def _sampled(values: np.ndarray, stride: int) -> np.ndarray:
    """At the centre of each cell of `stride` pixels."""
    return np.ascontiguousarray(values[stride // 2 :: stride, stride // 2 :: stride])


def _at(centres: np.ndarray, values: np.ndarray, stride: int) -> np.ndarray:
    rows, columns = centres.T // stride
    return values[rows, columns]
