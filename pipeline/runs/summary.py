"""What `summary.json` says of a run."""

import platform
from functools import cache
from importlib.metadata import version
from typing import Any

from sbc_model.inference.predictor import Predictor

from ..results.facts import model_facts, now
from ..results.result import FORMAT_VERSION
from ..stages.plan import Plan
from .opening import OpenJob


def summarise(
    opened: OpenJob, plan: Plan, predictor: Predictor, figures: dict[str, Any], resumed: int
) -> dict[str, Any]:
    """All but the timings. `figures` are the counts, areas and warnings."""
    job, slide, scale, identity = opened.job, opened.slide, opened.scale, opened.identity
    model = model_facts(opened.settings.model, predictor.model)
    settings = opened.settings.model_dump(mode="json")
    settings |= {"model": model["name"], "mpp": job.mpp, "roi": job.roi.name if job.roi else None}
    return {
        "format_version": FORMAT_VERSION,
        "status": "done" if plan.blocks else "no tissue",
        "name": job.name,
        "finished": now(),
        "slide": {
            "path": str(slide.path.absolute()),
            "fingerprint": identity.fingerprint,
            "stamp": identity.stamp,
            "reader": slide.reader,
            "width": slide.bounds.width,
            "height": slide.bounds.height,
            **slide.part,
            "glass": {"colour": slide.glass.colour, "corrected": slide.glass.tinted},
        },
        "scale": {"mpp_x": scale.x, "mpp_y": scale.y, "source": scale.source},
        "origin": slide.origin,
        **figures,
        "model": model,
        "settings": settings,
        "identity": identity.choices,
        "uuid_prefix": identity.uuid_prefix(machinery(predictor)),
        "tiles": plan.tile_count,
        "blocks": {"total": len(plan.blocks), "resumed": resumed},
        **machinery(predictor),
    }


def machinery(predictor: Predictor) -> dict[str, Any]:
    """The device and the software, which can change the last bits of a result."""
    return {
        "device": predictor.arithmetic,
        "versions": _versions(),
    }


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("sbc-wsi", "torch", "openvino")} | {"python": platform.python_version()}
