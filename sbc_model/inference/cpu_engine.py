"""The network on a CPU: OpenVINO, a tile to a core."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np

from ..model import Model
from ..support.stopwatch import Stopwatch
from . import network_cache
from .engine import T
from .maps import HostMaps
from .openvino_runtime import Runtime, openvino


class CpuEngine:
    """Each tile runs alone on one thread, so its maps depend on neither its batch nor the number of cores."""

    batch = 1

    def __init__(self, model: Model, precision: str, cores: int, cached: bool) -> None:
        self.precision = precision
        self.runtime = Runtime(bfloat16=precision == "bfloat16")
        if cached:
            self.compiled = network_cache.fetch(network_cache.key(model, precision), lambda: self._compile(model))
        else:
            self.compiled = self._compile(model)
        self.local = threading.local()
        self.pool: Executor = ThreadPoolExecutor(cores, "network")
        self.ahead = 32 + 4 * cores
        self.pool.submit(self._request)  # while the first tile is being read

    def _compile(self, model: Model) -> bytes:
        # These import torch, which takes a second and 500 MB, and which nothing else in a run on the CPU needs.
        from ..network.folded import Inference
        from .openvino_graph import translate

        return self.runtime.compile(translate(Inference(model), model.ranges if self.precision == "int8" else {}))

    def predict(self, tiles: Sequence[np.ndarray], keep: Callable[[int, HostMaps], T], stopwatch: Stopwatch) -> list[T]:
        (tile,) = tiles
        request = self._request()
        with stopwatch.stage("network"):
            outputs = request.infer(tile[None], share_inputs=True, share_outputs=True)
        with stopwatch.stage("blend"):
            return [keep(0, HostMaps(*(values[0] for values in outputs.to_tuple())))]

    def _request(self) -> openvino.InferRequest:
        if not hasattr(self.local, "request"):
            self.local.request = self.runtime.request(self.compiled)
        return self.local.request

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
