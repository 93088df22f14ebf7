"""Small labelled sets, written as users have them."""

import cv2
import numpy as np
import torch
import yaml
from helpers import TINY, TINY_SPEC

from sbc_model.datasets.samples import Sample
from sbc_model.model import Model
from sbc_model.network.weights import new_network, weights_of
from sbc_model.training.shelf import Shelf, Tiles


def untrained(spec=TINY_SPEC):
    return Model(spec, weights_of(new_network(spec)))


def noise(rng, shape, grain):
    coarse = rng.standard_normal((shape[0] // grain + 2, shape[1] // grain + 2))
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def discs(seed, size=96):
    """Dark discs of class 1 and paler ones of class 2, on pink."""
    rng = np.random.default_rng(seed)
    rgb, instances, classes = np.full((size, size, 3), (235, 180, 215), np.uint8), *np.zeros((2, size, size), np.uint16)
    for number, cell in enumerate(np.ndindex(size // 32, size // 32), 1):
        centre, kind = (np.array(cell) * 32 + rng.integers(12, 20, 2)).tolist(), int(rng.integers(1, 3))
        for canvas, value in (
            (rgb, [(60, 20, 110), (130, 110, 200)][kind - 1]),
            (instances, (number,)),
            (classes, (kind,)),
        ):
            cv2.circle(canvas, centre, 9, value, cv2.FILLED)
    return rgb, instances, classes


def sample(seed=0):
    """Nine outlined discs, all of the first class."""
    rgb, instances, _ = discs(seed)
    return Sample("", "", "", rgb, 0.25, instances.astype(np.int32), np.ones(10, int), np.ones(10, bool))


def tiles_of(*samples):
    """Each as it is."""
    shelf = Shelf(samples, torch.device("cpu"))
    tiles = [shelf.cut_upright(index, 0, 0, len(one.rgb)) for index, one in enumerate(samples)]
    return Tiles(*map(torch.cat, zip(*tiles)))


def write_manifest(folder):
    folder.mkdir()
    rows = ["image,split,mpp,instances,classes"]
    for index in range(6):
        rgb, instances, classes = discs(index)
        for name, pixels in ("", rgb[..., ::-1]), ("i", instances), ("c", classes):
            cv2.imwrite(str(folder / f"{index}{name}.png"), pixels)
        rows.append(f"{index}.png,{'train' if index < 5 else 'val'},0.25,{index}i.png,{index}c.png")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder


def write_pannuke(root, fold, images):
    """`images` are (rgb, instances, classes), laid out as the published zips unpack."""
    masks = np.zeros((len(images), *images[0][1].shape, 6))
    for index, (_, instances, classes) in enumerate(images):
        for channel in range(5):
            ids = instances * (classes == channel + 1)
            masks[index, ..., channel] = np.searchsorted(np.unique(ids), ids)  # so ids repeat between channels
        masks[index, ..., 5] = instances == 0
    arrays = {"images/{}/images": np.array([rgb for rgb, *_ in images], float), "masks/{}/masks": masks}
    for name, array in (arrays | {"images/{}/types": np.array(["Breast"] * len(images))}).items():
        path = root / f"Fold {fold}" / f"{name.format(f'fold{fold}')}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, array)
    return root


def write_recipe(folder, **changes):
    (folder / "tiny.yaml").write_text(yaml.safe_dump({"architecture": TINY.model_dump(mode="json")}))
    recipe = {"network": str(folder / "tiny.yaml"), "steps": 4, "batch": 2, "crop": 64, "validations": 1} | changes
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    return folder / "recipe.yaml"
