"""The network on a CPU: OpenVINO, a tile to a core."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from ..errors import UsageError
from ..model import Model
from ..network import Inference, Maps
from ..stopwatch import Stopwatch
from .openvino_graph import compile_graph, translate


def cpu_precision(model: Model, wanted: str) -> str:
    """The fastest format that is no coarser than `wanted` and that this processor has instructions for."""
    # Without VNNI, sums of int8 products overflow.
    can_int8 = bool(model.ranges) and torch.cpu._is_vnni_supported()
    if wanted == "int8" and not can_int8:
        raise UsageError("int8 needs a processor with AVX-512 VNNI and a model from 'sbc-wsi train'")
    if wanted in ("auto", "int8") and can_int8:
        return "int8"
    return "bfloat16" if wanted != "float32" and torch.cpu._is_avx512_bf16_supported() else "float32"


class CpuEngine:
    """Each tile runs alone on one thread, so its maps depend on neither its batch nor the number of cores."""

    def __init__(self, model: Model, precision: str, cores: int) -> None:
        self.precision = cpu_precision(model, precision)
        graph = translate(Inference(model.network).cpu(), model.ranges if self.precision == "int8" else {})
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if self.precision == "bfloat16" else "f32",
            "NUM_STREAMS": cores,
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_HYPER_THREADING": True,
            "ENABLE_CPU_PINNING": False,
        }
        self.compiled = compile_graph(graph, settings)
        self.pool = ThreadPoolExecutor(cores, "network")
        self.local = threading.local()

    def predict(self, tiles: Tensor, stopwatch: Stopwatch) -> list[Maps]:
        return list(self.pool.map(stopwatch.timed("network", self._predict_tile), tiles.numpy()))

    def _predict_tile(self, tile: np.ndarray) -> Maps:
        if not hasattr(self.local, "request"):
            self.local.request = self.compiled.create_infer_request()
        outputs = self.local.request.infer(tile[None], share_inputs=True)
        return Maps(*(torch.from_numpy(values[0]) for values in outputs.to_tuple()))

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
