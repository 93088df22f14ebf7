"""Random tiles of a sample. OpenCV does all work on pixels, outside the GIL, so threads can feed a GPU."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ..datasets.samples import UNKNOWN, Sample
from ..support.stains import MIX, UNMIX
from .recipe import Augmentation

_LEVELS = np.arange(256, dtype=np.float32) / 255
_LOGARITHMS = np.log(np.maximum(_LEVELS, 0.02))
_LUMA = np.array([0.299, 0.587, 0.114])


class Crop(NamedTuple):
    rgb: np.ndarray
    instances: np.ndarray
    geometry: np.ndarray
    """By id: the whole nucleus's centre (x, y) and area, in the crop's pixels."""


def random_crop(sample: Sample, size: int, mpp: float, settings: Augmentation, rng: np.random.Generator) -> Crop:
    linear = _random_linear_map(settings, rng) * sample.mpp / mpp
    centre = _random_centre(sample, size * mpp / sample.mpp, settings, rng)
    affine = np.column_stack([linear, (size - 1) / 2 - linear @ centre])
    rgb = cv2.warpAffine(sample.rgb, affine, (size, size), flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    instances = cv2.warpAffine(sample.instances, affine, (size, size), flags=cv2.INTER_NEAREST, borderValue=(UNKNOWN,))
    x, y, area = sample.geometry.T
    moved = [a * x + b * y + c for a, b, c in affine]
    if settings.stain:
        rgb = _restain(rgb, settings.stain * math.sqrt(rng.random()), rng)
    return Crop(_refocus(rgb, settings.blur, rng), instances, np.stack([*moved, area * abs(np.linalg.det(linear))], 1))


def _random_linear_map(settings: Augmentation, rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * math.pi) if settings.rotate else rng.integers(4) * math.pi / 2
    zoom, stretch = np.exp(rng.uniform(-1, 1, 2) * (settings.zoom, settings.stretch))
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    return zoom * np.diag([stretch * (1 if rng.random() < 0.5 else -1), 1 / stretch]) @ turn


def _random_centre(sample: Sample, side: float, settings: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """A centre that keeps an upright square of `side` inside the image, where it fits."""
    size = np.array(sample.rgb.shape[1::-1])
    centre = rng.random(2) * size
    if rng.random() < settings.balance and len(present := np.flatnonzero(sample.geometry[:, 2])):
        allowed = sample.allowed[present]
        nucleus = rng.choice(present[allowed == rng.choice(np.unique(allowed))])
        centre = sample.geometry[nucleus, :2] + rng.uniform(-0.4, 0.4, 2) * side
    elif size.min() > 1.5 * side:
        centre = side / 4 + rng.random(2) * (size - side / 2)
    border = np.minimum(side, size) / 2
    return np.round(np.clip(centre, border, size - border)) - 0.5


def _restain(rgb: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Other amounts and hues of the two stains, then another scanner's saturation, contrast, cast and gamma."""
    amounts, (saturation, contrast, brightness, gamma), cast = np.split(rng.uniform(-strength, strength, 10), [3, 7])
    stains = np.exp(0.5 * amounts[:, None]) * (MIX + rng.normal(0, 0.06 * strength, (3, 3)))
    light = cv2.exp(cv2.transform(cv2.LUT(rgb, _LOGARITHMS), (UNMIX @ stains).T))
    colour = (1 + 0.4 * saturation) * np.eye(3) - 0.4 * saturation * _LUMA
    offset = -0.3 * contrast * np.mean(cv2.mean(light)[:3]) + 0.1 * brightness + 0.04 * cast
    light = cv2.transform(light, 255 * np.column_stack([(1 + 0.3 * contrast) * colour, offset]))
    curve = (255 * _LEVELS ** math.exp(0.3 * gamma)).round().astype(np.uint8)
    return cv2.LUT(cv2.convertScaleAbs(np.maximum(light, 0, out=light)), curve)


def _refocus(rgb: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    draw = rng.random()
    if draw >= 2 * share:
        return rgb
    blurred = cv2.GaussianBlur(rgb, (7, 7), rng.uniform(0.3, 1.5))
    amount = rng.uniform(0, 1.2)
    return blurred if draw < share else cv2.addWeighted(rgb, 1 + amount, blurred, -amount, 0)
