"""Slides to Dask's workers, and their outcomes back."""

import logging
import queue
import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from distributed import Future, KilledWorker, get_worker

from sbc_model.inference.predictor import Predictor
from sbc_model.support.devices import count_gpus
from sbc_model.support.locate import find_model

from ..errors import SlideError
from ..readers.files import companions, is_small_image
from ..runs.in_process import run_jobs
from ..runs.job import Job, Outcome, failure
from ..runs.libraries import tuned_libraries
from ..runs.predictor import make_predictor
from ..runs.process import tune_process
from ..runs.progress import Watcher
from ..settings import Settings
from .clusters import Workforce

PATIENCE_SECONDS = 2
LARGEST_BUNDLE = 48
"""Small images go to a worker together, since one alone takes less time to run than to send."""
WORKER_DIED = "its worker died at every try; the file may be damaged, or memory too short"

log = logging.getLogger("sbc_wsi")


def hand_out(workforce: Workforce, jobs: Sequence[Job], out: Path, overwrite: bool) -> Iterator[Outcome]:
    """Outcomes as they come, the largest slides first.

    Only as many tasks are handed out as there are workers: Dask blames a worker's death on every task that it
    holds, and a slide must not fail for having waited behind another.
    """
    client, settings, check_workers = workforce
    yield from (failure(job, SlideError(job.refusal)) for job in jobs if job.refusal)
    waiting = sorted((job for job in jobs if not job.refusal), key=_bytes)
    suspects: list[Job] = []
    running: dict[Future, list[Job]] = {}
    ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
    had_workers = True
    while waiting or suspects or running:
        places = sum(client.nthreads().values())
        if had_workers and not places:
            log.info("Waiting for workers")
        if not places:
            check_workers()
        had_workers = bool(places)
        while (waiting or suspects) and len(running) < places:
            bundle = [suspects.pop()] if suspects else _take_bundle(waiting, places)
            future = client.submit(_work, bundle, out, settings, overwrite, pure=False)
            running[future] = bundle
            future.add_done_callback(ended.put)
        try:
            future = ended.get(timeout=PATIENCE_SECONDS)
        except queue.Empty:
            continue
        bundle = running.pop(future)
        try:
            outcomes = future.result()
        except Exception as error:
            if len(bundle) > 1:
                suspects += bundle  # each is tried alone, so that only the one at fault fails
                continue
            outcomes = [failure(bundle[0], SlideError(WORKER_DIED) if isinstance(error, KilledWorker) else error)]
        yield from outcomes


def _take_bundle(waiting: list[Job], places: int) -> list[Job]:
    """The last slide; or the last few small images, but no more than leaves the other workers their share."""
    most = min(LARGEST_BUNDLE, len(waiting) // places)
    bundle = [waiting.pop()]
    while len(bundle) < most and is_small_image(bundle[0].slide) and is_small_image(waiting[-1].slide):
        bundle.append(waiting.pop())
    return bundle


def _bytes(job: Job) -> int:
    try:
        # Finding the rest of a DICOM series would open every file in its folder.
        others = [] if job.slide.suffix.lower() == ".dcm" else companions(job.slide)
        return sum(file.stat().st_size for file in (job.slide, *others))
    except OSError:
        return 0


_loading = threading.Lock()


def _work(jobs: list[Job], out: Path, settings: Settings, overwrite: bool) -> list[Outcome]:
    """Runs on a worker."""
    _stop_profiler()
    tune_process()
    with tuned_libraries():
        with _loading:
            predictor = _predictor(settings, find_model(settings.model).stat().st_mtime_ns)
        return list(run_jobs(jobs, out, settings, predictor, overwrite, Watcher()))


def _stop_profiler() -> None:
    """Dask samples the stacks of a busy worker. On Python 3.11, that can freeze one whose threads come and go."""
    worker = get_worker()
    if profiler := worker.periodic_callbacks.get("profile"):
        worker.loop.add_callback(profiler.stop)


@lru_cache(1)
def _predictor(settings: Settings, _model_modified: int) -> Predictor:
    """Loaded once a worker. Local workers are numbered, and each takes the GPU of its number."""
    name, gpus = get_worker().name, 0 if settings.device == "cpu" else count_gpus()
    return make_predictor(settings, name % gpus if gpus and isinstance(name, int) else None)
