import json

import geojson
import numpy as np
import pandas
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import lattice, scattered, write_regions, write_result
from shapely import box
from shapely.geometry import shape

import sbc_wsi
from sbc_wsi.analysis.compartments import COMPARTMENTS, divide


def areas(row):
    return [row[f"area_mm2_{name}"] for name in COMPARTMENTS]


@pytest.mark.parametrize("mpp", [(0.5, 0.5), (0.25, 0.5)])
def test_a_drawn_tumour_that_overhangs_tissue_with_holes(analysed, mpp):
    holes = box(100, 100, 200, 200) | box(450, 500, 550, 600) | box(800, 800, 900, 850)
    tissue = box(0, 0, 1000, 1000) - holes
    nuclei = {"Inflammatory": [(5, 500), (150, 150), (390, 995), (430, 20), (499, 300), (501, 300), (1004, 300)]}
    row, context = analysed(tissue, nuclei, [(box(-50, -50, 400, 1050), "Tumor")], mpp)

    assert areas(row) == pytest.approx([0.4 - 0.01, 0.1 - 0.005, 0.5 - 0.005 - 0.005], abs=1e-9)
    assert row["area_mm2_tissue"] == pytest.approx(0.975) and row["tumour_from"] == "drawn"
    assert list(context["compartment"]) == ["tumour"] * 3 + ["margin"] * 2 + ["rest"] * 2
    assert list(context["tumour_edge_um"]) == pytest.approx([-395, -250, -10, 30, 99, 101, 604])
    assert context[["centroid_x_um", "centroid_y_um"]].to_numpy() == pytest.approx(np.array(nuclei["Inflammatory"]))
    assert row["density_Inflammatory_margin_per_mm2"] == pytest.approx(2 / 0.095)


@pytest.mark.parametrize("margin", [0, 50, 250])
def test_the_margin_of_a_square_has_round_corners(analysed, margin):
    regions = [(box(300, 300, 700, 700), "Tumor")]
    row, context = analysed(box(0, 0, 1000, 1000), {"A": [(730, 740)]}, regions, margin=margin)
    assert row["area_mm2_margin"] == pytest.approx((1600 * margin + np.pi * margin**2) / 1e6, rel=1e-3)
    assert context["tumour_edge_um"][0] == pytest.approx(50) and row["nuclei_margin"] == (margin >= 50)


def test_a_margin_does_not_jump_to_another_fragment(analysed):
    tissue = box(0, 0, 500, 500) | box(0, 530, 500, 1000)
    row, context = analysed(tissue, {"A": [(250, 490), (250, 540), (250, 525)]}, [(box(0, 0, 200, 500), "Tumor")])
    assert areas(row) == pytest.approx([0.1, 0.05, 0.1 + 0.235])
    assert list(context["compartment"]) == ["margin", "rest", "rest"]
    assert list(context["tumour_edge_um"].isna()) == [False, True, True]


def test_tissue_that_was_cut_to_the_tumour_has_no_edge_and_no_slivers(analysed):
    tumour = shapely.Point(500.123, 500.456).buffer(400)
    row, context = analysed(tumour, {"A": scattered(tumour, 1000)}, [(tumour, "Tumor")])
    assert areas(row) == [row["area_mm2_tissue"], 0, 0]
    assert np.isnan(row["density_A_rest_per_mm2"]) and context["tumour_edge_um"].isna().all()
    assert set(context["compartment"]) == {"tumour"}


def test_what_is_drawn_as_ignored_is_left_out_like_glass(analysed):
    regions = [(box(0, 0, 500, 1000), "Tumor"), (box(100, 100, 300, 300), "Ignore*")]
    nuclei = {"Neoplastic": lattice(0, 0, 1000, 1000, 100)}
    row, context = analysed(box(0, 0, 1000, 1000), nuclei, regions)
    assert areas(row) == pytest.approx([0.46, 0.1, 0.4]) and row["area_mm2_ignored"] == pytest.approx(0.04)
    assert (row["nuclei_tissue"], row["nuclei_tumour"], len(context)) == (96, 46, 96)

    row, context = analysed(box(0, 0, 1000, 1000), nuclei, regions[1:])
    assert row["area_mm2_tissue"] == pytest.approx(0.96) and context["region"].isna().all()


discs = st.builds(lambda x, y, r: shapely.Point(x, y).buffer(r, 3), *[st.floats(0, 1000)] * 2, st.floats(20, 400))
blobs = st.lists(discs, min_size=1, max_size=4).map(shapely.union_all)


@settings(max_examples=40)
@given(blobs, blobs, blobs, st.floats(1, 300))
def test_the_compartments_tile_the_tissue_and_hold_their_nuclei(solid, holes, tumour, margin):
    tissue = (solid | box(0, 0, 50, 50)) - (holes - box(0, 0, 50, 50))
    xy = scattered(tissue, 1000)
    divided = divide(tissue, xy, lambda *_: tumour, margin, 1)
    assert sum(area.area for area in divided.areas.values()) == pytest.approx(tissue.area, rel=1e-9)
    assert shapely.union_all(list(divided.areas.values())).area == pytest.approx(tissue.area, rel=1e-9)
    for number, name in enumerate(COMPARTMENTS):
        assert shapely.dwithin(divided.areas[name], shapely.points(xy[divided.of_nuclei == number]), 1.5).all()


def test_they_load_in_qupath_and_can_be_given_back(tmp_path):
    tissue, mpp = shapely.Point(600, 600).buffer(550) - box(500, 500, 560, 700), (0.25, 0.3)
    result = write_result(tmp_path / "a", tissue, {"Neoplastic": scattered(box(0, 0, 600, 700) & tissue, 4000)}, mpp)
    row = sbc_wsi.analyse(result, tmp_path / "out").iloc[0]

    text = (tmp_path / "out/a/compartments.geojson").read_text()
    assert geojson.loads(text).is_valid and json.loads(text)["sbc-wsi"]["format_version"] == 1
    for item, name in zip(json.loads(text)["features"], COMPARTMENTS, strict=True):
        properties, area = item["properties"], shapely.transform(shape(item["geometry"]), lambda xy: xy.round(2))
        assert area.is_valid and area.geom_type in ("Polygon", "MultiPolygon")
        assert (properties["objectType"], properties["name"]) == ("annotation", name)
        assert [type(channel) for channel in properties["classification"]["color"]] == [int] * 3
        assert area.area * np.prod(mpp) / 1e6 == pytest.approx(row[f"area_mm2_{name}"], rel=1e-4)

    again = sbc_wsi.analyse(result, tmp_path / "again", roi=tmp_path / "out/a/compartments.geojson").iloc[0]
    assert again["tumour_from"] == "drawn" and areas(again) == pytest.approx(areas(row), rel=1e-3)


def test_a_real_result_adds_up(result, tmp_path):
    roi = write_regions(tmp_path / "roi.json", (shapely.Point(100, 100).buffer(70), "Tumor"), mpp=0.25)
    row = sbc_wsi.analyse(result, tmp_path, roi=roi, margin=40).iloc[0]
    assert all(areas(row)) and sum(areas(row)) == pytest.approx(result.summary["tissue_area_mm2"], rel=0.01)
    for name, count in result.counts.items():
        assert sum(row[f"count_{name}_{place}"] for place in COMPARTMENTS) == count
    context = pandas.read_parquet(tmp_path / "slide/context.parquet")
    assert list(context["id"]) == list(result.table["id"]) and list(context["class"]) == list(result.table["class"])
