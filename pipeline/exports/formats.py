"""The formats that are written a row group at a time, so that a large result needs little memory."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sbc_model.support.extras import import_tia
from sbc_model.support.tables import cell_text

from ..analysis.drawn import Drawn
from ..analysis.options import Options
from ..results.geojson import GeoJsonWriter, feature_lines
from ..results.parquet import from_geometry, polygons_of
from ..results.result import Result
from ..results.table import CENTROID, arrow, centroids, column, text


class Source(NamedTuple):
    result: Result
    drawn: Drawn
    options: Options


def write_geojson(path: Path, tables: Iterator[pa.Table], source: Source) -> None:
    result = source.result
    with path.open("wb") as file:
        writer = GeoJsonWriter(file)
        for table in filter(len, tables):
            writer.add(feature_lines(from_geometry(table), result.classes, result.summary["uuid_prefix"]))
        writer.finish()


def write_csv(path: Path, tables: Iterator[pa.Table], source: Source) -> None:
    names = text([cell_text(c.name) for c in source.result.classes])
    with path.open("wb") as file:
        for index, table in enumerate(tables):
            class_names = names.take(arrow(column(table, "class_id") - 1))
            rows = table.drop_columns("geometry").set_column(1, "class", class_names)
            for name in CENTROID:
                rows = rows.set_column(rows.schema.get_field_index(name), name, pc.round(rows[name], 2))
            for name, values in _places(table, source).items():
                rows = rows.append_column(name, values)
            pyarrow.csv.write_csv(rows, file, pyarrow.csv.WriteOptions(include_header=index == 0))


def _places(table: pa.Table, source: Source) -> dict[str, pa.Array]:
    (x, y), scale = centroids(table), source.result.summary["scale"]
    places = {
        "centroid_x_um": arrow((x.astype(float) * scale["mpp_x"]).round(3)),
        "centroid_y_um": arrow((y.astype(float) * scale["mpp_y"]).round(3)),
    }
    for name, labels in source.drawn.columns(source.drawn.holding(x, y), len(table)).items():
        places[name] = text(list(map(cell_text, labels.dictionary.to_pylist()))).take(labels.indices)
    return places


def write_store(path: Path, tables: Iterator[pa.Table], source: Source) -> None:
    storage = import_tia("annotation.storage", "TIAToolbox's annotation store")

    class Store(storage.SQLiteStore):  # type: ignore[name-defined]
        @staticmethod
        def compile_options() -> list[str]:
            """TIAToolbox's own also switches on SQLite's extensions, which many builds of Python leave out."""
            with closing(sqlite3.connect(":memory:")) as connection:
                return [option for (option,) in connection.execute("pragma compile_options")]

    with closing(Store(path)) as store:
        for table in filter(len, tables):
            rows = table.drop_columns("geometry").rename_columns({"class": "type"}).to_pylist()
            polygons = polygons_of(table)
            keys = [f"{source.result.summary['uuid_prefix']}{row['id']:012d}" for row in rows]
            store.append_many(list(map(storage.Annotation, polygons, rows)), keys)
