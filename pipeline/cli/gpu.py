"""The command that checks a GPU."""

from pathlib import Path
from typing import Any

import click

from . import options
from .console import print_table, say, show_logs


@click.command("check-gpu")
@click.argument("slide", required=False, type=click.Path(exists=True, path_type=Path))
@options.mpp("Micrometres per pixel, in place of the slide's own.")
@options.model
@options.roi
@options.device
@options.config
def check_gpu(slide: Path | None, **chosen: Any) -> int:
    """Check a GPU's nuclei against the CPU's, on SLIDE or the demo slide, and print its rate."""
    from ..runs.gpu_check import check_gpu

    show_logs()
    check = check_gpu(slide, **chosen)
    rows = {
        "GPU": f"{check.gpu}, in {check.precision}, {check.batch} tiles at a time",
        "Nuclei": f"{check.gpu_nuclei:,} on the GPU, {check.cpu_nuclei:,} on the CPU",
        "Found by both": f"{check.same_nuclei:.1%}",
        "Of those, in the same class": f"{check.same_classes:.1%}",
        "The same tile gives the same bits": "yes" if check.repeatable else "no",
        "The network": f"{check.tiles_per_second:,.0f} tiles a second",
        "The whole run": f"{check.seconds_per_mm2:.2f} s per mm² of tissue",
    }
    print_table(("", ""), rows.items(), numbers=False)
    if check.passed:
        say("This GPU agrees with the CPU.")
    else:
        say("This GPU fails the check. Use --device cpu, or try 'precision: float32' in a --config file.")
    return int(not check.passed)
