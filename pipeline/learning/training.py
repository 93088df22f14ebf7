"""`sbc_wsi.train`: one trainer, for users' slides and for labelled sets."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from sbc_model.datasets.samples import Sample
from sbc_model.datasets.sets import LabelledSets
from sbc_model.model import Model, load_model
from sbc_model.support.config import find_config, read_yaml, validate
from sbc_model.support.devices import choose_device
from sbc_model.support.files import PathLike, as_paths, same_file
from sbc_model.support.locate import FILE_NAME, as_typed
from sbc_model.support.tables import write_table
from sbc_model.training import trainer
from sbc_model.training.folder import SEARCH, check_way, own_files
from sbc_model.training.recipe import Recipe
from sbc_model.training.search import search_as_printed, search_by_training
from sbc_model.training.start import starting_model, with_classes
from sbc_model.training.team import join_team

from ..errors import UsageError
from ..settings import load_settings, refuse_unused
from .class_choice import choose_classes
from .holding_out import hold_out
from .slide_training import prepare_slides

DEFAULT_RECIPE = "retrain"

log = logging.getLogger("sbc_wsi")


def train(
    slides: PathLike | Iterable[PathLike] = (),
    out: PathLike = "my-model",
    *,
    annotations: PathLike | Iterable[PathLike] = (),
    data: PathLike | Iterable[PathLike] | None = None,
    config: PathLike | None = None,
    start: PathLike | None = None,
    minutes: float | None = None,
    train_split: str | None = None,
    validation_split: str | None = None,
    mpp: float | None = None,
    device: str = "auto",
    search: Literal["printed", "trained"] | None = None,
    overwrite: bool = False,
) -> Path:
    """Train on annotated `slides` or on the labelled sets `data`, and return the model's file.

    The same call again goes on from the last checkpoint.
    """
    paths, sources, folder = as_paths(slides), as_paths(annotations), Path(out)
    sets = as_paths(data or ())
    if bool(paths) == bool(sets):
        raise UsageError("give either slides to train on, or a labelled set with --data")
    if paths and sources and len(sources) != len(paths):
        raise UsageError("give --annotations once for each slide, in the same order")
    if sets:
        refuse_unused("slides, not for --data", annotations=sources or None, mpp=mpp)
    else:
        refuse_unused("--data, not for slides", train_split=train_split, validation_split=validation_split)
    config = config or DEFAULT_RECIPE
    given = {
        "start": start and _start_name(str(start), folder),
        "minutes": minutes,
        "train_split": train_split,
        "validation_split": validation_split,
    }
    recipe_file = find_config("recipes", config)
    values = read_yaml(recipe_file) | {key: v for key, v in given.items() if v is not None}
    recipe = validate(Recipe, values, config)
    check_way(folder, recipe_file, overwrite)

    with join_team(torch.device(choose_device(device))) as team:
        training: Sequence[Sample]
        validation: Sequence[Sample]
        if sets:
            model, training, validation = _from_sets(LabelledSets(sets), recipe)
        else:
            rng = np.random.default_rng(recipe.seed)
            model, samples = prepare_slides(paths, sources, load_settings(mpp=mpp).mpp, recipe, team.device, rng)
            training, validation = hold_out(samples, len(model.spec.classes), rng)
        log.info("Training on %d images, validating on %d, on %s", len(training), len(validation), team.device)

        if search == "trained":
            rows = search_by_training(model, recipe, training, validation, folder, team, overwrite)
        else:
            model = trainer.train(model, recipe, training, validation, folder, team, overwrite)
            rows = search_as_printed(model, recipe, validation) if search and team.leads else []
    if rows:
        with own_files(folder).writing(SEARCH) as scratch:
            write_table(scratch, rows)
        log.info("Best loss weights: %(segmentation)g for segmentation, %(boundary)g for the boundary", rows[0])
        if search == "trained":
            folder /= "{segmentation:g}-{boundary:g}".format(**rows[0])
    return folder / FILE_NAME


def _start_name(typed: str, out: Path) -> str:
    """`--from fast -o fast` must mean the same when it is typed again to go on."""
    return typed if same_file(Path(typed), out) else as_typed(typed)


def _from_sets(sets: LabelledSets, recipe: Recipe) -> tuple[Model, Sequence[Sample], Sequence[Sample]]:
    model = starting_model(recipe)
    start = load_model(recipe.start) if recipe.start else model  # with its classifier, which may have been taught
    model = with_classes(model, choose_classes(sets.named_classes(start.class_names), start.classes, {}))
    names = model.spec.class_names
    log.info("Classes: %s", ", ".join(names))
    training = sets.read(recipe.train_split, names)
    if "validation_split" in recipe.model_fields_set or recipe.validation_split in sets.splits:
        return model, training, sets.read(recipe.validation_split, names)
    log.info("No image has the split '%s', so some are held out for validation", recipe.validation_split)
    return model, *hold_out(training, len(names), np.random.default_rng(recipe.seed))
