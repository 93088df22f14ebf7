"""`sbc_wsi.classify`: results, or a whole cohort's, with another model's classes and without the network."""

import logging
from collections.abc import Sequence
from pathlib import Path

from sbc_model.model import load_model
from sbc_model.support.files import PathLike
from sbc_model.support.locate import as_typed

from ..errors import ResultError, UsageError
from ..results.finding import Found, Results, find_results, given_folders, is_one_result, require_distinct_names
from ..results.result import Result, load
from ..results.roster import Member, read_roster
from ..runs.job import Job, Outcome, failure
from ..runs.libraries import tuned_libraries
from ..runs.progress import Watcher
from ..runs.reclassifying import Reclassifier
from .ledger import Ledger

log = logging.getLogger("sbc_wsi")


def classify(results: Results, out: PathLike, *, model: PathLike, overwrite: bool = False) -> Result | list[Result]:
    """Write each result again below `out`, with the classes of `model`, and return the new one.

    Several, or a folder of results, give a list in their order; a cohort's folder gives a new table and page too.
    Every result is tried before a failure is raised.
    """
    outcomes = classify_results(given_folders(results), Path(out), str(model), overwrite, Watcher())
    if failures := [f"{outcome.job.slide}: {outcome.error}" for outcome in outcomes if outcome.error]:
        raise ResultError("\n".join(failures))
    new = [outcome.result for outcome in outcomes if outcome.result]
    return new[0] if is_one_result(results) else new


def classify_results(given: Sequence[Path], out: Path, model: str, overwrite: bool, watcher: Watcher) -> list[Outcome]:
    """An outcome's job has the old result in place of a slide."""
    reclassifier = Reclassifier(load_model(as_typed(model)), as_typed(model), out, overwrite)
    found = find_results(given)
    require_distinct_names(found)
    _refuse_inputs(given_folders(given), found, out)
    cohorts = [(folder, read_roster(folder)) for folder in given]
    ledger = Ledger(out, [_job(member) for _, members in cohorts for member in members], [])
    if ledger.members:
        ledger.check_way(overwrite)

    outcomes: dict[str, Outcome] = {}
    with tuned_libraries():
        for one in found:
            outcomes[one.name] = _classify(one, reclassifier)
            watcher.finished(outcomes[one.name], len(outcomes), len(found))

    if ledger.members:
        for folder, members in cohorts:
            for member in members:
                _record(ledger, member, outcomes.get(member.name), folder)
        ledger.write_table()
    return list(outcomes.values())


def _refuse_inputs(given: Sequence[Path], found: Sequence[Found], out: Path) -> None:
    inputs = {path.resolve(): path for path in (*given, *(one.path for one in found))}
    for one in found:
        target = (out / one.name).resolve()
        for folder in (target, *target.parents):
            if folder in inputs:
                raise UsageError(f"{out}: the new results would be written in {inputs[folder]}; choose another -o")


def _classify(one: Found, reclassifier: Reclassifier) -> Outcome:
    job = Job(one.path, one.name)
    try:
        return reclassifier.run(job, load(one.path))
    except Exception as error:  # one result must never stop the others
        log.debug("%s failed", one.path, exc_info=True)
        return failure(job, error)


def _job(member: Member) -> Job:
    return Job(Path(member.slide), member.name, carried=member.carried)


def _record(ledger: Ledger, member: Member, outcome: Outcome | None, old_cohort: Path) -> None:
    """A slide that failed keeps its row and its error."""
    if ledger.carry_over_failure(member, old_cohort) or not outcome:
        return
    ledger.record(Outcome(_job(member), outcome.result, outcome.error))
