import io
import json
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import centroids, get, require, serving, write_slide
from PIL import Image

import sbc_wsi
from sbc_model.geometry.box import Box
from sbc_model.model import load_model
from sbc_model.spec import NucleusClass
from sbc_wsi.pages.cohort import write_cohort_page
from sbc_wsi.pages.rendering import units
from sbc_wsi.pages.spots import choose_spots
from sbc_wsi.readers.overview import Overview
from sbc_wsi.readers.scale import Scale
from sbc_wsi.stages.tally import Tally
from sbc_wsi.stages.tissue import Tissue

HOSTILE = "<img src=x onerror=alert(1)>\"'&{{7}}"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def test_the_viewer_serves_its_slide_and_nothing_else(result, tissue):
    with serving(result) as server:
        base = f"/{server.secret}/"
        assert server.server_address[0] == "127.0.0.1"
        tile = np.array(Image.open(io.BytesIO(get(server, base + "slide/0/1/1")[1])))
        assert np.abs(tile - tissue.rgb[512:1024, 512:1024].astype(int)).mean() < 4
        for path in (
            "/",
            "/x/slide/0/0/0",
            *(base + p for p in ("../summary.json", "%2e%2e/x", "slide/9/0/0", "slide/0/-1/0", "server.py")),
        ):
            assert get(server, path)[0] == 404
        x, y = centroids(result)[7]
        assert json.loads(get(server, f"{base}nucleus/{x:.2f}/{y:.2f}")[1])["id"] == 8
        assert json.loads(get(server, f"{base}nucleus/-500.0/9999.0")[1]) is None


def test_a_moved_slide_is_asked_for(cli, tissue, tmp_path):
    path = write_slide(tmp_path / "a.tif", tissue.rgb[:200, :200])
    result = sbc_wsi.run(path)
    path.unlink()
    said = cli("view", result.path, "--no-browser")
    assert said.status == 1 and "--slide" in said.err


@pytest.fixture(scope="module")
def hostile(tissue, tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("hostile"), load_model()
    classes = [NucleusClass(name=HOSTILE + c.name, color=c.color) for c in model.spec.classes]
    spec = model.spec.model_copy(update={"classes": tuple(classes)})
    replace(model, spec=spec, classifier=None).save(folder / "model.safetensors")
    return sbc_wsi.run(write_slide(folder / f"{HOSTILE}.tif", tissue.rgb), folder, model=folder)


@pytest.fixture
def page():
    """A page that fails the test if it runs a dialog, has an error or asks for anything from elsewhere."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require("chromium"), args=QUIET)
        page, faults = browser.new_page(viewport={"width": 1300, "height": 850}), []
        for event in ("dialog", "pageerror"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request",
            lambda r: r.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1")) or faults.append(r.url),
        )
        yield page
        browser.close()
    assert not faults


@pytest.mark.slow
def test_the_report_in_a_browser(page, hostile):
    report = hostile.path / "report.html"
    page.goto(report.as_uri())
    assert report.stat().st_size < 5e6 and page.inner_text("h1") == page.title() == HOSTILE
    assert f"{HOSTILE}Inflammatory\t{hostile.counts[HOSTILE + 'Inflammatory']}" in page.inner_text("#counts")
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) >= 1 + 1 + 5 and all(widths)
    picture, bar = (page.locator(f"#overview {part}") for part in ("img", ".scale"))
    assert bar.inner_text() == "50 µm"
    assert bar.bounding_box()["width"] / picture.bounding_box()["width"] == pytest.approx(50 / 350, rel=0.02)
    assert page.locator(".mark").count() == page.locator(".zooms figure").count()
    assert not re.search(r"\b(um|mm2)\b", page.inner_text("main"))


@pytest.mark.slow
def test_the_viewer_in_a_browser(page, hostile):
    def green_pixels():
        page.wait_for_timeout(1500)
        pixels = np.array(Image.open(io.BytesIO(page.locator("#stage").screenshot())))[..., :3].astype(int)
        return np.count_nonzero(pixels[..., 1] > pixels[..., ::2].max(2) + 30)

    with serving(hostile) as server:
        page.goto(server.url)
        assert page.inner_text("h1") == HOSTILE and green_pixels() > 1000
        row = hostile.table[hostile.table["centroid_y_px"] > 550].iloc[0]
        script = "([x, y]) => viewer.world.getItemAt(0).imageToWindowCoordinates(new OpenSeadragon.Point(x, y))"
        page.mouse.click(**page.evaluate(script, [row["centroid_x_px"], row["centroid_y_px"]]))
        page.wait_for_selector("#details td")
        assert page.inner_text("#details h2") == f"Nucleus {row['id']}: {row['class']}"
        assert f"{row['area_um2']:.2f}" in page.inner_text("#details table")
        page.locator("#classes input").nth(1).uncheck()
        assert green_pixels() < 50


def test_the_typical_close_up_is_full_of_tissue():
    """On a large slide a cell of the map holds few nuclei, so many tie, and the first of them is at the edge."""
    mask = cv2.circle(np.zeros((500, 500), np.uint8), (250, 250), 200, (1,), cv2.FILLED)
    overview = Overview(np.zeros((500, 500, 3), np.uint8), Box(0, 0, 500, 500), 16)
    tally = Tally(["A"], overview.level0_box(), Scale(0.25, 0.25, "test"), None)
    tally.by_place[0] = 2 * cv2.resize(mask, tally.by_place.shape[1:], interpolation=cv2.INTER_NEAREST)
    tally.by_place[0, 30:40, 30:40] = 9
    spots = choose_spots(tally, Tissue(overview, mask, 0 * mask, None), overview.level0_box())
    typical, densest = spots
    assert list(spots.values()) == ["Typical density", "Most A"]
    assert mask[typical.coarser(16).within(overview.box)].all()
    assert (typical & Box(3000, 3000, 4000, 4000)).empty and densest & Box(3000, 3000, 4000, 4000) == densest


@pytest.mark.parametrize(
    ("plain", "shown"),
    [("Area um^2", "Area µm²"), ("0.25 um/px, 3 mm2.", "0.25 µm/px, 3 mm²."), ("the umbo in 4 um.svs", None)],
)
def test_units_are_written_one_way(plain, shown):
    assert units(plain) == (shown or plain)


@pytest.mark.slow
def test_the_cohort_page_in_a_browser(page, tmp_path):
    def entry(name, a, b, status="done"):
        figures = {"tissue_area_mm2": 2.0, "nuclei": a + b, "counts": {"A": a, HOSTILE: b}, "warnings": []}
        return {"name": name, "status": status, "error": ""} | figures

    def names_by(heading):
        page.get_by_role("button", name=heading).click()
        return [name.split("-")[0] for name in page.locator("#slides .name").all_inner_texts()]

    long = "s1-" + "x" * 150
    entries = [entry("s10", 900, 100), entry("s2", 5, 15), entry(long, 0, 0), entry("a #1", 0, 0, "no tissue")]
    entries.append(entry("later", 0, 0, "pending"))
    write_cohort_page(tmp_path / "cohort.html", entries, {"A": [255, 0, 0], HOSTILE: [0, 0, 255]})
    page.goto((tmp_path / "cohort.html").as_uri())
    assert page.locator("#others a").get_attribute("href") == "./a%20%231/report.html"
    assert page.locator("#slides tbody tr").first.inner_text().split() == [
        "s10",
        "2.00",
        "1,000",
        "500",
        "90.0%",
        "10.0%",
    ]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("#slides .name").first.bounding_box()["width"] > 300
    assert names_by("Slide") == ["s1", "s2", "s10"]
    assert names_by("Nuclei") == ["s10", "s2", "s1"]
    assert names_by(HOSTILE) == ["s2", "s10", "s1"] and names_by(HOSTILE) == ["s10", "s2", "s1"]
