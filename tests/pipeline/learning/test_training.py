import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
import torch
import yaml
from helpers import feature, write_features, write_slide

import sbc_wsi
from sbc_model.datasets.class_bits import class_bits
from sbc_model.datasets.samples import UNKNOWN
from sbc_model.geometry.box import Box
from sbc_model.model import Classifier, load_model
from sbc_model.spec import EMBEDDING_SIZE, ClassifierSpec, NucleusClass
from sbc_model.support.config import load_config
from sbc_model.training.recipe import Recipe
from sbc_wsi.learning.patches import PATCH
from sbc_wsi.learning.slide_training import FEWEST_PATCHES, prepare_slides
from sbc_wsi.readers.formats import open_slide

RETRAIN = load_config(Recipe, "recipes", "retrain")
FIRST_PATCH = shapely.box(0, 0, PATCH, PATCH)


@pytest.fixture(scope="module")
def polygons(result):
    return shapely.from_wkb(result.table["geometry"])


@pytest.fixture(scope="module")
def near(polygons):
    """The nuclei that lie well inside the first patch."""
    return polygons[shapely.within(polygons, FIRST_PATCH.buffer(-10))]


@pytest.fixture(scope="module")
def far(polygons):
    """Examples enough of two new classes, away from the first patch."""
    chosen = polygons[shapely.bounds(polygons)[:, :2].min(1) > 2 * PATCH]
    return [clicks(chosen[:10], "A"), clicks(chosen[10:20], "B")]


@pytest.fixture
def prepare(slide, tmp_path):
    def call(features, path=slide, **changes):
        file, recipe = write_features(tmp_path / "a.json", features), RETRAIN.model_copy(update=changes)
        return prepare_slides([path], [file], None, recipe, torch.device("cpu"), np.random.default_rng(0))

    return call


def clicks(polygons, name):
    return feature(shapely.multipoints(shapely.centroid(polygons)), name)


def by_size(polygons, limit, kind="detection"):
    return [
        feature(p, *(("Large", kind, (9, 9, 9)) if p.area > limit else ("<Small>", kind, (7, 7, 7)))) for p in polygons
    ]


def at(sample, polygons):
    x, y = shapely.get_coordinates(shapely.centroid(polygons)).astype(int).T
    return sample.instances[y, x]


def write_recipe(path, **changes):
    path.write_text(yaml.safe_dump(RETRAIN.model_dump(mode="json") | {"minutes": None, "validations": 1} | changes))
    return path


def test_without_an_area_unlabelled_nuclei_are_not_background(prepare, near, far):
    _, (sample, *_) = prepare([*far, *(feature(polygon, "A") for polygon in near[::2])])
    assert (at(sample, near[::2]) > 0).all() and (at(sample, near[1::2]) == UNKNOWN).all()
    assert 0.05 < np.mean(sample.instances == 0) < 0.6


def test_in_a_checked_area_a_deleted_nucleus_is_background_and_an_ignored_one_is_not(prepare, near, far):
    deleted, ignored, in_hole, *_ = near
    areas = [feature(FIRST_PATCH - in_hole.buffer(5), "Tumor"), feature(ignored.buffer(5), "Ignore*")]
    model, (sample, *_) = prepare([*far, *areas, *(feature(p, "A", "detection") for p in near[1:])])
    assert model.class_names == ["A", "B"]
    assert at(sample, [deleted, ignored, in_hole]).tolist() == [0, UNKNOWN, UNKNOWN]
    assert (at(sample, near[3:]) > 0).all() and np.mean(sample.instances == UNKNOWN) < 0.05


@pytest.mark.parametrize("name", [None, "Region*", "Tumor"])
def test_a_region_round_a_few_clicks_makes_no_nucleus_background(prepare, near, far, name):
    model, (sample, *_) = prepare([*far, clicks(near[::4], "A"), feature(FIRST_PATCH, name)])
    others = at(sample, np.delete(near, np.s_[::4]))
    if name == "Tumor":
        assert (others > 0).all() and (sample.allowed[others] & class_bits([name], model.class_names)).all()
    else:
        assert (others == UNKNOWN).all() and model.class_names == ["A", "B"]


def test_a_region_with_every_nucleus_clicked_is_whole_and_points_get_outlines(prepare, near, far):
    _, (sample, *_) = prepare([*far, clicks(near[1:], "A"), feature(FIRST_PATCH)])
    assert sample.geometry[at(sample, near[1:]), 2] == pytest.approx(shapely.area(near[1:]), rel=0.3)
    assert (sample.allowed[1:] == 1).all() and at(sample, near[:1]) == 0


def test_detections_that_were_only_imported_are_not_labels(prepare, result, far):
    model, samples = prepare([*json.loads((result.path / "nuclei.geojson").read_text())["features"], *far])
    assert model.class_names == ["A", "B"]
    assert set(np.concatenate([sample.allowed[1:] for sample in samples])) == {1, 2}


def test_one_new_class_is_added_and_the_others_are_rehearsed(prepare, near):
    model, samples = prepare([clicks(near[:12], "Mitosis")])
    assert model.class_names == [*load_model().class_names, "Mitosis"]
    labels, new = np.concatenate([sample.allowed[1:] for sample in samples]), class_bits(["Mitosis"], model.class_names)
    assert np.count_nonzero(labels == new) == 12 and np.count_nonzero(labels & new == 0) >= 12 and len(samples) > 5


def test_a_taught_model_passes_on_its_classes(prepare, near, tmp_path):
    start = load_model()
    classes = tuple(NucleusClass(name=name, color=(1, 2, 3)) for name in ("Common", "Rare"))
    weights = np.zeros((1, 2 * len(start.classes) + EMBEDDING_SIZE + 7, 2), np.float32)
    taught = replace(start, classifier=Classifier(ClassifierSpec(classes=classes), weights, np.float32([1, 0])))
    taught.save(path := tmp_path / "taught.safetensors")
    model, samples = prepare([clicks(near[:12], "rare")], start=str(path))
    assert model.spec.classes == classes
    assert {1, 2} <= set(np.concatenate([sample.allowed for sample in samples]))


def test_a_short_training_cuts_few_patches(prepare, tissue, tmp_path):
    large = write_slide(tmp_path / "large.tif", np.tile(tissue.rgb, (2, 2, 1)))
    places = [shapely.Point(x, y) for x in range(100, 2700, PATCH) for y in range(100, 2100, PATCH)]
    _, samples = prepare([feature(p, "AB"[n % 2]) for n, p in enumerate(places)], large, minutes=0.1)
    assert len(samples) == FEWEST_PATCHES < len(places)


@pytest.mark.slow
def test_a_training_that_loses_the_nuclei_fails_and_leaves_no_model(cli, slide, polygons):
    write_features(Path("a.json"), by_size(polygons, np.median(shapely.area(polygons))))
    command = ["train", slide, "--annotations", "a.json", "-o", "m", "--config"]
    blind = write_recipe(Path("blind.yaml"), steps=1, decoding={"min_area": 20_000})
    for _ in range(2):
        said = cli(*command, blind)
        assert said.status == 1 and "it finds 0 nuclei" in said.err and not Path("m/model.safetensors").exists()
        assert "Trained" not in said.err and "class accuracy" not in said.err and "nan" not in said.err
    assert cli(*command, write_recipe(Path("good.yaml"), steps=1)).status == 0


@pytest.mark.slow
def test_a_retrained_model_just_works(cli, tissue, polygons):
    write_slide(Path("mine.ome.tif"), tissue.rgb)
    write_features(Path("mine.geojson"), by_size(polygons, np.median(shapely.area(polygons))))
    said = cli("train", "mine.ome.tif", "-o", "my-model", "--minutes", 0.03)
    assert said.status == 0 and "background is only" in said.err and "validating on 2" in said.err
    assert said.err.count("\nstep ") == 1
    assert cli("run", "mine.ome.tif", "--model", "my-model").status == 0
    result = sbc_wsi.load("results/mine")
    assert [(c.name, c.color) for c in result.classes] == [("<Small>", (7, 7, 7)), ("Large", (9, 9, 9))]
    assert result.summary["nuclei"] == pytest.approx(len(polygons), rel=0.1)
    assert "<Small>" not in (result.path / "report.html").read_text()


@pytest.mark.slow
def test_our_own_corrected_output_keeps_the_classes(cli, slide, result):
    assert (
        cli("train", slide, "--annotations", result.path / "nuclei.geojson", "-o", "m", "--minutes", 0.001).status == 0
    )
    assert load_model("m").spec.classes == load_model().spec.classes


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        (None, "no slide.geojson"),
        ([feature(shapely.box(0, 0, 900, 900))], "no nuclei"),
        ([feature(shapely.box(5000, 0, 5900, 900), "Tumor")], "off the slide"),
        ([feature(shapely.Point(5000 + n, 5), "A") for n in range(20)], "off the slide"),
        ([feature(shapely.Point(50 * n + 9, 50), "AB"[n > 16]) for n in range(20)], "too few examples of 'B' (3)"),
    ],
)
def test_unusable_annotations_name_the_cause(cli, slide, features, cause):
    options = ["--annotations", write_features(Path("a.json"), features)] if features else []
    said = cli("train", slide, "-o", "m", *options)
    assert said.status == 1 and cause in said.err and not Path("m").exists()


@pytest.mark.slow
def test_classes_by_size_are_learned_and_hold_on_unseen_tissue(data, tmp_path):
    with open_slide(data / "slides/duodenum-40x.tif") as real:
        seen, unseen = (
            write_slide(tmp_path / f"{x}.tif", real.read(0, Box(x, 5000, x + 1900, 6900))) for x in (6400, 11000)
        )
    polygons = shapely.from_wkb(sbc_wsi.run(seen, tmp_path).table["geometry"])
    limit = np.median(shapely.area(polygons))
    write_features(seen.with_suffix(".geojson"), [feature(shapely.box(0, 0, 1900, 1900)), *by_size(polygons, limit)])
    model = sbc_wsi.train(seen, tmp_path / "model", config=write_recipe(tmp_path / "recipe.yaml", steps=150, crop=128))
    table = sbc_wsi.run(unseen, tmp_path, model=model).table
    right = np.mean((table["class"] == "Large") == (table["area_um2"] * 16 > limit))
    print(f"{right:.1%} of {len(table)} are right")
    assert right >= 0.75
