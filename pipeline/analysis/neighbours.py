"""What is around each nucleus. Distances are straight lines between centres, and no nucleus is its own neighbour."""

from dataclasses import dataclass

import numpy as np

from .shapes import tree_of

RADIUS_UM = 50


@dataclass(frozen=True)
class Neighbours:
    nearest_um: np.ndarray
    """(classes, nuclei): to the nearest of each class, or NaN if there is none."""
    counts: np.ndarray
    """(classes, nuclei): how many of each class are within RADIUS_UM."""


def find_neighbours(xy: np.ndarray, kinds: np.ndarray, class_count: int, threads: int) -> Neighbours:
    """`kinds` are the nuclei's classes, counted from 0."""
    nearest = np.empty((class_count, len(xy)), np.float32)
    counts = np.empty((class_count, len(xy)), np.int32)
    for kind in range(class_count):
        own = kinds == kind
        tree = tree_of(xy[own])
        nearest[kind, ~own] = tree.query(xy[~own], workers=threads)[0]
        nearest[kind, own] = tree.query(xy[own], k=[2], workers=threads)[0][:, 0]

        has_some = nearest[kind] <= RADIUS_UM
        counts[kind] = 0
        found = tree.query_ball_point(xy[has_some], RADIUS_UM, return_length=True, workers=threads)
        counts[kind, has_some] = found - own[has_some]
    nearest[np.isinf(nearest)] = np.nan
    return Neighbours(nearest, counts)
