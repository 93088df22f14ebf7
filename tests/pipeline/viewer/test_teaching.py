import io
import json
import os
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import geojson
import numpy as np
import pytest
import shapely
from helpers import HOSTILE, centroids, feature, get, post, serving, write_features
from PIL import Image
from scipy.spatial.distance import pdist

import sbc_wsi
from sbc_wsi.annotations.geojson import read_annotations
from sbc_wsi.viewer import colouring


def label(server, name, **where):
    status, answer = post(server, "label", {"name": name, "colour": "#0a141e", **where})
    assert status == 200, answer
    return answer["change"]


def state(server, mode="teach"):
    return json.loads(get(server, f"/{server.secret}/state/{mode}")[1])


def labelled(server):
    examples = server.routes.teacher.progress().examples
    return {int(row): examples.class_names[index] for row, index in zip(examples.rows, examples.classes)}


def teach_sizes(server, result, names):
    by_size = np.argsort(result.table["area_um2"].to_numpy()).tolist()
    for name, rows in zip(names, (by_size[-16:], by_size[:16])):
        for row in rows:
            label(server, name, row=row)


def test_clicks_and_lassos_are_saved_as_points_and_undone(server, copy):
    file, places = copy.path / "labels.geojson", centroids(copy)
    inside = np.flatnonzero((places < 400).all(1)).tolist()
    click = label(server, HOSTILE, points=[(places[inside[0]] + 2).tolist()])
    lasso = label(server, "B", points=[[0, 0], [400, 0], [400, 400], [0, 400]])
    erasure = label(server, None, row=inside[1])
    assert labelled(server) == {row: "B" for row in inside if row != inside[1]}
    assert label(server, "B", row=inside[0]) is None
    for change in erasure, lasso:
        post(server, "undo", {"change": change})
    (saved,) = json.loads(file.read_bytes())["features"]
    assert geojson.loads(file.read_text()).is_valid
    assert saved["properties"]["classification"] == {"name": HOSTILE, "color": [10, 20, 30]}
    assert saved["geometry"]["coordinates"] == [pytest.approx(places[inside[0]], abs=0.01)]
    with serving(copy) as restarted:
        assert labelled(restarted) == {inside[0]: HOSTILE}
    post(server, "undo", {"change": click})
    assert not labelled(server) and not read_annotations(file)


def test_a_lasso_leaves_hidden_classes_alone(server, copy):
    common = int(copy.table["class_id"].mode()[0])
    label(server, "A", points=[[0, 0], [9999, 0], [0, 9999]], hidden=31 - (1 << common - 1))
    assert list(labelled(server)) == np.flatnonzero(copy.table["class_id"] == common).tolist()


@pytest.mark.parametrize("names", [["Large"], ["Large", "Small"]])
def test_it_shows_and_saves_what_teach_and_classify_would(server, copy, tmp_path, monkeypatch, names):
    monkeypatch.setattr(colouring, "EXACT_AT_ONCE", 50)
    teach_sizes(server, copy, names)
    assert state(server)["drafted"]
    draft = server.routes.teacher.latest().colouring.indices.copy()
    assert post(server, "model", {})[0] == 200
    taught = sbc_wsi.teach(copy, tmp_path / "model.safetensors")
    assert (copy.path / "taught.safetensors").read_bytes() == taught.path.read_bytes()

    state(server, "settled")
    settled = state(server, "settled")
    classified = sbc_wsi.classify(copy, tmp_path / "classified", model=taught)
    exact = classified.table["class_id"].to_numpy() - 1
    assert not settled["unsettled"] and {c["name"]: c["count"] for c in settled["classes"]} == classified.counts
    assert (server.routes.teacher.latest().colouring.indices == exact).all() and np.mean(draft == exact) > 0.9
    (large,) = (entry for entry in settled["classes"] if entry["name"] == "Large")
    assert large["learned"] == f"16 labelled, {taught.accuracy['Large']:.0%} right when held out"
    assert {c["name"]: c["count"] for c in state(server, "result")["classes"]} == copy.counts


def test_labels_keep_their_nuclei_when_the_slide_is_run_otherwise(server, copy, slide, tmp_path):
    teach_sizes(server, copy, ["Large"])
    before, places = (copy.path / "labels.geojson").read_bytes(), centroids(copy)[list(labelled(server))]
    (tmp_path / "config.yaml").write_text("block: 512\noverlap: 64\n")
    shutil.rmtree(copy.path / "masks.ome.zarr", ignore_errors=True)
    again = sbc_wsi.run(slide, tmp_path, config=tmp_path / "config.yaml", overwrite=True)
    assert again.path == copy.path and (copy.path / "labels.geojson").read_bytes() == before
    with serving(again) as other:
        rows = list(labelled(other))
        assert rows != list(labelled(server)) and len(rows) >= 15
        assert shapely.distance(shapely.multipoints(places), shapely.points(centroids(again)[rows])).max() < 15
        label(other, "Small", row=rows[0])
        assert Counter(labelled(other).values()) == {"Large": len(rows) - 1, "Small": 1}


@pytest.mark.parametrize("top", ["collection", "list"])
def test_a_file_from_qupath_loses_nothing(server, copy, top):
    file, places = copy.path / "labels.geojson", centroids(copy) + 2
    nested = feature(shapely.MultiPoint(places[:2]), "Immune", isLocked=True)
    region = feature(shapely.box(700, 600, 1400, 1100), "Tumor", name="é", childObjects=[nested]) | {"id": "a"}
    noted = feature(shapely.Point(places[2]), "Immune", name="ask about this")
    others = [feature(shapely.Point(places[2])), feature(shapely.LineString(places[:2]), measurements={"a": "NaN"})]
    features = json.loads(json.dumps([region, noted, *others]))
    content = {"type": "FeatureCollection", "features": features, "extra": 1} if top == "collection" else features
    file.write_text(json.dumps(content), "utf-8-sig")
    file.chmod(0o640)
    before = labelled(server)

    last = len(places) - 1
    changes = [label(server, "New", row=last)]
    assert json.loads(file.read_bytes())["features"][:-1] == features and file.stat().st_mode & 0o777 == 0o640
    changes += [label(server, "New", row=0), label(server, "New", row=2)]
    assert labelled(server) == before | dict.fromkeys([0, 2, last], "New")
    assert ("New", "ask about this") in [(found.class_name, found.name) for found in read_annotations(file)]
    for change in reversed(changes):
        post(server, "undo", {"change": change})
    after = json.loads(file.read_bytes())
    assert labelled(server) == before and after.get("extra") == (1 if top == "collection" else None)
    assert after["features"][1:3] == features[2:] and after["features"][3]["properties"] == noted["properties"]
    assert sorted(after["features"][0]["properties"]["childObjects"][0]["geometry"]["coordinates"]) == sorted(
        places[:2].tolist()
    )


def test_two_viewers_lose_no_label(server, copy):
    with serving(copy) as other, ThreadPoolExecutor(4) as pool:
        changes = list(pool.map(lambda row: label((server, other)[row % 2], "A", row=row), range(24)))
        label(other, "B", row=0)
        post(server, "undo", {"change": changes[0]})
        assert labelled(server) == labelled(other) == dict.fromkeys(range(24), "A") | {0: "B"}


@pytest.mark.parametrize("text", ['{"type": "FeatureCollection", "features": [', "7", '{"my": "notes"}'])
def test_a_damaged_file_is_never_written_over(server, copy, text):
    (file := copy.path / "labels.geojson").write_text(text)
    status, answer = post(server, "label", {"row": 0, "name": "A"})
    assert status == 422 and "left as it is" in answer["error"] and file.read_text() == text
    assert not state(server)["teaching"] and state(server)["problem"] == answer["error"]
    file.unlink()
    assert state(server)["teaching"]


@pytest.mark.parametrize("name", ["labels.geojson", ".labels.lock", "taught.safetensors"])
def test_nothing_is_written_through_a_link(server, copy, tmp_path, name):
    elsewhere = write_features(tmp_path / "elsewhere", [])
    before = elsewhere.read_bytes()
    (copy.path / name).symlink_to(elsewhere)
    answers = post(server, "label", {"row": 0, "name": "A"}), post(server, "model", {})
    assert "is a link" in str(answers) and elsewhere.read_bytes() == before and (copy.path / name).is_symlink()


def test_only_the_model_that_it_saved_is_replaced(server, copy):
    (copy.path / "taught.safetensors").write_text("mine")
    for row in range(2):
        label(server, "A", row=row)
        assert post(server, "model", {})[0] == 200
    assert [path.read_text() for path in copy.path.glob("*kept*")] == ["mine"]


def test_a_read_only_folder_is_named(server, copy, monkeypatch):
    copy.path.chmod(0o555)
    if os.access(copy.path, os.W_OK):  # root may write anywhere
        monkeypatch.setattr(os, "access", lambda path, _: bool(path.stat().st_mode & 0o200))
    assert "is read-only" in state(server)["problem"]
    assert "is read-only" in post(server, "label", {"row": 0, "name": "A"})[1]["error"]
    copy.path.chmod(0o755)


def test_without_its_network_labels_are_still_saved(copy):
    summary = copy.summary | {"model": copy.summary["model"] | {"name": "lost", "network_sha256": "0"}}
    (copy.path / "summary.json").write_text(json.dumps(summary))
    with serving(replace(copy, summary=summary)) as server:
        label(server, "A", row=0)
        assert state(server)["teaching"] and "--model PATH/lost" in state(server)["problem"]
        assert "--model PATH/lost" in post(server, "model", {})[1]["error"]


def test_a_result_that_was_made_anew_is_not_mixed_with_the_old(server, copy):
    (copy.path / "summary.json").write_text(json.dumps(copy.summary | {"finished": "later"}))
    assert "made anew" in state(server)["problem"]


def test_the_gallery_offers_doubtful_nuclei_that_differ(server, copy):
    teach_sizes(server, copy, ["Large", "Small"])
    state(server)
    first = post(server, "gallery", {"count": 4})[1]
    rows = [nucleus["row"] for nucleus in first]
    certainty = server.routes.teacher.latest().colouring.pool_probabilities().max(1)
    assert {nucleus["guess"] for nucleus in first} == {"Large", "Small"}
    assert pdist(centroids(copy)[rows]).min() * 0.25 >= 100 and certainty[rows].mean() < np.quantile(certainty, 0.25)
    assert Image.open(io.BytesIO(get(server, f"/{server.secret}/picture/{rows[0]}")[1])).size == (288, 288)

    unlabelled = sorted(set(range(len(copy.table))) - set(labelled(server)))
    last = post(server, "gallery", {"count": 8, "offered": unlabelled[2:]})[1]
    assert sorted(nucleus["row"] for nucleus in last) == unlabelled[:2]
