import re

import pytest
from helpers import ROOT
from PIL import Image

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_walkthrough_draws_its_figure_and_gets_its_features(result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results").symlink_to(result.path.parent)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/walkthrough.md").read_text("utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    assert names["nuclei"]["x_mm"].max() == pytest.approx(0.35, abs=0.02)
    assert Image.open("figure.png").size == (1200, 480)
    assert names["features"].loc["slide", "nuclei_tissue"] == result.summary["nuclei"]
