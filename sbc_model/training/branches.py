"""The paper's own measures and pictures, which look at the network's branches before any decoding."""

from dataclasses import replace

import cv2
import numpy as np
import torch

from ..datasets.class_bits import class_numbers
from ..datasets.samples import UNKNOWN, Sample
from ..inference.tiling import Tile, TileGrid, pad_tile
from ..model import Model
from ..network.sbc import Logits
from ..network.weights import build_network
from ..scoring.metrics import count_pairs
from ..spec import TILE, NucleusClass
from .augment import Crop
from .batches import Batch, collate
from .losses import Criterion
from .recipe import Losses, Recipe
from .targets import Targets, make_targets

PAPER_LOSS = Recipe(steps=1, losses=Losses(classes=0))


class Branches:
    def __init__(self, model: Model, device: str | torch.device) -> None:
        self.model, self.device = model, device
        self.network = build_network(model).to(device)
        self.criterion = Criterion(PAPER_LOSS, model.spec.class_names).to(device)

    def counts(self, sample: Sample) -> dict[str, np.ndarray]:
        """For an outlined image: the paper's loss and its two terms, and each branch's confusion matrix of pixels."""
        counts: dict[str, np.ndarray] = {}
        if self.model.class_names != self.model.spec.class_names:  # the branches know nothing of taught classes
            sample = replace(sample, allowed=np.zeros_like(sample.allowed))
        for row, column in np.ndindex(_grid(sample).shape):
            logits, targets = self._run(sample, (row, column))
            found = self._losses(logits, targets) | (_confusions(logits, targets) if sample.allowed.any() else {})
            counts = {name: value + counts.get(name, 0) for name, value in found.items()}
        return counts

    def six_panels(self, truth: Sample, found: Sample) -> dict[str, np.ndarray]:
        """The paper's figure, for the image's first tile."""
        logits, targets = self._run(truth, (0, 0))
        truth, found = _first_tile(truth), _first_tile(found)
        shown = np.s_[: truth.rgb.shape[0], : truth.rgb.shape[1]]
        class_map, inside = _class_map(found, self.model.classes), found.instances.astype(np.float32)
        rim = (cv2.erode(inside, np.ones((3, 3))) != cv2.dilate(inside, np.ones((3, 3)))) & (inside > 0)
        return {
            "Image": truth.rgb,
            "Truth": _class_map(truth, self.model.classes),
            "Class map": class_map,
            "Boundary target": targets.boundary[0].cpu().numpy()[shown],
            "Boundary prediction": self.network.smoothed_boundary(logits.boundary)[0, 0].cpu().numpy()[shown],
            "Outlines": np.where(rim[..., None], class_map, truth.rgb),
        }

    @torch.no_grad()
    def _run(self, sample: Sample, tile: Tile) -> tuple[Logits, Targets]:
        grid = _grid(sample)
        box = grid.box(tile)
        instances = np.full((TILE, TILE), UNKNOWN, np.int32)
        instances[: box.height, : box.width] = sample.instances[box.within(grid.bounds)]
        crop = Crop(pad_tile(sample.rgb[box.within(grid.bounds)]), instances, sample.geometry - (box.x0, box.y0, 0))
        batch = Batch(*(tensor.to(self.device) for tensor in collate([sample], [crop])))
        return self.network(batch.rgb.permute(0, 3, 1, 2).float()), make_targets(batch)

    def _losses(self, logits: Logits, targets: Targets) -> dict[str, np.ndarray]:
        """Each as its sum over the known pixels, and their number."""
        terms, pixels = self.criterion(logits, targets), targets.known.sum().item()
        losses = {f"{name} loss": value for name, value in terms.items()} | {"loss": self.criterion.total(terms)}
        return {name: np.array([value.item() * pixels, pixels]) for name, value in losses.items()}


def _confusions(logits: Logits, targets: Targets) -> dict[str, np.ndarray]:
    size = logits.classes.shape[1] + 1
    true = class_numbers(targets.allowed.cpu().numpy())
    cgm = torch.nn.functional.interpolate(logits.classes, TILE).argmax(1).cpu().numpy() + 1
    confusions = {"classification branch": count_pairs(true[true > 0], cgm[true > 0], size)}
    if logits.segmentation.shape[1] == size:
        background = (targets.known & ~targets.nucleus).cpu().numpy()
        judged = background | (true > 0)
        predicted = logits.segmentation.argmax(1).cpu().numpy()
        confusions["segmentation branch"] = count_pairs(true[judged], predicted[judged], size)
    return confusions


def _grid(sample: Sample) -> TileGrid:
    return TileGrid(sample.rgb.shape[1], sample.rgb.shape[0], overlap=0)


def _first_tile(sample: Sample) -> Sample:
    return replace(sample, rgb=sample.rgb[:TILE, :TILE], instances=sample.instances[:TILE, :TILE])


def _class_map(sample: Sample, classes: tuple[NucleusClass, ...]) -> np.ndarray:
    colours = np.array([(255, 255, 255), *(c.color for c in classes)], np.uint8)[class_numbers(sample.allowed)]
    return colours[sample.instances.clip(0)] * (sample.instances > 0)[..., None]
