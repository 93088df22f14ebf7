"""A trained model that shows a pupil what it sees in each tile, labelled or not."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..model import Model, load_model
from ..network.folded import folded
from ..network.sbc import Maps
from ..support.errors import ModelError

RIDGE = 1e-3


class Taught(NamedTuple):
    maps: Maps
    coarsest: Tensor
    """The last map of its encoder."""


class Teacher(nn.Module):
    def __init__(self, name: str, pupil: Model) -> None:
        super().__init__()
        model = load_model(name)
        if (model.spec.class_names, model.spec.mpp) != (pupil.spec.class_names, pupil.spec.mpp):
            raise ModelError(f"{name}: a teacher needs the same classes and scale as its pupil")
        self.network = folded(model)

    def forward(self, rgb: Tensor) -> Taught:
        features = self.network.features(rgb)
        return Taught(self.network.maps_of(features), features.coarsest)


def unexplained(pupils: Tensor, teachers: Tensor) -> Tensor:
    """The share of the variance of the teacher's features that the best linear map of the pupil's does not give."""
    teachers = nn.functional.adaptive_avg_pool2d(teachers, (pupils.shape[2], pupils.shape[3]))
    x, y = (_standardised(values.permute(0, 2, 3, 1).flatten(0, 2).float()) for values in (pupils, teachers))
    with torch.no_grad():  # at the best map, a small change of it changes nothing
        gram = x.T @ x / len(x) + RIDGE * torch.eye(x.shape[1], device=x.device)
        best = torch.linalg.solve_ex(gram, x.T @ y / len(x)).result
    return (x @ best - y).square().mean()


def _standardised(rows: Tensor) -> Tensor:
    variance, mean = torch.var_mean(rows, 0)
    return (rows - mean) * (variance + 0.01 * variance.mean() + 1e-6).rsqrt()
