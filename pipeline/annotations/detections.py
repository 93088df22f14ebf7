"""Which detections have a class that the user gave them, and not the program that found them."""

from collections.abc import Iterable, Sequence

import numpy as np

from sbc_model.spec import STANDARD_CLASSES

from .geojson import Annotation


def touched_by_user(detections: Sequence[Annotation], model_classes: Iterable[str]) -> np.ndarray:
    """Probabilities show what the program said. Without them, only an exception to the rest can be the user's."""
    known = {name.casefold() for name in (*model_classes, *(standard.name for standard in STANDARD_CLASSES))}
    names = [(found.class_name or "").casefold() for found in detections]
    likeliest = [(found.likeliest or "").casefold() for found in detections]
    classified = np.array([bool(name) for name in names], bool)
    has_probabilities = np.array([bool(name) for name in likeliest], bool)
    overruled = np.array([name != said for name, said in zip(names, likeliest)], bool)
    renamed = np.array([found.ours and name not in known for found, name in zip(detections, names)], bool)

    # Other programs leave their detections unclassified, or classify them all.
    exceptions = _if_few(classified, ~has_probabilities) | _if_few(classified & renamed, ~has_probabilities)
    return np.where(has_probabilities, classified & overruled, exceptions)


def _if_few(chosen: np.ndarray, among: np.ndarray) -> np.ndarray:
    return chosen & (2 * np.count_nonzero(chosen & among) < np.count_nonzero(among))
