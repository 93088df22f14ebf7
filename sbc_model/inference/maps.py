"""What the network says of each place in a tile or a window."""

from typing import NamedTuple

import numpy as np


class HostMaps(NamedTuple):
    """Each is (y, x, channel): float32, or int16 in which `ONE` stands for 1."""

    nucleus: np.ndarray
    """The probability of a nucleus."""
    parting: np.ndarray
    """The way to the nucleus's centre, down and right; or, for a network without offsets, the smoothed boundary."""
    classes: np.ndarray
    """Class probabilities, one every CLASS_STRIDE pixels."""
    embedding: np.ndarray
    """One every EMBEDDING_STRIDE pixels."""
