"""Encoders: each gives one map a level, and each level has half the resolution of the one before."""

from collections.abc import Callable
from itertools import pairwise

from torch import Tensor, nn

from ..spec import Architecture
from .convnext import convnext_levels
from .layers import ConvNorm


class Residual(nn.Module):
    """ResNet's basic block."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.first = ConvNorm(inputs, outputs, stride=stride)
        self.second = ConvNorm(outputs, outputs, relu=False)
        same_shape = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same_shape else ConvNorm(inputs, outputs, 1, stride, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        return (self.second(self.first(x)) + self.shortcut(x)).relu_()


class Encoder(nn.Module):
    """UNet3+'s plain encoder, which starts at full resolution, a ResNet, at half, or a ConvNeXt, at a quarter."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.first_stride, build = ENCODERS[architecture.encoder]
        self.levels = nn.ModuleList(build(architecture.encoder_widths, architecture.encoder_depth))

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = []
        for level in self.levels:
            x = level(x)
            maps.append(x)
        return maps


def _plain_levels(widths: tuple[int, ...], depth: int) -> list[nn.Module]:
    return [
        nn.Sequential(
            nn.MaxPool2d(2) if level else nn.Identity(),
            ConvNorm(inputs, width),
            *(ConvNorm(width, width) for _ in range(depth - 1)),
        )
        for level, (inputs, width) in enumerate(pairwise((3, *widths)))
    ]


def _resnet_levels(widths: tuple[int, ...], depth: int) -> list[nn.Module]:
    return [ConvNorm(3, widths[0], 7, 2)] + [
        nn.Sequential(
            nn.Identity() if level else nn.MaxPool2d(3, 2, 1),
            Residual(inputs, width, 2 if level else 1),
            *(Residual(width, width) for _ in range(depth - 1)),
        )
        for level, (inputs, width) in enumerate(pairwise(widths))
    ]


ENCODERS: dict[str, tuple[int, Callable[[tuple[int, ...], int], list[nn.Module]]]] = {
    "plain": (1, _plain_levels),
    "resnet": (2, _resnet_levels),
    "convnext": (4, lambda widths, _: convnext_levels(widths)),
}
"""The stride of the first level, and what builds the levels from their widths and depth."""
