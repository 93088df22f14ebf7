"""The folder that a training writes: its recipe, log, curves, checkpoint and model."""

import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import yaml

from ..model import Model
from ..scoring.figures import plot_curves
from ..support.errors import SbcError, UsageError
from ..support.files import same_file, starts_with
from ..support.locate import FILE_NAME, RECIPE
from ..support.locks import locked
from ..support.marks import PNG_START, keep_aside
from ..support.own_files import OwnFiles
from .recipe import Recipe
from .team import Team

CHECKPOINT, LOG, CURVES, SEARCH = "checkpoint.safetensors", "log.jsonl", "curves.png", "search.csv"
HEADING = "# start and data: "
STARTS = {
    RECIPE: HEADING.encode(),
    LOG: b'{"step"',
    CURVES: PNG_START,
    FILE_NAME: b"",
    SEARCH: b"segmentation,boundary",
}

log = logging.getLogger("sbc_wsi")


def own_files(out: Path) -> OwnFiles:
    begun = any(starts_with(out / name, STARTS[name]) for name in (RECIPE, SEARCH))
    return OwnFiles(out, STARTS, out / ".training", begun)


def check_way(out: Path, recipe_file: Path, overwrite: bool) -> None:
    """Refuse a folder in which the training's files would take the place of the user's. Writes nothing."""
    own = own_files(out)
    if same_file(recipe_file, out / RECIPE) and not own.is_as_written(RECIPE):
        raise UsageError(f"{recipe_file} is where the training records its recipe; rename it, or choose another -o")
    if not overwrite:
        own.refuse_others()


def recipe_text(recipe: Recipe, identity: str) -> str:
    return f"{HEADING}{identity}\n{yaml.safe_dump(recipe.model_dump(mode='json'), sort_keys=False)}"


def has_recipe(out: Path, text: str) -> bool:
    return (out / RECIPE).exists() and (out / RECIPE).read_text("utf-8", "replace") == text


@contextmanager
def claim_folder(out: Path, text: str, team: Team, overwrite: bool) -> Iterator[bool]:
    """Keep `out` for the training of this `recipe_text` alone, and say whether it is finished already."""

    def refuse() -> None:
        raise SbcError(f"{out}: another training is writing here")

    with ExitStack() as stack:
        finished = False
        if team.leads:
            out.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(out / ".lock", refuse))
            finished = _prepare(out, text, overwrite)
        yield bool(team.leaders(finished))


def _prepare(out: Path, text: str, overwrite: bool) -> bool:
    """A checkpoint, even an empty one, marks a training as unfinished. An older model stays until it is replaced."""
    own, same = own_files(out), has_recipe(out, text)
    has_model, has_checkpoint = (out / FILE_NAME).exists(), has_progress(out)
    if same and (out / CHECKPOINT).exists():
        return False
    if (has_model or has_checkpoint) and not overwrite:
        if same:
            return True
        raise SbcError(f"{out}: holds a training with another recipe or data; choose another folder, or --overwrite")
    if has_checkpoint and RECIPE not in own.marks:
        log.warning("Warning: %s", keep_aside(out / CHECKPOINT))
    (out / CHECKPOINT).write_bytes(b"")
    with own.writing(RECIPE) as scratch:
        scratch.write_text(text, "utf-8")
    return False


def abandon(out: Path) -> None:
    """Leave `out` as a training that has not begun, so that the next one needs no --overwrite."""
    (out / CHECKPOINT).write_bytes(b"")


def has_progress(out: Path) -> bool:
    return (out / CHECKPOINT).exists() and (out / CHECKPOINT).stat().st_size > 0


def write_log(out: Path, entries: list[dict[str, Any]], curves: bool) -> None:
    own = own_files(out)
    with own.writing(LOG) as scratch:
        scratch.write_text("".join(json.dumps(entry) + "\n" for entry in entries), "utf-8")
    if curves:
        with own.writing(CURVES) as scratch:
            plot_curves(entries, scratch)


def write_model(out: Path, model: Model) -> None:
    with own_files(out).writing(FILE_NAME) as scratch:
        model.save(scratch)
    (out / CHECKPOINT).unlink()
