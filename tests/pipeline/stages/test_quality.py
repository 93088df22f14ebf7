import base64
import csv
import io
import json
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
import skimage.data
from helpers import write_slide
from PIL import Image

import sbc_wsi
from sbc_model.geometry.box import Box
from sbc_model.model import load_model
from sbc_model.spec import EMBEDDING_SIZE
from sbc_wsi.pages.report import BLUR_COLOUR, INK_COLOUR
from sbc_wsi.readers.formats import open_slide
from sbc_wsi.stages import plan

MPP = 0.263


@pytest.fixture(scope="module")
def real(data):
    with open_slide(data / "slides/duodenum-40x.tif") as slide:
        return slide.read(0, Box(0, 0, 900, 680).moved(6900, 5500))


def run(folder, rgb, mpp=MPP, **options):
    return sbc_wsi.run(write_slide(folder / "slide.tif", rgb, mpp), folder, **options)


def codes(result):
    return [warning["code"] for warning in result.summary["warnings"]]


def blurred(rgb):
    return cv2.GaussianBlur(rgb, (0, 0), 4)


def half_blurred(rgb):
    return np.hstack([blurred(rgb)[:, :450], rgb[:, 450:]])


def test_good_tissue_has_no_warning(real, tmp_path):
    assert run(tmp_path, real).summary["warnings"] == []


def test_nor_has_the_same_scanned_at_20x(real, tmp_path):
    assert codes(run(tmp_path, cv2.resize(real, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * MPP)) == []


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (blurred, "focus"),
        (half_blurred, "focus"),
        (lambda rgb: (255 * (rgb / 255) ** 0.25).astype(np.uint8), "colour"),
        (lambda rgb: (255 * (rgb / 255) ** 7).astype(np.uint8), "colour"),
        (lambda rgb: rgb[..., [0, 2, 1]].copy(), "stain"),
        (lambda _: skimage.data.immunohistochemistry(), "stain"),
    ],
    ids=["blurred", "half blurred", "faded", "too dark", "channels swapped", "immunostain"],
)
def test_spoiled_pixels_are_named(real, tmp_path, spoil, code):
    assert codes(run(tmp_path, spoil(real))) == [code]


@pytest.mark.parametrize(("factor", "size"), [(2, "large"), (0.5, "small")])
def test_a_wrong_scale_is_noticed(real, tmp_path, factor, size):
    (warning,) = run(tmp_path, real[:500, :500], factor * MPP).warnings
    assert warning["code"] == "scale" and f"too {size} for {factor * MPP:.3g} µm/px" in warning["message"]


def test_tissue_outside_what_the_model_knows_is_unfamiliar(real, tmp_path):
    replace(load_model(), familiar=100 * np.eye(EMBEDDING_SIZE, EMBEDDING_SIZE + 1)).save(tmp_path / "m.safetensors")
    assert codes(run(tmp_path, real, model=tmp_path / "m.safetensors")) == ["unfamiliar"]


def shaded(result, colour):
    """Where the report's picture of the slide has been shaded towards `colour`, by its left and right half."""
    encoded = re.findall(r'base64,([^"]+)', (result.path / "report.html").read_text())[0]
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(encoded)))).astype(int)
    high, low = np.argmax(colour), np.argmin(colour)
    return [np.mean(half[..., high] - half[..., low] > 90) for half in np.array_split(picture, 2, axis=1)]


@pytest.mark.parametrize("all_inspected", [250, 2])
def test_the_report_shows_where_the_blur_is(real, tmp_path, monkeypatch, all_inspected):
    monkeypatch.setattr(plan, "ALL_INSPECTED", all_inspected)
    left, right = shaded(run(tmp_path, half_blurred(real), block=256), BLUR_COLOUR)
    assert left > 0.5 and right < 0.15


def test_ink_is_reported_and_shown(real, tmp_path):
    result = run(tmp_path, cv2.line(real.copy(), (200, 0), (200, 680), (25, 25, 28), 220))
    left, right = shaded(result, INK_COLOUR)
    assert codes(result) == ["ink"] and left > 0.3 and right < 0.02


def test_a_warning_is_on_the_terminal_in_the_report_and_in_the_cohort(cli, real, tmp_path):
    write_slide(tmp_path / "slides/soft.tif", blurred(real[:300, :300]), MPP)
    write_slide(tmp_path / "slides/sharp.tif", real[:300, :300], MPP)
    said = cli("run", "slides/soft.tif")
    (warning,) = json.loads((tmp_path / "results/soft/summary.json").read_text())["warnings"]
    assert said.status == 0 and f"Warning: slides/soft.tif: {warning['message']}" in said.err
    report = (tmp_path / "results/soft/report.html").read_text()
    assert report.index(warning["message"]) < report.index("<img")

    said = cli("cohort", "slides", "-o", "results")
    rows = csv.DictReader((tmp_path / "results/cohort.csv").read_text().splitlines())
    assert {row["name"]: row["warnings"] for row in rows} == {"sharp": "", "soft": "focus"}
    assert warning["message"] in said.err and warning["message"] in (tmp_path / "results/cohort.html").read_text()


@pytest.mark.slow
def test_a_real_immunostain_is_not_taken_for_h_and_e(data, tmp_path):
    assert "stain" in codes(sbc_wsi.run(data / "slides/1065626.svs", tmp_path))
