"""Everything about a model but its weights."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from .support.config import Config

TILE = 256
"""Side of the square that the network sees, in pixels at the model's scale."""
OVERLAP = 32
"""Pixels that neighbouring tiles share."""
CLASS_STRIDE = 4
"""Class probabilities are kept for one pixel in this many, each way."""
EMBEDDING_STRIDE = 8
"""The same for embeddings."""
EMBEDDING_SIZE = 64
EMBEDDING_UNIT = 16
"""An embedding's numbers are int8, in which this stands for 1."""
EMBEDDING_LIMIT = 127 / EMBEDDING_UNIT
OFFSET_UNIT = 16.0
"""Pixels to one unit of the predicted offsets."""
ONE = 1024
"""Blended maps are int16, in which this stands for 1: half the memory of floats, and sums that are exact."""
MAX_CLASSES = 32

Byte = Annotated[int, Field(ge=0, le=255)]
Sigma = Annotated[float, Field(ge=5, le=200)]
"""The width of a Gaussian neighbourhood, in um."""


class NucleusClass(Config):
    name: str = Field(min_length=1)
    color: tuple[Byte, Byte, Byte]


STANDARD_CLASSES = (
    NucleusClass(name="Neoplastic", color=(230, 25, 50)),
    NucleusClass(name="Inflammatory", color=(20, 190, 70)),
    NucleusClass(name="Connective", color=(30, 110, 255)),
    NucleusClass(name="Dead", color=(240, 220, 0)),
    NucleusClass(name="Epithelial", color=(255, 140, 0)),
)


class Architecture(Config):
    """The shape of the network. Widths run from the finest level to the coarsest."""

    encoder: Literal["plain", "resnet"]
    encoder_widths: tuple[PositiveInt, ...] = Field(min_length=2, max_length=5)
    encoder_depth: PositiveInt = 2
    skip_widths: tuple[PositiveInt, ...] = Field(min_length=1)
    decoder_widths: tuple[PositiveInt, ...]
    light_skips: bool = False
    channel_attention: bool = True
    offsets: bool = False
    cgm: Literal["maps", "features"]
    cgm_width: PositiveInt = 64
    context_width: int = Field(default=0, ge=0)
    segmentation_classes: int = Field(default=6, ge=2)
    boundary_sigma: float = Field(default=0.7, gt=0, le=2)

    @model_validator(mode="after")
    def _one_width_a_stage(self) -> Self:
        if not len(self.skip_widths) == len(self.decoder_widths) < len(self.encoder_widths):
            raise ValueError("skip_widths and decoder_widths need one entry a decoder stage, fewer than the encoder's")
        return self


class Decoding(Config):
    """How maps become nuclei. Areas are in pixels at the model's scale."""

    foreground: float = Field(default=0.6, gt=0, lt=1)
    confidence: float = Field(default=0.0, ge=0, lt=1, description="The least mean probability of a nucleus's pixels")
    min_area: int = Field(default=50, ge=8)
    min_votes: float = Field(default=30, gt=0)
    peak_radius: int = Field(default=6, ge=2, le=8)
    boundary: float = Field(default=0.3, gt=0, lt=1)


class ClassifierSpec(Config):
    classes: tuple[NucleusClass, ...] = Field(min_length=1, max_length=MAX_CLASSES)
    neighbourhoods_um: tuple[Sigma, ...] = ()
    sure: float | None = Field(default=None, gt=0, le=1, description="An opinion of the network this sure stands")


class ModelSpec(Config):
    """The network. Its classes are those of results too, unless the model's classifier has others."""

    architecture: Architecture
    decoding: Decoding = Decoding()
    mpp: float = Field(default=0.25, gt=0)
    classes: tuple[NucleusClass, ...] = Field(default=STANDARD_CLASSES, min_length=1, max_length=MAX_CLASSES)
    licence: str = ""

    @property
    def class_names(self) -> list[str]:
        return [nucleus_class.name for nucleus_class in self.classes]
