"""`sbc_wsi.analyse`: many results at once, and one table of them all."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sbc_model.support.files import PathLike
from sbc_model.support.tables import write_table
from sbc_model.support.threads import available_cores, thread_pool

from ..errors import ResultError, SbcError, UsageError, describe
from ..pages.analysis import draw_map
from ..results.finding import Found, Results, find_results, require_distinct_names
from ..results.result import load
from . import files
from .compartments import COLOURS
from .drawn import regions_for
from .examination import examine
from .features import Feature, features_of
from .options import MARGIN_UM, Options
from .overview import write_overview
from .region_files import RegionFiles
from .rows import Analysed, data_frame, definitions, tabulate

if TYPE_CHECKING:
    import pandas

MOST_WORKERS = 4
"""Unless more are asked for. Each may hold a gigabyte, and the cores that are left over still share the searching."""

Progress = Callable[[Analysed, int, int], None]
"""Told each result as it ends, how many have ended, and their total."""

log = logging.getLogger("sbc_wsi")


def analyse(
    results: Results,
    out: PathLike,
    *,
    tumour: str | None = None,
    margin: float = MARGIN_UM,
    roi: PathLike | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> "pandas.DataFrame":
    """Divide each result's tissue into tumour, margin and the rest, write its features to `out`, and return them.

    `margin` is in µm. A result that fails is a row with an `error`; only if all fail is that an exception.
    """
    options, folder, found = Options(tumour, margin), Path(out), find_results(results)
    if not found:
        raise UsageError("no results were given")
    require_distinct_names(found)
    files.check_way(folder, files.OF_THE_COHORT)
    region_files = RegionFiles(Path(roi), _slides(found)) if roi else None

    cores = available_cores()
    workers = min(workers or min(cores, MOST_WORKERS), len(found))
    # Threads serve, since SciPy, GEOS and Arrow all let go of the interpreter while they work.
    with thread_pool(workers, "analyse") as pool:
        threads = max(cores // workers, 1)
        futures = [pool.submit(_attempt, one, folder, options, region_files, threads) for one in found]
        for count, future in enumerate(as_completed(futures), 1):
            if progress:
                progress(future.result(), count, len(found))
    outcomes = [future.result() for future in futures]
    _require_some(outcomes, folder)
    columns, rows = tabulate(outcomes)
    _write_tables(folder, outcomes, columns, rows, _cautions(outcomes, region_files))
    return data_frame(columns, rows)


def _slides(found: Sequence[Found]) -> dict[str, str]:
    slides = {}
    for one in found:
        with suppress(SbcError, OSError, LookupError, TypeError):  # it is told in its own turn
            slides[one.name] = load(one.path).summary["slide"]["path"]
    return slides


def _attempt(found: Found, out: Path, options: Options, region_files: RegionFiles | None, threads: int) -> Analysed:
    try:
        return _analyse_one(found, out / found.name, options, region_files, threads)
    except Exception as error:
        log.debug("%s failed", found.name, exc_info=True)
        kind = type(error) if isinstance(error, SbcError) else ResultError
        return Analysed(found, kind(describe(error)))


def _analyse_one(
    found: Found, folder: Path, options: Options, region_files: RegionFiles | None, threads: int
) -> Analysed:
    result = load(found.path)
    files.check_way(folder, files.OF_A_RESULT)
    regions = regions_for(result, region_files.of(found.name) if region_files else None)
    examination = examine(result, regions.drawn, options, threads)
    features = features_of(examination)
    files.write_result_files(folder, examination)

    layout, compartments, summary = examination.layout, examination.compartments, result.summary
    about = files.making_of(examination)
    about |= {"status": summary["status"], "regions": regions.name, "model_sha256": summary["model"]["sha256"][:12]}
    return Analysed(
        found._replace(carried=found.carried or summary.get("columns", {})),  # where release 0.1.0 kept them
        about=about,
        features=features,
        warnings=result.warnings,
        notes=[*regions.notes, *examination.notes],
        map=draw_map(compartments.areas if compartments else {"tissue": layout.tissue}, COLOURS),
        classes=layout.class_names,
        tumour_classes=examination.tumour_classes,
    )


def _require_some(outcomes: Sequence[Analysed], folder: Path) -> None:
    """So that a mistyped option takes no figures from an earlier table."""
    first = outcomes[0].error
    if first and all(outcome.error for outcome in outcomes):
        if len(outcomes) == 1:
            raise first
        raise type(first)(f"every result failed, so {folder} is left as it was; {outcomes[0].found.name}: {first}")


def _cautions(outcomes: Sequence[Analysed], region_files: RegionFiles | None) -> list[str]:
    """The ways in which the rows may not be comparable."""
    done = [outcome.about for outcome in outcomes if outcome.about.get("status") == "done"]
    cautions = []
    for key, what in (("model_sha256", "come from different models"), ("tumour_from", "define the tumour differently")):
        counts = Counter(about[key] for about in done if about[key])
        if len(counts) > 1:
            kinds = ", ".join(f"{kind}: {count}" for kind, count in counts.most_common())
            cautions.append(f"the rows {what} ({kinds}); see the column {key}")
    if region_files and region_files.for_all and len(done) > 1:
        cautions.append(
            f"the regions of {region_files.roi.name} were applied to every result; "
            "to give each its own, give --roi a folder or a list"
        )
    return cautions


def _write_tables(
    folder: Path, outcomes: list[Analysed], columns: list[Feature], rows: list[dict[str, Any]], cautions: list[str]
) -> None:
    with files.writing_in(folder, files.OF_THE_COHORT) as own:
        with own.writing(files.FEATURES) as scratch:
            write_table(scratch, rows)
        with own.writing(files.DEFINITIONS) as scratch:
            write_table(scratch, definitions(columns))
        with own.writing(files.PAGE) as scratch:
            write_overview(scratch, outcomes, columns, rows, cautions)
    for caution in cautions:
        log.warning("Warning: %s", caution)
