"""The command line. Commands only parse and call, and import what is heavy only once the arguments are good."""

import gc
import os
import signal
import sys
from types import FrameType

import click

from ..errors import ModelError, SbcError, UsageError, describe
from ..runs.process import tune_process
from . import analysis, gpu, info, models, results, slides, teaching
from .console import say


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="sbc-wsi")
def cli() -> None:
    """Find, outline and classify every nucleus on whole H&E slides.

    For research only. The bundled weights are for non-commercial use (CC BY-NC-SA 4.0).
    """


for command in (
    slides.run,
    slides.cohort,
    slides.demo,
    gpu.check_gpu,
    teaching.teach,
    teaching.classify,
    models.train,
    models.evaluate,
    info.info,
    results.view,
    analysis.analyse,
    analysis.export,
):
    cli.add_command(command)


class _Stopped(BaseException):
    """Unwinds like an error, so that threads and workers are stopped and finished blocks are kept."""


def main() -> None:
    """Exit with 0 when all is done, 1 when something failed or was refused, and 2 for bad usage."""
    stops: list[int] = []

    def stop(number: int, _: FrameType | None) -> None:
        stops.append(number)
        signal.signal(number, signal.SIG_DFL)  # the second time, at once
        raise _Stopped

    tune_process()
    gc.set_threshold(100_000)  # importing torch makes a million objects, and no garbage
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    try:
        status = invoke(sys.argv[1:])
    except BaseException:  # a library may have turned the stop into an error of its own
        if not stops:
            raise
    if stops:
        resumable = sys.argv[1] in ("run", "cohort", "train")
        say("Stopped. The same command goes on from here." if resumable else "Stopped.")
        status = 128 + stops[0]
    gc.freeze()  # nor need they be collected on the way out
    sys.exit(status)


def invoke(arguments: list[str]) -> int:
    """Run a command, and turn a fault into one line and an exit status."""
    try:
        return cli(arguments, standalone_mode=False, prog_name="sbc-wsi") or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.ClickException as error:
        say(f"Error: {error.format_message()}")
        return error.exit_code
    except (SbcError, OSError) as error:
        if os.environ.get("SBC_WSI_DEBUG"):
            raise
        say(f"Error: {describe(error)}")
        return 2 if isinstance(error, UsageError | ModelError) else 1
