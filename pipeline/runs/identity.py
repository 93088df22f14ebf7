"""What makes a result this one and no other, and whether the one on disk is the same."""

import hashlib
import json
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sbc_model.model import Model

from ..annotations.regions import Regions
from ..errors import OtherSettings, ResultError, SlideError
from ..readers.files import fingerprint, slide_files, stamp
from ..readers.scale import Scale
from ..results.damage import damaged_files
from ..results.edits import changed_files
from ..results.result import FILES, FORMAT_VERSION, SUMMARY, Result, load
from ..settings import Settings


@dataclass
class Identity:
    slide: Path
    model: Model
    scale: Scale
    regions: Regions | None
    settings: Settings
    part: dict[str, int]
    """The scene and the focal plane, where the file has several."""

    def __post_init__(self) -> None:
        self.files = slide_files(self.slide)
        self.stamp = stamp(self.files)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.files)

    @property
    def choices(self) -> dict[str, Any]:
        """All but the slide that decides the nuclei. A finished result is good whichever device made it."""
        choices: dict[str, Any] = {
            "model": self.model.sha256,
            "mpp": [self.scale.x, self.scale.y],
            "roi": self.regions and self.regions.sha256,
        }
        choices |= {name: self.part[name] for name in ("scene", "focal_plane") if name in self.part}
        return choices | self.settings.model_dump(include={"precision", "overlap", "block", "tissue"})

    def uuid_prefix(self, machinery: dict[str, Any]) -> str:
        """The first 24 characters of every nucleus's UUID. Another number format or release finds other nuclei.

        Another classifier finds the same nuclei, so they keep their UUIDs.
        """
        choices = self.choices | {"model": self.model.network_sha256}
        making = [self.fingerprint, choices, machinery["device"], machinery["versions"]["sbc-wsi"]]
        digest = hashlib.sha256(json.dumps(making, sort_keys=True).encode()).digest()
        return str(uuid.UUID(bytes=digest[:16], version=4))[:24]

    def check_unchanged(self) -> None:
        if stamp(self.files) != self.stamp:
            raise SlideError("the file changed while it was being read; run it again once it is complete")

    def finished(self, folder: Path) -> Result | None:
        """The same result if it is in `folder`, nothing if the way is free, and an error if another is there."""
        if not any((folder / name).exists() for name in (*FILES, SUMMARY)):
            return None
        advice = "add --overwrite to replace it, or choose another -o"
        try:
            result = load(folder)
            fault = self._fault(result)
            changed = [name for name, value in self.choices.items() if result.summary["identity"].get(name) != value]
        except (KeyError, TypeError):
            raise ResultError(f"{folder / SUMMARY}: damaged; {advice}") from None
        except ResultError as error:
            raise ResultError(f"{error}; add --overwrite to run it anyway, or choose another -o") from None
        if fault:
            raise ResultError(f"{folder} holds a result {fault}; {advice}")
        if changed:
            raise OtherSettings(f"{folder} holds a result made with another {', '.join(changed)}; {advice}")
        if self.model.lost_vote and result.summary["format_version"] == 1:
            raise ResultError(
                f"{folder} holds a result of release 0.1.0, which gave other classes with this model than this release "
                "does; add --overwrite to replace it, choose another -o, or finish the study with 0.1.0"
            )
        return result

    def made_again(self, folder: Path, machinery: dict[str, Any]) -> Result | None:
        """The result in `folder` if to overwrite it would only give the same files again."""
        try:
            result = self.finished(folder)
        except ResultError:
            return None
        if not result or result.summary["format_version"] != FORMAT_VERSION:
            return None
        same = result.summary["uuid_prefix"] == self.uuid_prefix(machinery)
        return result if same and not changed_files(folder, folder / SUMMARY) else None

    def _fault(self, result: Result) -> str | None:
        slide = result.summary["slide"]
        if tuple(slide["stamp"]) != self.stamp and slide["fingerprint"] != self.fingerprint:
            return "of another slide, or of this one before it changed"
        if damaged := damaged_files(result):
            return f"that has lost all or part of its {', '.join(damaged)}"
        return None
