import numpy as np
import pytest
import shapely
from layouts import half_tumour, lattice, read_rows, scattered, write_regions, write_result
from scipy.spatial.distance import cdist
from shapely import box

import sbc_wsi

SQUARE = box(0, 0, 1000, 1000)


def test_distances_mixing_and_sizes_of_five_nuclei(analysed):
    nuclei = {"A": [(100, 100), (120, 100), (500, 100)], "B": [(100, 125), (900, 900)], "Dead": []}
    row, context = analysed(SQUARE, nuclei, measurements={"area_um2": np.array([10.0, 20, 60, 7, 9])})

    assert list(context["nearest_A_um"][:4]) == pytest.approx([20, 20, 380, 25])
    assert list(context["neighbours_A"]) == [1, 1, 0, 2, 0] and list(context["neighbours_B"]) == [1, 1, 0, 0, 0]
    assert context["nearest_Dead_um"].isna().all() and not context["neighbours_Dead"].any()
    assert row["median_nearest_um_A_to_B"] == pytest.approx(np.hypot(20, 25))
    assert row["close_A_to_B"] == pytest.approx(1 / 3) and row["close_B_to_A"] == 0.5
    assert row["mixing_A_with_B"] == (2 / 4) / (2 / 4) and row["mixing_B_with_A"] == pytest.approx(1 / (3 / 4))
    assert row["mixing_B_with_B"] == 0
    assert (row["median_area_um2_A"], row["iqr_area_um2_A"], row["median_area_um2_B"]) == (20, 25, 8)
    assert (row["count_A_tissue"], row["density_A_tissue_per_mm2"], row["share_A_tissue"]) == (3, 3, 0.6)


def test_neighbours_agree_with_brute_force(analysed):
    nuclei = {name: scattered(SQUARE, 300, seed) for seed, name in enumerate("AB")}
    row, context = analysed(SQUARE, nuclei, mpp=(0.25, 0.5))
    distances = cdist(*[np.vstack(list(nuclei.values()))] * 2)
    np.fill_diagonal(distances, np.inf)
    for name in nuclei:
        to_class = distances[:, context["class"] == name]
        assert context[f"nearest_{name}_um"].to_numpy() == pytest.approx(to_class.min(axis=1), rel=1e-5)
        assert list(context[f"neighbours_{name}"]) == list((to_class <= 50).sum(axis=1))
    assert row["mixing_A_with_B"] == pytest.approx(1, abs=0.1)


def test_what_is_undefined_is_empty_and_what_is_none_is_0(tmp_path):
    write_result(tmp_path / "in/a", SQUARE, {"Neoplastic": [], "One": [(5, 5)], "Many": lattice(0, 0, 200, 200, 20)})
    write_result(tmp_path / "in/glass", shapely.Polygon(), {"Neoplastic": [], "One": [], "Many": []})
    sbc_wsi.analyse(tmp_path / "in", tmp_path / "out")
    row, glass = read_rows(tmp_path / "out/features.csv")

    none = (
        "area_mm2_tumour count_Neoplastic_tissue density_Neoplastic_rest_per_mm2 count_Many_tumour tumour_cell_fraction"
    )
    assert {row[name] for name in none.split()} == {"0"}
    undefined = """density_Many_tumour_per_mm2 share_Many_margin tumour_cell_fraction_tumour median_area_um2_Neoplastic
        iqr_area_um2_One median_nearest_um_One_to_One median_nearest_um_Many_to_Neoplastic close_Neoplastic_to_Many
        mixing_Many_with_Neoplastic median_tumour_edge_um_Many"""
    assert {row[name] for name in undefined.split()} == {""}
    assert glass["status"] == "no tissue" and glass["area_mm2_tissue"] == glass["nuclei_tissue"] == "0"
    assert glass["density_Many_tissue_per_mm2"] == glass["tumour_area_fraction"] == ""


def test_each_class_of_region_is_reported_by_itself(analysed):
    regions = [
        (box(0, 0, 300, 1000), "Tumor", "left"),
        (box(200, 0, 400, 1000), "tumour"),
        (box(400, 0, 500, 1000), "Tumor: Invasive"),
        (box(300, 0, 700, 500), "Stroma"),
        (box(900, 0, 1200, 1000), None, "Core 7"),
    ]
    row, context = analysed(SQUARE, {"A": lattice(0, 0, 1000, 1000, 100)}, regions)
    expected = {"Tumor": 0.4, "Tumor: Invasive": 0.1, "Stroma": 0.2, "Core 7": 0.1}
    assert {name: row[f"area_mm2_region_{name}"] for name in expected} == pytest.approx(expected)
    assert [row[f"count_A_region_{name}"] for name in expected] == [40, 10, 20, 10]
    assert row["area_mm2_tumour"] == pytest.approx(0.5)
    assert list(context["region"][[2, 3, 6, 9]]) == ["Tumor", "Stroma; Tumor", "Stroma", "Core 7"]
    assert context["region_name"][0] == "left" and context["region"].isna().sum() == 30


@pytest.mark.parametrize(("drawn", "option"), [("TUMOUR", None), ("neoplastic", None), ("Lesion", "lesion")])
def test_regions_of_the_tumours_class_define_it(tmp_path, drawn, option):
    roi = write_regions(tmp_path / "roi.json", (box(800, 0, 1000, 400), drawn))
    row = sbc_wsi.analyse(half_tumour(tmp_path / "a"), tmp_path / "out", roi=roi, tumour=option).iloc[0]
    assert row["area_mm2_tumour"] == pytest.approx(0.08) and row["tumour_cell_fraction"] == 500 / 820


def test_every_column_is_defined_once(tmp_path):
    half_tumour(tmp_path / "in/a")
    half_tumour(tmp_path / "in/b", "Tumor", "Tumor_margin")
    write_regions(tmp_path / "roi/a.geojson", (box(0, 0, 100, 100), "Stroma"))
    write_regions(tmp_path / "roi/b.geojson", (box(0, 0, 200, 100), "stroma"))
    table = sbc_wsi.analyse(tmp_path / "in", tmp_path / "out", roi=tmp_path / "roi")
    defined = read_rows(tmp_path / "out/definitions.csv")
    assert [row["column"] for row in defined] == list(read_rows(tmp_path / "out/features.csv")[0]) == list(table)
    assert all(row["definition"] for row in defined) and table.columns.is_unique
    assert list(table["area_mm2_region_Stroma"]) == pytest.approx([0.01, 0.02])
    assert list(table["count_Tumor_tissue"].isna()) == [True, False] and table["area_mm2_tumour"].nunique() == 1
