"""`python benchmarks/peer.py`: InstanSeg's default network. Prints its seconds per mm2 in each form, as JSON.

Only the network is timed, after a warm-up, with random weights and pixels, which do not change its speed. Its tiles
do not overlap and are all tissue, and its start-up, reading, post-processing and writing are left out, so its real
time is longer. It needs `pip install instanseg-torch`.
"""

import json
import time

import torch
from instanseg.utils.model_loader import build_model_from_dict

TILE, MPP, TILES = 512, 0.5, 16
DEFAULTS = {
    "model_str": "InstanSeg_UNet",
    "layers": [32, 64, 128, 256],
    "norm": "BATCH",
    "dim_in": 3,
    "dim_coords": 2,
    "n_sigma": 2,
    "dim_seeds": 1,
    "multihead": False,
    "cells_and_nuclei": False,
}
"""Those of its training script."""
FORMS = {
    "as it ships, in float32": (torch.float32, torch.contiguous_format),
    "in bfloat16 with channels last": (torch.bfloat16, torch.channels_last),
}


@torch.inference_mode()
def seconds_per_mm2(dtype: torch.dtype, layout: torch.memory_format) -> float:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = build_model_from_dict(dict(DEFAULTS)).eval().to(device, dtype, memory_format=layout)
    tile = torch.rand(1, 3, TILE, TILE).to(device, dtype, memory_format=layout)
    network(tile).cpu()
    started = time.perf_counter()
    for _ in range(TILES):
        network(tile).cpu()
    return (time.perf_counter() - started) / (TILES * (TILE * MPP / 1000) ** 2)


if __name__ == "__main__":
    print(json.dumps({name: seconds_per_mm2(*form) for name, form in FORMS.items()}))
