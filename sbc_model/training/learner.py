"""One step of training."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from ..model import Model, load_model
from ..network.folded import folded
from ..network.sbc import Logits, SBCUNet3Plus
from ..network.weights import build_network
from ..support.devices import training_dtype
from ..support.errors import ModelError, UsageError
from .losses import Criterion
from .optimisers import make_optimisers, set_learning_rate
from .recipe import Recipe
from .shelf import Tiles
from .targets import make_targets
from .team import Team

NORM_MOMENTUM = 0.02
"""Batches are small and of mixed stains, so the norms' statistics average over many."""


class Learner:
    def __init__(self, model: Model, recipe: Recipe, team: Team) -> None:
        if recipe.losses.offsets and not model.spec.architecture.offsets:
            raise UsageError("the recipe has a loss for offsets, but its network predicts none")
        self.recipe, self.team = recipe, team
        self.dtype = training_dtype(team.device) if recipe.mixed_precision else torch.float32
        self.network = self._on_device(build_network(model)).train()
        for module in self.network.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.momentum = NORM_MOMENTUM
                module.train(not recipe.freeze_norms)
        self.teacher = self._on_device(_load_teacher(recipe.teacher, model)) if recipe.teacher else None
        self.criterion = Criterion(recipe, model.spec.class_names).to(team.device)
        self.optimisers = make_optimisers(self.network, recipe, self.dtype)
        self.forward, self.make_targets = self.network.forward, make_targets
        if recipe.compile:
            self._compile()

    def step(self, batches: Iterable[Tiles], progress: float) -> dict[str, Tensor]:
        """Learn from the batches of one step. Returns the mean of the loss and of each of its terms."""
        set_learning_rate(self.optimisers, self.recipe, progress)
        means: dict[str, Tensor] = {}
        for tiles in batches:
            terms = self._terms(tiles)
            loss = self.criterion.total(terms)
            (loss / self.recipe.accumulate).backward()
            for name, value in ({"loss": loss} | terms).items():
                means[name] = value.detach() / self.recipe.accumulate + means.get(name, 0)
        self.team.average_gradients(self.network)
        if self.recipe.clip:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.recipe.clip)
        for optimiser in self.optimisers:
            optimiser.step()
            optimiser.zero_grad()
        return means

    def _terms(self, tiles: Tiles) -> dict[str, Tensor]:
        rgb = tiles.rgb.contiguous(memory_format=torch.channels_last)
        with torch.autocast(rgb.device.type, self.dtype, enabled=self.dtype != torch.float32):
            logits = self.forward(rgb)
            taught = self.teacher.maps(rgb) if self.teacher else None
        logits = Logits(*(values.contiguous() for values in logits))
        return self.criterion(logits, self.make_targets(tiles), taught)

    def _compile(self) -> None:
        self.criterion.compile(dynamic=False)
        self.make_targets = torch.compile(make_targets, dynamic=False)
        if self.team.device.type == "cuda":  # on a CPU, the networks' own kernels beat the compiler's
            self.forward = torch.compile(self.forward, dynamic=False)

    def _on_device(self, network: SBCUNet3Plus) -> SBCUNet3Plus:
        return network.to(self.team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _load_teacher(name: str, pupil: Model) -> SBCUNet3Plus:
    teacher = load_model(name)
    if (teacher.spec.class_names, teacher.spec.mpp) != (pupil.spec.class_names, pupil.spec.mpp):
        raise ModelError(f"{name}: a teacher needs the same classes and scale as its pupil")
    return folded(teacher)
