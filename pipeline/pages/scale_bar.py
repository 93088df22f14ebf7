"""The scale bar of a picture."""

import math
from typing import NamedTuple


class ScaleBar(NamedTuple):
    text: str
    share: float
    """Of the picture's width."""


def scale_bar(width_um: float) -> ScaleBar:
    """The longest round length within a quarter of the picture's width."""
    decade = 10 ** math.floor(math.log10(width_um / 4))
    length_um = max(step * decade for step in (1, 2, 5) if step * decade <= width_um / 4)
    text = f"{length_um / 1000:g} mm" if length_um >= 1000 else f"{length_um:g} µm"
    return ScaleBar(text, length_um / width_um)
