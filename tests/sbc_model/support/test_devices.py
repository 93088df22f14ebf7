from types import SimpleNamespace

import pytest
import torch

from sbc_model.support import devices
from sbc_model.support.devices import choose_device
from sbc_model.support.errors import UsageError


def with_gpus(monkeypatch, count, answer=0):
    monkeypatch.setattr(devices.ctypes, "CDLL", lambda _: SimpleNamespace(cuInit=lambda _: answer))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)


def test_torch_is_not_asked_when_the_driver_sees_no_card(monkeypatch):
    with_gpus(monkeypatch, 2, devices.NO_CUDA_DEVICE)
    monkeypatch.setattr(devices.Path, "exists", lambda _: False)
    assert devices.count_gpus() == 0


def test_a_gpu_that_torch_cannot_start(monkeypatch):
    def old_driver(*_, **__):
        raise RuntimeError("The NVIDIA driver is too old\nand more")

    said = []
    with_gpus(monkeypatch, 2)
    monkeypatch.setattr(torch, "ones", old_driver)
    monkeypatch.setattr(devices.log, "warning", lambda message, fault: said.append(fault))
    assert choose_device("auto", gpu=1) == "cpu" and said == ["The NVIDIA driver is too old"]
    with pytest.raises(UsageError, match="too old"):
        choose_device("cuda")


def test_a_gpu_that_works(monkeypatch):
    with_gpus(monkeypatch, 2)
    monkeypatch.setattr(devices, "_fault_of", lambda _: None)
    chosen = choose_device(), choose_device("auto", gpu=1), choose_device("cuda:0", gpu=1), choose_device("cpu", gpu=1)
    assert chosen == ("cuda", "cuda:1", "cuda:0", "cpu")


def test_apples_gpu_is_taken_only_when_named(monkeypatch):
    with_gpus(monkeypatch, 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (choose_device(), choose_device("mps")) == ("cpu", "mps")
