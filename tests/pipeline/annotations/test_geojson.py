import gzip
import json
import zipfile

import pytest
import shapely
from helpers import feature, write_features

from sbc_wsi import LabelError
from sbc_wsi.annotations import geojson
from sbc_wsi.annotations.geojson import read_annotations
from sbc_wsi.annotations.labels import read_labels
from sbc_wsi.annotations.regions import read_regions

SQUARE = feature(shapely.box(0, 0, 10, 10), "Tümor")


@pytest.mark.parametrize(
    ("name", "regions", "nuclei", "classes"),
    [
        ("dlup_qupath05.geojson", 3, 0, set()),
        ("histoqc_multipolygon_hole.json", 2, 0, set()),
        ("histoqc_single_feature_hole.geojson", 1, 0, set()),
        ("lmd_hole_ellipse.geojson", 53, 26, {"Macropages", "Macrophages2", None}),
        ("lmd_multipolygon.geojson", 151, 42, {"C18", "C20", "D8", None}),
        ("luna_cells_nucleus.geojson", 2, 2, {"Other"}),
        ("luna_legacy_cell.geojson", 1, 1, {"Other"}),
        ("wsireg_object_type.geojson", 4, 0, set()),
    ],
)
def test_real_exports_give_their_regions_and_nuclei(data, name, regions, nuclei, classes):
    path = data / "qupath" / name
    labels = read_labels(read_annotations(path), (1, 1), 0.25)
    assert len(read_regions(path).members) == regions
    assert (len(labels.nuclei), set(labels.class_names)) == (nuclei, classes)


def test_real_exports_keep_holes_classes_and_nuclei(data):
    (holed,) = read_regions(data / "qupath/histoqc_single_feature_hole.geojson").geometries
    assert len(holed.interiors) == 1
    (tumour,) = read_regions(data / "qupath/histoqc_multipolygon_hole.json", ["tumor"]).members
    assert (tumour.class_name, tumour.color) == ("Tumor", (200, 0, 0))
    path = data / "qupath/luna_cells_nucleus.geojson"
    nucleus = json.loads(path.read_bytes())["features"][0]["nucleusGeometry"]
    assert read_annotations(path)[0].geometry == shapely.geometry.shape(nucleus)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "document", [SQUARE, [SQUARE], {"type": "Feature", "geometry": None, "properties": {"childObjects": [SQUARE]}}]
)
def test_every_layout_gives_the_same(tmp_path, document, encoding):
    text = json.dumps(document, ensure_ascii=False).encode(encoding)
    (tmp_path / "a.json").write_bytes(text)
    (tmp_path / "a.geojson.GZ").write_bytes(gzip.compress(text))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.geojson", text)
    for path in tmp_path.iterdir():
        assert read_annotations(path) == [(shapely.box(0, 0, 10, 10), False, "Tümor", (1, 2, 3), None, False, None)]


@pytest.mark.parametrize(
    ("value", "name"), [("A", "A"), ({"names": ["A", "B"]}, "A: B"), (None, None), ({"name": " A "}, "A")]
)
def test_classifications(tmp_path, value, name):
    path = write_features(tmp_path / "a.json", [feature(shapely.Point(0, 0), classification=value)])
    assert read_annotations(path)[0].class_name == name


def test_a_region_that_crosses_itself_keeps_both_lobes(tmp_path):
    bow = shapely.Polygon([(0, 0), (10, 10), (10, 0), (0, 10)])
    assert read_regions(write_features(tmp_path / "a.json", [feature(bow)])).union.area == 50


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid"),
        ('{"a": 1}', "expected a FeatureCollection"),
        ("[" * 100 + "]" * 100, "nested"),
        ("[" * 100_000, "nested"),
        ('{"type": "Polygon", "coordinates": [[[0, 0], [1, 1]]]}', "not valid|malformed"),
        ('{"type": "Blob", "coordinates": []}', "malformed"),
        ('{"type": "Point", "coordinates": [NaN, 1]}', "not pixel positions"),
        ('{"type": "Point", "coordinates": [1, 1]}', "no areas"),
    ],
    ids=range(8),
)
def test_bad_files_name_the_cause(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(LabelError, match=cause):
        read_regions(tmp_path / "a.json")


@pytest.mark.parametrize("name", ["a.json", "a.geojson.gz"])
def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(geojson, "MAX_BYTES", 1000)
    (tmp_path / name).write_bytes((gzip.compress if name.endswith("gz") else bytes)(b" " * 1001))
    with pytest.raises(LabelError, match="past the limit"):
        read_annotations(tmp_path / name)
