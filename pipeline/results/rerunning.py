"""The command that makes a result anew, for messages that say what to run."""

import shlex
from pathlib import Path
from typing import Any

from sbc_model.support.locate import DEFAULT_MODEL


def run_again(folder: Path, summary: dict[str, Any], model: str | None = None, out: Path | None = None) -> str:
    """With the same settings, in the same place; or with another `model`, into `out`."""
    settings = summary["settings"]
    slides_folder = folder.absolute().parent if summary["slide"].get("scene") else folder.absolute()
    words = ["sbc-wsi", "run", summary["slide"]["path"], "-o", str(out or slides_folder.parent)]
    if (model := model or settings["model"]) != DEFAULT_MODEL:
        words += ["--model", model]
    if summary["scale"]["source"] == "--mpp":
        words += ["--mpp", str(summary["scale"]["mpp_x"])]
    if settings["roi"]:
        words += ["--roi", settings["roi"]]
    for name in settings["roi_classes"]:
        words += ["--roi-class", name]
    return shlex.join(words if out else [*words, "--overwrite"])
