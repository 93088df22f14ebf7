"""`sbc_wsi.run`: slides, one after another, in this process."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Unpack, overload

from sbc_model.devices import choose_device
from sbc_model.model import load_model
from sbc_model.predictor import Predictor
from sbc_model.threads import single_threaded_libraries

from .errors import SlideError
from .jobs import Job, Outcome, PathLike, as_paths, refuse_shared_names
from .limits import DEFAULT_OUT
from .result import Result
from .runner import run_job
from .settings import Options, Settings, load_settings
from .slide_files import slide_name
from .watcher import Watcher

log = logging.getLogger("sbc_wsi")


@overload
def run(slides: PathLike, out: PathLike = ..., *, overwrite: bool = ..., **options: Unpack[Options]) -> Result: ...  # type: ignore[overload-overlap]
@overload
def run(
    slides: Iterable[PathLike], out: PathLike = ..., *, overwrite: bool = ..., **options: Unpack[Options]
) -> list[Result]: ...
def run(
    slides: PathLike | Iterable[PathLike],
    out: PathLike = DEFAULT_OUT,
    *,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Result | list[Result]:
    """Find the nuclei of a slide, or of several, and return the result of each.

    Finished slides are not run again, and unfinished ones go on. Every slide is tried before a failure is raised.
    """
    outcomes = run_slides(as_paths(slides), Path(out), load_settings(**options), overwrite, Watcher())
    if failures := [(outcome.job.slide, outcome.error) for outcome in outcomes if outcome.error]:
        kind = type(failures[0][1]) if len(failures) == 1 else SlideError
        raise kind("\n".join(f"{slide}: {error}" for slide, error in failures))
    for outcome in outcomes:
        if outcome.status == "no tissue":
            log.warning("%s: no tissue was found, so the result is empty", outcome.job.slide)
    results = [outcome.result for outcome in outcomes if outcome.result]
    return results[0] if isinstance(slides, str | Path) else results


def run_slides(
    slides: Sequence[Path], out: Path, settings: Settings, overwrite: bool, watcher: Watcher
) -> list[Outcome]:
    jobs = refuse_shared_names(Job(slide, slide_name(slide), settings.mpp, roi=settings.roi) for slide in slides)
    outcomes = []
    with single_threaded_libraries(), make_predictor(settings) as predictor:
        for job in jobs:
            outcomes.append(run_job(job, out, settings, predictor, overwrite, partial(watcher.progressed, job)))
            watcher.finished(outcomes[-1], len(outcomes), len(jobs))
    return outcomes


def make_predictor(settings: Settings) -> Predictor:
    return Predictor(load_model(settings.model), choose_device(settings.device), settings.precision, settings.cores)
