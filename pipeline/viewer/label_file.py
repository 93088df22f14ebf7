"""A result's labels.geojson. The viewer adds and takes classified points, and leaves all else in the file as it is."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sbc_model.spec import NucleusClass
from sbc_model.support.files import atomic
from sbc_model.support.locks import locked

from ..annotations.geojson import Annotation, read_annotations
from ..errors import LabelError
from ..results.result import LABELS

LOCK = ".labels.lock"
MOST_BYTES = 2**25
"""The whole file is read and written at each label."""
NOTES = ("name", "metadata")
"""What a user may have written on a point, which goes with it to another class."""

Feature = dict[str, Any]


class Point(NamedTuple):
    place: list[float]
    """In level-0 pixels, as QuPath shows them. Unlike an id, it means the same nucleus after another run."""
    feature: Feature
    """All of the object that it belongs to, but its geometry."""

    @staticmethod
    def new(place: list[float], given: NucleusClass, replaced: "list[Point]") -> "Point":
        notes = {key: value for old in replaced for key, value in old.feature["properties"].items() if key in NOTES}
        properties = {"objectType": "annotation", "classification": given.model_dump(mode="json"), **notes}
        return Point(place, {"type": "Feature", "properties": properties})


class Document:
    """The file's JSON, as it was read."""

    def __init__(self, top: Any) -> None:
        if isinstance(top, list) or top.get("type") != "FeatureCollection":
            top = {"type": "FeatureCollection", "features": top if isinstance(top, list) else [top]}
        self.top, self.features = top, top["features"]

    def points(self) -> list[Point]:
        owners = [(_places(feature), _without_geometry(feature)) for _, feature in _point_features(self.features)]
        return [Point(place, feature) for places, feature in owners for place in places]

    def remove(self, points: list[Point]) -> None:
        """Every classified point at these places."""
        unwanted = {tuple(point.place) for point in points}
        for siblings, feature in list(_point_features(self.features)):
            kept = [place for place in _places(feature) if tuple(place) not in unwanted]
            if len(kept) < len(_places(feature)):
                feature["geometry"] = _with_places(feature["geometry"], kept)
                if not kept:
                    siblings.remove(feature)

    def add(self, points: list[Point]) -> None:
        """Points that are otherwise alike share one object, as they do when they are clicked in QuPath."""
        alike = {json.dumps(_without_geometry(feature)): feature for _, feature in _point_features(self.features)}
        for point in points:
            key = json.dumps(point.feature)
            if key not in alike:
                alike[key] = point.feature | {"geometry": _with_places({}, [])}
                self.features.append(alike[key])
            feature = alike[key]
            feature["geometry"] = _with_places(feature["geometry"], _places(feature))
            feature["geometry"]["coordinates"].append(point.place)


class LabelFile:
    def __init__(self, folder: Path) -> None:
        self.path = folder / LABELS

    def content(self) -> bytes:
        """Empty if there is no such file."""
        if not self.path.exists():
            return b""
        if self.path.stat().st_size > MOST_BYTES:
            limit = f"the viewer's limit of {MOST_BYTES // 2**20} MB"
            raise LabelError(f"{self.path}: past {limit}; rename it, and give it to sbc-wsi teach with --labels")
        return self.path.read_bytes()

    def annotations(self) -> list[Annotation]:
        try:
            return read_annotations(self.path) if self.content() else []
        except LabelError as error:
            raise LabelError(f"{error}. The file is left as it is") from None

    def check_writable(self) -> None:
        check_writable(self.path)
        check_writable(self.path.with_name(LOCK))

    @contextmanager
    def editing(self) -> Iterator[Document]:
        """The file is read afresh under a lock, so that another viewer's labels are not lost."""
        self.check_writable()
        with locked(self.path.with_name(LOCK)):
            self.annotations()  # what cannot be read is never written over
            document = Document(json.loads(self.content() or "[]"))
            before = json.dumps(document.top)
            yield document
            if (after := json.dumps(document.top)) != before:
                with atomic(self.path) as scratch:
                    scratch.write_text(after + "\n", "utf-8")
                    if self.path.exists():
                        scratch.chmod(self.path.stat().st_mode)


def check_writable(path: Path) -> None:
    if path.is_symlink():
        raise LabelError(f"{path} is a link, and the viewer writes through none; put a copy of the file in its place")
    for part in (path.parent, path):
        if part.exists() and not os.access(part, os.W_OK):
            raise LabelError(f"{part} is read-only, so nothing can be saved; teach on a copy of the result")


def _point_features(siblings: list[Any]) -> Iterator[tuple[list[Any], Feature]]:
    """Each object that is only classified points, with the list that it is in."""
    for feature in siblings:
        if not isinstance(feature, dict):
            continue
        properties = feature.get("properties") or {}
        is_points = (feature.get("geometry") or {}).get("type") in ("Point", "MultiPoint")
        if children := properties.get("childObjects") or feature.get("childObjects"):
            yield from _point_features(children)
        elif is_points and properties.get("classification"):
            yield siblings, feature


def _places(feature: Feature) -> list[list[float]]:
    coordinates = feature["geometry"]["coordinates"]
    return [coordinates] if coordinates and feature["geometry"]["type"] == "Point" else coordinates


def _with_places(geometry: dict[str, Any], places: list[list[float]]) -> dict[str, Any]:
    return geometry | {"type": "MultiPoint", "coordinates": places}


def _without_geometry(feature: Feature) -> Feature:
    return {key: value for key, value in feature.items() if key != "geometry"}
