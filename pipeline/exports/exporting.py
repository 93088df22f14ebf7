"""`sbc_wsi.export`: a part of a result, or another format."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa

from sbc_model.support.files import PathLike, atomic, same_file

from ..analysis.drawn import Drawn, regions_for
from ..analysis.options import MARGIN_UM, Options
from ..annotations.regions import Regions, read_regions
from ..errors import ResultError, UsageError
from ..results.lookup import Lookup
from ..results.result import FILES, PARQUET, SUMMARY, Result, load
from ..results.table import centroids, column, rows_where
from ..settings import refuse_unused
from .formats import Source, write_csv, write_geojson, write_store
from .h5ad import write_h5ad

WRITERS = {".geojson": write_geojson, ".csv": write_csv, ".h5ad": write_h5ad, ".db": write_store}
WITH_REGIONS = (write_csv, write_h5ad)

log = logging.getLogger("sbc_wsi")


def export(
    result: PathLike | Result,
    out: PathLike,
    *,
    classes: Sequence[str] = (),
    roi: PathLike | None = None,
    roi_classes: Sequence[str] = (),
    tumour: str | None = None,
    margin: float | None = None,
    overwrite: bool = False,
) -> int:
    """Write the nuclei of some classes or regions to `out`, and return how many.

    Its extension picks the format: .geojson, .csv (centroids and measurements), .db (TIAToolbox's annotation store)
    or .h5ad (AnnData, with each nucleus's context, for which `tumour` and `margin` are as in `analyse`).
    """
    source = result if isinstance(result, Result) else load(result)
    target = Path(out)
    writer = WRITERS.get(target.suffix.lower())
    if not writer:
        raise UsageError(f"{target}: the name must end in {', '.join(WRITERS)}")
    if writer is not write_h5ad:
        refuse_unused("a .h5ad file", tumour=tumour, margin=margin)
    if target.resolve() in [(source.path / name).resolve() for name in (*FILES, SUMMARY)]:
        raise UsageError(f"{target} is a part of the result itself; choose another name")
    if target.name in FILES and (target.parent / SUMMARY).exists():
        raise UsageError(f"{target} is a part of a result; choose another name")
    if roi and same_file(target, Path(roi)):
        raise UsageError(f"{target} is the file of regions; choose another name")
    if target.exists() and not overwrite:
        raise ResultError(f"{target} exists; add --overwrite to replace it")
    if roi_classes and not roi:
        raise UsageError("--roi-class needs --roi")
    wanted = _class_ids(source, _names(classes))
    regions = read_regions(Path(roi), _names(roi_classes)) if roi else None
    options = Options(tumour, MARGIN_UM if margin is None else margin)
    drawn = _drawn(source, roi) if writer in WITH_REGIONS else Drawn()
    target.parent.mkdir(parents=True, exist_ok=True)
    counts: list[int] = []
    with closing(Lookup(source.path / PARQUET)) as lookup, atomic(target) as scratch:
        writer(scratch, _chosen(lookup, wanted, regions, counts), Source(source, drawn, options))
    return sum(counts)


def _drawn(result: Result, roi: PathLike | None) -> Drawn:
    chosen = regions_for(result, Path(roi) if roi else None)
    for note in chosen.notes:
        log.warning("Warning: %s: %s", result.path, note)
    return chosen.drawn


def _names(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _class_ids(result: Result, names: Sequence[str]) -> list[int]:
    ids = {c.name.casefold(): number for number, c in enumerate(result.classes, 1)}
    for name in names:
        if name.casefold() not in ids:
            raise UsageError(f"the result has no class '{name}' (there are: {', '.join(result.counts)})")
    return [ids[name.casefold()] for name in names] or list(ids.values())


def _chosen(lookup: Lookup, class_ids: list[int], regions: Regions | None, counts: list[int]) -> Iterator[pa.Table]:
    yield lookup.empty()  # so that even a result with no nuclei has its columns
    box = regions.bounds.grown(1) if regions else None
    for table in map(lookup.read_group, lookup.groups(box)):
        keep = np.isin(column(table, "class_id"), class_ids)
        if regions:
            keep &= regions.contains(*centroids(table))
        counts.append(int(keep.sum()))
        yield rows_where(table, keep)
