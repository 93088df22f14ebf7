"""What release 0.1.0 stored must keep opening, whole."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas
import pytest
import shapely
from helpers import centroids, get, load_as_qupath, serving, share_within

import sbc_wsi
from sbc_model.model import _drop_regional_vote

COUNTS = {"Round": 18, "Spindle": 14}
CLASSES = [("Round", (0, 160, 0)), ("Spindle", (0, 90, 200))]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The result, in a copy of its folder, which is the current one."""
    shutil.copytree(Path(__file__).with_name("format-1"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return sbc_wsi.load("drawing")


def test_the_summary_table_and_masks_open(stored):
    table, instances = stored.table, stored.instances.compute()
    assert stored.summary["format_version"] == 1 and stored.summary["versions"]["sbc-wsi"] == "0.1.0"
    assert [(c.name, c.color) for c in stored.classes] == CLASSES
    assert stored.counts == table["class"].value_counts().to_dict() == COUNTS
    x, y = centroids(stored).astype(int).T
    assert instances[y, x].tolist() == table["id"].tolist() == list(range(1, 33))
    assert stored.class_mask.compute()[y, x].tolist() == table["class_id"].tolist()
    assert shapely.area(shapely.from_wkb(table["geometry"])).sum() == pytest.approx(np.count_nonzero(instances), 0.01)
    for name in ("instances", "classes"):
        levels = [level.compute() for level in stored.pyramid(name)]
        assert [level.shape for level in levels] == [(200, 1100), (50, 275)] and levels[1].any()


def test_it_is_described_and_exported(stored, cli):
    assert "Spindle" in cli("info", "drawing").out
    assert sbc_wsi.export(stored, "all.geojson") == 32
    assert Path("all.geojson").read_bytes() == (stored.path / "nuclei.geojson").read_bytes()
    assert len(load_as_qupath(Path("all.geojson").read_text())) == 32
    sbc_wsi.export(stored, "round.csv", classes=["Round"])
    assert pandas.read_csv("round.csv")["class"].tolist() == ["Round"] * COUNTS["Round"]


def test_it_is_viewed(stored):
    x, y = centroids(stored)[4]
    with serving(stored) as server:
        for route in ("", "slide/0/0/0", "nuclei/0/0/0/0"):
            assert get(server, f"/{server.secret}/{route}")[0] == 200
        assert json.loads(get(server, f"/{server.secret}/nucleus/0/{x:.2f}/{y:.2f}")[1])["id"] == 5
        state = json.loads(get(server, f"/{server.secret}/state/teach")[1])
        assert not state["teaching"] and "no embeddings" in state["problem"] and "sbc-wsi run" in state["problem"]


SAME = {"model": "model.safetensors", "precision": "float32"}


def test_it_counts_as_done_if_its_model_had_no_vote(stored, monkeypatch):
    with pytest.raises(sbc_wsi.ResultError, match=r"other classes.*--overwrite.*-o.*0\.1\.0"):
        sbc_wsi.run("drawing.tif", ".", **SAME)
    monkeypatch.setattr(
        "sbc_model.model._drop_regional_vote", lambda keys, drop=_drop_regional_vote: drop(keys) and False
    )
    assert sbc_wsi.run("drawing.tif", ".", **SAME).summary == stored.summary
    os.truncate("drawing/masks.ome.zarr/classes/0/c/0/0", 2000)
    with pytest.raises(sbc_wsi.ResultError, match="part of its masks"):
        sbc_wsi.run("drawing.tif", ".", **SAME)


@pytest.mark.parametrize("edited", [[], ["nuclei.geojson", "report.html", "tissue.geojson"]])
def test_overwriting_it_keeps_just_what_the_user_changed(stored, edited):
    for file in stored.path.rglob("*"):
        os.utime(file, (1, 1))
    for name in edited:
        with (stored.path / name).open("a") as file:
            file.write(" ")
    os.utime(stored.path / "nuclei.geojson", (1, 1))
    theirs = {name.replace(".", ".kept-1."): (stored.path / name).read_bytes() for name in edited}
    assert sbc_wsi.run("drawing.tif", ".", overwrite=True, **SAME).summary["format_version"] == 2
    assert {file.name: file.read_bytes() for file in stored.path.glob("*.kept-*")} == theirs


def test_a_summary_that_was_edited_later_is_kept(stored):
    for file in stored.path.rglob("*"):
        os.utime(file, (1, 1))
    edited = json.dumps(stored.summary | {"name": "mine"})
    (stored.path / "summary.json").write_text(edited)
    sbc_wsi.run("drawing.tif", ".", overwrite=True, **SAME)
    assert (stored.path / "summary.kept-1.json").read_text() == edited


def test_it_says_what_to_run_for_embeddings(stored):
    with pytest.raises(sbc_wsi.ResultError, match=r"0\.1\.0.*sbc-wsi run drawing\.tif -o \S+ --model m --overwrite$"):
        _ = stored.embeddings


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_the_model_finds_the_same_nuclei(stored, precision):
    again = sbc_wsi.run("drawing.tif", "again", model="model.safetensors", precision=precision)
    assert [(c.name, c.color) for c in again.classes] == CLASSES
    assert again.summary["model"]["sha256"] == stored.summary["model"]["sha256"]
    assert share_within(centroids(stored), centroids(again), 2) > 0.9
    if precision == "float32":
        assert again.table["class"].tolist() == stored.table["class"].tolist()
        np.testing.assert_allclose(again.table["area_um2"], stored.table["area_um2"], rtol=0.02)


def test_the_model_can_be_trained_on(stored):
    labels = stored.path / "nuclei.geojson"
    model = sbc_wsi.train("drawing.tif", "more", annotations=labels, start="model.safetensors", minutes=0.001)
    assert list(sbc_wsi.run("drawing.tif", "again", model=model).counts) == list(COUNTS)
