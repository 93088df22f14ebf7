"""Other formats, the API, and many small images."""

import tempfile
from collections.abc import Iterator

import shapely

import sbc_wsi

from . import inputs
from .bench import CLI, Bench, Row, cost, plain, timed
from .meter import meter
from .uses import uses


def wide(bench: Bench) -> Iterator[Row]:
    slides = bench.data / "slides"
    cases = {"20x": ["CMU-1-Small-Region.svs"], "OME-TIFF": ["HE_example.tif"]}
    cases["JPEG 2000"] = ["tcga-cr-7395-01a-01-ts1.svs", "--mpp", "0.5"]
    for title, (name, *options) in cases.items():
        yield f"`run`, {title}", cost(*bench.run(slides / name, *options))
    for _ in range(2):  # the first call pays for the imports
        seconds = timed(lambda: sbc_wsi.run(slides / "CMU-1-Small-Region.svs", tempfile.mkdtemp(dir=bench.scratch)))
    yield "`sbc_wsi.run`, the 20x slide, once imported", f"{seconds:.1f} s"
    region = bench.scratch / "region.geojson"
    region.write_text(shapely.to_geojson(shapely.box(800, 800, 1600, 1600)))
    yield from uses(bench, "the 20x slide", bench.scratch / "CMU-1-Small-Region", region)
    images = inputs.small_images(bench.scratch / "images", bench.square, 500)
    for command in ("run", "cohort"):
        reading = meter([*CLI, command, *images, "--mpp", inputs.MPP, "-o", bench.scratch / command])
        yield f"`{command}`, 500 images of 256 px", plain(reading)
    dry = meter(
        [*CLI, "cohort", bench.scratch / "images", "--mpp", inputs.MPP, "-o", bench.scratch / "dry", "--dry-run"]
    )
    yield "`cohort --dry-run`, the same", plain(dry)
