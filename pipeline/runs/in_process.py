"""`sbc_wsi.run`: slides, in this process."""

import logging
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, overload

from sbc_model.inference.predictor import Predictor
from sbc_model.support.files import PathLike, as_paths
from sbc_model.support.threads import ordered_map, thread_pool

from ..errors import SlideError
from ..readers.files import is_small_image, slide_name
from ..results.result import DEFAULT_OUT, Result
from ..settings import Settings, load_settings
from .job import Job, Outcome
from .libraries import tuned_libraries
from .lifecycle import run_job
from .naming import refuse_shared_names
from .predictor import make_predictor
from .progress import Watcher
from .scenes import by_scene

SMALL_AT_ONCE = 3
"""An image of a few tiles cannot fill the cores alone."""

log = logging.getLogger("sbc_wsi")


@overload
def run(slides: PathLike, out: PathLike = ..., *, overwrite: bool = ..., **options: Any) -> Result: ...
@overload
def run(slides: Iterable[PathLike], out: PathLike = ..., *, overwrite: bool = ..., **options: Any) -> list[Result]: ...
def run(
    slides: PathLike | Iterable[PathLike],
    out: PathLike = DEFAULT_OUT,
    *,
    overwrite: bool = False,
    **options: Any,
) -> Result | list[Result]:
    """Find the nuclei of a slide, or of several, and return the result of each.

    A file with several scenes has a result for each, so it gives a list too.
    `options` are `config`, a YAML file of settings, and any of `Settings`, which override it.
    Finished slides are not run again, and unfinished ones go on. Every slide is tried before a failure is raised.
    """
    outcomes = run_slides(as_paths(slides), Path(out), load_settings(**options), overwrite, Watcher())
    failures = [(outcome.job.slide, outcome.error) for outcome in outcomes if outcome.error]
    if failures:
        kind = type(failures[0][1]) if len(failures) == 1 else SlideError
        raise kind("\n".join(f"{slide}: {error}" for slide, error in failures))
    for outcome in outcomes:
        for warning in outcome.warnings:
            log.warning("%s: %s", outcome.job.slide, warning)
    results = [outcome.result for outcome in outcomes if outcome.result]
    return results[0] if isinstance(slides, str | Path) and len(results) == 1 else results


def run_slides(
    slides: Sequence[Path], out: Path, settings: Settings, overwrite: bool, watcher: Watcher
) -> list[Outcome]:
    settings.require_regions()
    files = (Job(slide, slide_name(slide), settings.mpp, roi=settings.roi) for slide in slides)
    jobs = refuse_shared_names(by_scene(files))
    outcomes = []
    with (
        tuned_libraries(),
        make_predictor(settings) as predictor,
        closing(run_jobs(jobs, out, settings, predictor, overwrite, watcher)) as ended,
    ):
        for outcome in ended:
            predictor.check()  # that is no fault of one slide's
            outcomes.append(outcome)
            watcher.finished(outcome, len(outcomes), len(jobs))
    return outcomes


def run_jobs(
    jobs: Sequence[Job], out: Path, settings: Settings, predictor: Predictor, overwrite: bool, watcher: Watcher
) -> Generator[Outcome, None, None]:
    """Their outcomes, in order. Close it, so that its threads stop if the caller does."""
    run_one = partial(run_job, out=out, settings=settings, predictor=predictor, overwrite=overwrite)
    with thread_pool(SMALL_AT_ONCE, "image") as pool:
        for small, group in groupby(jobs, lambda job: is_small_image(job.slide)):
            if small and len(jobs) > 1:
                yield from ordered_map(run_one, group, pool, SMALL_AT_ONCE)
            else:
                yield from (run_one(job, progress=partial(watcher.progressed, job)) for job in group)
