"""The one command behind docs/performance.md."""

import sys
import tempfile
from pathlib import Path

import click

from sbc_model.support.threads import available_cores

from . import cases
from .analysis import analysis
from .cases import Bench
from .labelled import labelled
from .viewer import viewer

SUITES = {name: getattr(Bench, name) for name in cases.SUITES} | {
    "analysis": analysis,
    "labelled": labelled,
    "viewer": viewer,
}


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--data", type=click.Path(exists=True, path_type=Path), envvar="SBC_WSI_DATA", required=True)
@click.option("--peer-python", default=sys.executable, help="A Python with TIAToolbox, if this one has none.")
def main(suites: tuple[str, ...], data: Path, peer_python: str) -> None:
    """Time the SUITES, or all of them. Needs Linux, an idle machine and 6 GB of scratch space."""
    print(f"| Measure, on {available_cores()} cores | Figure |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(data.absolute(), Path(scratch), peer_python)
        for suite in suites or SUITES:
            for measure, figure in SUITES[suite](bench):
                print(f"| {measure} | {figure} |", flush=True)


main()
