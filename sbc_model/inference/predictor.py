"""A model made ready on a device, once it is needed."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Self

from ..model import Model
from ..support.devices import choose_device, cpu_has
from ..support.errors import UsageError
from ..support.threads import R, T, available_cores, ordered_map, thread_pool
from .engine import Engine

if TYPE_CHECKING:
    import torch


class Predictor:
    """`precision` is auto, int8, half or float32. Close it, or use it in a `with`.

    `cached` keeps the compiled network for later processes, which is no use for a model that training only tries out.
    """

    def __init__(
        self,
        model: Model,
        device: "str | torch.device",
        precision: str = "auto",
        cores: int | None = None,
        cached: bool = False,
    ) -> None:
        self.model, self.precision, self.cached = model, precision, cached
        self.cores = cores or available_cores()
        self._device = str(device)
        self._choosing, self._starting = threading.Lock(), threading.Lock()
        self._engine: Future[Engine] | None = None

    @property
    def device(self) -> str:
        with self._choosing:
            if self._device == "auto":
                self._device = choose_device()
            return self._device

    @property
    def arithmetic(self) -> dict[str, Any]:
        """All about the device that can change the last bits of a map. For a CPU, this starts nothing."""
        if self.device == "cpu":
            return {"type": "cpu", "precision": cpu_precision(self.model, self.precision)}
        return {"type": self.device.partition(":")[0], "precision": self.engine.precision, "batch": self.engine.batch}

    @property
    def engine(self) -> Engine:
        """Waits until it is ready."""
        return self.start().result()

    def start(self) -> Future[Engine]:
        """Begin to get the engine ready, on another thread, unless that has begun."""
        with self._starting:
            if self._engine is None:
                starter = ThreadPoolExecutor(1, "engine")
                self._engine = starter.submit(self.make_engine)
                starter.shutdown(wait=False)
            return self._engine

    def each(self, work: Callable[[T], R], images: Iterable[T]) -> Iterator[R]:
        """`work` of each, in order and several at once: one small image cannot keep the device and the cores busy."""
        with thread_pool(self.cores, "image") as pool:
            yield from ordered_map(work, images, pool, self.cores)

    def check(self) -> None:
        """Raise what kept the engine from starting, if anything did."""
        if self._engine and self._engine.done():
            self._engine.result()

    def make_engine(self) -> Engine:
        if self.device == "cpu":
            from .cpu_engine import CpuEngine

            return CpuEngine(self.model, cpu_precision(self.model, self.precision), self.cores, self.cached)
        from .gpu_engine import GpuEngine

        return GpuEngine(self.model, self.precision, self.device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._engine and not self._engine.exception():
            self.engine.close()


def cpu_precision(model: Model, wanted: str) -> str:
    """The fastest format that is no coarser than `wanted` and that this processor has instructions for."""
    can_int8 = bool(model.ranges) and cpu_has("avx2")
    if wanted == "int8" and not can_int8:
        raise UsageError("int8 needs a processor with AVX2 and a model from 'sbc-wsi train'")
    if wanted in ("auto", "int8") and can_int8:
        return "int8"
    return "bfloat16" if wanted != "float32" and cpu_has("avx512bf16") else "float32"
