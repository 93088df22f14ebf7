"""Reading labels, and training and evaluating on a user's slide."""

import json
import time
from collections.abc import Iterator

import numpy as np
import shapely

from sbc_wsi.annotations.examples import find_examples
from sbc_wsi.annotations.geojson import Annotation

from .bench import CLI, Bench, Row
from .meter import meter


def labelled(bench: Bench) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    centroids = rng.uniform(0, 80_000, (1_000_000, 2))
    clicks = Annotation(shapely.multipoints(centroids[:1000] + 3), False, "Clicked", None, None)
    region = Annotation(shapely.Point(40_000, 40_000).buffer(30_000), False, "Enclosed", None, None)
    started = time.perf_counter()
    find_examples([clicks, region], centroids, 0.25)
    yield "Matching 1,000 clicks and a large region to a million nuclei", f"{time.perf_counter() - started:.1f} s"

    _, summary = bench.run(bench.duodenum)
    nuclei, model = bench.scratch / bench.duodenum.stem / "nuclei.geojson", bench.scratch / "short"
    reading = meter([*CLI, "train", bench.duodenum, "--annotations", nuclei, "-o", model, "--minutes", 0.25])
    steps = json.loads((model / "log.jsonl").read_text().splitlines()[-1])["step"]
    yield f"`train --minutes 0.25` on {summary['nuclei']:,} nuclei", f"{reading.seconds:.0f} s, {steps} steps"

    reading = meter([*CLI, "evaluate", nuclei, nuclei, "-o", bench.scratch / "scores"])
    yield "`evaluate` of those nuclei against themselves", f"{reading.seconds:.0f} s"
