"""The UNet3+ decoder (Huang et al., 2020), with CBAM after each stage."""

import torch
from torch import Tensor, nn

from ..spec import Architecture
from .layers import CBAM, ConvNorm, enlarge


class Stage(nn.Module):
    """Brings a map from every level to this one, and fuses them: the full-scale skips."""

    def __init__(self, level: int, inputs: list[int], skip_width: int, width: int, light: bool) -> None:
        super().__init__()
        self.level, self.light = level, light
        self.skips = nn.ModuleList(ConvNorm(channels, skip_width, 1 if light else 3) for channels in inputs)
        self.fuse = ConvNorm(skip_width * len(inputs), width)
        self.attention = CBAM(width)

    def forward(self, maps: list[Tensor]) -> Tensor:
        skips = []
        for level, (x, skip) in enumerate(zip(maps, self.skips)):
            factor = 2 ** abs(level - self.level)
            if level < self.level:
                skips.append(skip(nn.functional.max_pool2d(x, factor)))
            elif level == self.level:
                skips.append(skip(x))
            else:
                skips.append(enlarge(skip(x), factor) if self.light else skip(enlarge(x, factor)))
        return self.attention(self.fuse(torch.cat(skips, 1)))


class Decoder(nn.Module):
    """Climbs from the coarsest level; each stage's output takes its level's place for the stages after it."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths = list(architecture.encoder_widths)
        self.level = len(widths) - 1
        self.stages = nn.ModuleList()
        for skip_width, width in zip(architecture.skip_widths[::-1], architecture.decoder_widths[::-1]):
            self.level -= 1
            self.stages.append(Stage(self.level, widths, skip_width, width, architecture.light_skips))
            widths[self.level] = width

    def forward(self, encoded: list[Tensor]) -> Tensor:
        maps = list(encoded)
        for level, stage in zip(range(len(maps) - 2, -1, -1), self.stages):
            maps[level] = stage(maps)
        return maps[self.level]
