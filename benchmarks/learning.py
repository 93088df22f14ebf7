"""Evaluating and augmenting the public labelled sets."""

import time
from collections.abc import Iterator

import torch

from sbc_model.datasets.sets import LabelledSets
from sbc_model.spec import STANDARD_CLASSES
from sbc_model.support.config import load_config
from sbc_model.training.batches import BatchMaker
from sbc_model.training.recipe import Recipe

from .bench import CLI, Bench, Row, plain
from .meter import meter


def learning(bench: Bench) -> Iterator[Row]:
    nuclei = bench.data / "nuclei"
    yield "`evaluate`, 36 images", plain(meter([*CLI, "evaluate", nuclei, "-o", bench.scratch / "scores"]))
    recipe = load_config(Recipe, "recipes", "bundled").model_copy(update={"crop": 256, "batch": 32, "compile": False})
    sets = LabelledSets([nuclei, nuclei.with_name("more-nuclei")])
    make = BatchMaker(sets.read("train", [c.name for c in STANDARD_CLASSES]), recipe, 0.25, torch.device("cpu"))
    make((0,))
    started = time.process_time()
    make((0,))
    yield "Augmentation", f"{recipe.batch / (time.process_time() - started):.0f} tiles/s a core"
