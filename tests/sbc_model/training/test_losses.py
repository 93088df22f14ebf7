from dataclasses import replace

import numpy as np
import torch
from helpers import TINY_SPEC
from labelled import sample, tiles_of

from sbc_model.datasets.samples import UNKNOWN
from sbc_model.network.sbc import Logits
from sbc_model.training.losses import Criterion
from sbc_model.training.recipe import Losses, Recipe
from sbc_model.training.targets import make_targets

NAMES = TINY_SPEC.class_names
EVERY_TERM = Recipe(steps=1, losses=Losses(foreground=1, boundary_dice=1, offsets=1, points=1))


def targets_of(labelled):
    return make_targets(tiles_of(labelled))


def gradients(labelled, recipe=EVERY_TERM):
    logits = Logits(*(torch.zeros(1, channels, 96, 96, requires_grad=True) for channels in (6, 3, 5)))
    criterion = Criterion(recipe, NAMES)
    criterion.total(criterion(logits, targets_of(labelled))).backward()
    return Logits(*(values.grad[0].numpy() for values in logits))


def test_unlabelled_pixels_teach_nothing():
    labelled = sample()
    labelled.instances[:, 64:] = UNKNOWN
    for gradient in gradients(labelled):
        assert not gradient[..., 64:].any() and gradient[..., :64].any()


def test_points_teach_class_and_presence_but_neither_shape_nor_background():
    outlined = sample()
    points = replace(
        outlined, instances=np.where(outlined.instances, outlined.instances, UNKNOWN), outlined=np.zeros(10, bool)
    )
    gradient = gradients(points)
    assert not gradient.boundary.any()
    assert (gradient.segmentation[0] >= 0).all() and gradient.segmentation[0].any()
    assert (gradient.classes[0][points.instances > 0] < 0).all()


def test_one_of_two_classes_favours_both_alike():
    pull = gradients(replace(sample(), allowed=np.full(10, 0b10001))).classes.sum((1, 2))
    assert pull[0] == pull[4] < 0 < pull[1]


def test_a_pixel_is_boundary_when_a_neighbour_has_another_label():
    instances = np.repeat([[0, 0, 1, 1, 1, 2, 2, 2]], 8, 0).astype(np.int32)
    targets = targets_of(replace(sample(), rgb=np.zeros((8, 8, 3), np.uint8), instances=instances))
    assert targets.boundary[0, 1].int().tolist() == [0, 1, 1, 0, 1, 1, 0, 0]
    assert (targets.offsets[0, 1, 1, 2:] * 16).tolist() == [1, 0, -1, 1, 0, -1]
