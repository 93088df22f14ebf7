"""`sbc_wsi.check_gpu`: whether a GPU finds the nuclei that the CPU does, and how fast."""

import itertools
import logging
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree

from sbc_model.inference.nuclei import PredictedTile, predict_tiles
from sbc_model.inference.predictor import Predictor
from sbc_model.inference.tiling import TileGrid
from sbc_model.spec import TILE
from sbc_model.support.devices import choose_device
from sbc_model.support.files import PathLike
from sbc_model.support.stopwatch import Stopwatch

from ..errors import SlideError, UsageError
from ..results.result import Result
from ..results.table import CENTROID
from ..settings import Settings, load_settings
from .demo_slide import draw_tissue, write_demo_slide
from .job import Job
from .libraries import tuned_libraries
from .lifecycle import run_job
from .predictor import make_predictor
from .scenes import by_scene

SAME_WITHIN_UM = 1.0
LEAST_AGREEMENT = 0.97
TIMED_SECONDS = 3.0
DISTINCT_TILES = 5
"""No batch is a multiple of this, so each tile comes at many places in a batch, among different others."""

log = logging.getLogger("sbc_wsi")


@dataclass(frozen=True)
class GpuCheck:
    gpu: str
    precision: str
    batch: int
    gpu_nuclei: int
    cpu_nuclei: int
    same_nuclei: float
    """The share of the nuclei that both find, within 1 µm, out of the larger count."""
    same_classes: float
    """The share of those that get the same class."""
    repeatable: bool
    """Whether a tile gives the same bits wherever it lies in a batch."""
    tiles_per_second: float
    """Of the network, with the copies to and from the GPU."""
    seconds_per_mm2: float
    """Of the whole run on the slide, start-up aside."""

    @property
    def passed(self) -> bool:
        return self.repeatable and min(self.same_nuclei, self.same_classes) >= LEAST_AGREEMENT


def check_gpu(slide: PathLike | None = None, **options: Any) -> GpuCheck:
    """Run `slide`, or else the demo slide, on the GPU and on the CPU in float32, and compare. No result is kept.

    `options` are those of `run`. Of a file with several scenes, the first is taken.
    """
    settings = load_settings(**options)
    settings.require_regions()
    device = choose_device("cuda" if settings.device == "auto" else settings.device)
    if device == "cpu":
        raise UsageError("the CPU is what a GPU is checked against; name a GPU with --device, or leave it out")
    on_gpu = settings.model_copy(update={"device": device})
    on_cpu = settings.model_copy(update={"device": "cpu", "precision": "float32"})
    with (
        tuned_libraries(),
        tempfile.TemporaryDirectory() as scratch,
        make_predictor(on_gpu) as gpu,
        make_predictor(on_cpu) as cpu,
    ):
        engine = gpu.engine
        if slide is None:
            write_demo_slide(slide := Path(scratch, "synthetic-demo.tif"))
        job = next(iter(by_scene([Job(Path(slide), "slide", settings.mpp, roi=settings.roi)])))
        log.info("Running %s on the CPU", job.slide.name)
        expected = _run(job, Path(scratch, "cpu"), on_cpu, cpu)  # first, so that the GPU's time has no start-up in it
        if not expected.summary["nuclei"]:
            raise SlideError(f"{slide}: no nuclei were found, so there is nothing to compare")
        log.info("Running it on %s", device)
        repeatable, rate = _is_repeatable(gpu), _tiles_per_second(gpu)
        found = _run(job, Path(scratch, "gpu"), on_gpu, gpu)
        same_nuclei, same_classes = _agreement(expected, found)
    return GpuCheck(
        gpu=torch.cuda.get_device_name(device) if device.startswith("cuda") else device,
        precision=engine.precision,
        batch=engine.batch,
        gpu_nuclei=found.summary["nuclei"],
        cpu_nuclei=expected.summary["nuclei"],
        same_nuclei=same_nuclei,
        same_classes=same_classes,
        repeatable=repeatable,
        tiles_per_second=rate,
        seconds_per_mm2=found.summary["timings"]["seconds"] / found.summary["tissue_area_mm2"],
    )


def _run(job: Job, out: Path, settings: Settings, predictor: Predictor) -> Result:
    outcome = run_job(job, out, settings, predictor, overwrite=False)
    if outcome.error:
        raise type(outcome.error)(f"{job.slide}: {outcome.error}")
    assert outcome.result
    return outcome.result


def _agreement(expected: Result, found: Result) -> tuple[float, float]:
    scale = expected.summary["scale"]
    ours, theirs = (r.table[list(CENTROID)].to_numpy() * (scale["mpp_x"], scale["mpp_y"]) for r in (expected, found))
    distances, nearest = KDTree(ours).query(theirs)
    paired = distances <= SAME_WITHIN_UM
    same_class = expected.table["class"].to_numpy()[nearest] == found.table["class"].to_numpy()
    return float(paired.sum() / max(len(ours), len(theirs))), float(same_class[paired].sum() / max(paired.sum(), 1))


def _drawn_tiles() -> Iterator[np.ndarray]:
    strip = draw_tissue(TILE, DISTINCT_TILES * TILE).rgb
    return itertools.cycle(np.vsplit(strip, DISTINCT_TILES))


def _predict(predictor: Predictor, tiles: Iterator[np.ndarray]) -> Iterator[PredictedTile]:
    return predict_tiles(predictor, TileGrid(TILE, TILE), (((0, 0), tile) for tile in tiles), Stopwatch())


def _is_repeatable(predictor: Predictor) -> bool:
    count = 2 * predictor.engine.batch + DISTINCT_TILES
    maps = [tile.faded for tile in _predict(predictor, itertools.islice(_drawn_tiles(), count))]
    return all(all(map(np.array_equal, one, again)) for one, again in zip(maps, maps[DISTINCT_TILES:]))


def _tiles_per_second(predictor: Predictor) -> float:
    tiles, started = _drawn_tiles(), time.perf_counter()
    in_time = itertools.takewhile(lambda _: time.perf_counter() < started + TIMED_SECONDS, tiles)
    count = sum(1 for _ in _predict(predictor, in_time))
    return count / (time.perf_counter() - started)
