from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import shapely
from helpers import centroids, feature, write_features

import sbc_wsi
from sbc_model.inference.classifying import classify
from sbc_model.model import load_model
from sbc_wsi.results import parquet
from sbc_wsi.results.evidence import StoredEvidence


@pytest.fixture(scope="module")
def in_region(slide, tmp_path_factory):
    """With many row groups, of which some hold only neighbours."""
    folder = tmp_path_factory.mktemp("region")
    roi = write_features(folder / "roi.geojson", [feature(shapely.box(500, 400, 900, 800))])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet, "ROW_GROUP", 20)
        return sbc_wsi.run(slide, folder, roi=roi, block=256)


def test_embeddings_are_by_row(result, in_region):
    assert result.embeddings.shape == (len(result.table), 64) and result.embeddings.dtype == np.int8
    by_place = dict(zip(map(tuple, centroids(result)), result.embeddings))
    assert len(np.unique(in_region.embeddings, axis=0)) == len(in_region.table) > 10
    np.testing.assert_array_equal(in_region.embeddings, [by_place[tuple(place)] for place in centroids(in_region)])


def test_the_stored_evidence_gives_the_same_probabilities_again(in_region):
    with closing(StoredEvidence(in_region)) as stored:
        rows, evidence = stored.whole()
        model = replace(load_model(), classifier=stored.classifier)
    assert (rows < 0).any() and rows[rows >= 0].tolist() == list(range(len(in_region.table)))
    again = classify(model, evidence)[rows >= 0].astype(np.float32)
    np.testing.assert_array_equal(again, in_region.table.filter(like="probability_"))


def test_rows_and_places_are_found_in_their_groups(in_region):
    rows = np.random.default_rng(0).integers(len(in_region.table), size=30)
    with closing(StoredEvidence(in_region, groups_kept=2)) as stored:
        located = list(stored.locate(rows))
        assert len(located) > 1 and sorted(np.concatenate([asked for _, _, asked in located])) == list(range(30))
        for index, positions, asked in located:
            assert stored.group(index).rows[positions].tolist() == rows[asked].tolist()
        everywhere, near = stored.whole().evidence.centres_um, stored.near(np.array([[150.0, 140.0]]), 60)
    np.testing.assert_array_equal(near.evidence.centres_um, everywhere[(abs(everywhere - (150, 140)) <= 60).all(1)])


def test_the_networks_hash_ignores_the_classifier_alone(result):
    model = load_model()
    assert result.summary["model"]["network_sha256"] == replace(model, classifier=None).network_sha256
    decoding = model.spec.decoding.model_copy(update={"min_area": 99})
    others = [
        replace(model, spec=model.spec.model_copy(update={"decoding": decoding})),
        replace(model, weights={**model.weights, "class_head.bias": model.weights["class_head.bias"] + 1}),
        replace(model, ranges={}),
    ]
    assert model.network_sha256 not in [other.network_sha256 for other in others]
