"""A row of 20 nuclei, 40 pixels apart, labelled in each of the ways that QuPath allows."""

import subprocess
import sys

import numpy as np
import pytest
import shapely
from helpers import feature, write_features
from hypothesis import given
from hypothesis import strategies as st

from sbc_wsi.annotations.examples import IN_DISPUTE, NO_NUCLEUS, find_examples
from sbc_wsi.annotations.geojson import Annotation, read_annotations
from sbc_wsi.annotations.labels import IGNORED, UNCHECKED
from sbc_wsi.annotations.overlays import overlay_properties

CENTROIDS = np.array([(20.0 + 40 * row, 200.0) for row in range(20)])
OUTLINES = shapely.buffer(shapely.points(CENTROIDS), 12)


def click(row, name, dx=0, dy=0):
    return feature(shapely.Point(CENTROIDS[row] + (dx, dy)), name)


def region(first, last, name=None, reach=200):
    return feature(shapely.box(40 * first, 200 - reach, 40 * last + 40, 200 + reach), name)


def overlay(first, last, name):
    return region(first, last) | {"properties": overlay_properties(name, (1, 2, 3))}


def imported(changes=None, measurements=True):
    """As sbc-wsi found them, all Epithelial, but for the user's `changes`."""
    said = {"Probability Epithelial": 0.6, "Probability Dead": 0.4} if measurements else {}
    return [
        feature(outline, (changes or {}).get(row, "Epithelial"), "detection", measurements=said)
        | {"id": f"7d0d5738-1c9b-4429-9ec9-{row + 1:012}"}
        for row, outline in enumerate(OUTLINES)
    ]


def foreign(names):
    return [feature(outline, names.get(row), "detection") for row, outline in enumerate(OUTLINES)]


def each(first, last, name):
    return dict.fromkeys(range(first, last + 1), name)


@pytest.fixture
def examples(tmp_path):
    def find(features, outlines=OUTLINES):
        annotations = read_annotations(write_features(tmp_path / "a.geojson", features))
        return find_examples(annotations, CENTROIDS, 0.25, ["Epithelial", "Dead"], outlines.__getitem__)

    return find


def by_row(found):
    return {int(row): found.class_names[index] for row, index in zip(found.rows, found.classes)}


CASES = {
    "nothing": ([], {}),
    "points in and beside nuclei": (
        [click(0, "A"), click(1, "a", 9), click(2, "B", 0, 18), click(3, "B", 0, 22), click(4, None)],
        {0: "A", 1: "A", 2: "B"},
    ),
    "two points that disagree": ([click(0, "A"), click(0, "B", 3), click(1, "A"), click(1, "A", 3)], {1: "A"}),
    "regions, inner over outer, under points": (
        [click(2, "C"), region(1, 2, "B"), region(0, 4, "A"), region(0, 19, "Region*"), region(8, 9)],
        {0: "A", 1: "B", 2: "C", 3: "A", 4: "A"},
    ),
    "a dab of the brush": ([region(3, 4, "A", 10)], each(3, 4, "A")),
    "what is ignored": (
        [region(0, 5, "A"), region(1, 2, "Ignore*"), click(2, "B"), click(4, "Ignore*", 5), region(5, 6, "Fold*")],
        {0: "A", 3: "A"},
    ),
    "points on imported nuclei": ([*imported(), click(3, "A")], {3: "A"}),
    "the same inside the result's tissue": ([*imported(), region(0, 19, "Tissue"), click(3, "A")], {3: "A"}),
    "the same inside an analysis's compartments": (
        [*imported(), overlay(0, 9, "tumour"), overlay(10, 19, "rest"), click(3, "A")],
        {3: "A"},
    ),
    "a region of the user's own that is called as a compartment is": ([region(0, 1, "Tumour")], each(0, 1, "Tumour")),
    "the same with no measurements": ([*imported(measurements=False), click(3, "A")], {3: "A"}),
    "changed detections": (imported({1: "Dead", 2: "A", 3: None, 4: "Ignore*"}), {1: "Dead", 2: "A"}),
    "a new class with no measurements": (imported({2: "A"}, measurements=False), {2: "A"}),
    "enclosed detections": (
        [*imported({1: "Dead"}), region(0, 3, "Region*"), click(2, "A", 4), region(3, 3, "Ignore*")],
        {0: "Epithelial", 1: "Dead", 2: "A"},
    ),
    "corrections inside classified regions": (
        [*imported({1: "Tumor"})[1:], region(0, 2, "Tumor"), region(5, 6, "Stroma")],
        {1: "Tumor", 2: "Epithelial", 5: "Epithelial", 6: "Epithelial"},
    ),
    "classified regions over untouched detections": (
        [*imported(), region(0, 1, "Tumor"), region(5, 6, "Stroma"), region(0, 19, "Region*")],
        each(0, 1, "Tumor") | each(5, 6, "Stroma"),
    ),
    "another program's, a few classified by hand": ([*foreign({1: "A"}), click(2, "B")], {1: "A", 2: "B"}),
    "another program's, all classified by it": ([*foreign(each(0, 19, "A")), click(2, "B")], {2: "B"}),
    "another program's in a region": ([*foreign({}), region(0, 1, "A")], each(0, 1, "A")),
    "nothing but detections": (foreign(each(0, 19, "A")), each(0, 19, "A")),
}


@pytest.mark.parametrize("case", CASES)
def test_labels_mean_what_the_user_meant(examples, case):
    features, expected = CASES[case]
    assert by_row(examples(features)) == expected


def test_a_click_goes_to_the_nucleus_that_it_is_in_though_another_centroid_is_nearer(examples):
    outlines = OUTLINES.copy()
    outlines[0] = shapely.box(-6, 190, 46, 210)
    assert by_row(examples([click(0, "A", 25)], outlines)) == {0: "A"}


def test_colours_and_what_is_left_out_are_told(examples):
    clicks = [click(0, "A"), click(1, "B"), click(1, "C"), click(2, "A", 0, 90)]
    found = examples([*imported(), *clicks, region(18, 19, "Ignore*"), region(5, 6, "A")])
    assert (found.class_names, found.colours) == (["A"], {"A": (1, 2, 3)})
    assert found.left_out == {UNCHECKED: 18, IGNORED: 2, NO_NUCLEUS: 1, IN_DISPUTE: 1}
    assert str(found).startswith("3 nuclei are labelled, 2 of them by a region; left out: 18 detections")


@given(st.integers(0, 1000))
def test_without_outlines_the_nearest_centroid_counts(seed):
    rng = np.random.default_rng(seed)
    centroids, clicks = rng.uniform(-200, 600, (150, 2)), rng.uniform(-200, 600, (30, 2))
    found = find_examples([Annotation(shapely.multipoints(clicks), False, "A", None, None)], centroids, 0.25)
    distances = np.linalg.norm(clicks[:, None] - centroids, axis=2)
    assert set(found.rows) == set(distances.argmin(1)[distances.min(1) <= 24])


def test_nothing_heavy_is_imported():
    code = "import sys, sbc_wsi.annotations.examples; assert not {'torch', 'numba', 'cv2', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
