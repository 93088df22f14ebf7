"""The commands that make and judge models: train and evaluate."""

import re
from pathlib import Path
from typing import Any

import click

from . import options
from .console import print_table, say, show_logs

SCORE_TABLES = (
    r"bPQ|mPQ|Dice|detection .*|centroids kept",
    r"class accuracy|mean F1|right: .*|wrongly .*",
    r"\w+ in (\w+|benign kinds)",
)
"""The measures that are printed, a table to a pattern."""


@click.command()
@click.argument("slides", nargs=-1, type=options.PATH)
@click.option("-o", "--out", type=options.PATH, required=True, help="Folder for the model, its log and checkpoints.")
@click.option("--annotations", type=options.FILE, multiple=True, help="Once a slide.  [default: SLIDE.geojson]")
@click.option("--data", type=click.Path(exists=True), multiple=True, help="A labelled set; may be repeated.")
@click.option("--config", metavar="NAME|FILE", help="The recipe.  [default: retrain]")
@click.option("--from", "start", metavar="MODEL", help="The model to start from.  [default: the recipe's]")
@click.option("--minutes", type=click.FloatRange(0, min_open=True), help="A budget that the schedule is fitted to.")
@click.option("--train-split", metavar="NAME", help="With --data.  [default: the recipe's]")
@click.option("--validation-split", metavar="NAME", help="With --data.  [default: the recipe's]")
@click.option(
    "--search", type=click.Choice(["printed", "trained"]), help="Search for loss weights: the paper's Algorithm 1."
)
@options.mpp("Micrometres per pixel, in place of the slides' own.")
@options.device
@options.overwrite
def train(**chosen: Any) -> None:
    """Train a model on annotated SLIDES, or on a labelled set. The same command again goes on where it stopped."""
    if bool(chosen["slides"]) == bool(chosen["data"]):
        raise click.UsageError("Give either slides to train on, or a labelled set with --data.")
    from ..learning.training import train

    show_logs()
    model_file = train(**options.given(chosen))
    say(f"Trained. Use it with: sbc-wsi run SLIDE --model {model_file.parent}")


@click.command()
@click.argument("source", type=click.Path(exists=True), metavar="SET|SLIDE|PREDICTED.geojson")
@click.argument("truth", type=options.FILE, required=False, metavar="[TRUE.geojson]")
@click.option(
    "-o", "--out", type=options.PATH, default="evaluation", show_default=True, help="Folder for tables and figures."
)
@options.model
@click.option("--split", metavar="NAME", help="The set's split, or PanNuke's fold1, fold2 or fold3.  [default: val]")
@click.option("--precision", type=click.Choice(["auto", "int8", "half", "float32"]), help="As in run.  [default: auto]")
@options.mpp("Micrometres per pixel: in place of the slide's own, or of two GeoJSON files.")
@options.device
def evaluate(out: Path, **chosen: Any) -> None:
    """Score a model on a labelled SET or on a SLIDE with its true GeoJSON; or score any tool's GeoJSON."""
    from ..learning.evaluation import evaluate

    show_logs()
    table = evaluate(out=out, **options.given(chosen))
    for pattern in SCORE_TABLES:
        _print_scores(table, pattern)
    say(f"Every measure, and the figures, are in {out}")


def _print_scores(table: dict[str, dict[str, float]], pattern: str) -> None:
    shown = [name for name in table["overall"] if re.fullmatch(pattern, name)]
    cells = {group: [f"{row[name]:.3f}" if name in row else "" for name in shown] for group, row in table.items()}
    if shown:
        print_table(("Tissue or source", *shown), [(group, *row) for group, row in cells.items() if any(row)])
        print()
