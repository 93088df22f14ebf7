"""With the tia extra."""

import importlib.util
import os

import imagecodecs
import pytest
import zarr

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


@pytest.mark.parametrize("order", ["yxc", "cyx"])
def test_ome_zarr(result, tissue, tmp_path, order):
    axes = [
        {"name": "c", "type": "channel"} if a == "c" else {"name": a, "type": "space", "unit": "micrometer"}
        for a in order
    ]
    scale = {"type": "scale", "scale": [1 if axis == "c" else 0.25 for axis in order]}
    multiscale = {"version": "0.4", "axes": axes, "datasets": [{"path": "0", "coordinateTransformations": [scale]}]}
    group = zarr.open_group(tmp_path / "a.ome.zarr", mode="w", zarr_format=2, attributes={"multiscales": [multiscale]})
    group.create_array("0", data=tissue.rgb.transpose(["yxc".index(axis) for axis in order]))
    other = sbc_wsi.run(tmp_path / "a.ome.zarr", tmp_path)
    assert other.path.name == "a" and other.table.equals(result.table)


def test_the_annotation_store(result, tmp_path):
    from tiatoolbox.annotation.storage import SQLiteStore

    sbc_wsi.export(result, tmp_path / "nuclei.db")
    store = SQLiteStore(tmp_path / "nuclei.db")
    assert len(store) == result.summary["nuclei"]
    assert (
        len(store.query((0, 0, 1400, 1100), where="props['type'] == 'Inflammatory'")) == result.counts["Inflammatory"]
    )
