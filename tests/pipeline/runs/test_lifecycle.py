import importlib.util
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import shapely
from helpers import feature, load_as_qupath, small_slide, write_features

import sbc_wsi
from sbc_model.inference import predictor
from sbc_model.model import load_model
from sbc_model.support.locate import find_model
from sbc_wsi.runs import slide_run
from sbc_wsi.runs.workspace import Workspace
from sbc_wsi.stages.block_store import BlockStore
from sbc_wsi.viewer.opening import serve


@pytest.fixture
def done(cli, tmp_path):
    assert cli("run", small_slide(tmp_path / "a.tif")).status == 0
    return Path("results/a/nuclei.geojson")


def test_the_same_is_skipped_even_when_touched(cli, done):
    done.write_text("corrected")
    Path("a.tif").touch()
    said = cli("run", "a.tif")
    assert said.status == 0 and "done already" in said.err and done.read_text() == "corrected"


@pytest.mark.parametrize("change", ["slide", "mpp", "roi", "model", "no summary"])
def test_another_is_refused_until_overwritten(cli, done, change):
    before, options = done.read_bytes(), []
    Path("results/a/notes.txt").write_text("mine")
    if change == "slide":
        stat = Path("a.tif").stat()
        os.utime(small_slide(Path("a.tif"), seed=1), ns=(stat.st_atime_ns, stat.st_mtime_ns))
    elif change == "model":
        model = importlib.import_module("sbc_model.model").load_model()
        model.weights["class_head.bias"][0] += 1
        model.save(Path("other.safetensors"))
        options = ["--model", "other.safetensors"]
    elif change == "no summary":
        Path("results/a/summary.json").unlink()
    else:
        options = [
            f"--{change}",
            0.3 if change == "mpp" else write_features(Path("r.json"), [feature(shapely.box(0, 0, 99, 99))]),
        ]
    said = cli("run", "a.tif", *options)
    assert said.status == 1 and "--overwrite" in said.err and done.read_bytes() == before
    assert cli("run", "a.tif", *options, "--overwrite").status == 0
    assert (done.read_bytes() == before) == (change == "no summary")
    assert Path("results/a/notes.txt").read_text() == "mine"


def test_the_old_stays_until_the_new_is_complete_and_blocks_are_never_mixed(cli, done, monkeypatch):
    before = done.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(slide_run, "write_report", lambda *_: 1 / 0)
        assert cli("run", "a.tif", "--mpp", 0.3, "--overwrite").status == 1
    assert done.read_bytes() == before and sbc_wsi.load(done).summary["scale"]["mpp_x"] == 0.25
    assert cli("run", "a.tif", "--mpp", 0.4, "--overwrite").status == 0
    assert sbc_wsi.load(done).summary["blocks"]["resumed"] == 0


@pytest.mark.parametrize("moves", range(12))
def test_a_kill_while_the_files_move_in_is_made_good(cli, done, monkeypatch, moves):
    replace, move_in, left = Path.replace, Workspace._move_in, iter(range(moves))
    Path("results/a/report.html").write_text("mine")

    def dying(workspace):
        patch.setattr(Path, "replace", lambda *paths: (next(left), replace(*paths)))
        move_in(workspace)

    with monkeypatch.context() as patch:
        patch.setattr(Workspace, "_move_in", dying)
        assert cli("run", "a.tif", "--mpp", 0.3, "--overwrite").status == 1
    assert "done already" in cli("run", "a.tif", "--mpp", 0.3).err
    assert len(load_as_qupath(done.read_text())) == len(sbc_wsi.load(done).table)
    assert [file.read_text() for file in done.parent.glob("*.kept-*")] == ["mine"]


def test_a_newer_format_is_named(done):
    Path("results/a/summary.json").write_text('{"format_version": 99}')
    with pytest.raises(sbc_wsi.ResultError, match="newer"):
        sbc_wsi.load("results/a")


def test_an_interrupted_run_goes_on_to_the_same_bytes(slide, tmp_path, monkeypatch):
    whole = sbc_wsi.run(slide, tmp_path / "whole", block=512)
    save = BlockStore.save_durably
    with monkeypatch.context() as patch, pytest.raises(sbc_wsi.SlideError):
        patch.setattr(BlockStore, "save_durably", lambda self, n, table: save(self, n, table) if n < 4 else 1 / 0)
        sbc_wsi.run(slide, tmp_path, block=512)
    resumed = sbc_wsi.run(slide, tmp_path, block=512)
    assert resumed.summary["blocks"] == {"total": 9, "resumed": 4} and resumed.counts == whole.counts
    assert (resumed.path / "nuclei.geojson").read_bytes() == (whole.path / "nuclei.geojson").read_bytes()


def test_overwriting_keeps_what_the_user_changed_and_skips_what_would_be_the_same(cli, done):
    ours = done.read_bytes()
    assert "done already" in cli("run", "a.tif", "--overwrite").err
    for number in (1, 2):
        corrected = ours.replace(b'"Nucleus ID":1,', b'"Nucleus ID":%d,' % (number + 1))
        done.write_bytes(corrected)
        kept = done.with_name(f"nuclei.kept-{number}.geojson")
        assert str(kept) in cli("run", "a.tif", "--overwrite").err
        assert kept.read_bytes() == corrected and done.read_bytes() == ours
    assert cli("run", "a.tif", "--overwrite", "--mpp", 0.3).status == 0
    assert len(list(done.parent.glob("*.kept-*"))) == 2


def test_what_the_viewer_saved_outlives_every_rerun(cli, done):
    labels = write_features(done.with_name("labels.geojson"), [feature(shapely.box(0, 0, 99, 99), "Tumor")])
    model = Path(shutil.copy(find_model("fast"), done.with_name("model.safetensors")))
    saved = labels.read_bytes(), model.read_bytes()
    assert "done already" in cli("run", "a.tif").err
    assert cli("run", "a.tif", "--model", model, "--roi", labels, "--overwrite").status == 0
    for name in (*sbc_wsi.load(done).summary["files"], "summary.json"):
        shutil.move(done.with_name(name), name)
    assert cli("run", "a.tif").status == 0
    assert (labels.read_bytes(), model.read_bytes()) == saved


def test_regions_are_never_replaced_by_the_result(cli, done):
    said = cli("run", "a.tif", "--roi", "results/a/tissue.geojson", "--overwrite")
    assert said.status == 1 and "a copy" in said.err


def test_a_file_that_is_cut_short_is_not_done(cli, done):
    for name in (*sbc_wsi.load(done).summary["files"], "summary.json"):
        file = done.with_name(name) / "instances/0/c/0/0" if name.endswith(".zarr") else done.with_name(name)
        whole = file.read_bytes()
        for size in (0, len(whole) // 2, len(whole) - 4):
            file.write_bytes(whole[:size])
            said = cli("run", "a.tif")
            assert said.status == 1 and name in said.err, (name, size)
        file.write_bytes(whole)


def test_another_number_format_gives_other_uuids(cli, done, monkeypatch):
    first = sbc_wsi.load(done).summary
    other = "bfloat16" if first["device"]["precision"] == "float32" else "float32"
    monkeypatch.setattr(predictor, "cpu_precision", lambda *_: other)
    assert sbc_wsi.run("a.tif", overwrite=True).summary["uuid_prefix"] != first["uuid_prefix"]


def test_a_result_names_no_folder_but_the_slides_in_its_summary(tmp_path):
    secret = tmp_path / "Jane Doe"
    slide = small_slide(secret / "a.tif")
    roi = write_features(secret / "r.json", [feature(shapely.box(0, 0, 99, 99))])
    result = sbc_wsi.run(slide, tmp_path, roi=roi, model=shutil.copy(find_model("fast"), secret))
    assert "Jane" not in (result.path / "report.html").read_text("utf-8")
    assert result.summary["slide"].pop("path") == str(slide) and "Jane" not in str(result.summary)


def test_the_viewer_takes_only_the_same_slide(done):
    result = sbc_wsi.load(done)
    with serve(result, Path(shutil.copy("a.tif", "moved.tif"))) as server:
        assert server.url
    with pytest.raises(sbc_wsi.ResultError, match="not the slide"), serve(result, small_slide(Path("b.tif"), seed=1)):
        pass


def test_a_typed_name_means_the_users_own_model_and_the_default_the_bundled(cli, done):
    Path("fast").mkdir()
    shutil.copy(Path(__file__).parents[1] / "results/format-1/model.safetensors", "fast")
    assert list(sbc_wsi.run("a.tif", "own", model="fast").counts) == ["Round", "Spindle"]
    assert "Spindle" in cli("info", "fast").out and "done already" in cli("run", "a.tif").err
    with pytest.raises(sbc_wsi.UsageError, match="needs --roi"):
        sbc_wsi.run("a.tif", roi_classes=["Tumor"])


def test_a_model_that_cannot_start_stops_the_run_with_one_message_and_leaves_nothing(cli, tmp_path):
    replace(load_model(), weights={}).save(tmp_path / "hollow.safetensors")
    slides = [small_slide(tmp_path / name) for name in ("a.tif", "b.tif")]
    status, _, err = cli("run", *slides, "--model", "hollow.safetensors")
    assert status == 2 and err.count("damaged") == 1 and not (tmp_path / "results").exists()
