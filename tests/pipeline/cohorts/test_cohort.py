import csv
import json
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster
from helpers import small_slide, write_slide
from hypothesis import given
from hypothesis import strategies as st

import sbc_wsi
from sbc_wsi.cohorts import dispatch
from sbc_wsi.cohorts.discovery import find_jobs, in_shard
from sbc_wsi.pages.cohort import outliers
from sbc_wsi.runs.job import Job
from sbc_wsi.settings import Settings


def table(out="out"):
    with Path(out, "cohort.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["name"]: row for row in csv.DictReader(file)}


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.fixture(scope="module")
def scheduler():
    """A running cluster, whose workers are threads of this process."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **options) as cluster:
        yield ["--cluster", cluster.scheduler_address]


def test_folders_are_searched_in_depth(tmp_path):
    touch(tmp_path, "a.SVS", "x/a.svs", "x/y/é b.ome.tiff", "case.1.tif", "case.2.tif", "._a.svs", "notes.txt")
    touch(
        tmp_path,
        "m.mrxs",
        "m/Data0.dat",
        "m/thumb.jpg",
        "z.ome.zarr/0/0.png",
        "h_1.jpg",
        "results/a/masks.ome.zarr/zarr.json",
    )
    (tmp_path / "h.vms").write_text("[Virtual Microscope Specimen]\nImageFile=h_1.jpg\n")
    (tmp_path / "x/loop").symlink_to(tmp_path)
    jobs = find_jobs([tmp_path], Settings())
    assert sorted(job.name for job in jobs) == ["a", "case.1", "case.2", "h", "m", "x/a", "x/y/é b", "z"]
    assert not any(job.refusal for job in jobs)


def test_a_dicom_series_counts_once(data, tmp_path):
    for name, source in {"a": "sm_image", "b": "sm_image", "c": "multi_frame_jpeg_camelyon_challenge_image"}.items():
        shutil.copy(data / f"slides/{source}.dcm", tmp_path / f"{name}.dcm")
    assert [job.name for job in find_jobs([tmp_path], Settings())] == ["a", "c"]


@pytest.mark.parametrize(
    "text",
    [
        "slide,mpp,Arm\nx/a.tif,0.5,Müller\nb.tif,,2\n",
        "\ufeffSlide;MPP;Arm\r\nx\\a.tif;0,5;Müller\r\n;;\r\nb.tif;NA;2\r\n",
        'Our cohort,,\n\n"Arm" , SLIDE ,mpp,\nMüller, x/a.tif ,"0,5",\n\n2,b.tif\n',
        "sep=\t\nslide\tmpp\tArm\rx/a.tif\t0.50\tMüller\rb.tif\t\t2",
    ],
)
def test_lists_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "list.CSV").write_bytes(text.encode())
    assert find_jobs([tmp_path / "list.CSV"], Settings()) == [
        Job(tmp_path / "x/a.tif", "a", 0.5, carried={"Arm": "Müller"}),
        Job(tmp_path / "b.tif", "b", carried={"Arm": "2"}),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"file\na.tif", "no header row"),
        ("slide\né.tif".encode("cp1252"), "CSV UTF-8"),
        (b"slide\na,b.tif", "line 2"),
        (b"slide,Slide\n", "two columns"),
    ],
)
def test_an_unreadable_list_names_the_cause(tmp_path, content, cause):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(sbc_wsi.UsageError, match=cause):
        find_jobs([tmp_path / "list.csv"], Settings())


def test_a_bad_row_refuses_only_its_slide(tmp_path):
    (tmp_path / "l.csv").write_text(
        "slide,name,mpp\na.tif,../up,\nb.tif,/abs,\nc.tif,,40x\nd.tif,,40\n,e,\nf.tif,site/f,\n"
    )
    jobs = find_jobs([tmp_path / "l.csv"], Settings())
    assert [f"line {line}" in (job.refusal or "") for line, job in enumerate(jobs, 2)] == [True] * 5 + [False]


@given(st.text(st.characters(codec="utf-8"), min_size=1), st.integers(1, 20), st.sampled_from([0, 1]))
def test_every_slide_is_in_exactly_one_shard(name, count, first):
    assert sum(in_shard(Job(Path(), name), (index, count)) for index in range(first, first + count)) == 1


def test_a_cohort_on_local_workers(cli, tmp_path):
    small_slide(tmp_path / "x/a.tif")
    small_slide(tmp_path / "y/a.tif", seed=1, mpp=None)
    write_slide(tmp_path / "glass.tif", np.full((300, 300, 3), 240, np.uint8))
    (tmp_path / "broken.svs").write_text("junk")
    rows = ["slide,name,note,status", "x/a.tif,,=1+1,-3", "y/a.tif,<b>é</b>,,", "glass.tif,,,", "broken.svs,,,"]
    (tmp_path / "list.csv").write_text("\n".join(rows), "utf-8")
    assert cli("cohort", "list.csv", "-o", "out", "--mpp", 0.5).status == 1
    rows = table()
    assert [row["status"] for row in rows.values()] == ["done", "done", "no tissue", "failed"]
    assert (rows["a"]["note"], rows["a"]["listed_status"]) == ("'=1+1", "-3") and "not a slide" in rows["broken"][
        "error"
    ]
    own, filled = sbc_wsi.load("out/a"), sbc_wsi.load("out/<b>é</b>")
    assert (own.summary["scale"]["mpp_x"], filled.summary["scale"]["mpp_x"]) == (0.25, 0.5)
    assert int(rows["a"]["count_Inflammatory"]) == own.counts["Inflammatory"] > 0
    assert "<b>é" not in Path("out/cohort.html").read_text("utf-8")
    assert "done already" in cli("run", "x/a.tif", "-o", "out").err


def test_shards_make_one_table_in_any_order_and_load_the_model_once(cli, tmp_path, scheduler):
    for index in range(6):
        small_slide(tmp_path / f"slides/{index}.tif")
    dispatch._predictor.cache_clear()
    statuses = []
    for shard in ("2/3", "0/3", "1/3"):
        assert cli("cohort", "slides", "-o", "out", "--shard", shard, *scheduler).status == 0
        statuses.append({row["status"] for row in table().values()})
    assert "pending" in statuses[0] and statuses[-1] == {"done"} and len(table()) == 6
    assert dispatch._predictor.cache_info().misses == 1


def test_large_slides_go_first(cli, slide, tmp_path, scheduler):
    said = cli(
        "cohort", small_slide(tmp_path / "a.tif"), slide, small_slide(tmp_path / "z.tif"), "-o", "out", *scheduler
    )
    assert f"[1/3] {slide}" in said.err


def test_dask_samples_no_stacks_while_slides_run(cli, tmp_path, scheduler, monkeypatch):
    """On Python 3.11, a sample that meets a new thread and the garbage collector freezes the worker."""
    command = ["cohort", small_slide(tmp_path / "a.tif"), *scheduler]
    assert cli(*command, "-o", "first").status == 0
    samples, sample = [], sys._current_frames
    monkeypatch.setattr(sys, "_current_frames", lambda: samples.append(threading.current_thread().name) or sample())
    assert cli(*command, "-o", "again").status == 0
    assert set(samples) <= {"Profile"}  # from Python 3.12 on, that thread watches the event loop


def test_a_dry_run_lists_and_writes_nothing(cli, tmp_path):
    sbc_wsi.run(small_slide(tmp_path / "slides/old.tif"), "out")
    small_slide(tmp_path / "slides/new.tif")
    small_slide(tmp_path / "slides/unscaled.tif", mpp=None)
    said = cli("cohort", "slides", "-o", "out", "--dry-run")
    plans = {line.split()[0]: line for line in said.out.splitlines()}
    assert "would run" in plans["new"] and "done" in plans["old"] and "--mpp" in plans["unscaled"]
    assert said.status == 1 and [path.name for path in Path("out").iterdir()] == ["old"]


def test_outliers():
    slides = [{"nuclei": 1000, "tissue_area_mm2": 1, "counts": {"A": a}} for a in (100, 110, 90, 105, 95, 700)]
    slides[0]["tissue_area_mm2"] = 30
    assert outliers(slides, ["A"]) == [["low density of nuclei"], [], [], [], [], ["high share of A"]]


@pytest.fixture
def finished(cli, tmp_path, scheduler):
    """A cohort from a list, in `out`."""
    for name in "ab":
        small_slide(tmp_path / f"{name}.tif")
    Path("list.csv").write_text("slide,patient\na.tif,Jane\nb.tif,John\nlost.tif,Joe\n")
    assert cli("cohort", "list.csv", "-o", "out", *scheduler).status == 1
    return table()


def test_a_subset_or_a_mistake_keeps_the_other_rows(cli, finished, scheduler):
    assert cli("cohort", "list.csv", "-o", "out", "--cluster", "slrum").status == 2 and table() == finished
    assert cli("cohort", "b.tif", "-o", "out", *scheduler).status == 0 and table() == finished
    Path("list.csv").write_text("slide,patient\nb.tif,Jim\n")
    assert cli("cohort", "list.csv", "-o", "out", *scheduler).status == 0
    assert {name: row["patient"] for name, row in table().items()} == {"a": "Jane", "b": "Jim"}


def test_a_subset_keeps_its_names_and_other_settings_take_no_figures(cli, tmp_path, scheduler):
    slide = small_slide(tmp_path / "slides/x/a.tif")
    assert cli("cohort", "slides", "-o", "out", *scheduler).status == 0
    before = table()
    assert "done already" in cli("cohort", slide, "-o", "out", *scheduler).err and table() == before
    Path("other.yaml").write_text("block: 512")
    assert cli("cohort", "slides", "-o", "out", "--config", "other.yaml", *scheduler).status == 1
    assert "another block" in table()["x/a"]["error"] and table()["x/a"] | {"error": ""} == before["x/a"]


def test_a_folder_with_no_records_as_release_0_1_0_left_it(cli, finished, scheduler):
    for name in ("roster", "written"):
        Path("out/.cohort", name).unlink()
    assert cli("cohort", "b.tif", "-o", "out", *scheduler).status == 0
    assert [(row["status"], row["patient"]) for row in table().values()] == [
        (row["status"], row["patient"]) for row in finished.values()
    ]
    assert not list(Path("out").glob("*.kept-*"))


def test_what_is_passed_on_has_no_listed_column_and_no_folder(finished, tmp_path):
    assert "Jane" not in Path("out/a/summary.json").read_text()
    assert "lost" in (page := Path("out/cohort.html").read_text("utf-8")) and str(tmp_path) not in page


def test_the_table_never_replaces_a_file_of_the_users(cli, finished, scheduler):
    Path("r").mkdir()
    Path("r/cohort.csv").write_text("slide\n../a.tif\n")
    assert cli("cohort", "r/cohort.csv", "-o", "r", "--overwrite").status == 2
    assert cli("cohort", "a.tif", "-o", "r").status == 1
    assert Path("r/cohort.csv").read_text() == "slide\n../a.tif\n"
    Path("out/cohort.csv").write_text("my notes")
    assert "cohort.kept-1.csv" in cli("cohort", "a.tif", "-o", "out", *scheduler).err
    assert Path("out/cohort.kept-1.csv").read_text() == "my notes" and table() == finished


def test_results_that_were_made_differently_are_marked(cli, finished, scheduler, tmp_path):
    summary = json.loads(Path("out/a/summary.json").read_text())
    summary["device"]["precision"] = "float16"
    Path("out/a/summary.json").write_text(json.dumps(summary))
    said = cli("cohort", small_slide(tmp_path / "c.tif"), "-o", "out", *scheduler)
    assert "mixes" in said.err and table()["a"]["precision"] == "float16"
    assert [name for name, row in table().items() if "mixed" in row["warnings"]] == ["a"]
