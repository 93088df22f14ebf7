import io
import json
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import centroids, get, post, write_slide
from PIL import Image

import sbc_wsi
from sbc_model.geometry.box import Box
from sbc_model.spec import STANDARD_CLASSES
from sbc_wsi.viewer.colouring import Colouring
from sbc_wsi.viewer.overlay import draw_overlay
from sbc_wsi.viewer.tiles import Tile


def test_the_viewer_serves_its_slide_and_nothing_else(server, tissue):
    base = f"/{server.secret}/"
    assert server.server_address[0] == "127.0.0.1"
    tile = np.array(Image.open(io.BytesIO(get(server, base + "slide/0/1/1")[1])))
    assert np.abs(tile - tissue.rgb[512:1024, 512:1024].astype(int)).mean() < 4
    routes = "../summary.json", "%2e%2e/x", "slide/9/0/0", "slide/0/-1/0", "static/../server.py", "picture/99999"
    for path in ("/", "/x/slide/0/0/0", *(base + route for route in routes)):
        assert get(server, path)[0] == 404


def test_a_click_finds_a_nucleus_unless_its_class_is_hidden(server, copy):
    def clicked(hidden, x, y):
        return json.loads(get(server, f"/{server.secret}/nucleus/{hidden}/{x:.2f}/{y:.2f}")[1])

    own_bit, (x, y) = 1 << int(copy.table["class_id"][7] - 1), centroids(copy)[7] + 3
    assert clicked(0, x, y)["id"] == clicked(31 - own_bit, x, y)["id"] == 8
    assert clicked(own_bit, x, y) is None and clicked(0, -500, 9999) is None


def test_a_moved_slide_is_asked_for(cli, tissue, tmp_path):
    path = write_slide(tmp_path / "a.tif", tissue.rgb[:200, :200])
    result = sbc_wsi.run(path)
    path.unlink()
    said = cli("view", result.path, "--no-browser")
    assert said.status == 1 and "--slide" in said.err


def test_from_afar_rare_classes_show_and_common_ones_keep_their_shares():
    rng, count, side = np.random.default_rng(0), 400_000, 128 * 256
    classes = rng.choice(np.uint8([1, 2]), count, p=[0.7, 0.3])
    classes[:20] = 0  # the first to be stored, so that others would cover them
    x, y = rng.uniform(0, side, (2, count))
    nuclei = SimpleNamespace(x=x, y=y, stored_classes=classes, mpp=0.25, tissue_um2=(side / 4) ** 2)
    nuclei.near = lambda box: np.arange(count)
    png = draw_overlay(Colouring(nuclei, STANDARD_CLASSES), Tile(Box(0, 0, side, side), 128), 0)
    pixels = np.array(Image.open(io.BytesIO(png)))[..., :3]
    rare, _, third = ((pixels == each.color).all(2) for each in STANDARD_CLASSES[:3])
    assert rare[(y[:20] // 128).astype(int), (x[:20] // 128).astype(int)].all() and rare.sum() > 20 * 9
    assert third.mean() == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": None}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "http://other.example", "Host": "other.example"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Length": "9999999"}, 413),
        ({"Origin": "http://localhost:8000", "Host": "localhost:8000"}, 200),
    ],
)
def test_only_its_own_page_may_write(server, copy, headers, status):
    assert post(server, "label", {"row": 0, "name": "A"}, **headers)[0] == status
    assert (copy.path / "labels.geojson").exists() == (status == 200)


def test_bad_requests_write_nothing(server, copy):
    before = sorted(copy.path.iterdir())
    bodies = [{"row": 0, "name": name} for name in (" ", "Ignore*", "x" * 999, "a\0b", "\ud800", 7)]
    bodies += [b"{", b"[" * 9999, {"row": -1}, {"points": [[float("nan"), 1]]}, {"path": "x"}, {"colour": "red"}]
    for body in bodies:
        assert post(server, "label", body)[0] == 422
    for body in {"row": 10**30}, {"points": []}, {"points": [[5, 5]] * 3}, {"points": [[-9e6, 9e6]]}:
        assert post(server, "label", body | {"name": "A"}) == (200, {"change": None, "said": "No nucleus there."})
    assert post(server, "undo", {"change": 0})[0] == post(server, "model", {})[0] == 422
    assert post(SimpleNamespace(**vars(server) | {"secret": "x"}), "label", {"row": 0, "name": "A"})[0] == 404
    assert sorted(copy.path.iterdir()) == before
