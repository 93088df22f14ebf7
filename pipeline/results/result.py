"""A finished result, and the ways to read it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import ResultError
from .rerunning import run_again

if TYPE_CHECKING:
    import dask.array
    import numpy
    import pandas

    from sbc_model.spec import NucleusClass

DEFAULT_OUT = "results"
FORMAT_VERSION = 2
GEOJSON, ZIP, MASKS, PARQUET, REPORT, TISSUE, EMBEDDINGS = FILES = (
    "nuclei.geojson",
    "nuclei.zip",
    "masks.ome.zarr",
    "nuclei.parquet",
    "report.html",
    "tissue.geojson",
    "embeddings.parquet",
)
SUMMARY = "summary.json"
PARTIAL = ".partial"
LABELS = "labels.geojson"
"""The user's, which the viewer saves in a result's folder. It is no part of the result, so no run touches it."""


@dataclass(frozen=True)
class Result:
    """Nothing but the summary is read until it is asked for. Positions are level-0 pixels, as QuPath shows them."""

    path: Path
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"Result({str(self.path)!r}, {self.summary['nuclei']:,} nuclei)"

    @property
    def counts(self) -> dict[str, int]:
        """Nuclei by class."""
        return self.summary["counts"]

    @property
    def warnings(self) -> list[dict[str, str]]:
        """The reasons not to trust it, each a `code` and a `message`. Results of format 1 were not judged."""
        return self.summary.get("warnings", [])

    @cached_property
    def classes(self) -> "list[NucleusClass]":
        from sbc_model.spec import NucleusClass

        return [NucleusClass(**entry) for entry in self.summary["model"]["classes"]]

    @cached_property
    def table(self) -> "pandas.DataFrame":
        """A row a nucleus, with its outline as WKB in `geometry`."""
        import pyarrow.parquet as pq

        with (self.path / PARQUET).open("rb") as file:  # Arrow opens only paths that are UTF-8
            return pq.ParquetFile(file).read().to_pandas()

    @cached_property
    def embeddings(self) -> "numpy.ndarray":
        """(nuclei, 64) int8: how each nucleus looks to the network. Row i is the table's row i, whose id is i + 1."""
        import numpy
        import pyarrow.parquet as pq

        from .table import EMBEDDING, column, matrix

        with self.embeddings_file().open("rb") as file:
            found = pq.ParquetFile(file).read(["id", EMBEDDING])
        return matrix(found, EMBEDDING, numpy.int8)[column(found, "id") > 0]

    def embeddings_file(self, command: str | None = None) -> Path:
        """If there is none, an error that says to run `command`; by default, the one that made the result."""
        if not (self.path / EMBEDDINGS).exists():
            cause = "was made by release 0.1.0, which stored" if self.summary["format_version"] == 1 else "has"
            command = command or run_again(self.path, self.summary)
            raise ResultError(f"{self.path} {cause} no embeddings; to make them, run: {command}")
        return self.path / EMBEDDINGS

    @cached_property
    def instances(self) -> "dask.array.Array":
        """(y, x) uint32: each nucleus's id."""
        return self.pyramid("instances")[0]

    @cached_property
    def class_mask(self) -> "dask.array.Array":
        """(y, x) uint8: each nucleus's class, counted from 1."""
        return self.pyramid("classes")[0]

    def pyramid(self, mask: str) -> "list[dask.array.Array]":
        """Every level of `instances` or `classes`, finest first."""
        import dask.array
        import zarr

        group = zarr.open_group(self.path / MASKS / mask, mode="r")
        levels = sorted(group.arrays(), key=lambda item: int(item[0]))
        return [dask.array.from_zarr(array, chunks=2048) for _, array in levels]


def folder_of(path: str | Path) -> Path:
    return Path(path).parent if Path(path).name in (*FILES, SUMMARY) else Path(path)


def load(path: str | Path) -> Result:
    """Open a result's folder, or any file in it."""
    folder = folder_of(path)
    if not (folder / SUMMARY).is_file():
        unfinished = (folder / PARTIAL).exists()
        cause = "unfinished; run the slide again" if unfinished else f"not a result (no {SUMMARY})"
        raise ResultError(f"{path}: {cause}")
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        newer = summary["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise ResultError(f"{folder / SUMMARY}: damaged, or not from sbc-wsi") from None
    if newer:
        raise ResultError(f"{path}: made by a newer sbc-wsi (format {summary['format_version']}); upgrade to read it")
    if not (folder / PARQUET).exists():
        raise ResultError(f"{path}: its {PARQUET} is missing")
    return Result(folder, summary)
