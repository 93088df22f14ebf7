"""The GPU's engine runs on torch's CPU device here."""

import json
from types import SimpleNamespace

import pytest
import torch
from helpers import drawing, small_slide, write_slide

import sbc_wsi
from sbc_model.inference import gpu_engine
from sbc_model.support import devices
from sbc_wsi.runs import gpu_check
from sbc_wsi.runs.workspace import Workspace


@pytest.fixture
def gpu(monkeypatch):
    """Its `spoil` changes what the network gives."""
    card, real = SimpleNamespace(batch=2, spoil=lambda maps: maps), gpu_engine.GpuEngine

    def engine(model, *_):
        made = real(model, "float32", "cpu", card.batch)
        made.inference.register_forward_hook(lambda _, __, maps: card.spoil(maps))
        return made

    monkeypatch.setattr(devices, "count_gpus", lambda: 1)
    monkeypatch.setattr(devices, "_fault_of", lambda _: None)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Stand-in")
    monkeypatch.setattr(gpu_engine, "GpuEngine", engine)
    monkeypatch.setattr(gpu_check, "TIMED_SECONDS", 0.0005)
    return card


def test_a_good_gpu_passes_on_the_demo_slide_and_nothing_is_left(cli, gpu, tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_check, "write_demo_slide", small_slide)
    status, out, err = cli("check-gpu")
    assert status == 0 and "agrees" in err and "Stand-in" in out and "tiles a second" in out
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_gpu_that_finds_nothing_fails(cli, gpu, tmp_path):
    gpu.spoil = lambda maps: [values * 0 for values in maps]
    status, out, err = cli("check-gpu", small_slide(tmp_path / "a.tif"))
    assert status == 1 and "fails" in err and " 0 on the GPU" in out


@pytest.mark.slow
def test_a_gpu_whose_bits_depend_on_the_place_in_a_batch_fails(gpu, tmp_path):
    gpu.spoil = lambda maps: [*maps[:3], maps[3] + torch.arange(len(maps[3])).view(-1, 1, 1, 1) / 500]
    check = sbc_wsi.check_gpu(small_slide(tmp_path / "a.tif"))
    assert check.same_nuclei > 0.97 and not check.repeatable and not check.passed


@pytest.mark.parametrize(("device", "cause"), [("cuda:99", "not available"), ("cpu", "name a GPU")])
def test_it_needs_a_gpu(cli, device, cause):
    status, _, err = cli("check-gpu", "--device", device)
    assert status == 2 and cause in err


def test_batches_fill_across_blocks_and_their_size_is_part_of_what_a_result_is(gpu, tmp_path, monkeypatch):
    sizes, keys, begin = [], [], Workspace.begin
    monkeypatch.setattr(Workspace, "begin", lambda self, key: keys.append(json.dumps(key)) or begin(self, key))
    gpu.spoil = lambda maps: sizes.append(len(maps[0])) or maps
    slide, results = write_slide(tmp_path / "a.tif", drawing(700, 700, 0, False).rgb), []
    for gpu.batch in (3, 1):
        results.append(sbc_wsi.run(slide, tmp_path / str(gpu.batch), device="cuda", block=256).summary)
    large, small = results
    assert large["blocks"]["total"] == large["tiles"] == 9 and sizes == [3] * 3 + [1] * 9
    assert (large["device"]["batch"], small["device"]["batch"]) == (3, 1)
    assert keys[0] != keys[1] and large["uuid_prefix"] != small["uuid_prefix"]
