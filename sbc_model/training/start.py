"""The model that a recipe starts from."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..model import Model, load_model
from ..network.weights import build_network, new_network, weights_of
from ..spec import ModelSpec, NucleusClass
from ..support.config import load_config
from .batches import BatchMaker
from .narrowing import narrow
from .pretrained import load_encoder
from .recipe import Recipe

NARROWING_TILES = 64


def starting_model(recipe: Recipe) -> Model:
    """The network of the recipe's `start`, or a new one."""
    start = load_model(recipe.start) if recipe.start else _new_model(recipe)
    return Model(start.spec.model_copy(update={"decoding": recipe.decoding or start.spec.decoding}), start.weights)


def with_classes(model: Model, classes: Sequence[NucleusClass], like: Mapping[str, np.ndarray] | None = None) -> Model:
    """A class that the network knew keeps what it learned.

    A new one starts as the mixture of the network's classes that `like` gives for its name, or else with no opinion.
    """
    weights = dict(model.weights)
    for name in ("class_head.weight", "class_head.bias"):
        rows, neutral = weights[name], weights[name].mean(0)
        known = {new.casefold(): np.tensordot(mix.astype(rows.dtype), rows, 1) for new, mix in (like or {}).items()}
        known |= dict(zip(map(str.casefold, model.spec.class_names), rows))
        weights[name] = np.stack([known.get(wanted.name.casefold(), neutral) for wanted in classes])
    return Model(model.spec.model_copy(update={"classes": tuple(classes)}), weights)


def narrowed(model: Model, maker: BatchMaker) -> Model:
    """`model` with the widths of the recipe's `network`, if the recipe names that beside its `start`."""
    recipe = maker.recipe
    if not (recipe.start and recipe.network):
        return model
    architecture = load_config(ModelSpec, "networks", recipe.network).architecture
    if architecture == model.spec.architecture:
        return model
    spec = model.spec.model_copy(update={"architecture": architecture})
    thin, tiles = new_network(spec), maker.batch(NARROWING_TILES, np.random.default_rng(recipe.seed)).rgb
    narrow(build_network(model), thin, tiles.cpu())
    return Model(spec, weights_of(thin))


def _new_model(recipe: Recipe) -> Model:
    spec = load_config(ModelSpec, "networks", recipe.network or "fast")
    network = new_network(spec, recipe.seed)
    if recipe.pretrained_encoder:
        load_encoder(network.encoder, recipe.pretrained_encoder)
    return Model(spec, weights_of(network))
