"""OpenVINO itself: compiling a graph, and running what is compiled. Needs no torch."""

import sys
import threading

# Importing OpenVINO imports its converter, which sends a usage report to its makers. This keeps it out.
_CONVERTER = "openvino.tools.ovc"
_was_imported = _CONVERTER in sys.modules
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
import openvino  # noqa: E402
import openvino.opset13 as ops  # noqa: E402

if not _was_imported:
    del sys.modules[_CONVERTER]

__all__ = ["Runtime", "openvino", "ops"]


class Runtime:
    """A graph is compiled once, and copied for each thread that runs it."""

    def __init__(self, bfloat16: bool) -> None:
        self.core, self.lock = openvino.Core(), threading.Lock()
        precision = "bf16" if bfloat16 else "f32"
        self.settings = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}

    def compile(self, graph: openvino.Model) -> bytes:
        return self.core.compile_model(graph, "CPU", self.settings).export_model().getvalue()

    def request(self, compiled: bytes) -> openvino.InferRequest:
        """With a copy of its own, a request runs on the thread that calls it, with no hand-over."""
        with self.lock:  # OpenVINO can crash when two threads load models at once
            return self.core.import_model(compiled, "CPU", self.settings).create_infer_request()
