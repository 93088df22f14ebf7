"""Find, outline and classify every nucleus on whole H&E slides."""

import importlib
from typing import TYPE_CHECKING

from .errors import LabelError, MissingScale, ModelError, ResultError, SbcError, SlideError, UsageError

if TYPE_CHECKING:
    from .analysis.study import analyse
    from .cohorts.classifying import classify
    from .cohorts.cohort import cohort
    from .exports.exporting import export
    from .learning.evaluation import evaluate
    from .learning.taught_model import teach
    from .learning.training import train
    from .results.result import Result, load
    from .runs.gpu_check import check_gpu
    from .runs.in_process import run

__all__ = [
    "LabelError",
    "MissingScale",
    "ModelError",
    "Result",
    "ResultError",
    "SbcError",
    "SlideError",
    "UsageError",
    "analyse",
    "check_gpu",
    "classify",
    "cohort",
    "evaluate",
    "export",
    "load",
    "run",
    "teach",
    "train",
]

# Imported on first use, so that `--help` does not wait for torch.
_HOMES = {
    "Result": "results.result",
    "analyse": "analysis.study",
    "check_gpu": "runs.gpu_check",
    "classify": "cohorts.classifying",
    "cohort": "cohorts.cohort",
    "evaluate": "learning.evaluation",
    "export": "exports.exporting",
    "load": "results.result",
    "run": "runs.in_process",
    "teach": "learning.taught_model",
    "train": "learning.training",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
