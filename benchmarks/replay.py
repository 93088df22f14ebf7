"""`python -m benchmarks.replay SLIDE OUT`: the whole pipeline, with the network's outputs replayed from memory."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from sbc_model.inference.engine import GPU_BATCH, GPU_TRAYS, Engine, T
from sbc_model.inference.maps import HostMaps
from sbc_model.inference.predictor import Predictor
from sbc_model.model import load_model
from sbc_model.spec import ONE
from sbc_model.support.stopwatch import Stopwatch
from sbc_wsi.results.result import Result
from sbc_wsi.runs.job import Job
from sbc_wsi.runs.libraries import tuned_libraries
from sbc_wsi.runs.lifecycle import run_job
from sbc_wsi.runs.process import tune_process
from sbc_wsi.settings import Settings


class Replay:
    """Takes batches and gives maps as the GPU's engine does, but runs the real network once for each distinct tile."""

    batch, ahead = GPU_BATCH, 2 * GPU_TRAYS

    def __init__(self, engine: Engine) -> None:
        self.engine, self.precision = engine, engine.precision
        self.pool: Executor = ThreadPoolExecutor(GPU_TRAYS, "replay")
        self.stored: dict[bytes, HostMaps] = {}
        self.batch_sizes: list[int] = []

    def predict(self, tiles: Sequence[np.ndarray], keep: Callable[[int, HostMaps], T], stopwatch: Stopwatch) -> list[T]:
        self.batch_sizes.append(len(tiles))
        keys = [tile[8::48, 8::48].tobytes() for tile in np.stack(tiles)]  # a few pixels tell the tiles apart
        for key, tile in zip(keys, tiles):
            if key not in self.stored:
                (self.stored[key],) = self.engine.predict([tile], _fixed_point, stopwatch)
        with stopwatch.stage("blend"):
            return [keep(index, self.stored[key]) for index, key in enumerate(keys)]

    def close(self) -> None:
        self.pool.shutdown()
        self.engine.close()


def _fixed_point(_: int, maps: HostMaps) -> HostMaps:
    return HostMaps(*(np.rint(values * ONE).astype(np.int16) for values in maps))


class Replaying(Predictor):
    def __init__(self) -> None:
        super().__init__(load_model(), "cpu", cached=True)

    def make_engine(self) -> Engine:
        return Replay(super().make_engine())


def run_with(predictor: Predictor, slide: Path, out: Path) -> Result:
    with tuned_libraries():
        outcome = run_job(Job(slide, slide.stem), out, Settings(), predictor, True)
    return outcome.result or sys.exit(str(outcome.error))


if __name__ == "__main__":
    tune_process()
    with Replaying() as replaying:
        run_with(replaying, Path(sys.argv[1]), Path(sys.argv[2]))
