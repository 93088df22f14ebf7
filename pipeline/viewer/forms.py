"""What the page may send."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, StringConstraints

from sbc_model.spec import NucleusClass

from ..annotations.geojson import MAX_COORDINATE

Coordinate = Annotated[float, Field(gt=-MAX_COORDINATE, lt=MAX_COORDINATE)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200, pattern=r"^[^\x00-\x1f]*[^*\s]\s*$")]
"""QuPath ignores a class whose name ends in a star."""


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Label(Form):
    points: list[tuple[Coordinate, Coordinate]] = []
    """A click, or a lasso's corners."""
    hidden: NonNegativeInt = 0
    """A bit for each class that is switched off, and so out of their reach."""
    row: NonNegativeInt | None = None
    """In place of points, a nucleus of the gallery."""
    name: Name | None = None
    """None erases."""
    colour: str = Field("#000000", pattern="^#[0-9a-f]{6}$")

    @property
    def given(self) -> NucleusClass | None:
        red, green, blue = bytes.fromhex(self.colour[1:])
        return NucleusClass(name=self.name, color=(red, green, blue)) if self.name else None


class Undo(Form):
    change: NonNegativeInt


class Gallery(Form):
    count: int = Field(ge=1, le=32)
    offered: list[NonNegativeInt] = []
