"""The files of an analysis. None takes the place of a file that is not ours."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from sbc_model.geometry.outlines import PRECISION
from sbc_model.support.locks import locked
from sbc_model.support.own_files import OwnFiles

from ..annotations.overlays import overlay_properties
from .compartments import COLOURS
from .context import context_table
from .examination import Examination
from .layout import mpp_of

FORMAT_VERSION = 1
FEATURES, DEFINITIONS, PAGE = OF_THE_COHORT = "features.csv", "definitions.csv", "analysis.html"
CONTEXT, OUTLINES = OF_A_RESULT = "context.parquet", "compartments.geojson"
RECORDS = ".analysis"


def check_way(folder: Path, names: Iterable[str]) -> None:
    """Writes nothing."""
    _own_files(folder, names).refuse_others()


@contextmanager
def writing_in(folder: Path, names: Iterable[str]) -> Iterator[OwnFiles]:
    (folder / RECORDS).mkdir(parents=True, exist_ok=True)
    with locked(folder / RECORDS / "lock"):
        yield _own_files(folder, names)


def making_of(examination: Examination) -> dict[str, object]:
    """What a file that is found alone needs to say of itself."""
    return {
        "format_version": FORMAT_VERSION,
        "tumour_class": "; ".join(examination.tumour_classes),
        "tumour_from": examination.tumour_from or "",
        "margin_um": examination.options.margin_um,
    }


def write_result_files(folder: Path, examination: Examination) -> None:
    with writing_in(folder, OF_A_RESULT) as own:
        with own.writing(CONTEXT) as scratch, pa.OSFile(os.fsencode(scratch), "wb") as file:  # any path, as bytes
            table = context_table(examination).replace_schema_metadata({"sbc-wsi": json.dumps(making_of(examination))})
            pq.write_table(table, file, compression="zstd", use_dictionary=["class", "compartment", "region"])
        if examination.compartments and examination.layout.outlined:
            with own.writing(OUTLINES) as scratch:
                features = list(_annotations(examination.compartments.areas, examination))
                collection = {"type": "FeatureCollection", "sbc-wsi": making_of(examination), "features": features}
                scratch.write_text(json.dumps(collection, separators=(",", ":")) + "\n", "utf-8")
        else:
            own.remove(OUTLINES)


def _annotations(areas: dict[str, shapely.MultiPolygon], examination: Examination) -> Iterator[dict[str, object]]:
    """QuPath rounds coordinates before it checks a shape, so they are rounded here, validly."""
    mpp = mpp_of(examination.layout.result)
    for name, area in areas.items():
        level0 = shapely.set_precision(shapely.transform(area, lambda xy: xy / mpp), 1 / PRECISION)
        properties = overlay_properties(name, COLOURS[name]) | {"measurements": {"Area mm^2": area.area / 1e6}}
        if not level0.is_empty:
            geometry = json.loads(shapely.to_geojson(level0))  # several times as quick as `mapping`
            yield {"type": "Feature", "geometry": geometry, "properties": properties}


def _own_files(folder: Path, names: Iterable[str]) -> OwnFiles:
    return OwnFiles(folder, dict.fromkeys(names, b""), folder / RECORDS / "written", begun=False)
