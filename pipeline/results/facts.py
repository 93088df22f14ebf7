"""What a summary says of its making, and a result in a few lines for `sbc-wsi info` and the report."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sbc_model.support.locate import short_name
from sbc_model.support.stopwatch import Stopwatch

if TYPE_CHECKING:
    from sbc_model.model import Model


def model_facts(name: str, model: "Model") -> dict[str, Any]:
    """What a summary says of its model, which was given as `name`."""
    facts: dict[str, Any] = {"name": short_name(name), "sha256": model.sha256, "network_sha256": model.network_sha256}
    facts |= model.spec.model_dump(mode="json", include={"mpp", "licence"})
    return facts | {"classes": [nucleus_class.model_dump(mode="json") for nucleus_class in model.classes]}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def timings(stopwatch: Stopwatch, cores: int) -> dict[str, Any]:
    """Up to now."""
    stages = {name: round(seconds, 3) for name, seconds in stopwatch.core_seconds.items()}
    return {"timings": {"seconds": round(stopwatch.seconds, 3), "cores": cores, "core_seconds": stages}}


def result_facts(summary: dict[str, Any]) -> dict[str, object]:
    slide, scale, settings, device = (summary[key] for key in ("slide", "scale", "settings", "device"))
    return {
        "Slide": slide["path"],
        **part_facts(slide),
        "Status": summary["status"],
        "Warnings": _warning_codes(summary),
        "Size": f"{slide['width']:,} x {slide['height']:,} px",
        "Scale": f"{scale['mpp_x']:.4g} x {scale['mpp_y']:.4g} µm/px, from {scale['source']}",
        "Regions": " ".join([settings["roi"] or "the whole slide", *settings["roi_classes"]]),
        "Tissue": f"{summary['tissue_area_mm2']:.4g} mm²",
        "Nuclei": f"{summary['nuclei']:,}",
        "Model": f"{summary['model']['name']} ({summary['model']['sha256'][:12]})",
        **_classes_facts(summary),
        "Settings": ", ".join(f"{name} {settings[name]}" for name in ("tissue", "overlap", "block")),
        "Run": f"{summary['timings']['seconds']:.1f} s on {device['type']} in {device['precision']}",
        "Finished": summary["finished"],
        "Version": f"sbc-wsi {summary['versions']['sbc-wsi']}",
    }


def part_facts(slide: dict[str, Any]) -> dict[str, object]:
    """Which part of the file it is, where there was a choice."""
    facts: dict[str, object] = {}
    if slide.get("scene"):
        facts["Scene"] = f"{slide['scene']} of {slide['scenes']}"
    if slide.get("focal_plane"):
        facts["Focal plane"] = f"{slide['focal_plane']} of {slide['focal_planes']}, the sharpest"
    return facts


def _classes_facts(summary: dict[str, Any]) -> dict[str, object]:
    if "classified_from" not in summary:
        return {}
    return {"Classes": f"given without the slide, to the nuclei of a result of {summary['classified_from']['model']}"}


def _warning_codes(summary: dict[str, Any]) -> str:
    if "warnings" not in summary:
        return "not looked for"
    return ", ".join(warning["code"] for warning in summary["warnings"]) or "none"
