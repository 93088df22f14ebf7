"""What the engines that run the network have in common."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Protocol, TypeVar

import numpy as np

from ..support.stopwatch import Stopwatch
from .maps import HostMaps

T = TypeVar("T")

GPU_BATCH = 48
"""Enough to spread the cost of launching the network; with more, a small slide is padded more."""
GPU_TRAYS = 4
"""Batches under way. While the GPU computes one, the next is waiting for it, and others are filled and emptied."""


class Engine(Protocol):
    precision: str
    batch: int
    """How many tiles it takes at once."""
    pool: Executor
    """The threads to call `predict` on: as many as keep the device busy."""
    ahead: int
    """How many batches should be in the pool's hands, so that it has work while its caller is busy."""

    def predict(self, tiles: Sequence[np.ndarray], keep: Callable[[int, HostMaps], T], stopwatch: Stopwatch) -> list[T]:
        """What `keep` makes of the index and the maps of each uint8 tile (y, x, 3) of one batch.

        The maps are lent, and may be overwritten once `keep` returns. Its time counts as blending.
        """

    def close(self) -> None: ...
