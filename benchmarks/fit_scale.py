"""`python -m benchmarks.fit_scale DATA > configs/quality/scale.yaml`: fit the tests for a wrong scale.

Each is a logistic regression that tells training images as they are from the same at a wrong scale. The nuclei are
those of the bundled model, so run this again when its weights change much.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.optimize
import scipy.special
import yaml

from sbc_model.datasets.samples import Sample
from sbc_model.inference.nuclei import find_in_image
from sbc_model.inference.predictor import Predictor
from sbc_model.inference.tiling import TileGrid
from sbc_model.model import load_model
from sbc_wsi.stages.inspection import Inspection
from sbc_wsi.stages.looks import look_at
from sbc_wsi.stages.quality import FEWEST_FOR_SCALE

from .spoiled import public_images

IMAGES, SIDE = 500, 480
FALSE_ALARMS = {"large": 0.005, "small": 0.02}
"""On the training images. Nuclei that are too small are the harder to notice."""
PENALTY = 2e-3
HEADER = "# The nuclei look too large, or too small, if that sum is above zero. Written by benchmarks/fit_scale.py."

Signs = dict[str, float]


def signs_at(samples: list[Sample], factor: float, predictor: Predictor) -> list[Signs]:
    """Of a corner of each image, when its um per pixel are taken to be `factor` times what they are."""
    mpp, signs = predictor.model.spec.mpp, []
    for sample in samples:
        corner = np.s_[: round(SIDE * mpp / (sample.mpp * factor)), : round(SIDE * mpp / (sample.mpp * factor))]
        wrong = replace(sample, rgb=sample.rgb[corner], instances=sample.instances[corner], mpp=sample.mpp * factor)
        rgb = wrong.at_scale(mpp).rgb
        grid = TileGrid(rgb.shape[1], rgb.shape[0])
        boxes = [grid.box((row, column)) for row, column in np.ndindex(grid.shape)]
        inspection = Inspection()
        looks = [look_at(box, rgb[box.within(grid.bounds)]) for box in boxes]
        inspection.add(find_in_image(predictor, rgb).evidence, np.array(looks))
        if inspection.nuclei >= FEWEST_FOR_SCALE:
            signs.append(inspection.signs_of_scale())
    return signs


def fit(right: list[Signs], wrong: list[Signs], false_alarms: float) -> Signs:
    values = np.array([list(signs.values()) for signs in (*right, *wrong)])
    is_wrong = np.arange(len(values)) >= len(right)
    spread = values.std(0)
    standard = np.column_stack([(values - values.mean(0)) / spread, np.ones(len(values))])

    def loss(weights: np.ndarray) -> float:
        margins = np.where(is_wrong, 1, -1) * (standard @ weights)
        return -scipy.special.log_expit(margins).mean() + PENALTY / 2 * weights @ weights

    weights = scipy.optimize.minimize(loss, np.zeros(standard.shape[1])).x[:-1] / spread
    limit = np.quantile(values[~is_wrong] @ weights, 1 - false_alarms)
    return dict(zip([*right[0], "constant"], np.append(weights, -limit).round(3).tolist()))


if __name__ == "__main__":
    images = public_images(Path(sys.argv[1]), "train")
    chosen = [images[index] for index in np.random.default_rng(0).permutation(len(images))[:IMAGES]]
    with Predictor(load_model(), "cpu") as bundled:
        right = signs_at(chosen, 1, bundled)
        wrong = {"large": signs_at(chosen, 2, bundled), "small": signs_at(chosen, 0.5, bundled)}
    print(HEADER)
    yaml.safe_dump({size: fit(right, wrong[size], FALSE_ALARMS[size]) for size in wrong}, sys.stdout, sort_keys=False)
