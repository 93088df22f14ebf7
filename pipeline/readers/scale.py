"""A slide's scale, which is never guessed. Light to import, since `--help` shows the limits."""

import math
from typing import NamedTuple

from ..errors import MissingScale, UnsuitableSlide

FINEST_MPP = 0.05
COARSEST_MPP = 1.1
PRINT_MPP = 5
"""A resolution tag coarser than this (5,080 dpi) is about paper, not about the specimen."""
RESOLUTION_TAG = "resolution tag"
UM_IN = {"pm": 1e-6, "å": 1e-4, "nm": 1e-3, "µm": 1, "μm": 1, "um": 1, "micron": 1, "mm": 1e3, "cm": 1e4, "m": 1e6}
UM_IN |= {"nanometer": 1e-3, "micrometer": 1, "millimeter": 1e3, "centimeter": 1e4, "meter": 1e6}


class Scale(NamedTuple):
    """Micrometres to a level-0 pixel."""

    x: float
    y: float
    source: str


def choose_scale(scale: Scale | None, mpp: float | None = None, fallback_mpp: float | None = None) -> Scale:
    """`mpp` if given, else the slide's own `scale` if it is believable, else `fallback_mpp`."""
    if mpp is None and scale is not None and believable(scale):
        if max(scale.x, scale.y) > COARSEST_MPP:
            raise UnsuitableSlide(
                f"too coarse to show nuclei: {max(scale.x, scale.y):.3g} µm/px, and the limit is {COARSEST_MPP}"
            )
        return scale
    if given := mpp or fallback_mpp:
        return Scale(given, given, "--mpp")
    problem = f"its scale of {scale.x:.4g} µm/px ({scale.source}) is not a microscope's" if scale else "it has no scale"
    raise MissingScale(f"{problem}; give the µm per pixel with --mpp (about 0.25 at 40x, 0.5 at 20x)")


def believable(scale: Scale) -> bool:
    coarsest = PRINT_MPP if scale.source == RESOLUTION_TAG else 200
    # Exactly 1 is what many programs write when they do not know.
    return all(FINEST_MPP <= mpp <= coarsest and not math.isclose(mpp, 1) for mpp in (scale.x, scale.y))
