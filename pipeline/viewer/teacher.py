"""Teaching in the viewer. The labels are in their file and nowhere else, so all tabs and viewers learn the same."""

import gc
import shlex
import threading
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from sbc_model.support.marks import KEPT, Mark, keep_aside, mark_of

from ..annotations.geojson import polygons
from ..errors import LabelError, ModelError, ResultError, SbcError, describe
from ..learning.networks import find_network
from ..learning.teachable import Teachable
from ..results.result import LABELS, Result, load
from . import forms, labelling
from .draft import Drafter
from .label_file import LabelFile, check_writable
from .nuclei import Nuclei
from .progress import Progress

MODEL = "taught.safetensors"
MOST_AT_ONCE = 5000


class Teacher:
    """Reads no embedding until it is first asked for its progress."""

    def __init__(self, result: Result, nuclei: Nuclei) -> None:
        self.result, self.nuclei, self.file = result, nuclei, LabelFile(result.path)
        self._lock = threading.Lock()
        self._latest: Progress | None = None
        self._learned_from: bytes | None = None
        self._version = 0
        self._changes: list[labelling.Change] = []
        self._saved: Mark | None = None

    def progress(self) -> Progress:
        """Learns anew if the labels' file has changed, by whatever means."""
        with self._lock:
            content = self.file.content()
            if not self._latest or content != self._learned_from:
                self._latest = Progress(self.file.annotations(), self.nuclei, *self._opened)
                self._learned_from = content
                self._version += 1
                gc.collect()  # the last classifier's votes are large, and in a cycle with their cache
            return self._latest

    def latest(self) -> Progress:
        """That which the page shows."""
        return self._latest or self.progress()

    def state(self) -> dict[str, Any]:
        progress = self.progress()
        drafted = progress.colouring.drafted
        return {
            "teaching": True,
            "version": f"{self._version}{'-draft' * drafted}",
            "classes": progress.legend(),
            "drafted": drafted,
            "unsettled": drafted or progress.is_unchecked,
            "advice": progress.advice,
            "problem": self._hindrance(),
        }

    def settle(self) -> None:
        """The next piece of the work that can wait. A new label cuts it short."""
        progress = self.progress()
        if progress.is_unchecked:
            return progress.check()
        while progress.colouring.drafted and progress is self._latest and self.file.content() == self._learned_from:
            progress.colouring.settle_some()

    def label(self, request: forms.Label) -> dict[str, Any]:
        rows = self._rows_meant(request)
        if len(rows) > MOST_AT_ONCE:
            raise LabelError(f"That is {len(rows):,} nuclei, and the limit is {MOST_AT_ONCE:,} at once")
        if not len(rows):
            return {"change": None, "said": "No nucleus there."}
        change = labelling.label(self.file, self.nuclei, rows, request.given)
        if not change.after:
            return {"change": None, "said": "Labelled so already." if request.name else "No point to erase there."}
        self._changes.append(change)
        done = f"Labelled {len(change.after):,} as {request.name}" if request.name else f"Erased {len(change.after):,}"
        return {"change": self._changes.index(change), "said": f"{done}, and saved in {LABELS}."}

    def undo(self, request: forms.Undo) -> dict[str, Any]:
        if request.change >= len(self._changes):
            raise LabelError("There is no such change")
        undone = labelling.undo(self.file, self.nuclei, self._changes[request.change])
        return {"said": "Undone." if undone.after else "Nothing to undo: those labels have been changed since."}

    def save_model(self, _: forms.Form) -> dict[str, Any]:
        """It replaces no file but the one that it saved last."""
        progress, path = self.progress(), self.result.path / MODEL
        if not progress.classifier:
            raise LabelError("There is no model to save yet: label some nuclei first")
        model = replace(find_network(self.result), classifier=progress.classifier)
        with self._lock:
            check_writable(path)
            kept = path.exists() and mark_of(path) != self._saved and keep_aside(path)
            model.save(path)
            self._saved = mark_of(path)
        earlier = f" The file that was there now has {KEPT} in its name." if kept else ""
        command = shlex.join(["sbc-wsi", "classify", str(self.result.path), "--model", str(path), "-o", "taught"])
        return {"said": f"Saved as {MODEL}, in the result's folder.{earlier} To apply it: {command}"}

    def close(self) -> None:
        if "_opened" in vars(self):
            self._opened[0].close()

    def _rows_meant(self, request: forms.Label) -> np.ndarray:
        if request.row is not None:
            return self.nuclei.existing([request.row])
        if len(request.points) >= 3:
            rows = self.nuclei.inside(polygons(shapely.Polygon(request.points)))
        else:
            rows = self.nuclei.existing(self.nuclei.at(np.reshape(request.points[:1], (-1, 2))).tolist())
        return self.latest().colouring.shown_among(rows, request.hidden)

    @cached_property
    def _opened(self) -> tuple[Teachable, Drafter]:
        if load(self.result.path).summary != self.result.summary:
            raise ResultError(f"{self.result.path} has been made anew; run sbc-wsi view again to teach it")
        if not len(self.nuclei.x):
            raise ResultError("There are no nuclei to label")
        teachable = Teachable(self.result)
        return teachable, Drafter(teachable.stored)

    def _hindrance(self) -> str | None:
        """What will keep labels or the model from being saved."""
        try:
            self.file.check_writable()
        except SbcError as error:
            return describe(error)
        return self._lack_of_network

    @cached_property
    def _lack_of_network(self) -> str | None:
        try:
            find_network(self.result)
        except ModelError as error:
            return f"Labels are saved, but the model cannot be: {error}"
        return None
