"""`sbc_wsi.cohort`: many slides on Dask, and one table of them all."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sbc_model.model import Model, load_model
from sbc_model.support.files import PathLike, as_paths
from sbc_model.support.locate import BUNDLED, find_model

from ..results.roster import earlier_names
from ..runs.job import Job, Outcome, failure
from ..runs.opening import open_job
from ..runs.progress import Watcher
from ..settings import Settings, load_settings
from .clusters import connect
from .discovery import find_jobs, in_shard
from .dispatch import hand_out
from .ledger import Ledger

log = logging.getLogger("sbc_wsi")


def cohort(
    sources: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    cluster: PathLike | None = None,
    workers: int | None = None,
    shard: tuple[int, int] | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    watcher: Watcher | None = None,
    **options: Any,
) -> list[Outcome]:
    """Run folders, slides or CSV lists, write `cohort.csv` and `cohort.html`, and return each slide's outcome.

    `options` are those of `run`. A failed slide is an outcome, not an exception. Local workers are new processes,
    so a script must call this under `if __name__ == "__main__":`.
    """
    settings, folder, watcher = load_settings(**options), Path(out).absolute(), watcher or Watcher()
    paths = as_paths(sources)
    every_job = find_jobs(paths, settings, earlier_names(folder))
    jobs = [job for job in every_job if in_shard(job, shard)]
    model = load_model(settings.model)
    ledger, outcomes = Ledger(folder, every_job, paths), {}
    ledger.check_way(overwrite)
    if dry_run:
        return [_look(job, folder, settings, model, overwrite) for job in jobs]

    # Workers may start in another folder.
    if (model_file := find_model(settings.model)).parent != BUNDLED:
        settings = settings.model_copy(update={"model": str(model_file.absolute())})
    with connect(cluster, workers, settings) as workforce:
        try:
            for outcome in hand_out(workforce, jobs, folder, overwrite):
                ledger.record(outcome)
                outcomes[outcome.job.slide, outcome.job.name] = outcome
                watcher.finished(outcome, len(outcomes), len(jobs))
        finally:
            ledger.write_table()
    return [outcomes[job.slide, job.name] for job in jobs]


def _look(job: Job, out: Path, settings: Settings, model: Model, overwrite: bool) -> Outcome:
    """What would become of a slide, from its metadata alone."""
    try:
        with open_job(job, out, settings, model) as opened:
            result = None if overwrite else opened.identity.finished(out / job.name)
            return Outcome(job, result, skipped=result is not None)
    except Exception as error:
        return failure(job, error)
