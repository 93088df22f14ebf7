"""The range of values that each convolution meets, which int8 inference needs."""

from collections import defaultdict
from functools import partial

import torch
from torch import Tensor, nn

from ..model import Model
from ..network.folded import folded

CLIPPED_SHARE = 1e-4
"""The rarest values are clipped, which leaves finer steps for the rest."""


def calibrate(model: Model, tiles: Tensor) -> dict[str, tuple[float, float]]:
    """The lowest and highest input of each convolution worth quantising, over `tiles` (n, 3, y, x)."""
    network = folded(model).to(tiles.device)
    seen: dict[str, list[Tensor]] = defaultdict(list)

    def watch(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].flatten()
        rank = 1 + int(len(values) * CLIPPED_SHARE)
        low, high = (values.topk(rank, largest=largest).values[-1] for largest in (False, True))
        seen[name].append(torch.stack([low, high]))

    for name, module in network.named_modules():
        if isinstance(module, nn.Conv2d) and ".attention." not in name:
            module.register_forward_pre_hook(partial(watch, name))
    for batch in tiles.split(4):
        network.maps(batch)
    extremes = {name: torch.stack(values) for name, values in seen.items()}
    return {name: (min(both.min().item(), 0.0), max(both.max().item(), 1e-6)) for name, both in extremes.items()}
