"""What the viewer answers at each address. No address holds a path."""

import json
import re
from collections.abc import Callable
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import pydantic
import shapely

from ..errors import SbcError, UsageError, describe
from ..pages.drawing import jpeg
from ..pages.rendering import render, template_from
from ..readers.slide import Slide
from ..results.lookup import Lookup
from ..results.result import Result
from ..results.table import MEASUREMENTS, measurement_labels
from . import forms, gallery
from .colouring import Colouring
from .nuclei import Nuclei
from .overlay import draw_overlay
from .teacher import Teacher
from .tiles import FINEST_LEVEL, TILE, Tile, Tiles

JSON, JPEG = "application/json", "image/jpeg"
KINDS = {"js": "text/javascript", "css": "text/css"}
WHOLE, DECIMAL = r"([0-9]{1,10})", r"(-?[0-9]{1,8}\.[0-9]{1,8})"
TILE_AT = f"(-?[0-9]{{1,2}})/{WHOLE}/{WHOLE}"


class NoSuchRoute(Exception):
    pass


class Answer(NamedTuple):
    kind: str
    body: bytes
    lasts: bool = False
    """Whether the browser may keep it."""


class Routes:
    def __init__(self, result: Result, slide: Slide, lookup: Lookup) -> None:
        self.result, self.tiles, self.nuclei = result, Tiles(slide), Nuclei(result, lookup)
        self.stored, self.teacher = Colouring(self.nuclei, result.classes), Teacher(result, self.nuclei)

    def get(self, route: str) -> Answer:
        """A number before a tile or a place has a bit for each class that is hidden."""
        routes: dict[str, Callable[..., Answer]] = {
            "": self._page,
            r"static/([a-z.]+\.(js|css))": _static,
            "state/(result|teach|settled)": self._state,
            f"slide/{TILE_AT}": self._slide_tile,
            f"(nuclei|taught)/{WHOLE}/{TILE_AT}": self._overlay,
            f"nucleus/{WHOLE}/{DECIMAL}/{DECIMAL}": self._nucleus,
            f"picture/{WHOLE}": self._picture,
        }
        for pattern, answer in routes.items():
            if found := re.fullmatch(pattern, route):
                return answer(*found.groups())
        raise NoSuchRoute

    def post(self, route: str, body: bytes) -> Answer:
        routes: dict[str, tuple[type[forms.Form], Callable[[Any], object]]] = {
            "label": (forms.Label, self.teacher.label),
            "undo": (forms.Undo, self.teacher.undo),
            "model": (forms.Form, self.teacher.save_model),
            "gallery": (forms.Gallery, self._gallery),
        }
        if route not in routes:
            raise NoSuchRoute
        form, answer = routes[route]
        try:
            request = form.model_validate_json(body)
        except pydantic.ValidationError as error:
            where = " ".join(map(str, error.errors()[0]["loc"][:1]))
            raise UsageError(f"The request's {where or 'JSON'} is not valid") from None
        return _json(answer(request))

    def close(self) -> None:
        self.teacher.close()

    def _page(self) -> Answer:
        _, _, width, height = self.tiles.slide.bounds
        layout = {"width": width, "height": height, "mpp": self.nuclei.mpp}
        layout |= {"tile": TILE, "finest": FINEST_LEVEL, "coarsest": self.tiles.coarsest}
        template = template_from((files(__package__) / "templates/viewer.html").read_text("utf-8"))
        page = render(template, summary=self.result.summary, warnings=self.result.warnings, layout=layout)
        return Answer("text/html; charset=utf-8", page)

    def _state(self, mode: str) -> Answer:
        """Whatever stands in the way of teaching, the result is still shown."""
        viewing = {"teaching": False, "version": 0, "classes": self.stored.legend()}
        try:
            if mode == "settled":
                self.teacher.settle()
            return _json(viewing if mode == "result" else self.teacher.state())
        except (SbcError, OSError) as error:
            return _json(viewing | {"problem": describe(error)})

    def _slide_tile(self, *where: str) -> Answer:
        return Answer(JPEG, jpeg(self.tiles.read(self._tile(where))), lasts=True)

    def _overlay(self, kind: str, hidden: str, *where: str) -> Answer:
        colouring = self.teacher.latest().colouring if kind == "taught" else self.stored
        return Answer("image/png", draw_overlay(colouring, self._tile(where), int(hidden)), lasts=True)

    def _tile(self, where: tuple[str, ...]) -> Tile:
        if not (tile := self.tiles.at(*map(int, where))):
            raise NoSuchRoute
        return tile

    def _nucleus(self, hidden: str, *place: str) -> Answer:
        rows = self.nuclei.existing(self.nuclei.at(np.array([place], float)).tolist())
        if not len(rows := self.stored.shown_among(rows, int(hidden))):
            return _json(None)
        (row,) = self.nuclei.table(rows).to_pylist()
        labels = measurement_labels(list(self.result.counts))
        # QuPath gets them in plain letters.
        labels |= {key: text.replace(" um", " µm").replace("^2", "²") for key, text in MEASUREMENTS.items()}
        measurements = [(label, f"{row[name]:.2f}") for name, label in labels.items()]
        return _json({"id": row["id"], "class": row["class"], "measurements": measurements} | self._place(rows[0]))

    def _gallery(self, request: forms.Gallery) -> list[dict[str, Any]]:
        colouring = self.teacher.latest().colouring
        rows = gallery.least_sure(colouring, self.nuclei.existing(request.offered).tolist(), request.count)
        guesses = [colouring.classes[index].name for index in colouring.exactly(np.array(rows, int))]
        return [{"row": row, "guess": guess} | self._place(row) for row, guess in zip(rows, guesses)]

    def _picture(self, row: str) -> Answer:
        if not len(self.nuclei.existing([int(row)])):
            raise NoSuchRoute
        return Answer(JPEG, jpeg(gallery.picture(self.tiles.slide, self.nuclei, int(row))), lasts=True)

    def _place(self, row: int) -> dict[str, Any]:
        rows = np.array([row])
        outline = shapely.get_coordinates(self.nuclei.polygons(rows))
        return {"centre": self.nuclei.centroids(rows)[0].tolist(), "outline": outline.tolist()}


def _static(name: str, extension: str) -> Answer:
    file = files(__package__) / "static" / name
    if not file.is_file():
        raise NoSuchRoute
    return Answer(f"{KINDS[extension]}; charset=utf-8", file.read_bytes(), lasts=True)


def _json(value: object) -> Answer:
    return Answer(JSON, json.dumps(value).encode())
