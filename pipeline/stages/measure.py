"""Measure: a block's nuclei, as the network found them, become a table of their sizes, shapes and stains."""

import numpy as np
import pyarrow as pa

from sbc_model.geometry.outlines import Outlines
from sbc_model.inference.classifying import Evidence
from sbc_model.model import Model
from sbc_model.spec import EMBEDDING_SIZE

from ..results.table import CENTROID, EMBEDDING, MEASUREMENTS, OPINIONS, arrow, vectors, with_classes, with_outlines


def make_table(outlines: Outlines, evidence: Evidence) -> pa.Table:
    """A row a nucleus, with neither ids nor classes yet."""
    columns = {name: arrow(evidence.measurements[name]) for name in CENTROID}
    columns |= {name: arrow(evidence.measurements[name].astype(np.float32)) for name in MEASUREMENTS}
    columns[OPINIONS] = vectors(evidence.opinions.astype(np.float32))
    columns[EMBEDDING] = vectors(evidence.embeddings.astype(np.int8))
    return with_outlines(pa.table(columns), outlines)


def empty_table(model: Model) -> pa.Table:
    """With every column that a block gets, which even a result with no nuclei must have."""
    measurements = dict.fromkeys([*CENTROID, *MEASUREMENTS], np.empty(0))
    opinions, embeddings = np.empty((0, len(model.spec.classes))), np.empty((0, EMBEDDING_SIZE))
    table = make_table(Outlines.none(), Evidence(np.empty((0, 2)), opinions, embeddings, measurements))
    table = with_classes(table, np.empty((0, len(model.classes))), model.class_names)
    return table.add_column(0, "id", arrow(np.empty(0, np.uint32)))
