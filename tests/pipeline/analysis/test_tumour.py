import numpy as np
import pytest
import shapely
from layouts import inside, lattice, scattered
from shapely import box

import sbc_wsi

TISSUE = box(0, 0, 2000, 1000)


@pytest.mark.parametrize(("step", "outside"), [(10, 40), (20, 10), (40, 20)])
def test_the_edge_follows_the_last_nuclei_however_dense_and_the_glass_is_no_edge(analysed, step, outside):
    nuclei = {"Neoplastic": lattice(0, 0, 600, 400, step), "Inflammatory": lattice(600, 0, 1000, 400, outside)}
    row, context = analysed(box(0, 0, 1000, 400), nuclei)
    edge = 600 - step / 2 + 8
    assert row["area_mm2_tumour"] == pytest.approx(edge * 400 / 1e6, rel=0.01)
    assert row["area_mm2_margin"] == pytest.approx(0.04, rel=0.02)
    assert context["tumour_edge_um"].to_numpy() == pytest.approx(context["centroid_x_um"].to_numpy() - edge, abs=5)
    assert row["share_Neoplastic_tumour"] > 0.98 and row["count_Neoplastic_margin"] == 0


@pytest.mark.parametrize(("tumour", "infiltrate", "around"), [(500, 300, 2000), (6000, 0, 300), (2000, 5000, 8000)])
def test_sparse_dense_and_infiltrated_tumours(analysed, tumour, infiltrate, around):
    disc = shapely.Point(600, 500).buffer(800) & TISSUE
    others = np.vstack([scattered(disc, infiltrate, 1), scattered(TISSUE - disc, around, 2)])
    row, _ = analysed(TISSUE, {"Neoplastic": scattered(disc, tumour), "Inflammatory": others})
    assert row["area_mm2_tumour"] == pytest.approx(disc.area / 1e6, rel=0.06)


@pytest.mark.parametrize("per_mm2", [500, 3000, 10_000])
def test_stray_calls_make_no_tumour(analysed, per_mm2):
    strays = np.vstack([scattered(TISSUE, 0.07 * per_mm2, 1), lattice(300, 300, 330, 330, 10)])
    row, context = analysed(TISSUE, {"Neoplastic": strays, "Epithelial": scattered(TISSUE, per_mm2)})
    assert row["area_mm2_tumour"] == row["area_mm2_margin"] == 0 and set(context["compartment"]) == {"rest"}
    assert np.isnan(row["density_Epithelial_tumour_per_mm2"]) and context["tumour_edge_um"].isna().all()


def test_it_does_not_hang_on_where_it_lies_or_which_way_up(analysed):
    tumour, found = scattered(shapely.Point(400, 400).buffer(300), 2500), []
    for angle, shift in (0, 0), (0, 1003.7), (30, 1000), (77, 1005):
        cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
        moved = tumour @ [[cos, sin], [-sin, cos]] + shift
        found.append(analysed(box(0, 0, 2500, 2500), {"Neoplastic": moved})[0]["area_mm2_tumour"])
    assert found[1] == pytest.approx(found[0], rel=1e-6) and found[2:] == pytest.approx([found[0]] * 2, rel=0.01)


def test_a_fragment_beside_a_tumour_is_untouched_and_takes_nothing_from_it(analysed):
    tissue = (box(0, 0, 500, 500) - box(100, 100, 400, 400)) | box(525, 0, 1000, 500)
    nuclei = {"Neoplastic": inside(tissue, lattice(0, 0, 500, 500, 20)), "Connective": lattice(525, 0, 1000, 500, 25)}
    row, _ = analysed(tissue, nuclei)
    assert [row["area_mm2_tumour"], row["area_mm2_margin"], row["area_mm2_rest"]] == pytest.approx([0.16, 0, 0.2375])


def test_small_pockets_of_stroma_are_tumour_and_large_ones_are_not(analysed):
    stroma = shapely.Point(300, 500).buffer(100) | shapely.Point(1200, 500).buffer(300)
    nuclei = {
        "Neoplastic": inside(TISSUE - stroma, lattice(0, 0, 2000, 1000, 15)),
        "Connective": [(300, 500), (1200, 500)],
    }
    _, context = analysed(TISSUE, nuclei)
    assert list(context["compartment"][-2:]) == ["tumour", "rest"]
    assert context["tumour_edge_um"].iloc[-1] == pytest.approx(292, abs=3)


@pytest.mark.slow
def test_a_benign_biopsy_and_a_carcinoma_core(data, tmp_path):
    results = [sbc_wsi.run(data / "slides" / name, tmp_path) for name in ("duodenum-40x.tif", "HE_example.tif")]
    duodenum = results[0].summary
    assert duodenum["counts"]["Neoplastic"] < 0.015 * duodenum["nuclei"] and duodenum["tiles"] < 2000
    benign, core = sbc_wsi.analyse(results, tmp_path / "analysis").to_dict("records")
    assert benign["tumour_area_fraction"] < 0.02 and 0.25 < core["tumour_area_fraction"] < 0.75
    assert core["density_Inflammatory_margin_per_mm2"] > 3 * core["density_Inflammatory_tumour_per_mm2"]
