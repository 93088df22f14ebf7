"""What is timed. Each suite prints Markdown rows."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
import shapely

import sbc_wsi
from sbc_model.datasets.sets import LabelledSets
from sbc_model.spec import STANDARD_CLASSES
from sbc_model.support.config import load_config
from sbc_model.training.batches import BatchMaker
from sbc_model.training.recipe import Recipe
from sbc_wsi.viewer.opening import serve

from . import inputs, spoiled
from .meter import Reading, megabytes, meter

Row = tuple[str, str]
CLI = (sys.executable, "-m", "sbc_wsi")
HOST_STAGES = ("tissue", "read", "trace", "measure", "looks", "classes", "write", "masks", "zip", "report")


@dataclass
class Bench:
    data: Path
    scratch: Path
    peer_python: str

    @cached_property
    def duodenum(self) -> Path:
        return self.data / "slides/duodenum-40x.tif"

    @cached_property
    def square(self) -> np.ndarray:
        return inputs.tissue_square(self.duodenum)

    def summary(self, slide: Path) -> dict[str, Any]:
        return sbc_wsi.load(self.scratch / slide.stem).summary

    def forget(self, slide: Path) -> None:
        """Even --overwrite skips a result that would come out the same."""
        shutil.rmtree(self.scratch / slide.stem, ignore_errors=True)

    def run(self, slide: Path, *options: object) -> tuple[Reading, dict[str, Any]]:
        self.forget(slide)
        return meter([*CLI, "run", slide, "-o", self.scratch, *options]), self.summary(slide)

    def replay(self, slide: Path, cores: int | None = None) -> tuple[Reading, dict[str, Any]]:
        self.forget(slide)
        return meter([sys.executable, "-m", "benchmarks.replay", slide, self.scratch], cores), self.summary(slide)

    def build(self, name: str, side: int, has_tissue: Callable[[int, int], bool], pyramid: bool = True) -> Path:
        layout, steps = inputs.in_squares(side, has_tissue), (4, 16) if pyramid else ()
        return inputs.repeated_slide(self.scratch / f"{name}.tif", self.square, layout, steps)

    def headline(self) -> Iterator[Row]:
        (tile,) = inputs.small_images(self.scratch / "tile", self.square, 1)
        self.run(self.data / "slides/HE_example.tif")  # the first run ever compiles the loops
        start_up = self.run(tile, "--mpp", inputs.MPP)[0].seconds
        (self.scratch / "float32.yaml").write_text("precision: float32")
        exact = self.run(self.duodenum, "--config", self.scratch / "float32.yaml")
        reading, summary = self.run(self.duodenum)
        area = summary["tissue_area_mm2"]
        peer = meter([self.peer_python, Path(__file__).with_name("hovernet.py"), self.duodenum])
        ours, theirs = reading.seconds / area, float(peer.output.split()[-1])
        yield "`duodenum-40x.tif`, whole command", f"{_cost(reading, summary)}, in {summary['device']['precision']}"
        yield "The same in float32", _cost(*exact)
        yield "HoVer-Net's network alone", f"{theirs:.0f} s/mm2, {peer.peak_gb:.1f} GB"
        yield "Times faster than HoVer-Net", f"{theirs / ours:.0f}"
        yield "Start-up: the command on one tile", f"{start_up:.1f} s"
        yield (
            "The command, start-up aside, over the network's own time; and in float32",
            "; ".join(f"{(r.seconds - start_up) / _network_seconds(s):.2f}" for r, s in ((reading, summary), exact)),
        )
        yield "Killed at three quarters: the rerun over a whole run", f"{self._rerun(summary) / reading.seconds:.2f}"
        yield "Core-seconds per mm2, by stage", _stages(summary)
        yield "Bytes written", f"{megabytes(self.scratch / self.duodenum.stem) / area:.0f} MB/mm2"
        yield "`--help`", f"{meter([*CLI, '--help']).seconds:.2f} s"
        yield "An argument error", f"{meter([*CLI, 'run', 'a.svs', '--mpp', 'x'], status=2).seconds:.2f} s"

    def scale(self) -> Iterator[Row]:
        usual = self.build("usual", 13, lambda row, column: row < 7)
        reading, summary = self.replay(usual, cores=1)
        host = sum(summary["timings"]["core_seconds"].get(stage, 0) for stage in HOST_STAGES)
        yield "What stays on the host in a GPU run, one core", f"{host / summary['tissue_area_mm2']:.2f} s/mm2"
        yield "Replayed, 0.5 gigapixels, one core", _cost(reading, summary)
        yield "Replayed, 0.5 gigapixels", _cost(*self.replay(usual))
        yield (
            "The same with no pyramid",
            _cost(*self.replay(self.build("flat", 13, lambda row, column: row < 7, False))),
        )
        huge = self.build("huge", 40, lambda row, column: row < 24)
        yield "Replayed, 5.1 gigapixels", _cost(*self.replay(huge))
        region = self.scratch / "region.geojson"
        region.write_text(shapely.to_geojson(shapely.box(30000, 30000, 32000, 32000)))
        yield from self._uses("5.1 gigapixels", self.scratch / "huge", region)
        shutil.rmtree(self.scratch / "huge")
        yield "`run --roi`, a small region of 5.1 gigapixels", _cost(*self.run(huge, "--roi", region))
        glass = self.build("glass", 40, lambda row, column: row == column == 20)
        yield "`run`, 5.1 gigapixels of nearly all glass", _cost(*self.run(glass))

    def memory(self) -> Iterator[Row]:
        layouts = {"Sparse and ragged": inputs.ragged(48), "Dense": inputs.in_squares(40, lambda row, _: row < 28)}
        for title, layout in layouts.items():
            reading, summary = self.run(inputs.repeated_slide(self.scratch / "large.tif", self.square, layout))
            size = f"{layout.size * inputs.STORED**2 / 1e9:.1f} gigapixels, {summary['blocks']['total']:,} blocks"
            quarters = ", ".join(f"{part.max():.2f}" for part in np.array_split(reading.history_gb, 4))
            yield f"{title}, {size}", f"{_cost(reading, summary)}; by quarter of the run, {quarters} GB"

    def warnings(self) -> Iterator[Row]:
        for fault, share in spoiled.flagged_shares(self.data, self.scratch).items():
            yield f"Validation images with a warning: {fault}", f"{share:.1%}"

    def wide(self) -> Iterator[Row]:
        slides = self.data / "slides"
        cases = {"20x": ["CMU-1-Small-Region.svs"], "OME-TIFF": ["HE_example.tif"]}
        cases["JPEG 2000"] = ["tcga-cr-7395-01a-01-ts1.svs", "--mpp", "0.5"]
        for title, (name, *options) in cases.items():
            yield f"`run`, {title}", _cost(*self.run(slides / name, *options))
        for _ in range(2):  # the first call pays for the imports
            seconds = _seconds(
                lambda: sbc_wsi.run(slides / "CMU-1-Small-Region.svs", tempfile.mkdtemp(dir=self.scratch))
            )
        yield "`sbc_wsi.run`, the 20x slide, once imported", f"{seconds:.1f} s"
        region = self.scratch / "region.geojson"
        region.write_text(shapely.to_geojson(shapely.box(800, 800, 1600, 1600)))
        yield from self._uses("the 20x slide", self.scratch / "CMU-1-Small-Region", region)
        images = inputs.small_images(self.scratch / "images", self.square, 500)
        for command in ("run", "cohort"):
            reading = meter([*CLI, command, *images, "--mpp", inputs.MPP, "-o", self.scratch / command])
            yield f"`{command}`, 500 images of 256 px", _plain(reading)
        dry = meter(
            [*CLI, "cohort", self.scratch / "images", "--mpp", inputs.MPP, "-o", self.scratch / "dry", "--dry-run"]
        )
        yield "`cohort --dry-run`, the same", _plain(dry)

    def learning(self) -> Iterator[Row]:
        nuclei = self.data / "nuclei"
        yield "`evaluate`, 36 images", _plain(meter([*CLI, "evaluate", nuclei, "-o", self.scratch / "scores"]))
        found = self.scratch / self.duodenum.stem / "nuclei.geojson"
        if not found.exists():
            self.run(self.duodenum)
        yield (
            "`evaluate`, the duodenum's GeoJSON against itself",
            _plain(meter([*CLI, "evaluate", found, found, "-o", self.scratch / "scores"])),
        )
        model = self.scratch / "model"
        reading = meter([*CLI, "train", self.duodenum, "--annotations", found, "-o", model, "--minutes", 0.25])
        last = json.loads((model / "log.jsonl").read_text().splitlines()[-1])
        yield "`train --minutes 0.25` on that GeoJSON", f"{_plain(reading)}, {last['step']} steps"
        recipe = load_config(Recipe, "recipes", "bundled").model_copy(update={"crop": 256, "batch": 500})
        sets = LabelledSets([nuclei, nuclei.with_name("more-nuclei")])
        make = BatchMaker(sets.read("train", [c.name for c in STANDARD_CLASSES]), recipe, 0.25)
        make((0,))
        started = time.process_time()
        make((0,))
        yield "Augmentation", f"{recipe.batch / (time.process_time() - started):.0f} tiles/s a core"

    def _rerun(self, summary: dict[str, Any]) -> float:
        command = [*CLI, "run", str(self.duodenum), "-o", str(self.scratch / "killed")]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while len(list(self.scratch.glob("killed/*/.partial/blocks/*.arrow"))) < 0.75 * summary["blocks"]["total"]:
                time.sleep(0.05)
            process.kill()
        return meter(command).seconds

    def _uses(self, title: str, result: Path, region: Path) -> Iterator[Row]:
        exports = {
            "all.csv": [],
            "class.geojson": ["--class", "Inflammatory"],
            "region.geojson": ["--roi", str(region)],
        }
        readings = [meter([*CLI, "export", result, "-o", result / name, *options]) for name, options in exports.items()]
        yield f"`export` from {title}: CSV; a class; a region", "; ".join(map(_plain, readings))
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
            times = [_seconds(lambda r=route: urllib.request.urlopen(server.url + r).read()) for route in routes]  # type: ignore[misc]
            server.shutdown()
        yield (
            f"`view` of {title}: opening; median and slowest tile",
            f"{opened:.2f} s; {np.median(times) * 1e3:.0f} and {max(times) * 1e3:.0f} ms",
        )


SUITES: Sequence[str] = ("headline", "scale", "memory", "warnings", "wide", "learning")


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _plain(reading: Reading) -> str:
    return f"{reading.seconds:.1f} s, {reading.peak_gb:.2f} GB"


def _cost(reading: Reading, summary: dict[str, Any]) -> str:
    area = summary["tissue_area_mm2"]
    return f"{_plain(reading)}: {summary['nuclei']:,} nuclei in {area:.3g} mm2, {reading.seconds / area:.2f} s/mm2"


def _network_seconds(summary: dict[str, Any]) -> float:
    return summary["timings"]["core_seconds"]["network"] / summary["timings"]["cores"]


def _stages(summary: dict[str, Any]) -> str:
    area = summary["tissue_area_mm2"]
    return ", ".join(f"{stage} {seconds / area:.2f}" for stage, seconds in summary["timings"]["core_seconds"].items())
