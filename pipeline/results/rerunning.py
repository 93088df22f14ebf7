"""The command that makes a result anew, for messages that say what to run."""

import shlex
from pathlib import Path

from sbc_model.support.locate import DEFAULT_MODEL

from .result import Result


def run_again(result: Result, model: str | None = None, out: Path | None = None) -> str:
    """With the same settings, in the same place; or with another `model`, into `out`."""
    summary, settings = result.summary, result.summary["settings"]
    slides_folder = result.path.absolute().parent if summary["slide"].get("scene") else result.path.absolute()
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
