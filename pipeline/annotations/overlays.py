"""The areas that sbc-wsi draws for QuPath. They come back in exports, beside what the user drew."""

from typing import Any

from .geojson import Annotation, Colour

TISSUE = "tissue"
COMPARTMENTS = ("tumour", "margin", "rest")


def overlay_properties(name: str, colour: Colour) -> dict[str, Any]:
    return {"objectType": "annotation", "name": name, "classification": {"name": name.capitalize(), "color": colour}}


def is_overlay(found: Annotation) -> bool:
    """What a user draws has no name unless they type one, and an overlay that they gave another class is theirs."""
    return found.name in (TISSUE, *COMPARTMENTS) and found.class_name == found.name.capitalize()
