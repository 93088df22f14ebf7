"""The one command behind docs/performance.md."""

import sys
import tempfile
from pathlib import Path

import click

from sbc_model.support.threads import available_cores

from .analysis import analysis
from .bench import Bench
from .gpu import gpu
from .headline import headline
from .labelled import labelled
from .large import memory, scale
from .learning import learning
from .spoiled import warnings
from .teaching import teaching, teaching_accuracy
from .viewer import viewer
from .wide import wide

SUITES = {
    suite.__name__: suite
    for suite in (
        headline,
        gpu,
        scale,
        memory,
        warnings,
        wide,
        learning,
        labelled,
        analysis,
        teaching,
        teaching_accuracy,
        viewer,
    )
}


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--data", type=click.Path(exists=True, path_type=Path), envvar="SBC_WSI_DATA", required=True)
@click.option("--peer-python", default=sys.executable, help="A Python with instanseg-torch, if this one has none.")
def main(suites: tuple[str, ...], data: Path, peer_python: str) -> None:
    """Time the SUITES, or all of them. Needs Linux, an idle machine and 6 GB of scratch space."""
    print(f"| Measure, on {available_cores()} cores | Figure |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(data.absolute(), Path(scratch), peer_python)
        for suite in suites or SUITES:
            for measure, figure in SUITES[suite](bench):
                print(f"| {measure} | {figure} |", flush=True)


main()
