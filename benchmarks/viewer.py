"""How soon the viewer recolours a million nuclei after a label, in a real browser."""

import json
import shutil
import time
from collections.abc import Iterator
from itertools import cycle
from subprocess import DEVNULL, PIPE
from typing import Any

import numpy as np
import psutil

import sbc_wsi
from sbc_wsi import Result
from sbc_wsi.results.result import LABELS

from .bench import CLI, Bench, Row

EXAMPLES, CLICKS = 30, 7
STEPS = {"the whole slide": 64, "dots": 8, "the most outlines": 2.8, "close up": 1}
"""Level-0 pixels to one of the screen."""
WIDTH, HEIGHT = 1920, 1080
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
DRAWN = """(before) => {
  const pictures = [...document.querySelectorAll(".nuclei")];
  const versions = new Set(pictures.map((picture) => parseInt(picture.src.split("?")[1])));
  return pictures.every((picture) => picture.complete) && versions.size === 1 && [...versions].find((v) => v > before);
}"""
"""The version of the classes that the whole view shows, once that is a later one."""


def viewer(bench: Bench) -> Iterator[Row]:
    _, summary = bench.replay(bench.build("viewed", 24, lambda row, column: row < 22))
    yield from time_recolouring(sbc_wsi.load(bench.scratch / summary["name"]))


def time_recolouring(result: Result) -> Iterator[Row]:
    from playwright.sync_api import sync_playwright

    middle, command = _label_some(result), [*CLI, "view", str(result.path), "--no-browser"]
    with psutil.Popen(command, stdout=PIPE, stderr=DEVNULL, text=True) as server, sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
            page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}, bypass_csp=True)
            yield from _click_about(page, f"{server.stdout.readline().strip()}#mode=teach", middle)
            yield f"Memory, for {result.summary['nuclei']:,} nuclei", f"{server.memory_info().rss / 1e9:.2f} GB"
        finally:
            server.terminate()


def _label_some(result: Result) -> np.ndarray:
    """Label nuclei of the three commonest classes, and return the place of one in the middle of the slide."""
    table, rng = result.table, np.random.default_rng(0)
    places = table[["centroid_x_px", "centroid_y_px"]].to_numpy()
    features = []
    for name in table["class"].value_counts().index[:3]:
        points = {"type": "MultiPoint", "coordinates": rng.choice(places[table["class"] == name], EXAMPLES).tolist()}
        features.append({"type": "Feature", "geometry": points, "properties": {"classification": name}})
    (result.path / LABELS).write_text(json.dumps(features))
    return places[np.linalg.norm(places - places.mean(0), axis=1).argmin()]


def _click_about(page: Any, address: str, middle: np.ndarray) -> Iterator[Row]:
    started, rng = time.perf_counter(), np.random.default_rng(0)
    page.goto(address)
    version = page.wait_for_function(DRAWN, arg=0).json_value()
    yield "`view`: opening the page to teach", f"{time.perf_counter() - started:.2f} s"

    keys = cycle("12")  # the same nucleus gets another class each time
    for name, step in STEPS.items():
        page.goto(f"{address}&x={middle[0]}&y={middle[1]}&step={step}")
        page.wait_for_timeout(5000)
        seconds = []
        for _ in range(CLICKS):
            page.keyboard.press(next(keys))
            started = time.perf_counter()
            page.click("#stage")
            version = page.wait_for_function(DRAWN, arg=version).json_value()
            seconds.append(time.perf_counter() - started)
            page.wait_for_timeout(rng.uniform(500, 3000))  # so that some clicks fall in the work between labels
        figure = f"{np.median(seconds):.2f} and {max(seconds):.2f} s"
        yield f"From a click to the recoloured view, {name}: median and slowest", figure
