"""Encoders: each gives one map a level, and each level has half the resolution of the one before."""

from itertools import pairwise

from torch import Tensor, nn

from ..spec import Architecture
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
    """UNet3+'s plain encoder, which starts at full resolution, or a ResNet, which starts at half."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        resnet = architecture.encoder == "resnet"
        build = _resnet_levels if resnet else _plain_levels
        self.levels = nn.ModuleList(build(architecture.encoder_widths, architecture.encoder_depth))
        self.first_stride = 2 if resnet else 1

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
