import cv2
import numpy as np
import pytest
import shapely
from helpers import centroids, drawing, feature, load_tissue, pixels_of, share_within, write_features, write_slide
from hypothesis import given
from hypothesis.extra.numpy import arrays

import sbc_wsi
from sbc_model.geometry.box import Box
from sbc_model.inference.nuclei import Frame
from sbc_model.model import load_model
from sbc_wsi.readers.formats import open_slide
from sbc_wsi.readers.glass import Glass
from sbc_wsi.readers.overview import Overview
from sbc_wsi.readers.scale import Scale
from sbc_wsi.settings import Settings
from sbc_wsi.stages.masks import outline
from sbc_wsi.stages.plan import make_plan
from sbc_wsi.stages.tissue import Tissue, all_tissue, find_tissue


def mask_of(rgb):
    return tissue_of(rgb).mask


def tissue_of(rgb):
    """`rgb` is at 4 um/px."""
    blurred = cv2.GaussianBlur(rgb, (0, 0), 0.7) + np.random.default_rng(0).normal(0, 1, rgb.shape)
    white = (int(rgb[-1, -1, 0]),) * 3 if np.ptp(rgb[-1, -1]) == 0 else None
    overview = Overview(blurred.clip(0, 255).astype(np.uint8), Box(0, 0, *rgb.shape[1::-1]), 16)
    return find_tissue(overview, Scale(0.25, 0.25, ""), Glass(white))


def glass(level=242):
    return np.full((300, 300, 3), level, np.uint8)


@pytest.mark.parametrize("level", [215, 242, 255])
def test_pale_stroma_fat_and_fragments_are_kept(level):
    rgb, tint = glass(level), np.array([8, 18, 8], np.uint8)
    rgb[20:80, 20:80] -= tint
    for at in range(120, 241, 20):
        rgb[120:241, at] = rgb[at, 120:241] = level - 2 * tint
    rgb[270:273, 30:33] = (150, 90, 170)
    mask = mask_of(rgb)
    assert mask[22:78, 22:78].all() and mask[122:238, 122:238].all() and mask[271, 31]
    assert not mask[:100, 100:].any()


@pytest.mark.parametrize(
    "colour", [(0, 0, 0), (35, 33, 38), (40, 130, 90), (40, 70, 190), (20, 20, 170), (210, 35, 45)]
)
def test_borders_and_pen_marks_on_glass_are_dropped(colour):
    rgb = glass()
    rgb[:, :30] = colour
    cv2.circle(rgb, (170, 150), 100, colour, 14)
    rgb[120:180, 140:200] = (200, 120, 180)
    mask = mask_of(rgb)
    assert mask[120:180, 140:200].all() and mask.sum() < 66 * 66


@pytest.mark.parametrize("colour", [(238, 222, 234), (200, 120, 180), (60, 30, 110), (244, 92, 103)])
def test_an_image_of_all_tissue_is_kept_whole(colour):
    assert mask_of(np.full((100, 100, 3), colour, np.uint8)).all()


@pytest.mark.parametrize("colour", [(205, 205, 205), (150, 150, 152), (90, 90, 90), (150, 130, 105)])
def test_scratches_and_dust_are_not_tissue(colour):
    clean = glass()
    clean[120:180, 140:200] = (200, 120, 180)
    dirty = clean.copy()
    cv2.line(dirty, (5, 20), (280, 60), colour, 2)
    for x in range(20, 280, 30):
        cv2.circle(dirty, (x, 240), 1 + x // 50, colour, -1)
    np.testing.assert_array_equal(mask_of(dirty), mask_of(clean))


def test_a_scratch_that_runs_into_tissue_is_not_tissue():
    rgb = glass()
    cv2.line(rgb, (5, 150), (290, 150), (190, 190, 190), 2)
    rgb[120:180, 140:200] = (200, 120, 180)
    assert mask_of(rgb).sum() < 66 * 66


def test_only_pen_marks_at_tissue_are_ink():
    rgb = glass()
    rgb[120:180, 140:200] = (200, 120, 180)
    rgb[100:200, 160:180] = rgb[20:40, 20:200] = (40, 130, 90)
    rgb[180:220, :200] = 0
    tissue = tissue_of(rgb)
    assert tissue.ink[104:176, 162:178].all() and not (tissue.ink & tissue.mask).any()
    assert not tissue.ink[:60].any() and not tissue.ink[190:210, :130].any()


def on_glass(gains=(1, 1, 1)):
    rgb = np.pad(drawing(600, 500, 0, False).rgb, ((0, 0), (0, 400), (0, 0)), constant_values=243)
    return (rgb * gains).round().astype(np.uint8)


@pytest.fixture(scope="module")
def white(tmp_path_factory):
    folder = tmp_path_factory.mktemp("white")
    return sbc_wsi.run(write_slide(folder / "white.tif", on_glass()), folder)


@pytest.mark.parametrize("gains", [(0.98, 0.92, 0.97), (0.8, 0.97, 1), (1, 0.96, 0.8), (0.85, 1, 0.85), (0.75,) * 3])
def test_tinted_glass_gives_the_result_of_white(white, tmp_path, gains):
    tinted = sbc_wsi.run(write_slide(tmp_path / "a.tif", on_glass(gains)), tmp_path)
    assert tinted.summary["slide"]["glass"]["corrected"]
    assert tinted.summary["tissue_area_mm2"] == pytest.approx(white.summary["tissue_area_mm2"], rel=0.03)
    assert tinted.counts == pytest.approx(white.counts, abs=0.1 * len(white.table))


@pytest.mark.parametrize("gains", [(1, 1, 1), (0.94, 0.92, 0.95)])
def test_ordinary_glass_is_left_as_it_is(tmp_path, gains):
    np.testing.assert_array_equal(pixels_of(write_slide(tmp_path / "a.tif", on_glass(gains))), on_glass(gains))


def test_colloid_is_not_taken_for_tinted_glass(tmp_path):
    rgb = on_glass()
    rgb[:, 600:] = (235, 185, 215)
    rgb[:, 600:608] = 243
    np.testing.assert_array_equal(pixels_of(write_slide(tmp_path / "a.tif", rgb)), rgb)


@pytest.mark.parametrize("pen", [(0.28, 0.28, 0.28), (0.2, 0.65, 0.45), (0.15, 0.3, 0.85), (0.95, 0.2, 0.2)])
def test_inked_tissue_is_in_neither_the_area_nor_the_counts(white, tmp_path, pen):
    rgb = on_glass()
    rgb[:, 128:448] = rgb[:, 128:448] * pen
    inked = sbc_wsi.run(write_slide(tmp_path / "a.tif", rgb), tmp_path)
    tissue, stroke = load_tissue(inked), shapely.box(128, 0, 448, 500)
    assert (tissue & stroke).area < 0.15 * stroke.area
    assert shapely.intersects_xy(tissue, *centroids(inked).T).mean() > 0.97
    assert len(inked.table) == pytest.approx(shapely.intersects_xy(tissue, *centroids(white).T).sum(), abs=4)


def test_a_pen_mark_does_not_hide_the_nuclei_beside_it(tmp_path):
    inked, bare = on_glass(), on_glass()
    inked[:, 128:448], bare[:, 128:448] = (45, 45, 45), 243
    inked, bare = (
        sbc_wsi.run(write_slide(tmp_path / f"{n}.tif", rgb), tmp_path) for n, rgb in enumerate([inked, bare])
    )
    assert share_within(centroids(bare), centroids(inked), 1) > 0.9


def test_the_tissue_file_is_what_densities_are_over(white, tmp_path):
    region = shapely.Point(550, 250).buffer(200) - shapely.box(450, 200, 500, 300)
    roi = write_features(tmp_path / "roi.geojson", [feature(region)])
    part = sbc_wsi.run(white.summary["slide"]["path"], tmp_path, roi=roi)
    assert region.buffer(0.02).contains(load_tissue(part))
    for result in (white, part):
        assert load_tissue(result).area / 16e6 == pytest.approx(result.summary["tissue_area_mm2"], rel=1e-4)
    assert part.summary["regions"][0]["tissue_area_mm2"] == part.summary["tissue_area_mm2"]


def test_glass_in_the_overviews_last_pixels_takes_nothing_from_the_area(tmp_path):
    rgb = np.pad(drawing(300, 300, 0, False).rgb, ((0, 101), (0, 101), (0, 0)), constant_values=243)
    result = sbc_wsi.run(write_slide(tmp_path / "odd.tif", rgb), tmp_path)
    assert load_tissue(result).area / 16e6 == pytest.approx(result.summary["tissue_area_mm2"], rel=1e-4)


def test_tissue_reaches_the_slides_edge_where_a_level_ends_short_of_it():
    tissue = all_tissue(Overview(glass(), Box(0, 0, 300, 300), 16), Glass())
    assert tissue.outline_in(shapely.box(0, 0, 4815, 4807)).area == 4815 * 4807


@pytest.mark.parametrize(("x", "columns"), [(0, [0]), (226, [0]), (233, [0, 1]), (246, [0, 1]), (249, [1]), (703, [2])])
def test_a_tile_is_run_only_if_tissue_lies_where_it_has_a_say(x, columns):
    mask = np.zeros((256, 704), np.uint8)
    mask[100, x] = 1
    tissue = Tissue(Overview(np.dstack([mask] * 3), Box(0, 0, 704, 256), 1), mask, 0 * mask, Glass())
    settings = Settings(overlap=32)
    plan = make_plan(Frame(704, 256, 0.25, 0.25), load_model(settings.model), settings, tissue, None)
    assert np.flatnonzero(plan.wanted).tolist() == columns


@given(arrays(bool, (7, 8)))
def test_any_mask_has_a_valid_outline_round_just_its_pixels(mask):
    shape = outline(mask.view(np.uint8))
    rows, columns = np.indices(mask.shape)
    assert shape.is_valid and shape.area == mask.sum()
    np.testing.assert_array_equal(shapely.contains_xy(shape, columns + 0.5, rows + 0.5), mask)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "part"),
    [("CMU-1-Small-Region.svs", None), ("HE_example.tif", None), ("duodenum-40x.tif", Box(1500, 2500, 5000, 6000))],
)
def test_detection_keeps_the_nuclei_that_every_tile_would_give(data, tmp_path, name, part):
    path = data / "slides" / name
    if part:
        with open_slide(path) as slide:
            path = write_slide(tmp_path / "part.tif", slide.read(0, part))
    detected, everything = (sbc_wsi.run(path, tmp_path / how, tissue=how) for how in ("detect", "all"))
    # Those in tissue are told from dust by their stain, not by the mask under test.
    stained = everything.table[["haematoxylin_od", "eosin_od"]].sum(axis=1) > 0.15
    assert stained.sum() > 1000 and detected.summary["tiles"] < everything.summary["tiles"]
    assert share_within(centroids(everything)[stained], centroids(detected), 1) >= 0.995
