import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import TINY, drawing, share_within
from labelled import untrained
from scipy.spatial import KDTree

from sbc_model.inference.classifying import classify
from sbc_model.inference.engine import GPU_TRAYS
from sbc_model.inference.gpu_engine import GpuEngine
from sbc_model.inference.nuclei import find_in_image
from sbc_model.inference.predictor import Predictor, cpu_precision
from sbc_model.model import Model, load_model
from sbc_model.network.folded import Inference
from sbc_model.network.weights import build_network, new_network, weights_of
from sbc_model.spec import ONE
from sbc_model.support.errors import SbcError
from sbc_model.support.stopwatch import Stopwatch


def variant(**changes):
    spec = load_model().spec
    spec = spec.model_copy(update={"architecture": TINY.model_copy(update=changes)})
    return Model(spec, weights_of(new_network(spec)))


def maps_of(engine, tiles):
    return engine.predict(tiles, lambda _, maps: [values.copy() for values in maps], Stopwatch())


def random_tiles(count):
    return list(np.random.default_rng(0).integers(0, 256, (count, 256, 256, 3), np.uint8))


@pytest.mark.parametrize(
    "model",
    [load_model(), untrained(), variant(offsets=True, cgm="features")],
    ids=["fast", "plain", "offsets at full resolution"],
)
def test_both_engines_compute_what_the_network_that_is_trained_does(model):
    tile = drawing(256, 256, 0, False).rgb
    with torch.no_grad():
        shape, *others = build_network(model).maps(torch.from_numpy(tile[None]).permute(0, 3, 1, 2).float())
    with Predictor(model, "cpu", "float32") as predictor:
        (on_cpu,), (on_gpu,) = maps_of(predictor.engine, [tile]), maps_of(GpuEngine(model, "float32", "cpu", 1), [tile])
    for floats, fixed, expected in zip(on_cpu, on_gpu, (shape[:, :1], shape[:, 1:], *others), strict=True):
        np.testing.assert_allclose(floats, expected[0].permute(1, 2, 0), atol=2e-3)
        np.testing.assert_allclose(fixed / ONE, expected[0].permute(1, 2, 0), atol=2e-3)


def found(model, rgb, precision, engine=None):
    with Predictor(model, "cpu", precision) as predictor:
        if engine:
            predictor.make_engine = lambda: engine
        return find_in_image(predictor, rgb).evidence


def agreement(one, other, within_um):
    return share_within(one.centres_um, other.centres_um, within_um)


@pytest.mark.parametrize(("precision", "used"), [("auto", "int8"), ("half", "bfloat16")])
def test_coarser_numbers_find_the_same_nuclei(precision, used):
    rgb, model = drawing(600, 600, 0, False).rgb, load_model()
    if cpu_precision(model, precision) != used:
        pytest.skip(f"this processor has no instructions for {used}")
    exact, coarse = found(model, rgb, "float32"), found(model, rgb, precision)
    assert not np.array_equal(exact.centres_um, coarse.centres_um)
    assert agreement(exact, coarse, 0.75) > 0.97
    nearest = KDTree(coarse.centres_um).query(exact.centres_um)[1]
    assert np.mean(classify(model, exact).argmax(1) == classify(model, coarse).argmax(1)[nearest]) > 0.95
    assert np.corrcoef(exact.embeddings.ravel(), coarse.embeddings[nearest].ravel())[0, 1] > 0.97


def test_a_model_without_ranges_runs_in_floats():
    with Predictor(replace(load_model(), ranges={}), "cpu") as predictor:
        assert predictor.engine.precision != "int8"


@pytest.mark.parametrize("precision", ["float32", "half"])
def test_the_gpu_engine_finds_the_same_nuclei(precision):
    rgb, model = drawing(400, 256, 0, False).rgb, load_model()
    engine = GpuEngine(model, precision, "cpu", batch=1)
    assert agreement(found(model, rgb, "float32"), found(model, rgb, precision, engine), 0.5) > 0.95


def test_the_papers_kind_of_network_runs_in_half_precision():
    model, tiles = untrained(), random_tiles(1)
    (half,), (exact,) = (maps_of(GpuEngine(model, precision, "cpu", 1), tiles) for precision in ("half", "float32"))
    for ours, expected in zip(half, exact):
        np.testing.assert_allclose(ours, expected, atol=ONE / 50)


def test_a_tiles_bits_do_not_depend_on_its_batch_mates():
    engine, tiles = GpuEngine(untrained(), "float32", "cpu", batch=3), random_tiles(3)
    for among_others, alone in zip(maps_of(engine, tiles)[2], maps_of(engine, tiles[2:])[0]):
        np.testing.assert_array_equal(among_others, alone)


@pytest.fixture
def memory(monkeypatch):
    """Its `tiles` are how many the network has room for."""
    room, forward = SimpleNamespace(tiles=2, fault=torch.OutOfMemoryError("full")), Inference.forward

    def within_memory(self, tiles):
        if len(tiles) > room.tiles:
            raise room.fault
        return forward(self, tiles)

    monkeypatch.setattr(Inference, "forward", within_memory)
    return room


@pytest.mark.parametrize("fault", [torch.OutOfMemoryError("full"), RuntimeError("more than INT_MAX elements")])
def test_a_small_gpu_gets_a_small_batch_before_any_tile_and_it_is_recorded(memory, fault):
    memory.fault = fault
    predictor = Predictor(untrained(), "cuda:1")
    predictor.make_engine = lambda: GpuEngine(predictor.model, "float32", "cpu", batch=8)
    assert predictor.arithmetic == {"type": "cuda", "precision": "float32", "batch": 2}
    memory.tiles = 0
    with pytest.raises(SbcError, match="even one tile"):
        GpuEngine(predictor.model, "float32", "cpu", batch=2)


def test_the_batch_never_changes_in_the_middle_of_a_run(memory):
    engine = GpuEngine(untrained(), "float32", "cpu", batch=2)
    memory.tiles = 1
    for _ in range(GPU_TRAYS + 1):  # a failure must give its tray back
        with pytest.raises(SbcError, match="ran out of memory"):
            maps_of(engine, random_tiles(1))
    memory.tiles = 2
    assert engine.batch == len(maps_of(engine, random_tiles(2))) == 2


def test_openvino_is_imported_without_its_telemetry():
    code = "import sys, sbc_model.inference.cpu_engine; print([name for name in sys.modules if 'telemetry' in name])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
