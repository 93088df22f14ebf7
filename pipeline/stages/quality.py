"""Quality: the reasons not to trust a result."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from sbc_model.model import Model
from sbc_model.support.config import find_config, read_yaml

from ..readers.scale import Scale
from .inspection import Inspection
from .tissue import Tissue

MOST_FOREIGN = 0.25
"""Of the stained pixels. H&E has under 0.03 of other colours, and an immunostain over 0.7."""
MOST_BLURRED = 0.1
FAINTEST, DARKEST = 0.28, 0.95
"""Optical densities of green. In H&E, the darkest nuclei are above the one and a tile's median is below the other."""
FEWEST_FOR_SCALE, FEWEST_FOR_FAMILIARITY = 5, 20
USUAL_PER_MM2, LEAST_MM2_FOR_DENSITY = (300, 30_000), 0.05

Finding = tuple[str, str]
"""A warning's code and its message."""


def judge(inspection: Inspection, tissue: Tissue, figures: Mapping[str, Any], model: Model, scale: Scale) -> list[dict]:
    """The warnings of a result, each a code and a message. `figures` are its counts and areas."""
    findings = list(_stain(inspection)) or list(_colour(inspection))
    findings += _focus(inspection)
    if not findings:  # with any of those, the nuclei are too wrong to say more
        findings += _scale(inspection, scale)
    if not findings:
        findings += _unfamiliar(inspection, model, figures["nuclei"], figures["tissue_area_mm2"])
    findings += _ink(tissue, scale)
    return [{"code": code, "message": message} for code, message in findings]


def _stain(inspection: Inspection) -> Iterator[Finding]:
    stained, foreign = inspection.looks["stained"].sum(), inspection.looks["foreign"].sum()
    if foreign > MOST_FOREIGN * stained and stained > 0.005 * len(inspection.looks):
        message = (
            f"{foreign / stained:.0%} of the stain has colours that H&E does not make. This is another stain, "
            "or the scan has a strong colour cast; neither the counts nor the classes can be trusted."
        )
        yield "stain", message


def _colour(inspection: Inspection) -> Iterator[Finding]:
    if not len(inspection.looks):
        return
    if np.percentile(inspection.looks["darkest"], 97) < FAINTEST:
        yield "colour", "The stain is very faint, so nuclei will have been missed."
    elif np.median(inspection.looks["typical"]) > DARKEST:
        yield "colour", "The tissue is very dark, so nuclei will have been missed or merged."


def _focus(inspection: Inspection) -> Iterator[Finding]:
    looks, blurred = inspection.focus()
    if not blurred.any():
        return
    share = np.average(blurred, weights=looks["stained"] + 0.01)
    if share > MOST_BLURRED:
        message = (
            f"{share:.0%} of the tissue is blurred: out of focus, scanned coarsely, or given too large a scale. "
            "Nuclei there will have been missed or merged."
        )
        yield "focus", message


def _scale(inspection: Inspection, scale: Scale) -> Iterator[Finding]:
    if inspection.nuclei < FEWEST_FOR_SCALE:
        return
    signs = inspection.signs_of_scale() | {"constant": 1.0}
    for size, weights in _scale_tests().items():
        if sum(weight * signs[name] for name, weight in weights.items()) > 0:
            message = (
                f"The nuclei look too {size} for {scale.x:.3g} µm/px (from {scale.source}). "
                "Check the scale and correct it with --mpp: a wrong one changes the classes and every size."
            )
            yield "scale", message
            return


@cache
def _scale_tests() -> dict[str, dict[str, float]]:
    return read_yaml(find_config("quality", "scale"))


def _unfamiliar(inspection: Inspection, model: Model, nuclei: int, mm2: float) -> Iterator[Finding]:
    if mm2 >= LEAST_MM2_FOR_DENSITY and not USUAL_PER_MM2[0] <= nuclei / mm2 <= USUAL_PER_MM2[1]:
        yield "unfamiliar", f"{nuclei / mm2:,.0f} nuclei per mm² is unusual for H&E. Look at the report's close-ups."
    elif inspection.nuclei >= FEWEST_FOR_FAMILIARITY and model.is_strange(inspection.mean_embedding):
        yield "unfamiliar", "This tissue is unlike any that the model was trained on. Check its classes by eye."


def _ink(tissue: Tissue, scale: Scale) -> Iterator[Finding]:
    if tissue.has_ink:
        mm2 = np.count_nonzero(tissue.ink) * tissue.overview.downsample**2 * scale.x * scale.y / 1e6
        message = f"Ink covers {mm2:.2g} mm² on or beside the tissue. What is under it is in neither area nor counts."
        yield "ink", message
