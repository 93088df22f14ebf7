"""What must hold of every result."""

import json
import zipfile

import cv2
import geopandas
import numpy as np
import pytest
import shapely
import tifffile
from helpers import centroids, drawing, feature, load_as_qupath, mask, share_within, write_features, write_slide
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader
from skimage.measure import regionprops_table

import sbc_wsi
from sbc_model.geometry.box import Box
from sbc_wsi.readers.formats import open_slide
from sbc_wsi.readers.tiff import TiffSlide
from sbc_wsi.results import geojson, masks, parquet, zarr_files
from sbc_wsi.stages import plan


def without_ids(result):
    return result.table.drop(columns="id").sort_values(["centroid_y_px", "centroid_x_px"]).reset_index(drop=True)


def assert_consistent(result):
    """The GeoJSON, the table and the masks tell of the same nuclei."""
    text = (result.path / "nuclei.geojson").read_text()
    polygons, instances, table = load_as_qupath(text), mask(result), result.table
    ids = list(range(1, result.summary["nuclei"] + 1))
    assert [f["properties"]["measurements"]["Nucleus ID"] for f in json.loads(text)["features"]] == ids
    assert table["id"].tolist() == np.unique(instances)[1:].tolist() == ids
    assert shapely.equals_exact(polygons, shapely.from_wkb(table["geometry"]), 1e-9).all()
    assert shapely.area(polygons).sum() == pytest.approx(np.count_nonzero(instances), rel=0.01)
    x, y = centroids(result).astype(int).T
    assert np.mean(instances[y, x] == ids) > 0.99
    np.testing.assert_array_equal(mask(result, "classes"), np.r_[0, table["class_id"]][instances])
    assert result.counts == table["class"].value_counts().to_dict()


def test_the_outputs_agree(result):
    assert_consistent(result)
    assert {file.name for file in result.path.iterdir() if file.name != ".lock"} == {
        "summary.json",
        *result.summary["files"],
    }


def test_the_nuclei_are_where_they_were_drawn(result, tissue):
    assert share_within(tissue.centres, centroids(result), 2) > 0.9
    assert result.summary["tissue_area_mm2"] == pytest.approx(1400 * 1100 * 0.25**2 / 1e6, rel=0.02)


def test_measurements_agree_with_other_libraries(result):
    table, polygons = result.table, shapely.from_wkb(result.table["geometry"])
    np.testing.assert_allclose(table["area_um2"], shapely.area(polygons) / 16, rtol=1e-5)
    np.testing.assert_allclose(table["perimeter_um"], shapely.length(polygons) / 4, rtol=1e-5)
    np.testing.assert_allclose(
        table["solidity"], shapely.area(polygons) / shapely.area(shapely.convex_hull(polygons)), rtol=1e-5
    )
    np.testing.assert_allclose(centroids(result), shapely.get_coordinates(shapely.centroid(polygons)), atol=1e-6)
    axes = regionprops_table(mask(result), properties=("axis_major_length", "axis_minor_length"))
    np.testing.assert_allclose(table["major_axis_um"], axes["axis_major_length"] / 4, atol=0.3)
    np.testing.assert_allclose(table["minor_axis_um"], axes["axis_minor_length"] / 4, atol=0.3)
    np.testing.assert_allclose(table.filter(like="probability_").sum(axis=1), 1, atol=1e-4)
    assert 0.6 < table["haematoxylin_od"].median() < 1.2 and 0.2 < table["eosin_od"].median() < 0.4


def test_other_libraries_open_the_outputs(result):
    frame = geopandas.read_parquet(result.path / "nuclei.parquet")
    assert len(frame) == result.summary["nuclei"] and frame.is_valid.all() and frame.crs is None
    for name, lazy in ("instances", result.instances), ("classes", result.class_mask):
        node = next(iter(Reader(parse_url(result.path / "masks.ome.zarr" / name))()))
        assert [level.shape for level in node.data] == [(1100, 1400), (275, 350)]
        np.testing.assert_array_equal(node.data[0], lazy.compute())
    assert np.mean(mask(result, level=1) == mask(result)[2::4, 2::4]) > 0.98


@pytest.mark.parametrize("block", [256, 400, 1024])
def test_the_block_size_does_not_change_the_nuclei(result, slide, tmp_path, monkeypatch, block):
    monkeypatch.setattr(plan, "BAND", 600)
    for module in (masks, zarr_files):
        monkeypatch.setattr(module, "CHUNK", 128)
        monkeypatch.setattr(module, "SHARD", 256)
    monkeypatch.setattr(parquet, "ROW_GROUP", 50)
    other = sbc_wsi.run(slide, tmp_path, block=block)
    assert without_ids(other).equals(without_ids(result))
    np.testing.assert_array_equal(mask(other, "classes"), mask(result, "classes"))
    assert_consistent(other)


def test_the_same_slide_gives_the_same_bytes_on_any_number_of_cores(result, slide, tmp_path):
    copy = tmp_path / "copy.tif"
    copy.write_bytes(slide.read_bytes())
    again = sbc_wsi.run(copy, tmp_path, cores=5)
    assert (again.path / "nuclei.geojson").read_bytes() == (result.path / "nuclei.geojson").read_bytes()


def test_each_stored_tile_is_decoded_once(slide, tmp_path, monkeypatch):
    decoded, decode = [], TiffSlide.decode
    monkeypatch.setattr(TiffSlide, "decode", lambda self, *where: decoded.append(where) or decode(self, *where))
    sbc_wsi.run(slide, tmp_path, block=256)
    assert len(decoded) == len(set(decoded)) == 6 * 5


def assert_no_seams(rgb, tmp_path):
    whole, cropped = (sbc_wsi.run(write_slide(tmp_path / f"{cut}.tif", rgb[cut:, cut:]), tmp_path) for cut in (0, 128))
    before, after = centroids(whole), centroids(cropped) + 128
    assert share_within(before[(before > 160).all(1)], after, 4) >= 0.95
    assert share_within(after[(after > 160).all(1)], before, 4) >= 0.95
    return whole


def test_no_seams(tissue, tmp_path):
    assert_no_seams(tissue.rgb, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("corner", [(6400, 5120), (9500, 6000)])
def test_no_seams_in_real_tissue(data, tmp_path, corner):
    with open_slide(data / "slides/duodenum-40x.tif") as real:
        assert_consistent(assert_no_seams(real.read(0, Box(0, 0, 2000, 2000).moved(*corner)), tmp_path))


@pytest.mark.parametrize("mpp", [(0.5, 0.5), (0.25, 0.5), (0.125, 0.125), (0.9, 0.9)])
def test_other_scales_give_the_same_places_and_sizes(result, tissue, tmp_path, mpp):
    zoom = 0.25 / np.array(mpp)
    rgb = cv2.resize(tissue.rgb, None, fx=zoom[0], fy=zoom[1], interpolation=cv2.INTER_AREA)
    other = sbc_wsi.run(write_slide(tmp_path / "other.tif", rgb, mpp), tmp_path)
    assert mask(other).shape == rgb.shape[:2]
    assert share_within(centroids(result), centroids(other) / zoom, 2.5) > 0.85
    assert other.table["area_um2"].median() == pytest.approx(result.table["area_um2"].median(), rel=0.15)
    assert_consistent(other)


def test_a_region_keeps_whole_the_nuclei_whose_centroid_is_inside(result, slide, tmp_path):
    ring, corner = shapely.box(300, 200, 900, 800) - shapely.box(500, 400, 700, 600), shapely.box(1200, 900, 1500, 1200)
    features = [
        feature(ring, "Tumor", name="ring"),
        feature(corner, "tumor"),
        feature(shapely.box(0, 0, 200, 200), "Other"),
    ]
    part = sbc_wsi.run(slide, tmp_path, roi=write_features(tmp_path / "roi.geojson", features), roi_classes=["TUMOR"])
    expected = without_ids(result)
    inside = [
        shapely.contains_xy(area, expected["centroid_x_px"], expected["centroid_y_px"]) for area in (ring, corner)
    ]
    assert without_ids(part).equals(expected[inside[0] | inside[1]].reset_index(drop=True))
    assert [region["nuclei"] for region in part.summary["regions"]] == [kept.sum() for kept in inside]
    assert [r["tissue_area_mm2"] for r in part.summary["regions"]] == pytest.approx([0.02, 0.0025], rel=0.05)
    assert_consistent(part)


def test_coordinates_start_at_the_corner_of_openslides_bounds(result, tissue, tmp_path):
    """A Leica file, whose scanned area lies somewhere on the glass. Its lengths are in nanometres."""
    description = """<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
    <collection sizeX="2000000" sizeY="2000000"><image><pixels sizeX="1400" sizeY="1100">
    <dimension sizeX="1400" sizeY="1100" r="0" ifd="0"/></pixels>
    <view sizeX="350000" sizeY="275000" offsetX="750000" offsetY="500000"/>
    <scanSettings><objectiveSettings><objective>40</objective></objectiveSettings><illuminationSettings>
    <illuminationSource>brightfield</illuminationSource></illuminationSettings></scanSettings></image></collection></scn>"""
    leica = sbc_wsi.run(write_slide(tmp_path / "leica.scn", tissue.rgb, description=description), tmp_path)
    assert leica.summary["origin"] == [3000, 2000]
    assert leica.table.equals(result.table) and mask(leica).shape == (1100, 1400)


@pytest.mark.parametrize("size", [(1, 1), (100, 70), (700, 3)])
def test_an_image_smaller_than_a_tile(tissue, tmp_path, size):
    small = sbc_wsi.run(write_slide(tmp_path / "small.tif", tissue.rgb[: size[1], : size[0]]), tmp_path)
    assert small.summary["status"] == "done" and mask(small).shape == size[::-1]
    assert small.summary["nuclei"] > 0 or min(size) < 10


def test_glass_is_said_to_have_no_tissue(cli, tmp_path):
    glass = np.random.default_rng(0).normal(240, 2, (900, 1200, 3)).astype(np.uint8)
    said = cli("run", write_slide(tmp_path / "glass.tif", glass))
    empty = sbc_wsi.load("results/glass")
    assert said.status == 0 and "no tissue" in said.err and not said.out
    assert empty.summary["status"] == "no tissue" and "No tissue" in (empty.path / "report.html").read_text()
    assert (
        len(empty.table) == len(load_as_qupath((empty.path / "nuclei.geojson").read_text())) == mask(empty).max() == 0
    )
    assert sbc_wsi.export(empty, "none.csv") == 0 and (tmp_path / "none.csv").read_text().startswith('"id"')


def test_background_takes_no_disk(tmp_path):
    rgb = np.full((4500, 4500, 3), 243, np.uint8)
    rgb[100:400, 100:500] = drawing(400, 300, 0, False).rgb
    sparse = sbc_wsi.run(write_slide(tmp_path / "sparse.tif", rgb), tmp_path)
    level = sparse.path / "masks.ome.zarr/instances/0/c"
    assert [str(file.relative_to(level)) for file in level.rglob("*") if file.is_file()] == ["0/0"]
    assert sparse.summary["tiles"] <= 9


@pytest.mark.parametrize("part", [1, 100, None])
def test_a_large_result_is_zipped_in_parts_too(result, slide, tmp_path, monkeypatch, part):
    count = result.summary["nuclei"]
    monkeypatch.setattr(geojson, "ZIP_ABOVE", count - 1)
    monkeypatch.setattr(geojson, "ZIP_PART", part or count)
    large = sbc_wsi.run(slide, tmp_path, block=512)
    with zipfile.ZipFile(large.path / "nuclei.zip") as archive:
        parts = [json.loads(archive.read(name))["features"] for name in archive.namelist()]
    assert {len(features) for features in parts[:-1]} <= {part} and parts[-1]
    assert [f for features in parts for f in features] == json.loads((large.path / "nuclei.geojson").read_text())[
        "features"
    ]
    monkeypatch.setattr(geojson, "ZIP_ABOVE", count)
    assert not (sbc_wsi.run(slide, tmp_path, overwrite=True).path / "nuclei.zip").exists()


def test_the_demo_says_that_it_is_synthetic(cli):
    said = cli("demo")
    assert said.status == 0 and "is a synthetic slide" in said.err and "Inflammatory" in said.out
    assert len(tifffile.TiffFile("results/synthetic-demo.tif").series[0].levels) == 2
    assert sbc_wsi.load("results/synthetic-demo").summary["nuclei"] > 500
