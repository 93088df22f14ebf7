import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas
import pytest
from helpers import COMMAND, ROOT, small_slide
from layouts import half_tumour, read_rows, write_regions
from shapely import box

import sbc_wsi
from sbc_wsi.results.roster import Member, write_roster

FEATURES = Path("out/features.csv")


def strip(width):
    return box(0, 0, width, 400), "Tumor"


def test_one_bad_result_stops_no_other(cli):
    for name in "abcd":
        half_tumour(Path("in", name), warnings=[{"code": "focus", "message": "Blurred."}])
    Path("in/b/nuclei.parquet").write_bytes(b"PAR1")
    Path("in/c/summary.json").write_text("{")
    said = cli("analyse", "in", "-o", "out")
    rows = read_rows(FEATURES)
    assert said.status == 1 and "2 of 4 analysed" in said.err and "Warning: a: Blurred." in said.err
    assert [row["status"] for row in rows] == ["done", "failed", "failed", "done"]
    assert "damaged" in rows[1]["error"] and rows[1]["area_mm2_tumour"] == "" and "Error: b: " in said.err
    assert (rows[3]["warnings"], rows[3]["format_version"]) == ("focus", "1")


def test_a_users_own_classes(cli):
    half_tumour(Path("in/a"), "Carcinoma", "Stroma")
    said = cli("analyse", "in", "-o", "out")
    (row,) = read_rows(FEATURES)
    assert said.status == 0 and "there are: Carcinoma, Stroma" in said.err and "--tumour" in row["notes"]
    assert row["area_mm2_tumour"] == row["tumour_cell_fraction"] == "" and row["count_Stroma_tissue"] == "320"

    assert cli("analyse", "in", "-o", "out", "--tumour", "carcinoma").status == 0
    written = FEATURES.read_bytes()
    assert float(read_rows(FEATURES)[0]["area_mm2_tumour"]) == pytest.approx(0.2, rel=0.01)

    said = cli("analyse", "in", "-o", "out", "--tumour", "Carcinma")
    assert said.status == 2 and said.err.count("there are: Carcinoma, Stroma") == 1 and FEATURES.read_bytes() == written

    half_tumour(Path("in/b"))
    said = cli("analyse", "in", "-o", "out", "--tumour", "Carcinoma")
    assert said.status == 1 and "b: the result has no class 'Carcinoma' (there are: Neoplastic, Inflam" in said.err


@pytest.mark.parametrize("roi", ["drawn", "list.csv"])
def test_each_slide_gets_its_own_regions(cli, roi):
    for name in ("a", "case/b", "c"):
        half_tumour(Path("in", name))
    write_regions(Path("drawn/A.geojson"), strip(100))
    write_regions(Path("drawn/b.svs.json"), strip(200))
    Path("list.csv").write_text(
        "My study\nSlide;ROI\nscans/a.svs;drawn/A.geojson\n\nb.svs;drawn\\b.svs.json\nc.svs;NA\n"
    )
    said = cli("analyse", "in", "-o", "out", "--roi", roi)
    rows = {row["name"]: (row["tumour_from"], row["area_mm2_region_Tumor"]) for row in read_rows(FEATURES)}
    assert rows == {"a": ("drawn", "0.04"), "case/b": ("drawn", "0.08"), "c": ("density", "")}
    assert said.status == 0 and "define the tumour differently (drawn: 2, density: 1)" in said.err


def test_regions_that_may_be_another_slides_are_refused(cli):
    half_tumour(Path("in/one/a"))
    half_tumour(Path("in/two/a"), slide={"path": "/other/a.svs", "width": 2000, "height": 800})
    write_regions(Path("drawn/b.geojson"), (box(5000, 0, 6000, 400), "Tumor"))
    assert "regions for none of the results" in cli("analyse", "in", "-o", "out", "--roi", "drawn").err
    assert "off the slide" in cli("analyse", "in/two/a", "-o", "out", "--roi", "drawn/b.geojson").err
    write_regions(Path("drawn/a.geojson"), strip(100))
    assert "could belong to several slides" in cli("analyse", "in", "-o", "out", "--roi", "drawn").err
    assert not Path("out").exists()
    assert "applied to every result" in cli("analyse", "in", "-o", "out", "--roi", "drawn/a.geojson").err


def test_the_regions_that_the_run_was_given(cli):
    regions = (box(0, 0, 40, 75), "Tumor"), (box(40, 0, 90, 75), "Stroma")
    roi = write_regions(Path("drawn/areas.geojson"), *regions, mpp=0.25)
    result = sbc_wsi.run(small_slide(Path("a.tif")), "in", roi=roi)
    roi.unlink()
    assert cli("analyse", "in", "-o", "out").status == 0
    (row,), (tumour, stroma) = read_rows(FEATURES), result.summary["regions"]
    assert (row["tumour_from"], row["regions"]) == ("drawn", "areas.geojson")
    assert int(row["nuclei_tumour"]) == tumour["nuclei"] > 0 and int(row["nuclei_region_Stroma"]) == stroma["nuclei"]
    cli("export", result.path, "-o", "a.csv")
    assert [row["region"] for row in read_rows(Path("a.csv"))].count("Stroma") == stroma["nuclei"]


def test_a_name_that_is_not_utf_8(cli):
    half_tumour(Path("in/a")).rename(os.fsdecode(b"in/caf\xe9"))
    assert cli("analyse", "in", "-o", "out").status == 0 and read_rows(FEATURES)[0]["name"] == "caf?"


def test_the_cohorts_columns_come_along_as_text(cli):
    half_tumour(Path("in/=a"), other="@x")
    Path("in/.cohort").mkdir()
    write_roster(Path("in"), [Member("a.svs", "=a", {"Grade": "=1+1", "status": "alive", "Stage": "Ⅱ"}, [])])
    assert cli("analyse", "in/=a", "-o", "out").status == 0
    (row,) = read_rows(FEATURES)
    assert list(row.items())[:4] == [("name", "'=a"), ("Grade", "'=1+1"), ("listed_status", "alive"), ("Stage", "Ⅱ")]
    assert not any(row["definition"].startswith("@") for row in read_rows(Path("out/definitions.csv")))


def test_running_again_replaces_only_its_own_files(cli):
    half_tumour(Path("in/a"))
    assert cli("analyse", "in", "-o", "out").status == cli("analyse", "in", "-o", "out", "--margin", 50).status == 0
    assert read_rows(FEATURES)[0]["margin_um"] == "50" and not list(Path("out").rglob("*kept*"))

    for edited in FEATURES, Path("out/a/compartments.geojson"):
        edited.write_text("mine")
    assert "kept as" in cli("analyse", "in", "-o", "out").err
    assert [path.read_text() for path in Path("out").rglob("*.kept-1.*")] == ["mine"] * 2

    for theirs in Path("one/features.csv"), Path("two/a/context.parquet"):
        theirs.parent.mkdir(parents=True)
        theirs.write_text("mine")
        said = cli("analyse", "in", "-o", theirs.parts[0])
        assert said.status == 1 and "not written by sbc-wsi" in said.err and theirs.read_text() == "mine"

    assert cli("analyse", "in", "-o", "in").status == cli("analyse", "in", "-o", "in").status == 0


def test_mistakes(cli):
    half_tumour(Path("one/a"))
    half_tumour(Path("two/a"))
    assert "both called 'a'" in cli("analyse", "one", "two", "-o", "out").err
    assert "neither a result nor" in cli("analyse", "nowhere", "-o", "out").err
    assert "no such file" in cli("analyse", "one", "-o", "out", "--roi", "x.json").err
    for margin in "-1", "nan", "1e9":
        assert cli("analyse", "one", "-o", "out", "--margin", margin).status == 2
    assert not Path("out").exists()


def test_a_result_of_format_1_gives_all_but_the_compartments_areas(cli):
    shutil.copytree(ROOT / "tests/pipeline/results/format-1/drawing", "old")
    summary = json.loads(Path("old/summary.json").read_text())
    Path("old/summary.json").write_text(json.dumps(summary | {"columns": {"arm": "B"}}))
    roi = write_regions(Path("roi.json"), (box(0, 0, 100, 50), "Tumor"), mpp=0.25)
    said = cli("analyse", "old", "-o", "out", "--roi", roi)
    (row,) = read_rows(FEATURES)
    assert said.status == 0 and "no tissue.geojson" in said.err and "no tissue.geojson" in row["notes"]
    assert (row["arm"], row["area_mm2_tissue"], row["count_Round_tissue"]) == ("B", "0.01375", "18")
    assert row["area_mm2_tumour"] == row["density_Round_tumour_per_mm2"] == row["area_mm2_region_Tumor"] == ""
    assert int(row["nuclei_tumour"]) == (sbc_wsi.load("old").table["centroid_x_px"] < 400).sum() > 0
    assert float(row["median_nearest_um_Round_to_Spindle"]) > 0

    Path("old/summary.json").write_text(json.dumps(summary | {"settings": summary["settings"] | {"roi": "roi.json"}}))
    assert "does not hold their outlines" in cli("analyse", "old", "-o", "out").err


def test_without_an_outline_the_glass_is_still_no_edge(tmp_path):
    (half_tumour(tmp_path / "a") / "tissue.geojson").unlink()
    row = sbc_wsi.analyse(tmp_path / "a", tmp_path / "out").iloc[0]
    assert (row["nuclei_tumour"], row["nuclei_margin"], row["nuclei_rest"]) == (500, 64, 256)
    assert pandas.read_parquet(tmp_path / "out/a/context.parquet")["tumour_edge_um"].min() < -480


def test_it_needs_no_torch(tmp_path):
    arguments = ["analyse", half_tumour(tmp_path / "a"), "-o", tmp_path / "out"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0 and "scipy" in done.stderr and " torch" not in done.stderr
