"""A training recipe: everything that decides the weights, but the data."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from ..spec import TILE, Decoding, Sigma
from ..support.config import Config


class Augmentation(Config):
    """Flips and quarter turns are always on; zero turns each of the others off."""

    rotate: bool = True
    zoom: float = Field(default=0.3, ge=0, le=1, description="Sizes change by up to e to this power, either way")
    stretch: float = Field(default=0.15, ge=0, le=1)
    stain: float = Field(default=1.0, ge=0, le=2, description="Strength of stain, contrast and colour changes")
    blur: float = Field(default=0.3, ge=0, le=0.5, description="Share of tiles blurred, and again of tiles sharpened")
    noise: float = Field(default=0.0, ge=0, le=32, description="The most grain, in levels of 255, on half of the tiles")
    balance: float = Field(
        default=0.0, ge=0, le=1, description="Share of tiles placed on a nucleus of a class drawn evenly"
    )
    graft: float = Field(default=0.0, ge=0, le=1, description="Share of tiles that get a patch of another image")


class Losses(Config):
    """The weight of each term. The defaults are the paper's two, and a cross-entropy for its CGM."""

    segmentation: NonNegativeFloat = 0.7
    boundary: NonNegativeFloat = 2.0
    classes: NonNegativeFloat = 1.0
    foreground: NonNegativeFloat = 0.0
    boundary_dice: NonNegativeFloat = 0.0
    offsets: NonNegativeFloat = 0.0
    points: NonNegativeFloat = 0.0
    distillation: NonNegativeFloat = 0.0


class Absence(Config):
    """What it means that an image lacks a class."""

    instead: str = Field(description="What looks like the absent class there is this one")
    mostly: bool = Field(default=False, description="Most nuclei there are of that class, so doubtful ones are")


class ClassifierFit(Config):
    """How the classifier is fitted once the network is trained."""

    neighbourhoods_um: tuple[Sigma, ...] = (20, 75)
    views: PositiveInt = Field(default=600, description="Training images, drawn and changed at random, to fit it on")
    augmentation: Augmentation = Augmentation(rotate=False)
    embedding: bool = Field(default=True, description="Whether it may use the embedding, or only the other traits")
    strays: float = Field(default=0.1, ge=0, le=1, description="Share of nuclei that get another's neighbours")
    sure: float | None = Field(default=0.85, gt=0, le=1, description="An opinion of the network this sure stands")
    penalty: PositiveFloat = Field(default=0.01, description="The larger, the nearer it stays to the network")


class Recipe(Config):
    start: str | None = Field(default=None, description="A model to start from; without one, a new `network`")
    network: str | None = Field(default=None, description="With `start`, a narrower network that takes over from it")
    pretrained_encoder: str | None = Field(default=None, description="A timm ResNet, as a file or on the Hub")
    teacher: str | None = None
    decoding: Decoding | None = None
    classifier: ClassifierFit | None = None

    train_split: str = "train"
    validation_split: str = "val"
    shares: dict[str, NonNegativeFloat] = Field(
        default={}, description="By source; without them, each image is as likely"
    )
    class_weights: dict[str, PositiveFloat] = Field(default={})
    class_bias: dict[str, float] = Field(default={}, description="Added to the classes' logits when training ends")
    absent: dict[str, Absence] = Field(default={})
    augmentation: Augmentation = Augmentation()
    losses: Losses = Losses()
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)

    steps: PositiveInt | None = None
    epochs: PositiveFloat | None = None
    minutes: PositiveFloat | None = None
    batch: PositiveInt = Field(default=32, description="Tiles that each process takes at once")
    accumulate: PositiveInt = Field(default=1, description="Batches to a step")
    crop: int = Field(default=TILE, ge=64, multiple_of=32)
    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: PositiveFloat = 1e-3
    encoder_rate: NonNegativeFloat = Field(default=1.0, description="The encoder's share of the learning rate")
    weight_decay: NonNegativeFloat = 0.0
    clip: PositiveFloat | None = Field(default=None, description="The largest norm of the gradient")
    schedule: Literal["constant", "linear"] = "linear"
    freeze_norms: bool = Field(default=False, description="Keep the batch norms' statistics, for small sets")
    mixed_precision: bool = True
    compile: bool = Field(default=False, description="Use torch.compile, which needs a C++ compiler")
    search_weights: tuple[PositiveFloat, ...] = Field(default=(0.3, 0.5, 0.7, 1.0, 1.5, 2.0), min_length=1)
    validations: PositiveInt = 10
    seed: int = Field(default=0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if not (self.steps or self.epochs or self.minutes):
            raise ValueError("give a budget: steps, epochs or minutes")
        if bool(self.teacher) != bool(self.losses.distillation):
            raise ValueError("teacher and losses.distillation go together")
        return self
