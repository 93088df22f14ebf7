"""The commands that find nuclei: run, cohort and demo."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..results.result import DEFAULT_OUT
from ..runs.process import one_blas_thread
from . import options
from .console import print_table, say, show_logs

if TYPE_CHECKING:
    from ..runs.job import Outcome

_out = click.option(
    "-o", "--out", type=options.PATH, default=DEFAULT_OUT, show_default=True, help="Folder for results."
)


@click.command()
@click.argument("slides", nargs=-1, required=True, type=options.PATH)
@_out
@options.mpp("Micrometres per pixel, in place of the slide's own.")
@options.run_options
def run(slides: tuple[Path, ...], out: Path, overwrite: bool = False, **chosen: Any) -> int:
    """Find the nuclei of SLIDES. The same command again goes on where it stopped."""
    one_blas_thread()
    from ..settings import load_settings

    settings = load_settings(**chosen)
    if len(slides) == 1 and not os.path.lexists(slides[0]):
        raise click.ClickException(f"{slides[0]}: no such file")

    from .progress import Display

    show_logs()
    with Display() as display:
        from ..runs.in_process import run_slides

        outcomes = run_slides(slides, out, settings, overwrite, display)
    return conclude(outcomes)


def _parse_shard(_context: click.Context, _parameter: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    found = re.fullmatch(r"(\d+)/(\d+)", value.strip())
    if not found or int(found[1]) > int(found[2]) or not int(found[2]):
        raise click.BadParameter(f"'{value}' is not I/N, such as 3/10.")
    return int(found[1]), int(found[2])


@click.command()
@click.argument("sources", nargs=-1, required=True, type=options.PATH, metavar="FOLDER|LIST.csv|SLIDE...")
@click.option("-o", "--out", type=options.PATH, required=True, help="Folder for results and the table.")
@click.option(
    "--cluster", metavar="NAME|FILE|ADDRESS", help="slurm, a YAML file or a Dask scheduler.  [default: local]"
)
@click.option("--workers", type=click.IntRange(1), help="Slides at once.  [default: one a GPU, or one for 8 cores]")
@click.option("--shard", metavar="I/N", callback=_parse_shard, help="Only share I of N, counted from 0 or from 1.")
@click.option("--dry-run", is_flag=True, help="List what would run and what would be refused; write nothing.")
@options.mpp("Micrometres per pixel, for slides that have no scale.")
@options.run_options
def cohort(sources: tuple[Path, ...], out: Path, **chosen: Any) -> int:
    """Run many slides, and write one table of them all."""
    one_blas_thread()
    from ..cohorts.cohort import cohort
    from .progress import Display

    show_logs()
    with Display(slides_bar=True) as display:
        outcomes = cohort(sources, out, watcher=display, **chosen)
    if chosen["dry_run"]:
        rows = [(o.job.name, _plan(o), o.job.slide, o.error or "") for o in outcomes]
        print_table(("Result", "Plan", "Slide", "Why"), rows, numbers=False)
        return int(any(outcome.error for outcome in outcomes))
    status = conclude(outcomes)
    ended = ", ".join(f"{count} {name}" for name, count in Counter(o.status for o in outcomes).items())
    say(f"{ended or 'No slides in this shard'} -> {out / 'cohort.csv'}")
    return status


@click.command()
@_out
@options.device
@options.overwrite
@click.pass_context
def demo(context: click.Context, out: Path, device: str | None, overwrite: bool) -> int:
    """Draw a small synthetic slide and run the real pipeline on it."""
    from ..runs.demo_slide import write_demo_slide

    slide = out / "synthetic-demo.tif"
    if not slide.exists():
        write_demo_slide(slide)
    say(f"{slide} is a synthetic slide: a drawing, not real tissue.")
    return context.invoke(run, slides=(slide,), out=out, device=device, overwrite=overwrite)


def _plan(outcome: "Outcome") -> str:
    if outcome.error:
        return "refused"
    return "done" if outcome.result else "would run"


def conclude(outcomes: "list[Outcome]") -> int:
    """Print the counts by class, and return the exit status."""
    results = [outcome.result for outcome in outcomes if outcome.result and outcome.status == "done"]
    if results:
        counts = {name: sum(result.counts[name] for result in results) for name in results[0].counts}
        total = sum(counts.values())
        area = sum(result.summary["tissue_area_mm2"] for result in results)
        rows = [
            (name, f"{count:,}", f"{count / max(total, 1):.1%}", f"{count / area:,.0f}" if area else "")
            for name, count in (*counts.items(), ("All", total))
        ]
        print_table(("Class", "Nuclei", "Share", "Per mm²"), rows)
    return int(any(outcome.error for outcome in outcomes))
