"""Numbering: the nuclei that count get their ids, and the evidence of all is stored for later classifiers."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from sbc_model.support.stopwatch import Stopwatch

from ..annotations.regions import Regions
from ..results.evidence import COLUMNS
from ..results.parquet import ParquetWriter
from ..results.table import EMBEDDING, OPINIONS, arrow, centroids, column, rows_where


def numbered(blocks: Iterable[pa.Table], regions: Regions | None) -> Iterator[pa.Table]:
    """Ids run from 1, in order. If there are regions, a nucleus whose centroid is in none gets 0."""
    last_id = 0
    for table in blocks:
        counts = regions.contains(*centroids(table)) if regions else np.ones(len(table), bool)
        ids = np.where(counts, last_id + counts.cumsum(), 0)
        last_id += int(counts.sum())
        yield table.add_column(0, "id", arrow(ids.astype(np.uint32)))


def storing_evidence(blocks: Iterable[pa.Table], store: ParquetWriter, stopwatch: Stopwatch) -> Iterator[pa.Table]:
    """Only the nuclei that have an id go on, and without their evidence."""
    for table in blocks:
        with stopwatch.stage("embeddings"):
            store.add(table.select(COLUMNS))
        yield rows_where(table.drop_columns([OPINIONS, EMBEDDING]), column(table, "id") > 0)
