import json

import pytest
import shapely
from helpers import feature, write_features

from sbc_wsi import LabelError
from sbc_wsi.annotations.regions import read_regions
from sbc_wsi.results.tissue import write_tissue

CLASSES = ["Tumor", "Tumor: Invasive", "Tumor: Invasive: Front", "Tumor bed", "Stroma: Tumor"]


@pytest.mark.parametrize(("wanted", "kept"), [("tumor", CLASSES[:3]), ("Tumor:invasive", CLASSES[1:3])])
def test_a_class_includes_those_derived_from_it(tmp_path, wanted, kept):
    path = write_features(tmp_path / "a.geojson", [feature(shapely.box(0, 0, 9, 9), name) for name in CLASSES])
    assert [region.class_name for region in read_regions(path, [wanted]).members] == kept


TUMOUR = feature(shapely.box(0, 0, 10, 10), "Tumor")
FOLD = feature(shapely.box(5, 0, 20, 10), "Ignore*")


@pytest.mark.parametrize(
    ("features", "classes", "areas"),
    [
        ([TUMOUR, FOLD], [], [50]),
        ([TUMOUR, FOLD], ["Tumor"], [50]),
        ([TUMOUR, FOLD], ["ignore*"], [150]),
        ([TUMOUR, feature(shapely.box(5, 0, 20, 10), "Fold*")], [], [50]),
        ([feature(shapely.box(0, 0, 10, 10), "Region*"), FOLD], [], [50]),
        ([TUMOUR, feature(shapely.box(6, 1, 8, 3), "Stroma"), FOLD], [], [50]),
    ],
)
def test_ignored_regions_are_cut_out_unless_asked_for(tmp_path, features, classes, areas):
    regions = read_regions(write_features(tmp_path / "a.geojson", features), classes)
    assert shapely.area(regions.geometries).tolist() == areas


@pytest.mark.parametrize(
    ("drawn", "classes", "areas"), [([TUMOUR], [], [100]), ([TUMOUR], ["Tissue"], [900]), ([FOLD], [], [750])]
)
def test_a_results_own_tissue_does_not_swallow_the_regions_drawn_on_it(tmp_path, drawn, classes, areas):
    write_tissue(tmp_path / "tissue.geojson", shapely.box(0, 0, 30, 30))
    tissue = json.loads((tmp_path / "tissue.geojson").read_text())["features"]
    regions = read_regions(write_features(tmp_path / "a.geojson", [*tissue, *drawn]), classes)
    assert shapely.area(regions.geometries).tolist() == areas


def test_with_only_ignored_regions_the_rest_is_wanted(tmp_path):
    regions = read_regions(write_features(tmp_path / "a.geojson", [FOLD]))
    assert regions.contains([1, 6, 90_000], [1, 1, 90_000]).tolist() == [True, False, True]


def test_regions_that_are_wholly_ignored_are_refused(tmp_path):
    with pytest.raises(LabelError, match="wholly inside"):
        read_regions(write_features(tmp_path / "a.geojson", [feature(shapely.box(6, 1, 8, 3)), FOLD]))
