"""What the suites share. Each suite is a function of a `Bench` that yields the rows of a Markdown table."""

import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import sbc_wsi

from . import inputs
from .meter import Reading, meter

Row = tuple[str, str]
CLI = (sys.executable, "-m", "sbc_wsi")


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


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def plain(reading: Reading) -> str:
    return f"{reading.seconds:.1f} s, {reading.peak_gb:.2f} GB"


def cost(reading: Reading, summary: dict[str, Any]) -> str:
    area = summary["tissue_area_mm2"]
    return f"{plain(reading)}: {summary['nuclei']:,} nuclei in {area:.3g} mm2, {reading.seconds / area:.2f} s/mm2"
