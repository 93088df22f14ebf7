import numpy as np
import pytest
import torch
from torch import nn

from sbc_model.inference.openvino_graph import translate
from sbc_model.inference.openvino_runtime import Runtime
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
