"""With the anndata extra."""

import importlib.util
from pathlib import Path

import numpy as np
import pandas
import pytest
from helpers import ROOT, centroids, missing
from layouts import half_tumour, write_regions, write_result
from shapely import Polygon, box

import sbc_wsi


@pytest.fixture
def read_h5ad():
    return pytest.importorskip("anndata", reason="needs the anndata extra").read_h5ad


def test_it_holds_what_the_result_and_its_analysis_do(read_h5ad, result, tmp_path):
    assert sbc_wsi.export(result, tmp_path / "a.h5ad", margin=30) == len(result.table)
    data = read_h5ad(tmp_path / "a.h5ad")
    assert np.array_equal(data.X, result.table[list(data.var_names)]) and "area_um2" in data.var_names
    assert data.obsm["spatial"] == pytest.approx(centroids(result) * 0.25)
    assert np.array_equal(data.obsm["X_embedding"], result.embeddings)
    assert list(data.obs["class"].cat.categories) == list(result.counts) and len(data.uns["class_colors"]) == 5
    assert data.uns["sbc_wsi"]["margin_um"] == 30 and data.uns["sbc_wsi"]["format_version"] == 1

    sbc_wsi.analyse(result, tmp_path, margin=30)
    context = pandas.read_parquet(tmp_path / "slide/context.parquet")
    assert data.obs[list(context)].to_csv(index=False) == context.to_csv(index=False)


def test_some_nuclei_keep_their_context_among_all(read_h5ad, cli, result):
    name = max(result.counts, key=result.counts.get)
    sbc_wsi.export(result, "class.h5ad", classes=[name])
    assert np.array_equal(read_h5ad("class.h5ad").obsm["X_embedding"], result.embeddings[result.table["class"] == name])

    half_tumour(Path("a"), "Carcinoma", "B/T cell")
    roi = write_regions(Path("roi.json"), (box(400, 0, 525, 400), "Front"), (box(0, 0, 50, 50), "Ignore*"))
    said = cli("export", "a", "-o", "a.h5ad", "--class", "B/T cell", "--roi", roi, "--tumour", "Carcinoma")
    obs = read_h5ad("a.h5ad").obs
    assert said.status == 0 and "no embeddings" in said.err and list(obs.index) == list(map(str, obs["id"]))
    assert len(obs) == 16 and set(obs["compartment"]) == {"margin"} and set(obs["region"]) == {"Front"}
    assert obs["nearest_Carcinoma_um"].max() < 25 and set(obs["nearest_B_T cell_um"]) == {25}


def test_an_empty_result_and_one_of_format_1(read_h5ad, cli):
    assert sbc_wsi.export(write_result(Path("glass"), Polygon(), {"Neoplastic": []}), "glass.h5ad") == 0
    assert read_h5ad("glass.h5ad").shape == (0, 8)
    said = cli("export", ROOT / "tests/pipeline/results/format-1/drawing", "-o", "old.h5ad")
    assert said.status == 0 and "stored no embeddings" in said.err and "no tissue.geojson" in said.err
    assert list(read_h5ad("old.h5ad").obsm) == ["spatial"]


@pytest.mark.slow
@pytest.mark.squidpy
@pytest.mark.filterwarnings("ignore")
def test_squidpy_finds_that_the_classes_keep_apart(tmp_path):
    if not importlib.util.find_spec("squidpy"):
        missing("squidpy")
    import anndata
    import squidpy

    sbc_wsi.export(half_tumour(tmp_path / "a"), tmp_path / "a.h5ad")
    data = anndata.read_h5ad(tmp_path / "a.h5ad")
    squidpy.gr.spatial_neighbors(data, coord_type="generic", radius=50)
    squidpy.gr.nhood_enrichment(data, cluster_key="class", n_perms=100, seed=0, show_progress_bar=False)

    enrichment = data.uns["class_nhood_enrichment"]
    assert (np.sign(enrichment["zscore"]) == [[1, -1], [-1, 1]]).all() and np.abs(enrichment["zscore"]).min() > 5
    ours = data.obs.groupby("class", observed=True)[["neighbours_Neoplastic", "neighbours_Inflammatory"]].sum()
    assert np.array_equal(enrichment["count"], ours)
