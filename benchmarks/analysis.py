"""How long `analyse` takes on a million nuclei, and on many small results."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry import mapping

from .bench import CLI, Bench, Row
from .meter import meter

COPIES, NESTS = 100, 300


def analysis(bench: Bench) -> Iterator[Row]:
    """The tissue is benign, so its glands, and then drawn discs, stand in for a tumour."""
    _, summary = bench.replay(bench.build("analysed", 24, lambda row, column: row < 22))
    title = f"`analyse`, {summary['nuclei']:,} nuclei"
    command = [*CLI, "analyse", bench.scratch / summary["name"], "-o", bench.scratch / "analysis"]
    cases = {
        "all of it tumour": ["--tumour", "Epithelial"],
        f"with {NESTS} drawn nests of tumour": ["--roi", str(_write_nests(bench.scratch, summary["slide"]["width"]))],
    }
    for case, options in cases.items():
        reading = meter([*command, *options])
        yield f"{title}, {case}", f"{reading.seconds:.1f} s, {reading.peak_gb:.2f} GB"

    _, summary = bench.run(bench.data / "slides/HE_example.tif")
    for number in range(COPIES):
        shutil.copytree(bench.scratch / summary["name"], bench.scratch / f"cores/{number}")
    reading = meter([*CLI, "analyse", bench.scratch / "cores", "-o", bench.scratch / "analysis-of-cores"])
    title = f"`analyse`, {COPIES} cores of {summary['nuclei']:,} nuclei"
    yield title, f"{reading.seconds:.1f} s, {reading.peak_gb:.2f} GB"


def _write_nests(folder: Path, side: int) -> Path:
    discs = shapely.buffer(shapely.points(np.random.default_rng(0).uniform(0, side, (NESTS, 2))), side / 60)
    features = [{"geometry": mapping(disc), "properties": {"classification": "Tumor"}} for disc in discs]
    (folder / "nests.geojson").write_text(json.dumps(features), "utf-8")
    return folder / "nests.geojson"
