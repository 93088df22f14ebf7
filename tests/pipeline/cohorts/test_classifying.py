import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest
import shapely
from helpers import centroids, feature, mask, small_slide, write_features, write_slide

import sbc_wsi
from sbc_model.model import load_model
from sbc_model.support.marks import mark_of
from sbc_wsi.cohorts.ledger import Ledger
from sbc_wsi.results import geojson, parquet
from sbc_wsi.runs.job import Job, Outcome


@pytest.fixture(scope="module")
def labels(result, tmp_path_factory):
    rows = np.argsort(result.table["area_um2"].to_numpy())
    chosen = {"Small": rows[:30], "Large": rows[-30:]}
    points = [feature(shapely.MultiPoint(centroids(result)[chosen[name]]), name) for name in chosen]
    return write_features(tmp_path_factory.mktemp("taught") / "labels.geojson", points)


@pytest.fixture(scope="module")
def model(result, labels):
    return sbc_wsi.teach(result, labels.with_name("sizes.safetensors"), labels=labels, keep=True).path


@pytest.mark.parametrize("in_regions", [False, True])
def test_it_writes_what_a_run_with_that_model_writes(slide, model, tmp_path, monkeypatch, in_regions):
    monkeypatch.setattr(parquet, "ROW_GROUP", 40)
    monkeypatch.setattr(geojson, "ZIP_ABOVE", 10)
    regions = [feature(shapely.box(40, 40, 400, 400), "Tumor"), feature(shapely.box(300, 100, 500, 700), name="Edge")]
    options = {"block": 256, "roi": write_features(tmp_path / "roi.geojson", regions) if in_regions else None}
    copy = Path(shutil.copy(slide, tmp_path))
    old, run = (sbc_wsi.run(copy, tmp_path / name, model=m, **options) for name, m in (("old", "fast"), ("run", model)))
    copy.unlink()
    if in_regions:
        shutil.rmtree(old.path / "masks.ome.zarr")  # so that they are painted, not copied
    before = mark_of(old.path)

    new = sbc_wsi.classify(old, tmp_path / "new", model=model)
    assert (
        mark_of(old.path) == before and new.counts["Small"] and new.summary["uuid_prefix"] == old.summary["uuid_prefix"]
    )
    assert new.table.equals(run.table) and np.array_equal(new.embeddings, old.embeddings)
    for name in ("nuclei.geojson", "tissue.geojson", "masks.ome.zarr", "embeddings.parquet"):
        assert new.summary["marks"][name] == run.summary["marks"][name], name
    np.testing.assert_array_equal(mask(new, "classes"), mask(run, "classes"))
    differing = {key for key, value in new.summary.items() if run.summary.get(key) != value}
    assert differing <= {"finished", "timings", "marks", "crc32", "classified_from"}
    report = (new.path / "report.html").read_text("utf-8")
    assert "Small" in report and "the colour of its commonest class" in report and "Green: tissue" not in report


def test_a_cohort_keeps_its_order_columns_and_failures_and_one_bad_result_stops_no_other(cli, model, tmp_path):
    slides = [small_slide(tmp_path / f"{name}.tif", seed) for seed, name in enumerate(["z", "bad", "a"])]
    slides.append(write_slide(tmp_path / "glass.tif", np.full((300, 300, 3), 243, np.uint8)))
    outcomes = [Outcome(Job(s, s.stem, carried={"arm": s.stem}), r) for s, r in zip(slides, sbc_wsi.run(slides, "old"))]
    outcomes.insert(1, Outcome(Job(tmp_path / "lost.tif", "lost"), error=sbc_wsi.SlideError("no such file")))
    ledger = Ledger(tmp_path / "old", [outcome.job for outcome in outcomes], [])
    for outcome in outcomes:
        ledger.record(outcome)
    ledger.write_table()
    Path("old/bad/embeddings.parquet").write_text("damaged")

    said = cli("classify", "old", "--model", model, "-o", "new")
    table = pandas.read_csv("new/cohort.csv", keep_default_na=False)
    assert said.status == 1 and "Small" in said.out and Path("new/cohort.html").exists()
    assert table["name"].tolist() == ["z", "lost", "bad", "a", "glass"] and table["arm"][3] == "a"
    assert table["status"].tolist() == ["done", "failed", "failed", "done", "no tissue"]
    assert table["error"][1] == "no such file" and int(table["count_Small"][0]) == sbc_wsi.load("new/z").counts["Small"]
    assert sbc_wsi.load("new/glass").embeddings.shape == (0, 64)
    assert "done already" in cli("run", "z.tif", "--model", model, "-o", "new").err


def test_nothing_is_replaced_unasked(cli, result, model):
    shutil.copytree(result.path, "old/a")
    for out in ("old", "old/a", "old/a/more"):
        assert "choose another -o" in cli("classify", "old/a", "--model", model, "-o", out, "--overwrite").err
    assert cli("classify", "old", "--model", model, "-o", "new").status == 0
    assert "done already" in cli("classify", "old", "--model", model, "-o", "new").err
    assert "--overwrite" in cli("classify", "old", "--model", "fast", "-o", "new").err
    Path("new/a/nuclei.geojson").write_text("corrected")
    assert cli("classify", "old", "--model", "fast", "-o", "new", "--overwrite").status == 0
    assert sbc_wsi.load("new/a").table.equals(result.table)
    assert Path("new/a/nuclei.kept-1.geojson").read_text() == "corrected"


def test_another_networks_result_or_an_old_one_is_told_what_to_run(cli, result, slide):
    replace(load_model(), ranges={}).save(Path("other.safetensors"))
    said = cli("classify", result.path, "--model", "other.safetensors", "-o", "new")
    assert said.status == 1 and "another network" in said.err
    assert f"sbc-wsi run {slide} -o new --model other.safetensors" in said.err
    old = Path(__file__).parents[1] / "results/format-1/drawing"
    with pytest.raises(sbc_wsi.ResultError, match=r"0\.1\.0.*sbc-wsi run drawing\.tif -o new$"):
        sbc_wsi.classify(old, "new", model="fast")
    assert not Path("new").exists()


def test_neither_command_imports_torch(result, labels, tmp_path):
    script = f"""
import sys
from sbc_wsi.cli import invoke
assert not invoke(["teach", {str(result.path)!r}, "--labels", {str(labels)!r}, "-o", "model"])
assert not invoke(["classify", {str(result.path)!r}, "--model", "model", "-o", "new"])
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
