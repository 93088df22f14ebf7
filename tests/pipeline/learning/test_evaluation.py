import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from helpers import feature, write_features
from labelled import write_manifest

import sbc_wsi
from sbc_model.model import Classifier, load_model
from sbc_model.spec import EMBEDDING_SIZE, ClassifierSpec, NucleusClass


def test_evaluating_one_geojson_against_another(cli):
    """Two of the pairs straddle the cells that the scoring works in."""
    squares = [shapely.box(x, 0, x + 20, 20) for x in (0, 1013, 2037, 5000)]
    write_features(Path("true.json"), [feature(square, "Tumor") for square in squares])
    moved = [shapely.affinity.translate(square, 4) for square in squares[:3]]
    write_features(
        Path("found.json"), [feature(p, name, "detection") for p, name in zip(moved, ["tumor", "TUMOR", "Other"])]
    )
    assert "--mpp" in cli("evaluate", "found.json", "true.json").err
    assert cli("evaluate", "found.json", "true.json", "--mpp", 0.25).status == 0
    scores = json.loads(Path("evaluation/scores.json").read_text())["scores"]["overall"]
    assert scores["bPQ"] == pytest.approx(3 * (16 / 24) / 3.5)
    assert scores["mPQ"] == pytest.approx(2 * (16 / 24) / 3)
    assert (scores["detection F1"], scores["class accuracy"]) == pytest.approx((6 / 7, 2 / 3))
    write_features(Path("none.json"), [])
    assert sbc_wsi.evaluate("none.json", "true.json", mpp=0.25)["overall"]["bPQ"] == 0


def scores_of(found, true):
    files = write_features(Path("found.json"), found), write_features(Path("true.json"), true)
    return sbc_wsi.evaluate(*files, mpp=0.25)["overall"]


GRID = [shapely.Point(x, y).buffer(14) for x in range(20, 1600, 40) for y in range(20, 400, 40)]
FOUND = [feature(nucleus, "A", "detection") for nucleus in GRID]
FRAME = shapely.box(0, 0, 255, 400)
"""It holds the first 60 of the grid, and cuts the next ten."""


@pytest.mark.usefixtures("cli")
class TestLabelsMeanWhatTheUserMeant:
    @pytest.mark.parametrize("regions", [[], [feature(FRAME)], [feature(FRAME, "Tumor")]])
    def test_sparse_points_are_scored_for_class_and_recall_only(self, regions):
        off_centre = [shapely.Point(nucleus.centroid.x + 13, nucleus.centroid.y) for nucleus in GRID[:12:3]]
        points = [feature(point, name) for point, name in zip([*off_centre, shapely.Point(9, 900)], "AAABB")]
        expected = {"detection recall": 0.8, "class accuracy": 0.75, "right: A": 1, "right: B": 0}
        assert scores_of(FOUND, points + regions) == expected

    def test_points_on_every_nucleus_show_false_ones_too(self):
        scores = scores_of(FOUND, [feature(FRAME), *(feature(nucleus.centroid, "A") for nucleus in GRID[:50])])
        assert scores["detection F1"] == pytest.approx(100 / 110) and "bPQ" not in scores

    @pytest.mark.parametrize("points", [0, 5])
    def test_a_result_is_perfect_against_a_part_of_itself(self, points):
        clicked = [feature(nucleus.centroid, "A") for nucleus in GRID[:points]]
        scores = scores_of(FOUND, [feature(FRAME), *clicked, *FOUND[points:]])
        assert {"bPQ", "mPQ", "Dice", "detection F1", "mean F1"} < scores.keys() and set(scores.values()) == {1}

    def test_nothing_counts_in_an_ignored_region(self):
        wrong = [feature(nucleus, "B", "detection") for nucleus in GRID[:30]]
        assert set(scores_of(FOUND, [feature(FRAME, "Ignore*"), *wrong, *FOUND[60:]]).values()) == {1}


def test_a_model_is_scored_on_a_slide_in_one_step(cli, slide, result):
    features = json.loads((result.path / "nuclei.geojson").read_text())["features"]
    write_features(Path("true.geojson"), [feature(shapely.box(300, 300, 800, 700)), *features])
    said = cli("evaluate", slide, "true.geojson", "--model", "fast")
    scores = json.loads(Path("evaluation/scores.json").read_text())["scores"]["overall"]
    assert said.status == 0 and "labelled whole" in said.err and not Path("results").exists()
    assert "bPQ" in scores and set(scores.values()) == {1}
    assert sbc_wsi.evaluate(result.path, "true.geojson")["overall"] == scores
    assert "give the true GeoJSON" in cli("evaluate", slide).err


def test_a_model_whose_classifier_has_other_classes_is_scored_on_a_set(tmp_path):
    start, classes = load_model(), tuple(NucleusClass(name=f"Kind {n}", color=(n, n, n)) for n in range(7))
    weights = np.zeros((1, 2 * len(start.classes) + EMBEDDING_SIZE + 7, 7), np.float32)
    classifier = Classifier(ClassifierSpec(classes=classes), weights, np.eye(7, dtype=np.float32)[0])
    replace(start, classifier=classifier).save(tmp_path / "taught.safetensors")
    scores = sbc_wsi.evaluate(write_manifest(tmp_path / "set"), model=tmp_path / "taught.safetensors")["overall"]
    assert (scores["right: Kind 0"], scores["right: Kind 1"]) == (1, 0)
    assert "classification branch accuracy" not in scores


def test_evaluating_a_model_gives_the_papers_columns_and_figures(cli, tmp_path):
    said = cli("evaluate", write_manifest(tmp_path / "set"), "--split", "train")
    scores = json.loads(Path("evaluation/scores.json").read_text())["scores"]["images"]
    assert said.status == 0 and "bPQ" in said.out
    branches = [
        f"{b} branch {m}" for b in ("segmentation", "classification") for m in ("accuracy", "IoU", "F1", "recall")
    ]
    assert {"loss", "Dice", "mPQ without IoU", *branches} < scores.keys()
    assert {"boxes.png", "confusion.png", "panels.png", "scores.csv"} < {
        file.name for file in Path("evaluation").iterdir()
    }


def test_what_is_scored_is_what_run_gives(result, slide, tissue, tmp_path):
    from PIL import Image

    Image.fromarray(result.instances.compute().astype(np.uint16)).save(tmp_path / "ids.png")
    (tmp_path / "manifest.csv").write_text(f"image,split,mpp,instances\n{slide},val,0.25,ids.png")
    assert sbc_wsi.evaluate(tmp_path)["overall"]["bPQ"] == 1


@pytest.mark.slow
def test_the_bundled_weights_keep_their_validation_scores(data):
    scores = sbc_wsi.evaluate(data / "nuclei")
    assert scores["consep"]["bPQ"] > 0.55 and scores["monuseg"]["bPQ"] > 0.62
    assert scores["overall"]["centroids kept"] > 0.96
    assert scores["brca-m2c"]["detection F1"] > 0.82 and scores["brca-m2c"]["class accuracy"] > 0.82
    assert scores["atlas"]["wrongly Neoplastic"] < 0.11 and scores["atlas"]["Neoplastic where no Epithelial"] > 0.48

    scores = sbc_wsi.evaluate(data / "more-nuclei")
    assert scores["ocelot"]["mean F1"] > 0.47 and scores["bladder"]["right: Neoplastic"] > 0.9
    assert scores["monusac"]["right: Inflammatory"] > 0.93 and scores["monusac"]["right: Neoplastic|Epithelial"] > 0.95
    kinds = scores["atlas-kinds"]
    assert kinds["Inflammatory in inflammation"] > 0.85 and kinds["Neoplastic in benign kinds"] < 0.12
    assert kinds["Neoplastic in tumour"] > 0.61 and kinds["Epithelial in epithelium"] > 0.66
    assert kinds["nuclei in empty"] < 2.5


def test_a_results_own_scale_is_used_and_no_file_of_the_users_is_replaced(cli, result):
    command = ["evaluate", *[result.path / "nuclei.geojson"] * 2]
    Path("evaluation").mkdir()
    Path("evaluation/panels.png").write_text("mine")
    assert "panels.png was not written by" in cli(*command).err
    Path("evaluation/panels.png").unlink()
    assert cli(*command).status == 0
    Path("evaluation/.evaluation").unlink()  # as release 0.1.0 left it
    with Path("evaluation/scores.csv").open("a") as file:
        file.write("my notes")
    assert cli(*command).status == 0
    assert [file.read_text()[-8:] for file in Path("evaluation").glob("*.kept-*")] == ["my notes"]
