"""The network as it runs on slides: the same arithmetic, arranged to take less time."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ..model import Model
from ..spec import TILE
from .layers import CBAM, ConvNorm
from .sbc import SBCUNet3Plus
from .weights import build_network

LARGEST_LOG_ODDS = 30.0
PATCH = 4
"""The side of the squares of pixels that attention is worked out for at once."""


def folded(model: Model) -> SBCUNet3Plus:
    """A model's network with its batch norms moved into its convolutions."""
    network = build_network(model).requires_grad_(False)
    for module in list(network.modules()):
        if isinstance(module, ConvNorm):
            module.fold()
    return network


class Inference(nn.Module):
    """From uint8 tiles (batch, TILE, TILE, 3) to the nucleus, parting, class and embedding maps, channels last."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network = network = folded(model)
        for module in list(network.modules()):
            if isinstance(module, CBAM):
                module.spatial = _by_patches(module.get_submodule("spatial"))
        # Nothing else in such a network reads the heads, so they need only make what is decoded.
        self.lean = network.architecture.offsets and network.architecture.cgm == "features"
        if self.lean:
            _unshuffle(network.segmentation_head, lambda logits: logits[1:] - logits[:1])
            _unshuffle(network.boundary_head, lambda channels: channels[1:].transpose(0, 1))

    def forward(self, tiles: Tensor) -> tuple[Tensor, ...]:
        network = self.network
        rgb = tiles.permute(0, 3, 1, 2).type_as(network.mean)
        if not self.lean:
            shape, classes, embedding = network.maps(rgb)
            return tuple(map(_channels_last, (shape[:, :1], shape[:, 1:], classes, embedding)))
        (log_odds, offsets, classes), embedded = network.features(rgb)
        by_class = _channels_last(log_odds.float().clamp(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS).exp())
        classes_of_nuclei = network.architecture.segmentation_classes - 1
        odds = by_class.reshape(-1, classes_of_nuclei, network.stride**2).sum(1)
        return (
            self._shuffle(odds / (odds + 1), channels=1),
            self._shuffle(_channels_last(offsets), channels=2),
            _channels_last(network.class_map(classes)),
            _channels_last(network.embedder(embedded)),
        )

    def _shuffle(self, values: Tensor, channels: int) -> Tensor:
        """The pixel shuffle, with channels last: each cell of `values` holds a square of pixels, row by row."""
        stride = self.network.stride
        by_cell = values.reshape(-1, TILE // stride, stride, stride * channels)
        return by_cell.permute(0, 2, 1, 3).reshape(-1, TILE, TILE, channels)


def _channels_last(values: Tensor) -> Tensor:
    return values.permute(0, 2, 3, 1)


def _unshuffle(head: nn.Sequential, rearrange: Callable[[Tensor], Tensor]) -> None:
    """Take a head's pixel shuffle away, and `rearrange` its filters, which are given as (channel, pixel, ...)."""
    convolution, shuffle = head
    assert isinstance(shuffle, nn.PixelShuffle)
    for name, values in list(convolution.named_parameters()):
        filters = rearrange(values.unflatten(0, (-1, shuffle.upscale_factor**2)))
        setattr(convolution, name, nn.Parameter(filters.flatten(0, 1), requires_grad=False))
    del head[1]


def _by_patches(convolution: nn.Module) -> nn.Module:
    """One output would fill one of a processor's 16 lanes. This has an output for each pixel of a patch."""
    kernel, last = convolution.get_parameter("weight"), PATCH - 1
    shifted = [nn.functional.pad(kernel, (x, last - x, y, last - y)) for y in range(PATCH) for x in range(PATCH)]
    side, bias = kernel.shape[-1], convolution.get_parameter("bias")
    wide = nn.Conv2d(kernel.shape[1], PATCH**2, side + last, PATCH, side // 2, device="meta")
    wide.load_state_dict({"weight": torch.cat(shifted), "bias": bias.repeat(PATCH**2)}, assign=True)
    return nn.Sequential(wide.requires_grad_(False), nn.PixelShuffle(PATCH))
