"""What limits a run on a GPU, counted with no GPU: launches, waits and padding, and the work that stays on the host."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from sbc_model.inference.gpu_engine import GpuEngine
from sbc_model.model import load_model
from sbc_model.spec import TILE
from sbc_model.support.stopwatch import Stopwatch
from sbc_wsi.runs.process import tune_process

from .bench import Bench, Row
from .gil import share_holding_gil
from .meter import meter
from .replay import Replay, Replaying, run_with

aten = torch.ops.aten
WAITING = (aten._local_scalar_dense, aten.nonzero, aten.equal, aten.masked_select)
"""The host needs their answer, so each waits for the device."""


class Launches(TorchDispatchMode):
    """Every operation that is not a view counts, copies too. cuDNN adds a convolution's bias with a second launch."""

    def __init__(self) -> None:
        super().__init__()
        self.launches = self.waits = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        biased = func.overloadpacket is aten.convolution and args[2] is not None
        self.launches += (not func.is_view) + biased
        self.waits += func.overloadpacket in WAITING
        return func(*args, **kwargs or {})


def gpu(bench: Bench) -> Iterator[Row]:
    launches, waits = _count_a_batch()
    for slide in (bench.duodenum, bench.data / "slides/1065626.svs"):
        with Replaying() as predictor, tempfile.TemporaryDirectory() as out:
            run_with(predictor, slide, Path(out))
            engine = predictor.engine
        assert isinstance(engine, Replay)
        batches, tiles = len(engine.batch_sizes), sum(engine.batch_sizes)
        computed = batches * engine.batch
        yield (
            f"A GPU's work on `{slide.name}`, counted",
            f"{computed:,} tiles computed for {tiles:,}: {1 - tiles / computed:.1%} padding; "
            f"{launches * batches / tiles:.1f} launches a tile; a wait for {tiles / (waits * batches):.0f} tiles",
        )
    host = meter([sys.executable, "-m", "benchmarks.gpu", bench.duodenum])
    yield "What stays on the host, the duodenum replayed", host.output.splitlines()[-1]


def _count_a_batch() -> tuple[int, int]:
    """Launches and waits, which do not depend on the size of the batch."""
    engine = GpuEngine(load_model(), "half", "cpu", batch=2)
    counted = Launches()
    engine.launcher.submit(counted.__enter__)  # a mode sees only its own thread
    with patch.object(torch.cpu.Event, "synchronize") as wait:
        engine.predict([np.zeros((TILE, TILE, 3), np.uint8)], lambda *_: None, Stopwatch())
    engine.launcher.submit(counted.__exit__, None, None, None)
    engine.close()
    return counted.launches, counted.waits + wait.call_count


def _host_cost(slide: Path) -> str:
    """The first run stores the network's outputs and loads the loops, the second is timed and the third is sampled."""
    with Replaying() as predictor, tempfile.TemporaryDirectory() as out:
        run_with(predictor, slide, Path(out, "first"))
        started = time.process_time()
        summary = run_with(predictor, slide, Path(out, "second")).summary
        seconds = time.process_time() - started
        share = share_holding_gil(lambda: run_with(predictor, slide, Path(out, "third")))
    area = summary["tissue_area_mm2"]
    stages = ", ".join(f"{name} {spent / area:.3f}" for name, spent in summary["timings"]["core_seconds"].items())
    return f"{seconds / area:.2f} core-s/mm², {share:.0%} of it holding the GIL; {stages}"


if __name__ == "__main__":
    tune_process()
    print(_host_cost(Path(sys.argv[1])))
