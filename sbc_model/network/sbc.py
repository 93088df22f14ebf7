"""SBC-UNet3+: one encoder, a segmentation branch, a boundary branch, and the module that classifies from both."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..spec import CLASS_STRIDE, Architecture
from .cgm import FeatureCGM, MapCGM
from .embedder import Embedder
from .encoders import Encoder
from .layers import GaussianSmoothing, rescale
from .unet3plus import Decoder, pool_downwards

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_DEVIATION = (58.395, 57.12, 57.375)


class Logits(NamedTuple):
    """What training sees. Each is (batch, channel, y, x)."""

    segmentation: Tensor
    """Background, then the classes."""
    boundary: Tensor
    """The boundary, then (with offsets) the way to the nucleus's centre, down and right."""
    classes: Tensor
    """The classes, at the resolution of the decoders."""


class Features(NamedTuple):
    logits: Logits
    embedded: list[Tensor]
    """The inner maps that the embedding is made from."""


class Maps(NamedTuple):
    """What is blended and decoded. Each ends in (channel, y, x)."""

    shape: Tensor
    """The probability of a nucleus, then the two offsets or, without them, the smoothed boundary."""
    classes: Tensor
    """Class probabilities, one every CLASS_STRIDE pixels."""
    embedding: Tensor
    """One every EMBEDDING_STRIDE pixels."""


class SBCUNet3Plus(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, architecture: Architecture, classes: int) -> None:
        super().__init__()
        self.architecture = a = architecture
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor(IMAGENET_DEVIATION).view(1, 3, 1, 1), persistent=False)
        self.encoder = Encoder(a)
        self.segmentation_decoder = Decoder(a)
        self.boundary_decoder = Decoder(a)
        self.stride = self.encoder.first_stride * 2**self.boundary_decoder.level
        width = a.decoder_widths[0]
        self.segmentation_head = self._head(width, a.segmentation_classes, 3 if self.stride == 1 else 1)
        self.boundary_head = self._head(width, 3 if a.offsets else 1, 3)
        self.smoothing = GaussianSmoothing(a.boundary_sigma)
        self.cgm = (
            MapCGM(a.segmentation_classes, a.cgm_width)
            if a.cgm == "maps"
            else FeatureCGM(width, a.cgm_width, a.encoder_widths[-1], a.context_width, 2 ** len(a.decoder_widths))
        )
        self.class_stride = 1 if a.cgm == "maps" else self.stride
        self.class_head = nn.Conv2d(a.cgm_width, classes, 1)
        coarsest = self.stride * 2 ** len(a.decoder_widths)
        self.embedder = Embedder(
            widths=(a.cgm_width, width, *a.encoder_widths[-2:]),
            strides=(self.class_stride, self.stride, coarsest // 2, coarsest),
        )

    def _head(self, width: int, channels: int, kernel: int) -> nn.Sequential:
        conv = nn.Conv2d(width, channels * self.stride**2, kernel, padding=kernel // 2)
        return nn.Sequential(conv, nn.PixelShuffle(self.stride))

    def forward(self, rgb: Tensor) -> Logits:
        """`rgb` is (batch, 3, y, x) and runs from 0 to 255."""
        return self.features(rgb).logits

    def features(self, rgb: Tensor) -> Features:
        encoded = self.encoder((rgb - self.mean) / self.deviation)
        pooled = pool_downwards(encoded[:-1])
        segmentation_features = self.segmentation_decoder(pooled, encoded[-1])
        boundary_features = self.boundary_decoder(pooled, encoded[-1])
        segmentation = self.segmentation_head(segmentation_features)
        boundary = self.boundary_head(boundary_features)
        if self.architecture.cgm == "maps":
            fused = self.cgm(segmentation.softmax(1), self.smoothed_boundary(boundary))
        else:
            fused = self.cgm(segmentation_features, boundary_features, encoded[-1])
        logits = Logits(segmentation, boundary, self.class_head(fused))
        return Features(logits, [fused, segmentation_features, *encoded[-2:]])

    def smoothed_boundary(self, boundary: Tensor) -> Tensor:
        return self.smoothing(boundary[:, :1].sigmoid())

    def maps(self, rgb: Tensor) -> Maps:
        logits, embedded = self.features(rgb)
        logits = Logits(*(values.float() for values in logits))
        nucleus = 1 - logits.segmentation.softmax(1)[:, :1]
        parting = logits.boundary[:, 1:] if self.architecture.offsets else self.smoothed_boundary(logits.boundary)
        return Maps(torch.cat([nucleus, parting], 1), self.class_map(logits.classes), self.embedder(embedded).float())

    def class_map(self, logits: Tensor) -> Tensor:
        return rescale(logits.float().softmax(1), self.class_stride / CLASS_STRIDE)
