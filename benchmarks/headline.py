"""The whole command on a real slide, beside InstanSeg's network."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import inputs
from .bench import CLI, Bench, Row, cost
from .meter import megabytes, meter


def headline(bench: Bench) -> Iterator[Row]:
    (tile,) = inputs.small_images(bench.scratch / "tile", bench.square, 1)
    bench.run(bench.data / "slides/HE_example.tif")  # the first run ever compiles the loops
    start_up = statistics.median(bench.run(tile, "--mpp", inputs.MPP)[0].seconds for _ in range(3))
    (bench.scratch / "float32.yaml").write_text("precision: float32")
    exact = bench.run(bench.duodenum, "--config", bench.scratch / "float32.yaml")
    reading, summary = bench.run(bench.duodenum)
    area = summary["tissue_area_mm2"]
    ours = (reading.seconds - start_up) / area
    peer = meter([bench.peer_python, Path(__file__).with_name("peer.py")])
    yield "`duodenum-40x.tif`, whole command", f"{cost(reading, summary)}, in {summary['device']['precision']}"
    yield "The same in float32", cost(*exact)
    yield "The whole command, start-up aside", f"{ours:.2f} s/mm2"
    for form, theirs in json.loads(peer.output.splitlines()[-1]).items():
        yield f"InstanSeg's network alone, {form}", f"{theirs:.1f} s/mm2, {theirs / ours:.1f} times ours"
    yield "Start-up: the command on one tile", f"{start_up:.2f} s"
    yield (
        "The command, start-up aside, over the network's own time; and in float32",
        "; ".join(f"{(r.seconds - start_up) / _network_seconds(s):.2f}" for r, s in ((reading, summary), exact)),
    )
    yield "Killed at three quarters: the rerun over a whole run", f"{_rerun(bench, summary) / reading.seconds:.2f}"
    yield "Core-seconds per mm2, by stage", _stages(summary)
    yield "Bytes written", f"{megabytes(bench.scratch / bench.duodenum.stem) / area:.0f} MB/mm2"
    yield "`--help`", f"{meter([*CLI, '--help']).seconds:.2f} s"
    yield "An argument error", f"{meter([*CLI, 'run', 'a.svs', '--mpp', 'x'], status=2).seconds:.2f} s"


def _rerun(bench: Bench, summary: dict[str, Any]) -> float:
    command = [*CLI, "run", str(bench.duodenum), "-o", str(bench.scratch / "killed")]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        blocks, enough = "killed/*/.partial/blocks/*.arrow", 0.75 * summary["blocks"]["total"]
        while process.poll() is None and len(list(bench.scratch.glob(blocks))) < enough:
            time.sleep(0.05)
        process.kill()
    return meter(command).seconds


def _network_seconds(summary: dict[str, Any]) -> float:
    return summary["timings"]["core_seconds"]["network"] / summary["timings"]["cores"]


def _stages(summary: dict[str, Any]) -> str:
    area = summary["tissue_area_mm2"]
    return ", ".join(f"{stage} {seconds / area:.2f}" for stage, seconds in summary["timings"]["core_seconds"].items())
