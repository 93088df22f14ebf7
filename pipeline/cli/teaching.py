"""The commands that change classes without the network: teach and classify."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..runs.process import one_blas_thread
from . import options
from .console import print_table, say, show_logs
from .slides import conclude

if TYPE_CHECKING:
    from ..learning.taught_model import Taught

_results = click.argument("results", nargs=-1, required=True, type=options.PATH, metavar="RESULT...")


@click.command()
@_results
@click.option("-o", "--out", type=options.PATH, required=True, help="A .safetensors file, or a folder, for the model.")
@click.option("--labels", type=options.FILE, multiple=True, help="Once a result.  [default: RESULT/labels.geojson]")
@click.option("--model", metavar="NAME|PATH", help="The model that made the results, if it is one that you trained.")
@click.option(
    "--keep/--no-keep",
    default=None,
    help="Whether the results' classes stay.  [default: yes, unless you label two or more new ones]",
)
@options.overwrite
def teach(results: tuple[Path, ...], **chosen: Any) -> None:
    """Teach a model your classes, from a few labelled nuclei of each RESULT. A folder of results serves too."""
    from ..learning.taught_model import teach

    show_logs()
    taught = teach(results, **chosen)
    rows = [(name, f"{count:,}", _accuracy(taught, name)) for name, count in taught.examples.items()]
    print_table(("Class", "Examples", "Accuracy"), rows)
    say(f"Accuracy is the share of a class's examples that come out right in {taught.held_out} not learned from.")
    if None in taught.accuracy.values():
        say("Where there are too few to tell, label more: about 30 of each class, in several places.")
    if not taught.kept_classes:
        say("Every nucleus gets one of your classes. To keep the results' classes beside them, add --keep.")
    elif taught.unchanged is not None:
        say(f"Nuclei that are unlike your examples keep their class: about {taught.unchanged:.0%} of the unlabelled.")
    command = ["sbc-wsi", "classify", *map(str, results), "--model", str(chosen["out"]), "-o", "classified"]
    say(f"Taught. Apply it with: {shlex.join(command)}")


def _accuracy(taught: "Taught", name: str) -> str:
    if name not in taught.accuracy:
        return "kept"
    return "too few to tell" if taught.accuracy[name] is None else f"{taught.accuracy[name]:.2f}"


@click.command()
@_results
@click.option("--model", metavar="NAME|PATH", required=True, help="A model from 'teach'.")
@click.option("-o", "--out", type=options.PATH, required=True, help="Folder for the new results.")
@options.overwrite
def classify(results: tuple[Path, ...], model: str, out: Path, overwrite: bool) -> int:
    """Write each RESULT again with a taught model's classes, without the slide. A folder of results serves too."""
    one_blas_thread()
    from ..cohorts.classifying import classify_results
    from .progress import Display

    show_logs()
    with Display(slides_bar=True) as display:
        return conclude(classify_results(results, out, model, overwrite, display))
