"""Options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from ..readers.scale import COARSEST_MPP, FINEST_MPP

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(path_type=Path, readable=False)
FILE = click.Path(path_type=Path, exists=True, dir_okay=False)


def _check_device(_context: click.Context, _parameter: click.Parameter, value: str | None) -> str | None:
    if value and not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", value, re.IGNORECASE):
        raise click.BadParameter(f"'{value}' is not one of auto, cpu, mps, cuda, cuda:N.")
    return value


def mpp(help: str) -> Callable[[F], F]:
    return click.option("--mpp", type=click.FloatRange(FINEST_MPP, COARSEST_MPP), metavar="F", help=help)


model = click.option("--model", metavar="NAME|PATH", help="A model's file, or a folder from 'train'.  [default: fast]")
device = click.option("--device", callback=_check_device, help="auto, cpu, mps, cuda or cuda:N.  [default: auto]")
roi = click.option("--roi", type=FILE, help="GeoJSON regions; a nucleus is kept when its centroid is inside.")
roi_class = click.option(
    "--roi-class", "roi_classes", multiple=True, metavar="NAME", help="Only regions of this class or name."
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace what is there, once the new is complete.")
config = click.option("--config", type=FILE, help="A YAML file of settings.")


def run_options(command: F) -> F:
    for option in (overwrite, config, device, roi_class, roi, model):
        command = option(command)
    return command


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Those that were typed, so that each default is written once, in the function that is called."""
    return {name: value for name, value in options.items() if value is not None}
