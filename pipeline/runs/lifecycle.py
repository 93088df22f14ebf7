"""A job from start to end: found done, or claimed and run. Whatever goes wrong becomes its outcome."""

import logging
from pathlib import Path

from sbc_model.inference.predictor import Predictor
from sbc_model.support.stopwatch import Stopwatch

from ..results.result import load
from ..settings import Settings
from .job import Job, Outcome, failure
from .opening import OpenJob, open_job
from .progress import Progress
from .slide_run import make_result, survey
from .summary import machinery
from .workspace import Workspace

log = logging.getLogger("sbc_wsi")


def run_job(
    job: Job, out: Path, settings: Settings, predictor: Predictor, overwrite: bool, progress: Progress | None = None
) -> Outcome:
    """Run one slide, or go on with it, or find it done."""
    try:
        with open_job(job, out, settings, predictor.model) as opened:
            return _run_unless_done(opened, Workspace(out / job.name), predictor, overwrite, progress)
    except Exception as error:  # one slide must never stop the others
        log.debug("%s failed", job.slide, exc_info=True)
        return failure(job, error)


def _run_unless_done(
    opened: OpenJob, workspace: Workspace, predictor: Predictor, overwrite: bool, progress: Progress | None
) -> Outcome:
    def done_already() -> Outcome | None:
        identity, folder = opened.identity, workspace.result
        result = identity.made_again(folder, machinery(predictor)) if overwrite else identity.finished(folder)
        return Outcome(opened.job, result, skipped=True, kept=tuple(workspace.kept)) if result else None

    # With a workspace there, files may be on the move, and only the lock's holder can tell what is finished.
    if not workspace.root.exists() and (outcome := done_already()):
        return outcome
    stopwatch = Stopwatch()
    starting = predictor.start()
    tissue, plan = survey(opened, predictor, stopwatch)
    starting.result()  # before anything is written, since the model or the device may be refused
    with workspace.claimed():
        if outcome := done_already():
            return outcome
        make_result(opened, tissue, plan, predictor, workspace, stopwatch, progress)
        return Outcome(opened.job, load(workspace.result), kept=tuple(workspace.kept))
