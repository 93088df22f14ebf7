"""AnnData, for scanpy and squidpy: a nucleus is an observation, and its measurements are the variables."""

import importlib.util
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ..errors import ResultError, SbcError
from ..results.result import Result
from ..results.table import MEASUREMENTS
from .formats import Source

if TYPE_CHECKING:
    import pandas

log = logging.getLogger("sbc_wsi")


def write_h5ad(path: Path, tables: Iterator[pa.Table], source: Source) -> None:
    """The context is that on the whole slide, whichever nuclei are chosen."""
    if not importlib.util.find_spec("anndata"):
        raise SbcError("AnnData needs the anndata extra; in the sbc-wsi checkout, run: pip install '.[anndata]'")
    import anndata
    import pandas

    result = source.result
    context, making = _context(source)
    nuclei = pa.concat_tables(table.drop_columns(["class", "geometry"]) for table in tables).to_pandas()
    class_names = [kind.name for kind in result.classes]
    nuclei.insert(1, "class", pandas.Categorical.from_codes(nuclei["class_id"].astype(int) - 1, class_names))

    scale = result.summary["scale"]
    spatial = nuclei[["centroid_x_px", "centroid_y_px"]].to_numpy(float) * (scale["mpp_x"], scale["mpp_y"])
    obs = nuclei.drop(columns=list(MEASUREMENTS)).merge(context.drop(columns="class"), "left", "id")
    data = anndata.AnnData(
        X=nuclei[list(MEASUREMENTS)].to_numpy(np.float32),
        obs=_storable(obs),
        var=pandas.DataFrame(index=pandas.Index(list(MEASUREMENTS), object)),
        obsm={"spatial": spatial, **_embeddings(result, nuclei["id"].to_numpy())},
        uns={"class_colors": ["#{:02x}{:02x}{:02x}".format(*kind.color) for kind in result.classes], "sbc_wsi": making},
    )
    data.write_h5ad(path)


def _context(source: Source) -> "tuple[pandas.DataFrame, dict[str, Any]]":
    """Imported here, so that the other formats do not wait for SciPy."""
    from sbc_model.support.threads import available_cores

    from ..analysis.context import context_table
    from ..analysis.examination import examine
    from ..analysis.files import making_of

    result, summary = source.result, source.result.summary
    examination = examine(result, source.drawn, source.options, available_cores())
    for note in examination.notes:
        log.warning("Warning: %s: %s", result.path, note)
    making = making_of(examination) | {
        "name": summary["name"].encode("utf-8", "replace").decode(),
        "model_sha256": summary["model"]["sha256"],
        "warnings": " ".join(warning["code"] for warning in result.warnings),
        "spatial_unit": "um",
    }
    return context_table(examination).to_pandas(), making


def _embeddings(result: Result, ids: np.ndarray) -> dict[str, np.ndarray]:
    try:
        return {"X_embedding": result.embeddings[ids - 1].astype(np.float32)}
    except ResultError as error:
        log.warning("Warning: %s", error)
        return {}


def _storable(obs: "pandas.DataFrame") -> "pandas.DataFrame":
    """HDF5 takes a slash in a name for a folder, and AnnData wants its labels as plain text."""
    import pandas

    names = [name.replace("/", "_") for name in obs.columns]
    obs = obs.set_axis(pandas.Index(names, object), axis="columns")
    for name in obs.select_dtypes("category"):
        obs[name] = obs[name].cat.set_categories(obs[name].cat.categories.astype(object))
    return obs.set_index(pandas.Index(obs["id"].astype(str).to_numpy(object), object))
