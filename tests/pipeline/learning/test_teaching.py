import json
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from helpers import centroids, feature, write_features

import sbc_wsi
from sbc_model.model import load_model
from sbc_wsi.learning.teachable import Teachable
from sbc_wsi.learning.teaching import Lesson, learn
from sbc_wsi.results.probabilities import Probabilities


@pytest.fixture
def own(result, tmp_path):
    """A copy, which may be given labels."""
    return sbc_wsi.load(shutil.copytree(result.path, tmp_path / "results/a"))


@pytest.fixture(scope="module")
def nuclei(result):
    with closing(Teachable(result)) as opened:
        yield opened


@pytest.fixture(scope="module")
def by_size(result):
    """The rows of the smallest third, and of the largest."""
    small, _, large = np.array_split(np.argsort(result.table["area_um2"].to_numpy()), 3)
    return np.random.default_rng(0).permutation(small), np.random.default_rng(0).permutation(large)


def lesson(nuclei, **rows):
    return Lesson(nuclei, np.concatenate([*rows.values()]), [name for name in rows for _ in rows[name]])


def names_by(classifier, nuclei):
    names = np.array([c.name for c in classifier.spec.classes])
    return names[Probabilities(nuclei.stored, classifier).of_all().argmax(1)]


def clicks(result, path, **rows):
    points = [feature(shapely.MultiPoint(centroids(result)[rows[name]] + 2.5), name) for name in rows]
    return write_features(Path(path), points)


def test_classes_of_ones_own_replace_the_models(nuclei, by_size):
    small, large = by_size
    names = names_by(learn([lesson(nuclei, Small=small[:30], Large=large[:30])]), nuclei)
    assert set(names) == {"Small", "Large"}
    assert np.mean(names[small[30:]] == "Small") > 0.85 and np.mean(names[large[30:]] == "Large") > 0.85


@pytest.mark.parametrize("name", ["Giant", "dead"])
def test_one_class_takes_the_nuclei_that_are_like_its_examples_and_leaves_the_rest(result, nuclei, by_size, name):
    small, large = by_size
    classifier = learn([lesson(nuclei, **{name: large[:30]})])
    assert [c.name for c in classifier.spec.classes] == [*result.counts, *(["Giant"] if name == "Giant" else [])]
    names, before = names_by(classifier, nuclei), result.table["class"].to_numpy()
    taught = names == name.title()
    assert taught[large[:30]].mean() > 0.8 and taught[large[30:]].mean() > 0.4 and taught[small].mean() < 0.1
    assert np.mean(names[~taught] == before[~taught]) > 0.99


def test_a_taught_class_overrules_a_sure_network(result, nuclei):
    surest = result.table.filter(like="probability_").max(axis=1).to_numpy().argsort()[-1:]
    assert names_by(learn([lesson(nuclei, New=surest)]), nuclei)[surest] == "New"


def test_the_order_of_labels_changes_nothing(nuclei, by_size):
    small, large = by_size
    one = learn([lesson(nuclei, Small=small[:9], Large=large[:9])])
    other = learn([lesson(nuclei, Large=large[8::-1], Small=small[:9])])
    assert one.spec == other.spec and np.array_equal(one.weights, other.weights)


def test_a_region_does_not_swamp_the_clicks(result, nuclei, by_size):
    clicked, everything = by_size[1][:10], np.arange(len(result.table))
    is_clicked = np.isin(everything, clicked)
    taught = learn([Lesson(nuclei, everything, np.where(is_clicked, "Large", "Rest"), ~is_clicked)])
    assert np.mean(names_by(taught, nuclei)[clicked] == "Large") >= 0.9


def test_teach_reads_the_saved_labels_and_reports_each_class(cli, own, by_size):
    small, large = by_size
    clicks(own, own.path / "labels.geojson", Small=small[:40], Large=large[:40], Rare=small[40:43])
    said = cli("teach", "results", "-o", "sizes")
    table = {line.split()[0]: line.split(maxsplit=2)[1:] for line in map(str.strip, said.out.splitlines()[2:])}
    assert said.status == 0 and "83 nuclei are labelled" in said.err and "--keep" in said.err
    assert table["Rare"] == ["3", "too few to tell"] and table["Large"][0] == "40" and float(table["Large"][1]) > 0.8
    assert [(c.name, c.color) for c in load_model("sizes").classes] == [(name, (1, 2, 3)) for name in table]

    assert "--overwrite" in cli("teach", "results", "-o", "sizes").err
    assert "% of the unlabelled" in cli("teach", "results", "-o", "sizes", "--keep", "--overwrite").err
    assert load_model("sizes").class_names == [*own.counts, *table]


def test_accuracy_is_not_that_of_what_was_learned(own, tmp_path):
    rows = np.random.default_rng(0).permutation(len(own.table))
    labels = clicks(own, tmp_path / "noise.geojson", Heads=rows[:40], Tails=rows[40:80])
    taught = sbc_wsi.teach(own, tmp_path / "noise.safetensors", labels=labels)
    assert taught.held_out == "places" and np.mean([*taught.accuracy.values()]) < 0.65


def test_whole_results_are_held_out_and_labels_go_with_their_own(own, by_size, tmp_path):
    small, large = by_size
    shutil.copytree(own.path, tmp_path / "results/b")
    a = clicks(own, tmp_path / "a.geojson", Small=small[:15], Large=large[:15])
    b = clicks(own, tmp_path / "b.geojson", small=small[15:30], large=large[15:30])
    taught = sbc_wsi.teach(tmp_path / "results", tmp_path / "model", labels=[a, b])
    assert taught.held_out == "results" and taught.examples == {"Large": 30, "Small": 30}
    for labels, advice in ([b, a], "in this order: a, b"), ([a], "one for each"):
        with pytest.raises(sbc_wsi.UsageError, match=advice):
            sbc_wsi.teach(tmp_path / "results", tmp_path / "other", labels=labels)


def test_a_taught_result_can_be_taught_more(own, by_size, tmp_path):
    small, large = by_size
    labels = clicks(own, tmp_path / "sizes.geojson", Small=small[:30], Large=large[:30])
    sized = sbc_wsi.classify(own, tmp_path / "sized", model=sbc_wsi.teach(own, tmp_path / "sizes", labels=labels))
    darkest = np.argsort(own.table["haematoxylin_od"].to_numpy())[-15:]
    more = sbc_wsi.teach(sized, tmp_path / "more", labels=clicks(own, tmp_path / "dark.geojson", Dark=darkest))
    after = sbc_wsi.classify(sized, tmp_path / "after", model=more)
    same = after.table["class"].astype(str) == sized.table["class"].astype(str)
    assert list(after.counts) == ["Large", "Small", "Dark"] and (same | (after.table["class"] == "Dark")).all()
    assert same.mean() > 0.6


def test_what_cannot_be_taught_is_explained(cli, own, by_size):
    assert "sbc-wsi view" in cli("teach", own.path, "-o", "m").err
    elsewhere = write_features(Path("far.geojson"), [feature(shapely.Point(9000, 9000), "Tumor")])
    assert "another slide" in cli("teach", own.path, "-o", "m", "--labels", elsewhere).err
    labels = clicks(own, own.path / "labels.geojson", Large=by_size[1][:9])
    assert "a second class" in cli("teach", own.path, "-o", "m", "--no-keep").err
    assert "not a model" in cli("teach", own.path, "-o", labels, "--overwrite").err
    assert json.loads(labels.read_text()) and not Path("m").exists()


def test_a_network_of_ones_own_is_found_or_asked_for(cli, slide):
    bundled = load_model()
    Path("models").mkdir()
    weights = {**bundled.weights, "class_head.bias": bundled.weights["class_head.bias"] + 1}
    replace(bundled, weights=weights, classifier=None).save(mine := Path("models/mine.safetensors"))
    result = sbc_wsi.run(slide, model=mine)
    clicks(result, result.path / "labels.geojson", New=np.arange(20))
    assert "--model PATH/mine.safetensors" in cli("teach", result.path, "-o", "a").err
    assert "not the network" in cli("teach", result.path, "-o", "a", "--model", "fast").err
    assert cli("teach", result.path, "-o", "a", "--model", mine).status == 0
    assert load_model("a").class_names == [*result.counts, "New"]
    shutil.copy(mine, ".")
    assert sbc_wsi.teach(result, "b").path.read_bytes() == Path("a/model.safetensors").read_bytes()
    assert sbc_wsi.classify(result, "same", model=mine).table.equals(result.table)
