import csv
import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import drawing, finish, start, torchrun, wait_for
from labelled import discs, write_pannuke, write_recipe
from PIL import Image

import sbc_wsi
from sbc_model.model import load_model
from sbc_model.network.weights import build_network
from sbc_model.spec import ModelSpec
from sbc_model.support.config import load_config
from sbc_model.training import finishing, trainer
from sbc_model.training.batches import BatchMaker
from sbc_model.training.recipe import Recipe
from sbc_model.training.start import starting_model


@pytest.mark.parametrize("name", ["bundled", "paper", "retrain"])
def test_the_recipes_are_valid(name):
    assert load_config(Recipe, "recipes", name).losses.boundary == 2


def test_unknown_keys_are_named(cli, tmp_path, labelled_set):
    said = cli(
        "train", "--data", labelled_set, "-o", "m", "--config", write_recipe(tmp_path, bacth=1, losses={"edge": 1})
    )
    assert said.status == 2 and "unknown key 'bacth'" in said.err and "unknown key 'losses.edge'" in said.err


@pytest.mark.parametrize("optimiser", ["adam", "muon"])
def test_a_resumed_training_ends_with_the_same_weights(tmp_path, labelled_set, monkeypatch, optimiser):
    options = {"data": labelled_set, "config": write_recipe(tmp_path, steps=6, optimiser=optimiser)}
    whole = sbc_wsi.train(out=tmp_path / "whole", **options)

    def dies(self, seed, make=BatchMaker.__call__):
        if seed[-1] == 4:
            raise KeyboardInterrupt
        return make(self, seed)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
        patch.setattr(BatchMaker, "__call__", dies)
        sbc_wsi.train(out=tmp_path / "parts", **options)
    assert not (tmp_path / "parts/model.safetensors").exists()
    assert sbc_wsi.train(out=tmp_path / "parts", **options).read_bytes() == whole.read_bytes()
    assert {"log.jsonl", "curves.png", "recipe.yaml"} < {file.name for file in whole.parent.iterdir()}


def test_a_model_that_is_trained_further_sees_new_tiles(tmp_path, labelled_set, monkeypatch):
    seen = []

    def noting(self, seed, make=BatchMaker.__call__):
        tiles = make(self, seed)
        seen.append(tiles.rgb.numpy().tobytes())
        return tiles

    monkeypatch.setattr(BatchMaker, "__call__", noting)
    first = sbc_wsi.train(data=labelled_set, config=write_recipe(tmp_path, steps=2), out=tmp_path / "first")
    further = write_recipe(tmp_path, steps=2, start=str(first))
    sbc_wsi.train(data=labelled_set, config=further, out=tmp_path / "further")
    assert len(set(seen)) == len(seen) == 4


def test_another_training_never_replaces_a_model_unasked(cli, tmp_path, labelled_set):
    command = ["train", "--data", labelled_set, "-o", "m", "--config", write_recipe(tmp_path)]
    assert cli(*command).status == 0
    first = (tmp_path / "m/model.safetensors").read_bytes()
    assert "already trained" in cli(*command).err
    write_recipe(tmp_path, seed=1)
    assert cli(*command).status == 1 and (tmp_path / "m/model.safetensors").read_bytes() == first
    assert cli(*command, "--overwrite").status == 0 and (tmp_path / "m/model.safetensors").read_bytes() != first


def test_a_training_never_replaces_a_file_of_the_users(cli, tmp_path, labelled_set):
    recipe, folder = write_recipe(tmp_path), tmp_path / "m"
    folder.mkdir()
    (folder / "recipe.yaml").write_text(recipe.read_text())
    command = ["train", "--data", labelled_set, "-o", "m", "--config"]
    assert cli(*command, "m/recipe.yaml", "--overwrite").status == 2 and cli(*command, recipe).status == 1
    assert (folder / "recipe.yaml").read_text() == recipe.read_text()
    assert "recipe.kept-1.yaml" in cli(*command, recipe, "--overwrite").err
    assert "already trained" in cli(*command, "m/recipe.yaml").err
    (folder / ".training").unlink()  # as release 0.1.0 left it
    assert cli(*command, recipe, "--overwrite").status == 0
    assert [file.read_text() for file in folder.glob("*.kept-*")] == [recipe.read_text()]


def test_overwriting_a_search_skips_the_pairs_that_are_done(cli, tmp_path, labelled_set):
    recipe = write_recipe(tmp_path, search_weights=[1])
    command = ["train", "--data", labelled_set, "-o", "m", "--config", recipe, "--search", "trained", "--overwrite"]
    assert cli(*command).status == 0
    assert "already trained" in cli(*command).err and not list(tmp_path.rglob("*.kept-*"))


def test_minutes_end_a_training(tmp_path, labelled_set):
    model = sbc_wsi.train(
        out=tmp_path / "m", data=labelled_set, config=write_recipe(tmp_path, steps=10**9), minutes=0.01
    )
    assert json.loads((model.parent / "log.jsonl").read_text().splitlines()[-1])["seconds"] >= 0.6


@pytest.mark.parametrize("how", ["printed", "trained"])
def test_algorithm_one(tmp_path, labelled_set, how):
    weights = {} if how == "printed" else {"search_weights": [0.3, 2]}
    best = sbc_wsi.train(out=tmp_path / "m", data=labelled_set, config=write_recipe(tmp_path, **weights), search=how)
    rows = list(csv.DictReader((tmp_path / "m/search.csv").read_text().splitlines()))
    if how == "printed":
        assert len(rows) == 36 and (rows[0]["segmentation"], rows[0]["boundary"]) == ("0.3", "0.3")
    else:
        assert len({path.read_bytes() for path in tmp_path.glob("m/*/model.safetensors")}) == len(rows) == 4
        assert best.parent.name == "{segmentation}-{boundary}".format(
            **max(rows, key=lambda row: float(row["mean PQ"]))
        )


@pytest.mark.slow
def test_the_paper_network_learns_a_small_case_and_runs_a_slide(cli, tmp_path, monkeypatch):
    """At a quarter of its widths, which takes a sixteenth of the arithmetic."""
    monkeypatch.setattr(finishing, "CALIBRATION_TILES", 8)
    for fold in (1, 2):
        write_pannuke(tmp_path / "pannuke", fold, [discs(seed + 10 * fold, 64) for seed in range(8 // fold**3)])
    shape = load_config(ModelSpec, "networks", "paper").architecture.model_dump(mode="json")
    quarter = {name: [width // 4 for width in widths] for name, widths in shape.items() if name.endswith("_widths")}
    Path("quarter.yaml").write_text(json.dumps({"architecture": shape | quarter}))
    recipe = load_config(Recipe, "recipes", "paper").model_dump(mode="json") | {"network": "quarter.yaml"}
    short = {"epochs": 12, "batch": 1, "accumulate": 1, "crop": 64, "validations": 1}
    config = write_recipe(tmp_path, **recipe | short | {"freeze_norms": True})  # one small tile gives no statistics
    assert cli("train", "--data", "pannuke", "--config", config, "-o", "m").status == 0
    last = json.loads((tmp_path / "m/log.jsonl").read_text().splitlines()[-1])
    assert last["validation"]["Breast"]["bPQ"] > 0.6
    Image.fromarray(discs(99, 256)[0]).save("discs.png")
    assert sbc_wsi.run("discs.png", model="m", mpp=0.25, tissue="all").summary["nuclei"] == pytest.approx(64, abs=6)


@pytest.mark.slow
def test_two_processes_train_one_model(tmp_path, labelled_set):
    config = write_recipe(tmp_path, steps=None, epochs=8, accumulate=2)
    torchrun("-m", "sbc_wsi", "train", "--data", labelled_set, "--config", config, "-o", tmp_path / "m")
    # 8 epochs of 5 images, at 2 processes x 2 batches x 2 tiles a step.
    assert json.loads((tmp_path / "m/log.jsonl").read_text().splitlines()[-1])["step"] == 5
    assert load_model(tmp_path / "m").ranges


@pytest.mark.slow
def test_training_resumes_after_a_kill(tmp_path, labelled_set):
    command = [
        "train",
        "--data",
        labelled_set,
        "-o",
        tmp_path / "m",
        "--config",
        write_recipe(tmp_path, steps=120, validations=4),
    ]
    process, checkpoint = start(*command), tmp_path / "m/checkpoint.safetensors"
    wait_for(lambda: checkpoint.exists() and checkpoint.stat().st_size)
    process.kill()
    finish(process)
    status, output = finish(start(*command))
    assert status == 0 and "Resuming at step" in output and "step 120" in output


@pytest.mark.slow
def test_an_imagenet_encoder_is_loaded():
    network = build_network(starting_model(Recipe(steps=1, pretrained_encoder="timm/resnet18.a1_in1k")))
    assert all(m.num_batches_tracked > 0 for m in network.encoder.modules() if isinstance(m, torch.nn.BatchNorm2d))


def test_a_class_bias_shifts_that_class_alone(tmp_path, labelled_set):
    def bias(name, **changes):
        trained = sbc_wsi.train(out=tmp_path / name, data=labelled_set, config=write_recipe(tmp_path, **changes))
        return load_model(trained).weights["class_head.bias"]

    shift = bias("shifted", class_bias={"Dead": -0.5}) - bias("plain")
    assert shift.tolist() == pytest.approx([0, 0, 0, -0.5, 0], abs=1e-6)


def test_a_training_leaves_the_callers_random_numbers_alone(tmp_path, labelled_set):
    before = torch.get_rng_state()
    sbc_wsi.train(out=tmp_path / "m", data=labelled_set, config=write_recipe(tmp_path))
    assert torch.equal(torch.get_rng_state(), before)


def write_points(folder, seed, names):
    """Drawn tissue, in which a point names each nucleus by whether it is dark."""
    folder.mkdir()
    rgb, centres = drawing(400, 300, seed, False)
    x, y = centres.astype(int).T
    Image.fromarray(rgb).save(folder / "a.png")
    points = [f"{a},{b},{names[int(green < 30)]}" for a, b, green in zip(x, y, rgb[y, x, 1])]
    (folder / "a.csv").write_text("\n".join(["x,y,class", *points]))
    (folder / "manifest.csv").write_text(f"image,mpp,points,source\na.png,0.25,a.csv,{folder.name}")
    return folder


def test_a_users_own_sets_train_with_no_recipe_and_name_their_classes(cli, tmp_path):
    sets = write_points(tmp_path / "one", 0, ["Pale", "Dark"]), write_points(tmp_path / "two", 1, ["pale|DARK", "dark"])
    said = cli("train", "--data", sets[0], "--data", sets[1], "-o", "m", "--minutes", 0.001)
    assert said.status == 0 and "Training on 2 images" in said.err
    assert load_model("m").class_names == ["Dark", "Pale"]


def test_a_network_that_finds_nothing_gets_no_classifier_and_says_why(cli, tmp_path, labelled_set):
    config = write_recipe(tmp_path, steps=1, decoding={"min_area": 10**6}, classifier={"views": 2})
    said = cli("train", "--data", labelled_set, "-o", "m", "--config", config)
    assert said.status == 1 and "finds no labelled nucleus" in said.err


@pytest.mark.slow
def test_a_recipe_can_ask_for_a_classifier(tmp_path, monkeypatch):
    monkeypatch.setattr(finishing, "CALIBRATION_TILES", 8)
    data = write_points(tmp_path / "set", 0, ["Dead", "Epithelial"])  # which the network takes none of them for
    classifier = {"sure": None, "views": 16, "neighbourhoods_um": [30], "augmentation": {"stain": 0.1, "zoom": 0}}
    config = write_recipe(tmp_path, start="fast", network=None, steps=1, freeze_norms=True, classifier=classifier)
    model = sbc_wsi.train(out=tmp_path / "m", data=data, config=config)
    spec = load_model(model).classifier.spec
    assert (spec.neighbourhoods_um, spec.sure) == ((30,), None)
    unseen = write_points(tmp_path / "unseen", 1, ["Dead", "Epithelial"])
    replace(load_model(model), classifier=None).save(tmp_path / "bare.safetensors")
    without, fitted = (
        sbc_wsi.evaluate(unseen, model=path, split="train")["overall"]["class accuracy"]
        for path in (tmp_path / "bare.safetensors", model)
    )
    assert fitted > max(0.7, without + 0.3)
