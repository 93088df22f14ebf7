"""The terms of the loss. Each looks only at the pixels whose labels speak to it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from ..network.sbc import Logits, Maps
from ..support.errors import UsageError
from .recipe import Recipe
from .targets import Targets

TYPICAL_AREA = 400
RULED_OUT = -1e4


class Criterion(nn.Module):
    """Gives each term that the recipe weighs, by name and not yet weighted."""

    bits: Tensor
    class_weights: Tensor

    def __init__(self, recipe: Recipe, class_names: Sequence[str]) -> None:
        super().__init__()
        self.weights = {name: weight for name, weight in recipe.losses if weight}
        self.label_smoothing = recipe.label_smoothing
        insteads = (rule.instead for rule in recipe.absent.values())
        for name in (*recipe.class_weights, *recipe.class_bias, *recipe.absent, *insteads):
            if name not in class_names:
                raise UsageError(f"the recipe names the class '{name}', but the model's are {', '.join(class_names)}")
        count = len(class_names)
        weights = torch.tensor([recipe.class_weights.get(name, 1.0) for name in class_names])
        self.register_buffer("bits", (1 << torch.arange(count)).view(1, -1, 1, 1))
        self.register_buffer("class_weights", weights.view(1, -1, 1, 1))

    def forward(self, logits: Logits, targets: Targets, taught: Maps | None = None) -> dict[str, Tensor]:
        logits = Logits(*(values.float() for values in logits))
        odds = logits.segmentation[:, 1:].logsumexp(1) - logits.segmentation[:, 0]
        terms = {
            "segmentation": lambda: self._segmentation(logits.segmentation, targets),
            "foreground": lambda: _foreground(odds, targets),
            "points": lambda: _mean(nn.functional.softplus(-odds), targets.point, least=100),
            "boundary": lambda: _mean(_binary(logits.boundary[:, 0], targets.boundary), targets.known),
            "boundary_dice": lambda: _dice(logits.boundary[:, 0].sigmoid(), targets.boundary, targets.known),
            "offsets": lambda: _offsets(logits.boundary[:, 1:], targets),
            "classes": lambda: self._classes(logits.classes, targets),
            "distillation": lambda: _distillation(logits, odds, taught),
        }
        return {name: terms[name]() for name in self.weights}

    def total(self, terms: dict[str, Any]) -> Any:
        return sum(self.weights[name] * value for name, value in terms.items())

    def _segmentation(self, logits: Tensor, targets: Targets) -> Tensor:
        """Cross-entropy, in which every class that a label allows is right."""
        allowed = targets.allowed[:, None]
        if logits.shape[1] == self.bits.shape[1] + 1:
            possible = ((allowed & self.bits) > 0) | (allowed == 0)
            nucleus = logits[:, 1:].masked_fill(~possible, RULED_OUT).logsumexp(1)
        else:  # retrained to other classes, which the CGM alone tells apart
            nucleus = logits[:, 1:].logsumexp(1)
        return _mean(logits.logsumexp(1) - torch.where(targets.nucleus, nucleus, logits[:, 0]), targets.known)

    def _classes(self, logits: Tensor, targets: Targets) -> Tensor:
        """The same for the CGM, with every nucleus, large or small or a point, counting alike."""
        allowed, area = (_sampled(values, logits) for values in (targets.allowed, targets.area))
        possible = (allowed[:, None] & self.bits) > 0
        log_p = logits.log_softmax(1)
        right = log_p.masked_fill(~possible, RULED_OUT).logsumexp(1)
        weight = (possible * self.class_weights).sum(1) / possible.sum(1).clamp(min=1) / area.clamp(min=50)
        return _mean(-torch.lerp(right, log_p.mean(1), self.label_smoothing), weight)


def _foreground(odds: Tensor, targets: Targets) -> Tensor:
    weight = targets.known * torch.where(targets.nucleus, _smallness(targets).sqrt(), 1)
    return _mean(_binary(odds, targets.nucleus), weight) + _dice(odds.sigmoid(), targets.nucleus, targets.known)


def _offsets(offsets: Tensor, targets: Targets) -> Tensor:
    return _mean(_distance(offsets, targets.offsets), targets.nucleus * _smallness(targets) * (1 + 2 * targets.crowded))


def _distillation(logits: Logits, odds: Tensor, taught: Maps | None) -> Tensor:
    assert taught is not None
    nucleus, parting = taught.shape[:, 0], taught.shape[:, 1:]
    loss = _binary(odds, nucleus).mean()
    if parting.shape[1] == 1:
        loss = loss + _binary(logits.boundary[:, :1], parting).mean()
    elif logits.boundary.shape[1] == 3:
        loss = loss + 2 * _mean(_distance(logits.boundary[:, 1:], parting), nucleus)
    log_p = _sampled(logits.classes, taught.classes).log_softmax(1)
    return loss + _mean(-(taught.classes * log_p).sum(1), _sampled(nucleus, taught.classes)) / 4


def _sampled(values: Tensor, like: Tensor) -> Tensor:
    """`values` at the centres of the coarser pixels of `like`."""
    step = values.shape[-1] // like.shape[-1]
    return values[..., step // 2 :: step, step // 2 :: step]


def _smallness(targets: Targets) -> Tensor:
    return TYPICAL_AREA / targets.area.clamp(40, 3000)


def _distance(offsets: Tensor, target: Tensor) -> Tensor:
    return smooth_l1_loss(offsets, target, reduction="none", beta=0.05).sum(1)


def _binary(logits: Tensor, target: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, target.float(), reduction="none")


def _mean(values: Tensor, weight: Tensor, least: float = 1e-3) -> Tensor:
    """A weighted mean. With a total weight under `least`, the few pixels do not count for a whole batch."""
    return (values * weight).sum() / weight.float().sum().clamp(min=least)


def _dice(probability: Tensor, target: Tensor, known: Tensor) -> Tensor:
    return 1 - (2 * (probability * target * known).sum() + 1) / (((probability + target) * known).sum() + 1)
