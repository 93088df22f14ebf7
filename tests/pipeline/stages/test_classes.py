"""The bundled model's classes, on real tissue that it was not trained on."""

import numpy as np
import pytest
import shapely
from helpers import centroids, feature, write_features, write_slide
from PIL import Image

import sbc_wsi
from sbc_model.support.tables import read_table

pytestmark = pytest.mark.slow

GRAFT = 128


@pytest.fixture(scope="module")
def validation(data):
    rows = read_table(data / "more-nuclei/manifest.csv", ["image"])
    return [
        row.cells | {"path": data / "more-nuclei" / row.cells["image"]} for row in rows if row.cells["split"] == "val"
    ]


def tumour_cells(image):
    return image.with_suffix(".points.csv").read_text().count("Neoplastic")


def plainest_tumour(result):
    """The corner of the square that holds the most nuclei that are surely Neoplastic."""
    sure = centroids(result)[result.table["probability_Neoplastic"] > 0.9]
    corners = (sure - GRAFT / 2).clip(0, 790 - GRAFT).astype(int)
    held = [np.count_nonzero(((sure >= corner) & (sure < corner + GRAFT)).all(1)) for corner in corners]
    return corners[np.argmax(held)]


def test_a_few_tumour_cells_among_glands_stay_neoplastic(validation, tmp_path):
    glands = [row for row in validation if row["kind"] == "epithelium" and row["case"] == "BS22"]
    host = np.vstack([np.hstack([Image.open(row["path"]) for row in glands[at : at + 2]]) for at in (0, 2)])
    grafted, hosts = [], []
    for organ in ("bladder", "endometrium", "head-and-neck", "stomach"):
        rows = [row for row in validation if row["source"] == "ocelot" and row["tissue"] == organ]
        donor = max((row["path"] for row in rows), key=tumour_cells)
        x, y = plainest_tumour(sbc_wsi.run(donor, tmp_path, mpp=0.25))
        composed = host.copy()
        composed[128 : 128 + GRAFT, 128 : 128 + GRAFT] = np.array(Image.open(donor))[y : y + GRAFT, x : x + GRAFT]
        result = sbc_wsi.run(write_slide(tmp_path / f"{organ}.tif", composed), tmp_path)
        from_middle = np.abs(centroids(result) - 128 - GRAFT / 2).max(1)
        grafted += list(result.table["class"][from_middle < GRAFT / 2 - 8])
        hosts += list(result.table["class"][from_middle > GRAFT])
    assert len(grafted) >= 12 and grafted.count("Neoplastic") > 0.65 * len(grafted)
    assert hosts.count("Neoplastic") < 0.05 * len(hosts) and hosts.count("Epithelial") > 0.5 * len(hosts)


def test_a_lymphoid_follicle_is_inflammatory(data, tmp_path):
    follicle = write_features(tmp_path / "follicle.geojson", [feature(shapely.box(9400, 6700, 10200, 7400))])
    counts = sbc_wsi.run(data / "slides/duodenum-40x.tif", tmp_path, roi=follicle).counts
    assert counts["Inflammatory"] > 0.9 * sum(counts.values()) and counts["Neoplastic"] < 0.01 * sum(counts.values())
