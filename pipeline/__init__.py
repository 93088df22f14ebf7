"""Find, outline and classify every nucleus on whole H&E slides."""

import importlib
from typing import TYPE_CHECKING

from .errors import LabelError, MissingScale, ModelError, ResultError, SbcError, SlideError, UsageError

if TYPE_CHECKING:
    from .cohorts import cohort
    from .evaluation import evaluate
    from .exporting import export
    from .result import Result, load
    from .running import run
    from .training import train

__all__ = [
    "LabelError",
    "MissingScale",
    "ModelError",
    "Result",
    "ResultError",
    "SbcError",
    "SlideError",
    "UsageError",
    "cohort",
    "evaluate",
    "export",
    "load",
    "run",
    "train",
]

# Imported on first use, so that `--help` does not wait for torch.
_HOMES = {
    "Result": "result",
    "cohort": "cohorts",
    "evaluate": "evaluation",
    "export": "exporting",
    "load": "result",
    "run": "running",
    "train": "training",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
