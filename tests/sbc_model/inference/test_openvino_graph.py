import numpy as np
import pytest
import torch
from torch import nn

from sbc_model.inference import openvino_graph
from sbc_model.inference.openvino_graph import translate
from sbc_model.inference.openvino_runtime import Runtime
from sbc_model.model import load_model
from sbc_model.network.folded import Inference
from sbc_model.support.devices import cpu_has
from sbc_model.support.errors import ModelError


class Wrapped(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer
        self.requires_grad_(False)

    def forward(self, tiles):
        return (self.layer(tiles.permute(0, 3, 1, 2).float()),)


@pytest.mark.parametrize(
    "options", [{"groups": 3}, {"dilation": 2, "padding": 2}, {"stride": (2, 1), "padding": (0, 1), "groups": 3}]
)
def test_convolutions_are_translated_with_all_their_options(options):
    module = Wrapped(nn.Conv2d(3, 6, 3, **options))
    tile = np.random.default_rng(0).integers(0, 256, (1, 256, 256, 3), np.uint8)
    runtime = Runtime(bfloat16=False)
    ours = runtime.request(runtime.compile(translate(module, {}))).infer(tile)[0]
    np.testing.assert_allclose(ours, module(torch.from_numpy(tile))[0], atol=1e-3)


@pytest.mark.parametrize(
    ("layer", "name"),
    [
        (nn.SiLU(), "SiLU"),
        (nn.Conv2d(3, 3, 3, padding=1, padding_mode="reflect"), "reflect"),
        (nn.Conv2d(3, 3, 3, padding="same"), "same"),
        (nn.MaxPool2d(3, ceil_mode=True), "ceil_mode"),
        (torch.tanh, "tanh"),
        (lambda x: x[:, :, :5], "indexing"),
        (lambda x: nn.functional.interpolate(x, scale_factor=2.0), "nearest"),
        (lambda x: x.mean(dim=1), "mean"),
    ],
)
def test_what_cannot_be_translated_is_refused_by_name(layer, name):
    with pytest.raises(ModelError, match=name):
        translate(Wrapped(layer), {})


@pytest.mark.skipif(not cpu_has("avx2"), reason="int8 needs AVX2")
def test_pooling_with_spare_channels_changes_no_bit(monkeypatch):
    model, runtime = load_model(), Runtime(bfloat16=False)
    tile = np.random.default_rng(0).integers(0, 256, (1, 256, 256, 3), np.uint8)
    maps, padded = [], []
    for has_avx512 in (False, True):
        monkeypatch.setattr(openvino_graph, "cpu_has", lambda _, answer=has_avx512: answer)
        graph = translate(Inference(model), model.ranges)
        padded.append(any(step.get_type_name() == "Pad" for step in graph.get_ops()))
        maps.append(runtime.request(runtime.compile(graph)).infer(tile).to_tuple())
    assert padded == [True, False]
    np.testing.assert_equal(*maps)
