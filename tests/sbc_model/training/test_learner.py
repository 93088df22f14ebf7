from pathlib import Path

import labelled
import numpy as np
import pytest
import torch
from gradients import head_gradient
from helpers import torchrun
from labelled import sample, tiles_of, untrained

from sbc_model.datasets.samples import UNKNOWN, Sample
from sbc_model.training import learner
from sbc_model.training.batches import BatchMaker
from sbc_model.training.recipe import Losses, Recipe
from sbc_model.training.start import starting_model
from sbc_model.training.team import Team


def test_accumulated_batches_make_the_same_step_as_one_large_batch():
    recipe = Recipe(steps=1, batch=2, crop=64, freeze_norms=True, mixed_precision=False, losses=Losses(classes=0))
    samples = [sample(0), sample(1)]
    seen = []
    for batches in [tiles_of(*samples)], [tiles_of(one) for one in samples]:
        model = untrained()
        pupil = learner.Learner(
            model, recipe.model_copy(update={"accumulate": len(batches)}), Team(torch.device("cpu"))
        )
        head = pupil.network.boundary_head[0].weight
        pupil.optimisers[0].register_step_pre_hook(lambda *_, head=head: seen.append(head.grad.clone()))
        pupil.step(batches, 0.5)
    torch.testing.assert_close(*seen)


def test_a_student_learns_from_its_teacher_alone(tissue):
    losses = Losses(segmentation=0, boundary=0, classes=0, distillation=1)
    recipe = Recipe(steps=1, batch=4, crop=64, teacher="fast", losses=losses)
    unlabelled = Sample(
        "",
        "",
        "",
        tissue.rgb,
        0.25,
        np.full(tissue.rgb.shape[:2], UNKNOWN, np.int32),
        np.zeros(1, int),
        np.ones(1, bool),
    )
    pupil, batch = (
        learner.Learner(starting_model(recipe), recipe, Team(torch.device("cpu"))),
        BatchMaker([unlabelled], recipe, 0.25, torch.device("cpu"))((0,)),
    )
    history = [pupil.step([batch], 0.1)["loss"].item() for _ in range(12)]
    assert history[-1] < 0.75 * history[0]


@pytest.mark.slow
def test_two_processes_step_by_the_mean_of_their_gradients(tmp_path):
    torchrun(Path(labelled.__file__).with_name("gradients.py"), tmp_path)
    alone = [head_gradient(seed, Team(torch.device("cpu"))) for seed in (0, 1)]
    mean, apart = (alone[0] + alone[1]) / 2, torch.dist(*alone)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    # Not exactly the mean, since torchrun's processes sum on another number of threads.
    assert torch.equal(first, second) and torch.dist(first, mean) < 0.05 * apart
