"""ConvNeXt (Liu et al., 2022): an encoder for teachers, which need not be fast."""

from itertools import pairwise

import torch
from torch import Tensor, nn

DEPTHS = 3, 3, 9, 3
DROPPED = 0.15
"""The share of tiles that skip each block in training."""


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.spatial = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, 1e-6)
        self.widen, self.bend, self.narrow = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        self.gamma = nn.Parameter(torch.full((width,), 0.1))

    def forward(self, x: Tensor) -> Tensor:
        change = self.narrow(self.bend(self.widen(self.norm(self.spatial(x).permute(0, 2, 3, 1))))) * self.gamma
        if self.training:
            change = change * nn.functional.dropout(change.new_ones(len(change), 1, 1, 1), DROPPED)
        return x + change.permute(0, 3, 1, 2)


class ChannelNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, 1e-6)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Level(nn.Module):
    """It ends with the norm that ConvNeXt has before its next stage, so that the decoders get normalised maps."""

    def __init__(self, inputs: int, width: int, depth: int, first: bool) -> None:
        super().__init__()
        stride = 4 if first else 2
        self.shrink = nn.Conv2d(inputs, width, stride, stride)
        self.before = ChannelNorm(width) if first else nn.Identity()
        self.blocks = nn.Sequential(*(Block(width) for _ in range(depth)))
        self.after = ChannelNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        return self.after(self.blocks(self.before(self.shrink(x))))


def convnext_levels(widths: tuple[int, ...]) -> list[nn.Module]:
    pairs = pairwise((3, *widths))
    return [Level(inputs, width, DEPTHS[min(level, 3)], not level) for level, (inputs, width) in enumerate(pairs)]
