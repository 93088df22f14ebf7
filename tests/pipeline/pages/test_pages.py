import re

import cv2
import numpy as np
import pytest
from helpers import HOSTILE

from sbc_model.geometry.box import Box
from sbc_wsi.pages.cohort import write_cohort_page
from sbc_wsi.pages.spots import choose_spots
from sbc_wsi.readers.overview import Overview
from sbc_wsi.readers.scale import Scale
from sbc_wsi.stages.tally import Tally
from sbc_wsi.stages.tissue import Tissue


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
