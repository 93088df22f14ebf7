"""Nuclei as an Arrow table, the form in which they pass to every writer."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sbc_model.geometry.outlines import Outlines

CENTROID = ("centroid_x_px", "centroid_y_px")
PROBABILITY = "probability_"
OPINIONS, EMBEDDING = "opinions", "embedding"
MEASUREMENTS = {
    "area_um2": "Area um^2",
    "perimeter_um": "Perimeter um",
    "major_axis_um": "Major axis um",
    "minor_axis_um": "Minor axis um",
    "eccentricity": "Eccentricity",
    "solidity": "Solidity",
    "haematoxylin_od": "Haematoxylin OD",
    "eosin_od": "Eosin OD",
}
"""Columns, and the names that people see."""


def measurement_labels(class_names: Sequence[str]) -> dict[str, str]:
    """MEASUREMENTS, and the same for each class's probability."""
    return MEASUREMENTS | {PROBABILITY + name: f"Probability {name}" for name in class_names}


def with_classes(table: pa.Table, probabilities: np.ndarray, class_names: Sequence[str]) -> pa.Table:
    """Each nucleus's class and probabilities, which go before its centroid."""
    best = probabilities.argmax(1).astype(np.int8)
    columns = {
        "class": pa.DictionaryArray.from_arrays(arrow(best), text(class_names)),
        "class_id": arrow((best + 1).astype(np.uint8)),
    }
    for name, values in zip(class_names, probabilities.T):
        columns[PROBABILITY + name] = arrow(values.astype(np.float32))
    for name, added in columns.items():
        table = table.add_column(table.column_names.index(CENTROID[0]), name, added)
    return table


def rows_where(table: pa.Table, keep: np.ndarray) -> pa.Table:
    return table if keep.all() else table.take(arrow(np.flatnonzero(keep)))


def with_outlines(table: pa.Table, outlines: Outlines) -> pa.Table:
    """Each outline is a list of x, y, x, y..."""
    rings = pa.ListArray.from_arrays(arrow(2 * outlines.starts), arrow(outlines.vertices))
    return table.append_column("outline", rings)


def outlines_of(table: pa.Table) -> Outlines:
    if not len(table):
        return Outlines.none()
    rings = table["outline"].combine_chunks()
    vertices = np.from_dlpack(rings.flatten()).reshape(-1, 2)
    numbers_a_ring = np.diff(np.from_dlpack(rings.offsets))
    return Outlines.from_counts(vertices, numbers_a_ring // 2)


def centroids(table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    return column(table, CENTROID[0]), column(table, CENTROID[1])


# `pa.array` and `to_numpy` would do what follows, but they import pandas, which adds 0.2 s to every start. So does
# `combine_chunks`, of a column that has none.


def column(table: pa.Table, name: str) -> np.ndarray:
    values = table[name]
    if not values.num_chunks:
        return np.from_dlpack(arrow(np.empty(0)).cast(values.type))
    return np.from_dlpack(values.combine_chunks())


def arrow(values: np.ndarray) -> pa.Array:
    flat = np.ascontiguousarray(values).ravel()
    return pa.Array.from_buffers(pa.from_numpy_dtype(flat.dtype), len(flat), [None, pa.py_buffer(flat)])


def vectors(rows: np.ndarray) -> pa.Array:
    """Each row as its bytes, which Parquet reads and writes many times faster than a list of numbers."""
    kind = pa.binary(rows.shape[1] * rows.itemsize)
    return pa.Array.from_buffers(kind, len(rows), [None, pa.py_buffer(rows.tobytes())])


def matrix(table: pa.Table, name: str, dtype: type[np.generic]) -> np.ndarray:
    """The reverse."""
    width = table.field(name).type.byte_width
    data = b""
    if len(table):
        values = table[name].combine_chunks()
        data = values.buffers()[1].slice(values.offset * width, len(values) * width)
    return np.frombuffer(data, dtype).reshape(-1, width // np.dtype(dtype).itemsize)


def text(strings: Sequence[str]) -> pa.Array:
    encoded = [string.encode() for string in strings]
    return ragged(pa.string(), np.cumsum([0, *map(len, encoded)]), b"".join(encoded))


def ragged(kind: pa.DataType, offsets: np.ndarray, data: bytes | np.ndarray) -> pa.Array:
    """Strings or binaries from their bytes, end to end."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers)
