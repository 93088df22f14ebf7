"""The command that describes a slide, a model or a result."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sbc_model.support.locate import BUNDLED, FILE_NAME, as_typed, find_model

from ..errors import SlideError
from ..readers.scale import choose_scale
from ..results.facts import part_facts, result_facts
from ..results.result import SUMMARY, load
from .console import print_table

if TYPE_CHECKING:
    from sbc_model.model import Model


@click.command()
@click.argument("subject", metavar="SLIDE|MODEL|RESULT")
def info(subject: str) -> None:
    """Show what a slide, a model or a result holds."""
    for facts in _facts(subject):
        print_table(("", ""), facts.items(), numbers=False)


def _facts(subject: str) -> list[dict[str, object]]:
    """One table, or one for each scene of a slide."""
    path = Path(subject)
    if (path / SUMMARY).exists():
        summary = load(path).summary
        return [result_facts(summary) | {name: f"{count:,}" for name, count in summary["counts"].items()}]
    if (
        path.suffix.lower() == ".safetensors"
        or (path / FILE_NAME).exists()
        or (BUNDLED / f"{subject}.safetensors").exists()
    ):
        return [_model_facts(as_typed(subject))]
    from ..readers.formats import count_scenes

    try:
        return [_slide_facts(path, scene) for scene in range(1, count_scenes(path) + 1)]
    except SlideError as error:
        raise type(error)(f"{path}: {error}") from None


def _slide_facts(path: Path, scene: int) -> dict[str, object]:
    from ..readers.formats import open_slide

    with open_slide(path, scene) as slide:
        try:
            scale = choose_scale(slide.scale)
            described = f"{scale.x:.4g} x {scale.y:.4g} µm/px, from {scale.source}"
        except SlideError as error:
            described = f"cannot be run as it is: {error}"
        return {
            "Slide": path,
            **part_facts(slide.part),
            "Reader": slide.reader,
            "Size": f"{slide.bounds.width:,} x {slide.bounds.height:,} px",
            "Scale": described,
            "Origin": slide.origin,
            "Levels": ", ".join(f"{level.width} x {level.height}" for level in slide.levels),
        }


def _model_facts(name: str) -> dict[str, object]:
    from sbc_model.model import load_model

    model = load_model(name)
    return {
        "Model": find_model(name),
        "SHA-256": model.sha256,
        "Parameters": f"{sum(values.size for values in model.weights.values()):,}",
        "Scale": f"{model.spec.mpp} µm/px",
        "Classes": ", ".join(f"{c.name} {c.color}" for c in model.classes),
        "Architecture": ", ".join(f"{key} {value}" for key, value in model.spec.architecture),
        "Decoding": ", ".join(f"{key} {value}" for key, value in model.spec.decoding),
        "Classifier": _classifier_facts(model),
        "Licence": model.spec.licence or "not stated",
    }


def _classifier_facts(model: "Model") -> str:
    if not model.classifier:
        return "none; nuclei get the network's own classes"
    widths = ", ".join(f"{sigma:g} µm" for sigma in model.classifier.spec.neighbourhoods_um)
    return f"with neighbourhoods of {widths}" if widths else "of each nucleus alone"
