"""Slides to Dask's workers, and their outcomes back."""

import logging
import queue
import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from distributed import Future, KilledWorker, get_worker

from sbc_model.inference.predictor import Predictor
from sbc_model.support.devices import count_gpus, single_threaded_libraries
from sbc_model.support.locate import find_model

from ..errors import SlideError
from ..readers.files import companions
from ..runs.job import Job, Outcome, failure
from ..runs.lifecycle import run_job
from ..runs.predictor import make_predictor
from ..runs.process import one_heap, tune_process
from ..settings import Settings
from .clusters import Workforce

PATIENCE_SECONDS = 2

log = logging.getLogger("sbc_wsi")


def hand_out(workforce: Workforce, jobs: Sequence[Job], out: Path, overwrite: bool) -> Iterator[Outcome]:
    """Outcomes as they come, the largest slides first.

    Only as many slides are handed out as there are workers: Dask blames a worker's death on every task that it
    holds, and a slide must not fail for having waited behind another.
    """
    client, settings, check_workers = workforce
    yield from (failure(job, SlideError(job.refusal)) for job in jobs if job.refusal)
    waiting = sorted((job for job in jobs if not job.refusal), key=_bytes)
    running: dict[Future, Job] = {}
    ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
    had_workers = True
    while waiting or running:
        places = sum(client.nthreads().values())
        if had_workers and not places:
            log.info("Waiting for workers")
        if not places:
            check_workers()
        had_workers = bool(places)
        while waiting and len(running) < places:
            job = waiting.pop()
            future = client.submit(_work, job, out, settings, overwrite, pure=False)
            running[future] = job
            future.add_done_callback(ended.put)
        try:
            future = ended.get(timeout=PATIENCE_SECONDS)
        except queue.Empty:
            continue
        yield _outcome(running.pop(future), future)


def _bytes(job: Job) -> int:
    try:
        # Finding the rest of a DICOM series would open every file in its folder.
        others = [] if job.slide.suffix.lower() == ".dcm" else companions(job.slide)
        return sum(file.stat().st_size for file in (job.slide, *others))
    except OSError:
        return 0


def _outcome(job: Job, future: Future) -> Outcome:
    try:
        return future.result()
    except KilledWorker:
        return failure(job, SlideError("its worker died at every try; the file may be damaged, or memory too short"))
    except Exception as error:
        return failure(job, error)


_loading = threading.Lock()


def _work(job: Job, out: Path, settings: Settings, overwrite: bool) -> Outcome:
    """Runs on a worker."""
    tune_process()
    with single_threaded_libraries(), one_heap():
        with _loading:
            predictor = _predictor(settings, find_model(settings.model).stat().st_mtime_ns)
        return run_job(job, out, settings, predictor, overwrite)


@lru_cache(1)
def _predictor(settings: Settings, _model_modified: int) -> Predictor:
    """Loaded once a worker. Local workers are numbered, and each takes the GPU of its number."""
    name, gpus = get_worker().name, 0 if settings.device == "cpu" else count_gpus()
    return make_predictor(settings, name % gpus if gpus and isinstance(name, int) else None)
