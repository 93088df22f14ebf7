import cv2
import numpy as np
import pytest
import shapely
import zarr
from helpers import drawing, feature, pixels_of, serving, write_features, write_images, write_zarr_image

import sbc_wsi
from sbc_wsi.cohorts.discovery import find_jobs
from sbc_wsi.learning.labelled_slides import read_labelled_slide
from sbc_wsi.readers.formats import count_scenes
from sbc_wsi.settings import Settings

FIRST, SECOND = drawing(400, 300, 0, False).rgb, drawing(600, 500, 0, False).rgb
PHOTO = np.full((700, 900, 3), 90, np.uint8)
CONTAINERS = ["a.ome.tif", "a.tif", "a.zarr"]


def write_container(path, images):
    """Each image is a name, a scale and pixels (y, x, 3) or (z, y, x, 3)."""
    if path.suffix == ".zarr":
        root = zarr.open_group(path, mode="w", attributes={"bioformats2raw.layout": 3})
        for number, (name, mpp, pixels) in enumerate(images):
            write_zarr_image(root.create_group(str(number)), [pixels], "zyxc"[-pixels.ndim :], mpp, name)
        return path
    ome, pages = ".ome" in path.name, []
    for name, mpp, pixels in images:
        described = {"metadata": {"Name": name, "PhysicalSizeX": mpp, "axes": "ZYXS"[-pixels.ndim :]}}
        tagged = {"description": name, "resolution": (1e4 / mpp,) * 2, "resolutionunit": "CENTIMETER"}
        pages.append((pixels, described if ome else tagged))
    return write_images(path, pages, ome)


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("other", [("label image", 0.25, PHOTO), ("Macro", 0.25, PHOTO), ("", 12, PHOTO)])
def test_labels_and_previews_are_not_scenes_however_large_or_early(tmp_path, name, other):
    copy = ("", 1.0 if name == "a.tif" else 0.5, np.ascontiguousarray(SECOND[::2, ::2]))
    path = write_container(tmp_path / name, [other, ("macrophages", 0.25, SECOND), copy])
    assert count_scenes(path) == 1
    np.testing.assert_array_equal(pixels_of(path), SECOND)


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_label_alone_is_refused(tmp_path, name):
    with pytest.raises(sbc_wsi.SlideError, match="only a label"):
        pixels_of(write_container(tmp_path / name, [("label", 0.25, PHOTO)]))


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("second", [SECOND, FIRST[::-1].copy()])
def test_every_scene_is_read(tmp_path, name, second):
    path = write_container(tmp_path / name, [("", 0.25, FIRST), ("label", 0.25, PHOTO), ("", 0.25, second)])
    assert [job.name for job in find_jobs([tmp_path], Settings())] == ["a/scene-1", "a/scene-2"]
    np.testing.assert_array_equal(pixels_of(path, scene=1), FIRST)
    np.testing.assert_array_equal(pixels_of(path, scene=2), second)


@pytest.fixture
def two_scenes(tmp_path):
    return write_container(tmp_path / "a.ome.tif", [("", 0.25, FIRST), ("", 0.25, FIRST[::-1].copy())])


def test_each_scene_has_a_result_that_every_command_agrees_on(two_scenes, tmp_path, cli):
    first, second = sbc_wsi.run(two_scenes, tmp_path)
    alone = sbc_wsi.run(write_container(tmp_path / "b.tif", [("", 0.25, FIRST[::-1].copy())]), tmp_path)
    assert second.path == tmp_path / "a/scene-2" and second.table.equals(alone.table)
    assert first.summary["uuid_prefix"] != second.summary["uuid_prefix"]
    assert "2 of 2" in cli("info", two_scenes).out and "2 of 2" in cli("info", second.path).out
    with serving(second) as server:
        assert server.routes.tiles.slide.scene == 2
    assert read_labelled_slide(two_scenes, second.path / "nuclei.geojson", None, 0.25).scene == 2


def test_regions_must_name_their_scene(two_scenes, tmp_path):
    region = [feature(shapely.box(0, 0, 200, 200))]
    with pytest.raises(sbc_wsi.SlideError, match="scene-1 to scene-2"):
        sbc_wsi.run(two_scenes, tmp_path, roi=write_features(tmp_path / "roi.geojson", region))
    result = sbc_wsi.run(two_scenes, tmp_path, roi=write_features(tmp_path / "roi Scene #2.geojson", region))
    assert result.summary["slide"]["scene"] == 2


@pytest.mark.parametrize("name", ["a.ome.tif", "a.zarr"])
@pytest.mark.parametrize("sharp", [0, 1, 3])
def test_the_sharpest_plane_is_used_and_named(tmp_path, name, sharp):
    planes = [FIRST if z == sharp else cv2.GaussianBlur(FIRST, (0, 0), abs(z - sharp)) for z in range(4)]
    path = write_container(tmp_path / name, [("", 0.25, np.array(planes))])
    np.testing.assert_array_equal(pixels_of(path), FIRST)
    assert sbc_wsi.run(path, tmp_path).summary["slide"]["focal_plane"] == sharp + 1


def test_focal_planes_may_be_slices_of_one_page(tmp_path):
    planes = np.array([cv2.GaussianBlur(FIRST, (0, 0), 3), FIRST, cv2.GaussianBlur(FIRST, (0, 0), 2)])
    path = write_images(tmp_path / "a.tif", [(planes, {"volumetric": True, "tile": (1, 256, 256)})], ome=False)
    np.testing.assert_array_equal(pixels_of(path), FIRST)


@pytest.mark.parametrize("tile", [None, (256, 256)])
@pytest.mark.parametrize("order", [1, -1])
def test_an_aperio_macro_image_may_be_anywhere(tmp_path, tile, order):
    macro = PHOTO, {"description": "Aperio Image Library v11\nmacro 900x700", "tile": tile}
    scan = SECOND, {"description": "Aperio Image Library v11\n600x500|MPP = 0.25", "compression": "jpeg"}
    path = write_images(tmp_path / "a.svs", [macro, scan][::order], ome=False)
    assert np.abs(pixels_of(path).astype(int) - SECOND).mean() < 5


def test_a_scan_may_have_a_name_that_ends_like_a_preview(tmp_path):
    path = write_container(tmp_path / "a.ome.tif", [("case 7 overview", 0.25, FIRST)])
    np.testing.assert_array_equal(pixels_of(path), FIRST)
