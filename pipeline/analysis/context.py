"""The table of each nucleus's context."""

import numpy as np
import pyarrow as pa

from ..annotations.overlays import COMPARTMENTS
from .examination import Examination


def context_table(examination: Examination) -> pa.Table:
    """In the order of the result's own table. What is undefined is null."""
    layout, neighbours, compartments = examination.layout, examination.neighbours, examination.compartments
    count = len(layout.xy)
    places = pa.array(compartments.of_nuclei) if compartments else pa.nulls(count, pa.int8())
    columns = {
        "id": layout.nuclei["id"],
        "class": pa.DictionaryArray.from_arrays(layout.kinds.astype(np.int16), layout.class_names),
        "centroid_x_um": layout.xy[:, 0],
        "centroid_y_um": layout.xy[:, 1],
        "compartment": pa.DictionaryArray.from_arrays(places, list(COMPARTMENTS)),
        **layout.drawn.columns(examination.in_regions, count),
        "tumour_edge_um": _or_null(compartments.edge_um) if compartments else pa.nulls(count, pa.float32()),
        **{f"nearest_{name}_um": _or_null(row) for name, row in zip(layout.class_names, neighbours.nearest_um)},
        **{f"neighbours_{name}": row for name, row in zip(layout.class_names, neighbours.counts)},
    }
    return pa.table(columns)


def _or_null(values: np.ndarray) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))
