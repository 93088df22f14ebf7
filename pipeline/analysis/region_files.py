"""Which file has each result's regions. `--roi` is one file, a folder with one for each slide, or a cohort's list."""

import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from sbc_model.support.tables import read_table

from ..errors import LabelError, UsageError
from ..readers.files import slide_name
from ..results.finding import SCENE
from ..results.names import folded

ENDINGS = (".geojson.gz", ".geojson", ".json", ".zip")
LIST_ENDINGS = (".csv", ".tsv", ".txt")
NO_VALUE = ("", "na", "n/a", "nan", "none", "null", "-")


class RegionFiles:
    def __init__(self, roi: Path, slides: Mapping[str, str]) -> None:
        """`slides` has the path of each result's slide, by the result's name."""
        if not roi.exists():
            raise UsageError(f"{roi}: no such file or folder")
        self.roi = roi
        self.keys = {name: list(map(folded, _keys(name, Path(slide)))) for name, slide in slides.items()}
        self.slides: dict[str, set[str]] = defaultdict(set)
        for name, keys in self.keys.items():
            for key in keys[1:]:
                self.slides[key].add(slides[name])

        self.for_all = not roi.is_dir() and roi.suffix.lower() not in LIST_ENDINGS
        self.files: dict[str, set[Path]] = defaultdict(set)
        if roi.is_dir():
            self._read_folder()
        elif not self.for_all:
            self._read_list()
        if slides and not self.for_all and not any(key in self.files for keys in self.keys.values() for key in keys):
            raise UsageError(f"{roi} has regions for none of the results; they go by name, such as '{min(slides)}'")

    def of(self, name: str) -> Path | None:
        if self.for_all:
            return self.roi
        key = next((key for key in self.keys[name] if key in self.files), None)
        if key is None:
            return None
        file, *others = sorted(self.files[key])
        if others:
            raise LabelError(f"both {file} and {others[0]} could be its regions; keep one")
        if key != folded(name) and len(self.slides[key]) > 1:
            raise LabelError(f"{file} could belong to several slides; give its regions under the name '{name}'")
        return file

    def _read_folder(self) -> None:
        for file in self.roi.rglob("*"):
            below = file.relative_to(self.roi).as_posix()
            if ending := next((ending for ending in ENDINGS if below.lower().endswith(ending)), None):
                self.files[folded(below[: -len(ending)])].add(file)

    def _read_list(self) -> None:
        for row in read_table(self.roi, ["roi"], ["name", "slide"]):
            if not {"name", "slide"} & row.cells.keys():
                raise UsageError(f"{self.roi}: needs a column 'name' or 'slide', to say whose each file of regions is")
            name, slide, roi = (row.cells.get(column, "").replace("\\", "/") for column in ("name", "slide", "roi"))
            if roi.lower() not in NO_VALUE:
                keys = [name] if name else [os.path.realpath(self._listed(slide)), slide_name(Path(slide))]
                for key in keys:
                    self.files[folded(key)].add(self._listed(roi))

    def _listed(self, cell: str) -> Path:
        beside_the_list = self.roi.parent / Path(cell).expanduser()
        return Path(cell) if Path(cell).exists() and not beside_the_list.exists() else beside_the_list


def _keys(name: str, slide: Path) -> list[str]:
    """What a result's regions may go by, the surest first."""
    if SCENE.fullmatch(PurePosixPath(name).name):  # each scene has its own frame, so the slide's name is not enough
        return [name, *(separator.join(name.rsplit("/", 1)) for separator in "-_. ")]
    return [name, os.path.realpath(slide), slide.name, slide_name(slide)]
