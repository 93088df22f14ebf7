"""The commands that take a result's numbers elsewhere: analyse and export."""

import math
from pathlib import Path
from typing import Any

import click

from ..analysis.options import MARGIN_UM
from . import options
from .console import print_table, say, show_logs

_tumour = click.option(
    "--tumour",
    "--tumor",
    metavar="CLASS",
    help="The class of nuclei, or of regions, that is tumour.  [default: Neoplastic]",
)
_margin = click.option(
    "--margin",
    type=float,
    metavar="UM",
    help=f"How far the margin reaches out from the tumour.  [default: {MARGIN_UM:g}]",
)
MOST_ROWS = 30


@click.command()
@click.argument("results", nargs=-1, required=True, type=options.PATH)
@click.option("-o", "--out", type=options.PATH, required=True, help="Folder for features.csv and the rest.")
@_tumour
@_margin
@click.option(
    "--roi",
    type=options.PATH,
    metavar="FILE|FOLDER|LIST.csv",
    help="Drawn regions: a GeoJSON file, a folder with one for each slide, or a list with a column 'roi'.",
)
@click.option("--workers", type=click.IntRange(1), help="Results at once.  [default: one a core, up to 4]")
def analyse(results: tuple[Path, ...], out: Path, **chosen: Any) -> int:
    """Divide RESULTS into tumour, margin and the rest, and write a row of features for each."""
    from ..analysis.files import FEATURES, PAGE
    from ..analysis.study import analyse
    from .analysis_progress import AnalysisDisplay

    show_logs()
    with AnalysisDisplay() as display:
        table = analyse(results, out, progress=display.analysed, **options.given(chosen))
    done = table[table["status"] != "failed"]
    if len(done) <= MOST_ROWS:
        figures = done[["area_mm2_tumour", "area_mm2_margin", "area_mm2_rest", "tumour_cell_fraction"]]
        shown = figures.map(lambda figure: "" if math.isnan(figure) else f"{figure:.3f}")
        rows = [(name, *cells) for name, cells in zip(done["name"], shown.to_numpy())]
        print_table(("Result", "Tumour mm²", "Margin mm²", "Rest mm²", "Tumour cell fraction"), rows)
    say(f"{len(done)} of {len(table)} analysed -> {out / FEATURES}, {out / PAGE}")
    return int(len(done) < len(table))


@click.command()
@click.argument("result", type=options.PATH)
@click.option(
    "-o", "--out", type=options.PATH, required=True, help="A .geojson, .csv, .h5ad (AnnData) or .db (TIAToolbox) file."
)
@click.option("--class", "classes", multiple=True, metavar="NAME", help="Only nuclei of this class.")
@options.roi
@options.roi_class
@_tumour
@_margin
@options.overwrite
def export(result: Path, out: Path, **chosen: Any) -> None:
    """Write some of a RESULT's nuclei, or all in another format. --tumour and --margin are for .h5ad."""
    from ..exports.exporting import export

    show_logs()
    count = export(result, out, **chosen)
    say(f"{count:,} nuclei -> {out}")
