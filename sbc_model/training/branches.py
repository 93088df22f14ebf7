"""The paper's own measures and pictures, which look at the network's branches before any decoding."""

import itertools
from dataclasses import replace

import cv2
import numpy as np
import torch

from ..datasets.class_bits import class_numbers
from ..datasets.samples import Sample
from ..model import Model
from ..network.sbc import Logits
from ..network.weights import build_network
from ..scoring.metrics import count_pairs
from ..spec import TILE, NucleusClass
from .losses import Criterion
from .recipe import Losses, Recipe
from .shelf import Shelf
from .targets import Targets, make_targets

PAPER_LOSS = Recipe(steps=1, losses=Losses(classes=0))


class Branches:
    def __init__(self, model: Model, device: str | torch.device) -> None:
        self.model, self.device = model, torch.device(device)
        self.network = build_network(model).to(device)
        self.criterion = Criterion(PAPER_LOSS, model.spec.class_names).to(device)

    def counts(self, sample: Sample) -> dict[str, np.ndarray]:
        """For an outlined image: the paper's loss and its two terms, and each branch's confusion matrix of pixels."""
        counts: dict[str, np.ndarray] = {}
        if self.model.class_names != self.model.spec.class_names:  # the branches know nothing of taught classes
            sample = replace(sample, allowed=np.zeros_like(sample.allowed))
        shelf, (height, width) = Shelf([sample], self.device), sample.instances.shape
        for y, x in itertools.product(range(0, height, TILE), range(0, width, TILE)):
            logits, targets = self._run(shelf, x, y)
            found = self._losses(logits, targets) | (_confusions(logits, targets) if sample.allowed.any() else {})
            counts = {name: value + counts.get(name, 0) for name, value in found.items()}
        return counts

    def six_panels(self, truth: Sample, found: Sample) -> dict[str, np.ndarray]:
        """The paper's figure, for the image's first tile."""
        logits, targets = self._run(Shelf([truth], self.device), 0, 0)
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
    def _run(self, shelf: Shelf, x: int, y: int) -> tuple[Logits, Targets]:
        tiles = shelf.cut_upright(0, x, y, TILE).to(self.device)
        return self.network(tiles.rgb), make_targets(tiles)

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


def _first_tile(sample: Sample) -> Sample:
    return replace(sample, rgb=sample.rgb[:TILE, :TILE], instances=sample.instances[:TILE, :TILE])


def _class_map(sample: Sample, classes: tuple[NucleusClass, ...]) -> np.ndarray:
    colours = np.array([(255, 255, 255), *(c.color for c in classes)], np.uint8)[class_numbers(sample.allowed)]
    return colours[sample.instances.clip(0)] * (sample.instances > 0)[..., None]
