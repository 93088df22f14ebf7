"""With the tia extra."""

import importlib.util
import os

import imagecodecs
import pytest

import sbc_wsi

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not importlib.util.find_spec("tiatoolbox") and not os.environ.get("CI"), reason="needs the tia extra"
    ),
]


def test_jp2(result, tissue, tmp_path):
    (tmp_path / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(tissue.rgb, codecformat="jp2", reversible=True))
    assert sbc_wsi.run(tmp_path / "a.jp2", tmp_path, mpp=0.25).table.equals(result.table)


def test_the_annotation_store(result, tmp_path, monkeypatch):
    from tiatoolbox.annotation.storage import SQLiteStore

    sbc_wsi.export(result, tmp_path / "nuclei.db")
    # TIAToolbox's check needs a Python whose SQLite loads extensions; the store does not.
    monkeypatch.setattr(SQLiteStore, "compile_options", lambda _: ["ENABLE_RTREE", "ENABLE_MATH_FUNCTIONS"])
    store = SQLiteStore(tmp_path / "nuclei.db")
    assert len(store) == result.summary["nuclei"]
    assert (
        len(store.query((0, 0, 1400, 1100), where="props['type'] == 'Inflammatory'")) == result.counts["Inflammatory"]
    )
