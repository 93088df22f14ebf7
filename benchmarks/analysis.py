"""How long `analyse` takes on a million nuclei, and on many small results."""

import shutil
from collections.abc import Iterator

from .cases import CLI, Bench, Row
from .meter import meter

COPIES = 100


def analysis(bench: Bench) -> Iterator[Row]:
    """The tissue is benign, so its patches of stroma stand in for a tumour with a very long edge."""
    _, summary = bench.replay(bench.build("analysed", 24, lambda row, column: row < 16))
    title = f"`analyse`, {summary['nuclei']:,} nuclei"
    command = [*CLI, "analyse", bench.scratch / summary["name"], "-o", bench.scratch / "analysis"]
    for case, options in {"as they are": [], "with a tumour in many nests": ["--tumour", "Connective"]}.items():
        reading = meter([*command, *options])
        yield f"{title}, {case}", f"{reading.seconds:.1f} s, {reading.peak_gb:.2f} GB"

    _, summary = bench.run(bench.data / "slides/HE_example.tif")
    for number in range(COPIES):
        shutil.copytree(bench.scratch / summary["name"], bench.scratch / f"cores/{number}")
    reading = meter([*CLI, "analyse", bench.scratch / "cores", "-o", bench.scratch / "analysis-of-cores"])
    title = f"`analyse`, {COPIES} cores of {summary['nuclei']:,} nuclei"
    yield title, f"{reading.seconds:.1f} s, {reading.peak_gb:.2f} GB"
