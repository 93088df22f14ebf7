import csv
import json
import sys
from pathlib import Path

import pytest
import shapely
from helpers import centroids, feature, load_as_qupath, write_features
from layouts import read_rows, write_regions, write_result


def test_everything_is_the_same_geojson(cli, result):
    assert cli("export", result.path, "-o", "all.geojson").status == 0
    assert Path("all.geojson").read_bytes() == (result.path / "nuclei.geojson").read_bytes()
    assert cli("export", result.path, "-o", "all.geojson").status == 1
    assert cli("export", result.path, "-o", result.path / "nuclei.geojson", "--overwrite").status == 2


def test_a_class_in_a_region(cli, result):
    area = shapely.Point(600, 500).buffer(400)
    roi = write_features(Path("roi.json"), [feature(area)])
    for name in ("part.geojson", "part.CSV"):
        assert cli("export", result.path, "-o", name, "--roi", roi, "--class", "inflammatory").status == 0
    expected = result.table[shapely.contains_xy(area, *centroids(result).T) & (result.table["class"] == "Inflammatory")]
    features = json.loads(Path("part.geojson").read_text())["features"]
    rows = list(csv.DictReader(Path("part.CSV").read_text().splitlines()))
    assert len(expected) == len(load_as_qupath(Path("part.geojson").read_text())) > 0
    assert (
        [f["properties"]["measurements"]["Nucleus ID"] for f in features]
        == [int(r["id"]) for r in rows]
        == list(expected["id"])
    )
    assert [float(row["centroid_x_px"]) for row in rows] == pytest.approx(list(expected["centroid_x_px"]), abs=0.01)


def test_a_csv_keeps_its_columns_and_gains_um_and_regions(cli, result):
    cli("export", result.path, "-o", "real.csv")
    released = [name for name in result.table if name != "geometry"]
    assert list(read_rows(Path("real.csv"))[0]) == [
        *released,
        "centroid_x_um",
        "centroid_y_um",
        "region",
        "region_name",
    ]

    mpp = 0.25, 0.5
    write_result(Path("a"), shapely.box(0, 0, 400, 100), {"A": [(50, 10), (150, 20), (250, 30), (350, 40)]}, mpp)
    regions = (shapely.box(0, 0, 200, 100), "Tumor", "=left"), (shapely.box(100, 0, 300, 100), "Stroma")
    assert cli("export", "a", "-o", "a.csv", "--roi", write_regions(Path("roi.json"), *regions, mpp=mpp)).status == 0
    assert [list(row.values())[-4:] for row in read_rows(Path("a.csv"))] == [
        ["50", "10", "Tumor", "'=left"],
        ["150", "20", "Stroma; Tumor", "'=left"],
        ["250", "30", "Stroma", ""],
    ]


def test_mistakes(cli, result):
    assert "only for a .h5ad" in cli("export", result.path, "-o", "a.csv", "--margin", 50).err
    assert "Neoplastic" in cli("export", result.path, "-o", "a.csv", "--class", "Tumour").err
    assert ".geojson" in cli("export", result.path, "-o", "a.xlsx").err
    assert "not a result" in cli("export", ".", "-o", "a.csv").err


def test_without_the_extra_the_message_gives_the_install_command(cli, result, monkeypatch):
    monkeypatch.setitem(sys.modules, "tiatoolbox", None)
    Path("a.jp2").write_bytes(b"\0\0\0\x0cjP  \r\n\x87\n")
    for said in cli("export", result.path, "-o", "a.db"), cli("run", "a.jp2"):
        assert said.status == 1 and "pip install '.[tia]'" in said.err
    monkeypatch.setitem(sys.modules, "anndata", None)
    assert "pip install '.[anndata]'" in cli("export", result.path, "-o", "a.h5ad").err
    assert not Path("a.db").exists() and not Path("a.h5ad").exists()
