import re
from dataclasses import replace

import pytest
from helpers import HOSTILE, PATIENCE, require, write_slide

import sbc_wsi
from sbc_model.model import load_model
from sbc_model.spec import NucleusClass

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
EXPECTED = re.compile("ERR_CONNECTION_REFUSED|Image load aborted|status of 422")
"""What the console says of a server that a test has stopped, or of a refusal that the page shows."""


@pytest.fixture(scope="session")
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
        page.set_default_timeout(1000 * PATIENCE)
        for event in ("dialog", "pageerror"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("console", lambda m: m.type == "error" and not EXPECTED.search(m.text) and faults.append(m.text))
        page.on(
            "request",
            lambda r: r.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1")) or faults.append(r.url),
        )
        yield page
        browser.close()
    assert not faults
