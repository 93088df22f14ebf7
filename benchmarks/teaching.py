"""How well a few examples teach, and how long `teach` and `classify` take on a million nuclei."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry import mapping

import sbc_wsi
from sbc_wsi import Result
from sbc_wsi.learning.teachable import Teachable
from sbc_wsi.learning.teaching import Lesson, learn
from sbc_wsi.results.probabilities import Probabilities

from .bench import CLI, Bench, Row
from .meter import meter
from .taught_sets import ORGANS, Known, consep, ocelot

EXAMPLES, DRAWS = 30, 20
CLICKS = 100
"""Of each class."""


def teaching_accuracy(bench: Bench) -> Iterator[Row]:
    title = f"Balanced accuracy from {EXAMPLES} examples a class, mean and deviation of {DRAWS} draws"
    yield f"{title}: CoNSeP test", _spread(balanced_accuracies(list(consep(bench.data, "test", bench.scratch))))
    by_organ = [balanced_accuracies(list(ocelot(bench.data, "val", organ, bench.scratch))) for organ in ORGANS]
    for organ, accuracies in zip(ORGANS, by_organ):
        yield f"The same, tumour or not: OCELOT val, {organ}", _spread(accuracies)
    yield "The same, the mean of the organs", _spread(np.mean(by_organ, 0))


def balanced_accuracies(images: Sequence[Known]) -> np.ndarray:
    """By draw. Examples are drawn from all the images at random, and the other nuclei are scored."""
    names = np.concatenate([image.names for image in images])
    starts = np.cumsum([len(image.rows) for image in images])[:-1]
    accuracies = []
    with ExitStack() as stack:
        opened = [stack.enter_context(closing(Teachable(image.result))) for image in images]
        for rng in map(np.random.default_rng, range(DRAWS)):
            drawn = np.zeros(len(names), bool)
            for name in np.unique(names):
                drawn[rng.choice(np.flatnonzero(names == name), EXAMPLES, replace=False)] = True
            parts = zip(opened, images, np.split(drawn, starts))
            taught = learn([Lesson(nuclei, image.rows[own], image.names[own].tolist()) for nuclei, image, own in parts])
            found = [Probabilities(nuclei.stored, taught).of(image.rows) for nuclei, image in zip(opened, images)]
            right = np.array([c.name for c in taught.spec.classes])[np.concatenate(found).argmax(1)] == names
            accuracies.append(np.mean([right[~drawn & (names == name)].mean() for name in np.unique(names)]))
    return np.array(accuracies)


def teaching(bench: Bench) -> Iterator[Row]:
    _, summary = bench.replay(bench.build("million", 24, lambda row, column: row < 22))
    yield from time_teaching(sbc_wsi.load(bench.scratch / summary["name"]), bench.scratch)
    stages = bench.run(bench.duodenum)[1]["timings"]["core_seconds"]
    yield (
        "Storing the embeddings, as a share of a run's core-seconds",
        f"{stages['embeddings'] / sum(stages.values()):.1%}",
    )


def time_teaching(result: Result, scratch: Path) -> Iterator[Row]:
    title, table, rng = f"{result.summary['nuclei']:,} nuclei", result.table, np.random.default_rng(0)
    common = table["class"].value_counts().index[:3]
    rows = {f"My {name}": rng.choice(np.flatnonzero(table["class"] == name), CLICKS) for name in common}
    places = table[["centroid_x_px", "centroid_y_px"]].to_numpy()
    clicks = {name: shapely.MultiPoint(places[chosen] + 3) for name, chosen in rows.items()}
    middle, height = places[:, 0].mean(), places[:, 1].max()
    cases = {
        f"{CLICKS * len(rows)} clicks all over the slide": clicks,
        f"{CLICKS} clicks of one new class": dict(list(clicks.items())[:1]),
        "the clicks, and a region of half the slide": clicks | {"Left": shapely.box(0, 0, middle, height)},
    }
    model = scratch / "taught.safetensors"
    for case, shapes in cases.items():
        labels = _write_labels(scratch / "labels.geojson", shapes)
        reading = meter([*CLI, "teach", result.path, "--labels", labels, "-o", model, "--overwrite"])
        yield f"`teach`, {title}: {case}", f"{reading.seconds:.1f} s, {reading.peak_gb:.2f} GB"
    reading = meter([*CLI, "classify", result.path, "--model", model, "-o", scratch / "classified", "--overwrite"])
    yield f"`classify`, {title}", f"{reading.seconds:.1f} s, {reading.peak_gb:.2f} GB"

    with closing(Teachable(result)) as nuclei:
        lesson = Lesson(nuclei, np.concatenate([*rows.values()]), np.repeat([*rows], CLICKS).tolist())
        learn([lesson._replace(rows=lesson.rows[1:], names=lesson.names[1:])])
        started = time.perf_counter()
        classifier = learn([lesson])
        learned = time.perf_counter()
        Probabilities(nuclei.stored, classifier).of_all()
        figures = f"{learned - started:.2f} s; {time.perf_counter() - learned:.1f} s"
    yield "In memory: learning again after one more click; every nucleus's probabilities", figures


def _write_labels(path: Path, shapes: dict[str, shapely.Geometry]) -> Path:
    features = [
        {"type": "Feature", "geometry": mapping(shape), "properties": {"classification": {"name": name}}}
        for name, shape in shapes.items()
    ]
    path.write_text(json.dumps(features), "utf-8")
    return path


def _spread(values: np.ndarray) -> str:
    return f"{values.mean():.3f} ± {values.std():.3f}"
