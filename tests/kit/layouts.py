"""Results with made-up nuclei and tissue, whose figures can be worked out on paper. Positions are in µm."""

import csv
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from helpers import feature, write_features

from sbc_wsi.results.table import MEASUREMENTS
from sbc_wsi.results.tissue import write_tissue

MPP = (0.5, 0.5)


def lattice(x0, y0, x1, y1, step):
    """A nucleus in the middle of each square of a box."""
    x, y = np.meshgrid(np.arange(x0 + step / 2, x1, step), np.arange(y0 + step / 2, y1, step))
    return np.c_[x.ravel(), y.ravel()]


def inside(area, xy):
    return xy[shapely.contains_xy(area, *xy.T)]


def scattered(area, per_mm2, seed=0):
    low, high = np.reshape(area.bounds, (2, 2))
    count = round(per_mm2 * np.prod(high - low) / 1e6)
    return inside(area, np.random.default_rng(seed).uniform(low, high, (count, 2)))


def write_result(folder, tissue, nuclei, mpp=MPP, measurements=None, **summary):
    """`nuclei` has the positions of each class. Their outlines and embeddings are left out."""
    folder.mkdir(parents=True)
    counts = {name: len(xy) for name, xy in nuclei.items()}
    kinds = np.repeat(np.arange(len(counts)), list(counts.values()))
    x, y = (np.vstack([np.reshape(xy, (-1, 2)) for xy in nuclei.values()]) / mpp).T
    columns = {
        "id": np.arange(1, len(x) + 1, dtype=np.uint32),
        "class": pa.DictionaryArray.from_arrays(kinds, list(counts)),
        "class_id": (kinds + 1).astype(np.uint8),
        "centroid_x_px": x,
        "centroid_y_px": y,
        **dict.fromkeys(MEASUREMENTS, np.ones(len(x), np.float32)) | (measurements or {}),
        "geometry": pa.nulls(len(x), pa.binary()),
    }
    with pq.ParquetWriter(folder / "nuclei.parquet", pa.table(columns).schema) as writer:
        if len(x):
            writer.write_table(pa.table(columns), row_group_size=16_000)
    write_tissue(folder / "tissue.geojson", shapely.transform(tissue, lambda xy: xy / mpp))
    described = {
        "format_version": 2,
        "status": "done" if tissue.area else "no tissue",
        "name": folder.name,
        "slide": {"path": f"/slides/{folder.name}.svs", "width": 100_000, "height": 100_000},
        "scale": {"mpp_x": mpp[0], "mpp_y": mpp[1], "source": "resolution tag"},
        "tissue_area_mm2": tissue.area / 1e6,
        "nuclei": len(x),
        "counts": counts,
        "warnings": [],
        "model": {"sha256": "0" * 64, "classes": [{"name": name, "color": [9, 9, 9]} for name in counts]},
        "settings": {"model": "fast", "roi": None, "roi_classes": []},
    }
    (folder / "summary.json").write_text(json.dumps(described | summary))
    return folder


def write_regions(path, *regions, mpp=MPP):
    """Each is an area, its class and perhaps its name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    features = [
        feature(shapely.transform(area, lambda xy: xy / mpp), class_name, **{"name": name[0]} if name else {})
        for area, class_name, *name in regions
    ]
    return write_features(path, features)


def half_tumour(folder, tumour="Neoplastic", other="Inflammatory", **summary):
    """1 by 0.4 mm, of which the left 0.5 mm is tumour, to the glass."""
    nuclei = {tumour: lattice(0, 0, 500, 400, 20), other: lattice(500, 0, 1000, 400, 25)}
    return write_result(folder, shapely.box(0, 0, 1000, 400), nuclei, **summary)


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
