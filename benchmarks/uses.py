"""Exporting and viewing a finished result."""

import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from threading import Thread

import numpy as np

import sbc_wsi
from sbc_wsi.viewer.opening import serve

from .bench import CLI, Bench, Row, plain, timed
from .meter import meter


def uses(bench: Bench, title: str, result: Path, region: Path) -> Iterator[Row]:
    exports = {
        "all.csv": [],
        "class.geojson": ["--class", "Inflammatory"],
        "region.geojson": ["--roi", str(region)],
    }
    readings = [meter([*CLI, "export", result, "-o", result / name, *options]) for name, options in exports.items()]
    yield f"`export` from {title}: CSV; a class; a region", "; ".join(map(plain, readings))
    loaded = sbc_wsi.load(result)
    report = loaded.summary["timings"]["core_seconds"]["report"], (result / "report.html").stat().st_size / 1e6
    yield f"Report of {title}", "{:.2f} s, {:.1f} MB".format(*report)
    started = time.perf_counter()
    with serve(loaded) as server:
        opened = time.perf_counter() - started
        Thread(target=server.serve_forever).start()
        coarsest = server.routes.tiles.coarsest
        middle = loaded.summary["slide"]["width"] // 2
        tiles = [f"{n}/{(middle >> n) // 512}/{(middle >> n) // 512}" for n in range(coarsest + 1)]
        routes = [route for tile in tiles for route in (f"slide/{tile}", f"nuclei/0/{tile}")]
        times = [timed(lambda r=route: urllib.request.urlopen(server.url + r).read()) for route in routes]  # type: ignore[misc]
        server.shutdown()
    yield (
        f"`view` of {title}: opening; median and slowest tile",
        f"{opened:.2f} s; {np.median(times) * 1e3:.0f} and {max(times) * 1e3:.0f} ms",
    )
