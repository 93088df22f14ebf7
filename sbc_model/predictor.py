"""A model made ready on a device."""

from typing import Protocol, Self

import torch
from torch import Tensor

from .model import Model
from .network import Maps
from .stopwatch import Stopwatch
from .threads import available_cores


class Engine(Protocol):
    precision: str

    def predict(self, tiles: Tensor, stopwatch: Stopwatch) -> list[Maps]:
        """The float32 maps, on the device, of uint8 tiles (n, y, x, 3). Any thread may call."""

    def close(self) -> None: ...


class Predictor:
    """`precision` is auto, int8, half or float32. Close it, or use it in a `with`."""

    def __init__(
        self,
        model: Model,
        device: torch.device,
        precision: str = "auto",
        cores: int | None = None,
        engine: Engine | None = None,
    ) -> None:
        self.model, self.device, self.cores = model, device, cores or available_cores()
        self.engine = engine or self._start_engine(precision)

    def _start_engine(self, precision: str) -> Engine:
        if self.device.type == "cpu":
            from .engines.cpu import CpuEngine

            return CpuEngine(self.model, precision, self.cores)
        from .engines.gpu import GpuEngine

        return GpuEngine(self.model, precision, self.device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.close()
