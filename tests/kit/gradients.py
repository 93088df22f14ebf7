"""The gradient that a step of training uses. Under torchrun, each process saves its own in the given folder."""

import sys

import torch
from labelled import sample, tiles_of, untrained

from sbc_model.training.learner import Learner
from sbc_model.training.recipe import Recipe
from sbc_model.training.team import join_team


def head_gradient(seed, team):
    learner, labelled, seen = Learner(untrained(), Recipe(steps=1, mixed_precision=False), team), sample(seed), []
    head = learner.network.boundary_head[0].weight
    learner.optimisers[0].register_step_pre_hook(lambda *_: seen.append(head.grad.clone()))
    learner.step([tiles_of(labelled)], 0.5)
    return seen[0]


if __name__ == "__main__":
    with join_team(torch.device("cpu")) as team:
        torch.save(head_gradient(team.rank, team), f"{sys.argv[1]}/{team.rank}.pt")
