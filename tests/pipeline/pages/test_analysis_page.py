import base64
import io
import re

import numpy as np
import pytest
from layouts import half_tumour, lattice, write_result
from PIL import Image
from shapely import box

import sbc_wsi
from sbc_wsi.analysis.compartments import COLOURS
from sbc_wsi.results.roster import Member, write_roster

HOSTILE = "<img src=x onerror=alert(1)>\"'&{{7}}"


def test_a_map_shows_each_compartment_at_its_size_and_no_path_is_told(tmp_path):
    half_tumour(tmp_path / "in/a")
    (half_tumour(tmp_path / "in/b") / "nuclei.parquet").write_text("")
    sbc_wsi.analyse(tmp_path / "in", tmp_path)
    text = (tmp_path / "analysis.html").read_text("utf-8")
    (encoded,) = re.findall(r'image/png;base64,([^"]+)', text)
    pixels = np.array(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"))
    counts = np.array([(pixels == colour).all(axis=2).sum() for colour in COLOURS.values()])
    assert counts / counts.sum() == pytest.approx([0.5, 0.1, 0.4], abs=0.01)
    assert "damaged" in text and str(tmp_path) not in text


@pytest.mark.slow
def test_the_page_in_a_browser(page, tmp_path):
    names, members = [HOSTILE, *(f"slide {number}" for number in range(1, 14))], []
    for number, name in enumerate(names):
        nuclei = {"Neoplastic": lattice(0, 0, 200 + 20 * number, 200, 20), HOSTILE: [(900, 100)]}
        write_result(tmp_path / name, box(0, 0, 1000, 200), nuclei)
        members.append(Member(name, name, {HOSTILE: ["</script>", "low"][number % 2], "age": str(50 + number)}, []))
    (tmp_path / ".cohort").mkdir()
    write_roster(tmp_path, members)
    sbc_wsi.analyse(tmp_path, tmp_path)

    def strips():
        return page.locator("#charts figure", has_text="tumour_area_fraction").locator("g text").all_text_contents()

    def captions():
        return page.locator("#maps figure:not([hidden]) b").all_text_contents()

    page.goto((tmp_path / "analysis.html").as_uri())
    assert captions() == names and strips()[0].startswith("n = 14, median 0.32")
    page.select_option("#group", label="age")
    assert [strip.split(", median")[0] for strip in strips()] == ["over 56.5, n = 7", "up to 56.5, n = 7"]
    page.select_option("#group", label=HOSTILE)
    assert [strip.split(",")[0] for strip in strips()] == ["</script>", "low"]

    page.select_option("#another", f"count_{HOSTILE}_rest")
    assert page.locator("#charts figure").last.locator("circle").count() == 14
    page.select_option("#order", "area_mm2_tumour")
    assert captions() == names[::-1]
    page.fill("#find", "low")
    assert captions() == names[:0:-2]
    page.click("#slides th:has-text('Tumour mm²') button")
    assert page.locator("#slides tbody td.name").all_text_contents() == names[::-1]
