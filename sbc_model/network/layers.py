"""The small parts that the network is built from."""

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval


class ConvNorm(nn.Module):
    """Convolution, batch norm and, unless told otherwise, ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, relu: bool = True) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.conv(x))
        return x.relu_() if self.relu else x

    def fold(self) -> None:
        """Move the batch norm into the convolution, for inference."""
        if isinstance(self.norm, nn.BatchNorm2d):
            self.conv, self.norm = fuse_conv_bn_eval(self.conv, self.norm), nn.Identity()


class CBAM(nn.Module):
    """Attention over channels, then over places (Woo et al., 2018).

    The first pools over the whole tile, so with it a nucleus depends on where the grid of tiles happens to lie.
    """

    def __init__(self, width: int, over_channels: bool) -> None:
        super().__init__()
        hidden = max(width // 8, 4)
        self.channel = None
        if over_channels:
            self.channel = nn.Sequential(nn.Conv2d(width, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, width, 1))
        self.spatial: nn.Module = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        if self.channel is not None:
            x = x * (self.channel(x.mean((2, 3), True)) + self.channel(x.amax((2, 3), True))).sigmoid()
        return x * self.spatial(torch.cat([x.mean(1, True), x.amax(1, True)], 1)).sigmoid()


class GaussianSmoothing(nn.Module):
    """A fixed blur of a one-channel map."""

    kernel: Tensor

    def __init__(self, sigma: float) -> None:
        super().__init__()
        self.radius = round(3 * sigma)
        taps = (-0.5 * (torch.arange(-self.radius, self.radius + 1) / sigma) ** 2).softmax(0)
        self.register_buffer("kernel", torch.outer(taps, taps)[None, None], persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.conv2d(x.type_as(self.kernel), self.kernel, None, 1, self.radius)


def rescale(x: Tensor, zoom: float) -> Tensor:
    return x if zoom == 1 else nn.functional.interpolate(x, scale_factor=float(zoom), mode="bilinear")
