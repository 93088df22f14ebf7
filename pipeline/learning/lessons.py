"""From results and their files of labels to lessons."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from ..annotations.examples import Examples, find_examples
from ..annotations.geojson import read_annotations
from ..errors import LabelError, UsageError
from ..results.finding import Found
from ..results.lookup import Lookup
from ..results.parquet import polygons_of
from ..results.result import LABELS, PARQUET, Result, load
from ..results.table import CENTROID, arrow, centroids

log = logging.getLogger("sbc_wsi")


def labelled_results(found: Sequence[Found], labels: Sequence[Path]) -> Iterator[tuple[Result, Examples]]:
    """Each result that has labels, with its examples. Says how each file was read."""
    for one, files in _with_files(found, labels):
        result = load(one.path)
        result.embeddings_file()  # without them, there is no use in reading the labels
        examples = _examples(result, files)
        named = ", ".join(map(str, files))
        if labels and not len(examples.rows):
            raise LabelError(f"{named}: labels no nucleus of {one.path}: {examples}. Was it made on another slide?")
        log.info("%s: %s", named, examples)
        yield result, examples


def _with_files(found: Sequence[Found], labels: Sequence[Path]) -> list[tuple[Found, Sequence[Path]]]:
    if not labels:
        saved = [(one, [one.path / LABELS]) for one in found if (one.path / LABELS).exists()]
        if not saved:
            where = found[0].path if len(found) == 1 else f"any of the {len(found)} results"
            raise LabelError(f"no {LABELS} in {where}; label nuclei in 'sbc-wsi view', or name a file with --labels")
        return list(saved)
    if len(found) == 1:
        return [(found[0], labels)]
    if len(found) != len(labels):
        raise UsageError(
            f"there are {len(found)} results and {len(labels)} --labels; give one for each, in the same order, "
            f"or save each as {LABELS} in its result's folder"
        )
    _refuse_crossed(found, labels)
    return [(one, [file]) for one, file in zip(found, labels)]


def _refuse_crossed(found: Sequence[Found], labels: Sequence[Path]) -> None:
    """Clicks from another slide would meet nuclei too, and teach nonsense."""
    by_name = {one.path.name.casefold(): one for one in found}
    for one, file in zip(found, labels):
        name = (file.absolute().parent.name if file.name == LABELS else file.name.partition(".")[0]).casefold()
        if name in by_name and name != one.path.name.casefold():
            order = ", ".join(other.name for other in found)
            raise UsageError(f"{file} would go with the result {one.name}; give --labels in this order: {order}")


def _examples(result: Result, files: Sequence[Path]) -> Examples:
    annotations = [found for file in files for found in read_annotations(file)]
    with closing(Lookup(result.path / PARQUET)) as nuclei:
        places = np.column_stack(centroids(nuclei.file.read(list(CENTROID))))
        mpp = result.summary["scale"]["mpp_x"]
        return find_examples(annotations, places, mpp, result.counts, partial(_outlines, nuclei))


def _outlines(nuclei: Lookup, rows: np.ndarray) -> np.ndarray:
    """Of ascending rows."""
    sizes = [nuclei.file.metadata.row_group(index).num_rows for index in nuclei.groups()]
    starts = np.cumsum([0, *sizes])
    groups = np.searchsorted(starts, rows, "right") - 1
    wanted = np.unique(groups).tolist()
    tables = zip(wanted, nuclei.read_groups(wanted, ["geometry"]))
    return np.concatenate([polygons_of(table.take(arrow(rows[groups == at] - starts[at]))) for at, table in tables])
