import io
import socket
import threading

import numpy as np
import pytest
from helpers import HOSTILE, PATIENCE, centroids, serving, wait_for, write_slide
from PIL import Image

import sbc_wsi
from sbc_wsi.annotations.geojson import read_annotations
from sbc_wsi.viewer.server import Viewer

pytestmark = pytest.mark.slow

ON_SCREEN = """async ([x, y]) => {
  const { rectOf, viewer } = await import("./static/slide.js");
  return viewer.viewport.viewportToWindowCoordinates(rectOf(x, y, 0, 0).getTopLeft());
}"""


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=1000 * PATIENCE)
    return expect


def visit(page, address):
    page.goto(address)
    page.wait_for_selector(".nuclei")


def on_screen(page, place):
    return page.evaluate(ON_SCREEN, list(map(float, place)))


def pixels(page, selector="#view"):
    return np.array(Image.open(io.BytesIO(page.locator(selector).screenshot())))[..., :3].astype(int)


def pixels_of_colour(page, colour):
    return np.count_nonzero(np.abs(pixels(page) - colour).max(2) < 45)


def lower_rows(result):
    """Those that no control covers."""
    return np.flatnonzero((centroids(result)[:, 1] > 400) & (centroids(result)[:, 1] < 900))


def test_measuring_and_hiding(page, hostile, expect):
    table = hostile.table.iloc[lower_rows(hostile)]
    row = table[table["class_id"] == table["class_id"].mode()[0]].iloc[0]
    colour, place = hostile.classes[row["class_id"] - 1].color, row[["centroid_x_px", "centroid_y_px"]]
    with serving(hostile) as server:
        visit(page, server.url.rstrip("/"))
        assert page.inner_text("h1") == HOSTILE
        wait_for(lambda: pixels_of_colour(page, colour) > 500)
        page.mouse.click(**on_screen(page, place))
        expect(page.locator("#details h2")).to_have_text(f"Nucleus {row['id']}: {row['class']}")
        assert f"Area µm²\t{row['area_um2']:.2f}" in page.inner_text("#details table")
        page.keyboard.press("h")
        assert pixels_of_colour(page, colour) < 50
        page.click("#outlines")
        assert pixels_of_colour(page, colour) > 500
        page.locator("#classes input").nth(int(row["class_id"]) - 1).uncheck()
        wait_for(lambda: pixels_of_colour(page, colour) < 50)
        page.mouse.click(**on_screen(page, place))
        expect(page.locator("#details h2")).to_have_text("No nucleus here")


def test_the_gauges_are_right_and_a_reload_keeps_the_place(page, server, expect):
    visit(page, f"{server.url}#x=700&y=600&step=1")
    expect(page.locator("#gauges")).to_have_text("20 µm40\u00d7x 700  y 600 px")
    assert page.locator("#bar").bounding_box()["width"] == pytest.approx(80, abs=0.5)
    page.mouse.move(**on_screen(page, (500, 450)))
    expect(page.locator("#position")).to_have_text("x 500  y 450 px")
    page.get_by_label("Zoom in").click()
    page.wait_for_url("**step=0.5000*")
    page.reload()
    expect(page.locator("#gauges")).to_have_text("10 µm80\u00d7x 700  y 600 px")
    page.click("#home")
    expect(page.locator("#position")).to_have_text("x 700  y 550 px")


def test_a_slow_answer_does_not_replace_a_newer_one(page, server, copy, expect):
    first, second = lower_rows(copy)[[0, -1]]
    held = []
    page.route("**/nucleus/**", lambda route: route.continue_() if held else held.append(route))
    visit(page, server.url)
    for row in first, second:
        page.mouse.click(**on_screen(page, centroids(copy)[row]))
    expect(page.locator("#details h2")).to_contain_text(f"Nucleus {second + 1}:")
    with page.expect_event("requestfinished", lambda request: "/nucleus/" in request.url):
        held[0].continue_()
    page.wait_for_timeout(200)
    assert page.inner_text("#details h2").startswith(f"Nucleus {second + 1}:")


def test_a_lost_server_is_announced_and_tiles_come_when_it_is_back(page, copy, expect):
    with serving(copy) as server:
        connections, serve = [], server.process_request
        server.process_request = lambda connection, address: (
            connections.append(connection),
            serve(connection, address),
        )
        visit(page, f"{server.url}#x=200&y=200&step=0.25")
        page.mouse.click(**on_screen(page, min(centroids(copy), key=lambda place: np.hypot(*(place - 200)))))
        page.wait_for_selector("#details td")
        page.wait_for_load_state("networkidle")
        server.shutdown()
        server.server_close()
        for connection in connections:
            if connection.fileno() >= 0:
                connection.shutdown(socket.SHUT_RDWR)

        page.goto(f"{server.url}#x=1250&y=950&step=0.25")
        page.mouse.click(800, 400)
        expect(page.locator("#gone")).to_be_visible()
        expect(page.locator("#details td")).to_have_count(0)
        page.wait_for_timeout(500)

        asked, read = set(), server.routes.get
        server.routes.get = lambda route: (asked.add(route), read(route))[1]
        with Viewer(server.routes, server.server_port) as back:
            back.secret = server.secret
            threading.Thread(target=back.serve_forever).start()
            try:
                expect(page.locator("#gone")).to_be_hidden()
                wait_for(lambda: {"slide/0/2/2", "nuclei/0/-2/9/7"} <= asked)
            finally:
                page.goto("about:blank")
                back.shutdown()


def test_an_empty_result_is_explained(page, tmp_path, expect):
    empty = sbc_wsi.run(write_slide(tmp_path / "glass.tif", np.full((600, 600, 3), 244, np.uint8)), tmp_path)
    with serving(empty) as server:
        visit(page, server.url)
        expect(page.locator("aside")).to_contain_text("No tissue was found")
        page.mouse.click(800, 400)
        expect(page.locator("#details h2")).to_have_text("No nucleus here")


def test_teaching(page, server, copy, expect):
    def saved():
        found = read_annotations(copy.path / "labels.geojson")
        return {each.class_name: len(each.geometry.geoms) for each in found}

    def says(text):
        expect(page.locator("#said")).to_contain_text(text)

    places = centroids(copy)
    visit(page, server.url)
    page.get_by_text("Teach", exact=True).click()
    page.fill("[name=colour]", "#00ffff")
    page.fill("[name=title]", HOSTILE)
    page.keyboard.press("Enter")
    page.mouse.click(**on_screen(page, places[lower_rows(copy)[0]]))
    says(f"Labelled 1 as {HOSTILE}")
    page.keyboard.press("Control+z")
    says("Undone")
    assert not saved()

    start = on_screen(page, (0, 0))
    page.keyboard.down("Shift")
    page.mouse.move(**on_screen(page, (300, 400)))
    page.mouse.down()
    for corner in (800, 400), (800, 900), (300, 900):
        page.mouse.move(**on_screen(page, corner), steps=4)
    page.mouse.up()
    page.keyboard.up("Shift")
    says("Labelled")
    count = saved()[HOSTILE]
    assert count == pytest.approx(((places > (300, 400)) & (places < (800, 900))).all(1).sum(), abs=2)
    assert on_screen(page, (0, 0)) == start
    expect(page.locator("#classes")).to_contain_text(f"{count} labelled, ")
    wait_for(lambda: pixels_of_colour(page, (0, 255, 255)) > 100 * count)

    page.click("#open-gallery")
    expect(page.locator(".card")).to_have_count(8)
    offered = page.eval_on_selector_all(".card img", "images => images.map(image => image.getAttribute('src'))")
    for key in "2s26":
        page.keyboard.press(key)
    expect(page.locator("#advice")).to_contain_text(f"{count + 3} nuclei are labelled")
    assert saved() == {HOSTILE: count + 1, copy.classes[1].name: 2}
    page.keyboard.press("z")
    expect(page.locator(".card img").first).to_have_attribute("src", offered[3])

    page.reload()
    expect(page.locator("#advice")).to_contain_text(f"{count + 2} nuclei are labelled")
    page.click("#save")
    says("Saved as taught.safetensors")
    (copy.path / "labels.geojson").write_text("{")
    expect(page.locator("#problem")).to_contain_text("left as it is")
    expect(page.locator("#save")).to_be_hidden()
    page.goto("about:blank")
