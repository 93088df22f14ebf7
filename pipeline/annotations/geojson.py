"""GeoJSON in every form that QuPath has exported it."""

import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry import shape

from ..errors import LabelError, describe

MAX_BYTES = 2**30
MAX_NESTING = 32
MAX_COORDINATE = 1e7
DETECTION_TYPES = {"detection", "cell", "pathdetectionobject", "pathcellobject"}
PROBABILITY_LABEL = "Probability "
OUR_UUID = re.compile(r"[0-9a-f-]{24}00\d{10}")
"""Ours end in the nucleus's id, and QuPath keeps them."""

Colour = tuple[int, int, int]


class Annotation(NamedTuple):
    geometry: shapely.Geometry
    """In level-0 pixels. For a cell, its nucleus."""
    detection: bool
    """Found by a program, not drawn."""
    class_name: str | None
    color: Colour | None
    name: str | None
    ours: bool = False
    """Found by sbc-wsi."""
    likeliest: str | None = None
    """The class that its probabilities favour, if it has any."""


def read_annotations(path: Path) -> list[Annotation]:
    """Every object in a .geojson, .json, .geojson.gz or .zip file, nested ones too."""
    try:
        annotations = [found for document in _documents(path) for found in _objects(json.loads(document), 0)]
    except OSError as error:
        raise LabelError(f"{path}: {error.strerror or error}") from None
    except RecursionError:
        raise LabelError(f"{path}: nested deeper than the limit of {MAX_NESTING}") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise LabelError(f"{path}: not valid GeoJSON ({error})") from None
    except (AttributeError, LookupError, OverflowError, TypeError, shapely.errors.ShapelyError) as error:
        raise LabelError(f"{path}: an object in it is malformed ({describe(error)})") from None
    coordinates = shapely.get_coordinates([found.geometry for found in annotations])
    if not (np.abs(coordinates) < MAX_COORDINATE).all():
        raise LabelError(f"{path}: has coordinates that are not pixel positions")
    return annotations


def polygons(geometry: shapely.Geometry) -> shapely.Geometry:
    """The area that a geometry covers, with crossed lines mended; empty for points and lines."""
    if geometry.geom_type == "Polygon" and geometry.is_valid:
        return geometry
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return shapely.union_all([shapely.make_valid(part).buffer(0) for part in parts if part.geom_type == "Polygon"])


def _documents(path: Path) -> Iterator[bytes]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if m.filename.lower().endswith("json") and "/._" not in m.filename]
            _check_size(path, sum(member.file_size for member in members))
            yield from map(archive.read, members)
    elif path.suffix.lower() == ".gz":
        with gzip.open(path) as file:
            _check_size(path, _length(file))  # type: ignore[arg-type]
            yield file.read()
    else:
        _check_size(path, path.stat().st_size)
        yield path.read_bytes()


def _length(file: IO[bytes]) -> int:
    """Up to just past the limit, without holding what is read."""
    length = file.seek(MAX_BYTES + 1)
    file.seek(0)
    return length


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise LabelError(f"{path}: past the limit of {MAX_BYTES // 2**30} GB of GeoJSON; export a part of it")


def _objects(node: Any, depth: int) -> Iterator[Annotation]:
    if depth > MAX_NESTING:
        raise RecursionError
    children: Any
    if isinstance(node, list):
        children = node
    elif not isinstance(node, dict) or not ("type" in node or "geometry" in node):
        raise ValueError("expected a FeatureCollection, a Feature or a list of them")
    elif node.get("type") == "FeatureCollection":
        children = node["features"]
    else:
        feature = node if "geometry" in node or node["type"] == "Feature" else {"geometry": node}
        properties = feature.get("properties") or {}
        kind = str(properties.get("objectType") or properties.get("object_type") or feature.get("id")).lower()
        geometry = feature.get("nucleusGeometry") or feature.get("geometry")
        if geometry and kind not in ("root", "pathrootobject"):
            name = properties.get("name")
            class_name, color = _classification(properties.get("classification"))
            ours = bool(OUR_UUID.fullmatch(str(feature.get("id"))))
            likeliest = _likeliest(properties.get("measurements"), class_name)
            detection = kind in DETECTION_TYPES
            yield Annotation(_shape(geometry), detection, class_name, color, name and str(name), ours, likeliest)
        children = properties.get("childObjects") or feature.get("childObjects") or []
    for child in children:
        yield from _objects(child, depth + 1)


def _shape(geometry: dict[str, Any]) -> shapely.Geometry:
    rings = geometry.get("coordinates")
    if geometry.get("type") == "Polygon" and rings and len(rings) == 1 and rings[0]:
        return shapely.polygons(rings[0])  # nearly every object, and three times as quick
    return shape(geometry)


def _likeliest(measurements: Any, class_name: str | None) -> str | None:
    """Probabilities are rounded, so a tie goes to the object's own class."""
    if isinstance(measurements, list):  # older versions
        measurements = {entry.get("name", ""): entry.get("value") for entry in measurements}
    probabilities = {
        label.removeprefix(PROBABILITY_LABEL): value
        for label, value in (measurements or {}).items()
        if label.startswith(PROBABILITY_LABEL) and isinstance(value, int | float)
    }
    return max(probabilities, key=lambda name: (probabilities[name], name == class_name), default=None)


def _classification(value: Any) -> tuple[str | None, Colour | None]:
    if not isinstance(value, dict):
        return str(value or "").strip() or None, None
    name = str(value.get("name") or ": ".join(value.get("names") or [])).strip() or None
    color = value.get("color", value.get("colorRGB"))
    if isinstance(color, int):  # older versions pack the three bytes into one number
        color = [color >> 16, color >> 8, color]
    if not isinstance(color, list):
        return name, None
    return name, (int(color[0]) & 255, int(color[1]) & 255, int(color[2]) & 255)
