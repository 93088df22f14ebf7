"""`python benchmarks/hovernet.py SLIDE`: TIAToolbox's HoVer-Net on a small area. Prints its seconds per mm2.

Only its network is timed, after a warm-up, on tiles that are all tissue and with random weights, which do not change
its speed. Its start-up, post-processing and writing are left out, so its real time is longer.
"""

import sys
import time

import numpy as np
import torch
from tiatoolbox.models.architecture.hovernet import HoVerNet
from tiatoolbox.wsicore.wsireader import WSIReader

TILE, KEPT, MPP = 256, 164, 0.25
SIDE, BATCH = 4, 4

if __name__ == "__main__":
    slide = WSIReader.open(sys.argv[1])
    corners = [(6400 + x * KEPT, 5120 + y * KEPT) for y, x in np.ndindex(SIDE, SIDE)]
    tiles = torch.from_numpy(np.stack([slide.read_rect(corner, (TILE, TILE)) for corner in corners]))
    network = HoVerNet(num_types=6, mode="fast").eval()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network.infer_batch(network.to(device), tiles[:1], device=device)
    started = time.perf_counter()
    for batch in tiles.split(BATCH):
        network.infer_batch(network, batch, device=device)
    print((time.perf_counter() - started) / (len(tiles) * (KEPT * MPP / 1000) ** 2))
