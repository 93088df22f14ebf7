"""Opening a result with the very slide that it was made from."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..errors import ResultError, SlideError
from ..readers.files import fingerprint, slide_files, stamp
from ..readers.formats import count_scenes, open_slide
from ..results.lookup import Lookup
from ..results.result import PARQUET, Result
from .routes import Routes
from .server import Viewer


@contextmanager
def serve(result: Result, slide_path: Path | None = None, port: int = 0) -> Iterator[Viewer]:
    recorded = result.summary["slide"]
    path = slide_path or Path(recorded["path"])
    try:
        slide = open_slide(path, recorded.get("scene") or _scene_of_size(path, recorded))
    except SlideError as error:
        raise ResultError(f"{path}: {error}; if the slide has moved, give --slide") from None
    with slide, closing(Lookup(result.path / PARQUET)) as lookup:
        slide.plane = min(recorded.get("focal_plane", 1), slide.planes) - 1
        if slide.bounds[2:] != (recorded["width"], recorded["height"]):
            raise ResultError(f"{path} is not the slide of {result.path}: their sizes differ")
        if not _has_same_bytes(path, recorded):
            raise ResultError(
                f"{path} is not the slide of {result.path}, or has changed; give the right one as --slide"
            )
        with closing(Routes(result, slide, lookup)) as routes, Viewer(routes, port) as viewer:
            yield viewer


def _has_same_bytes(path: Path, recorded: dict[str, Any]) -> bool:
    parts = slide_files(path)
    untouched = str(path.absolute()) == recorded["path"] and stamp(parts) == tuple(recorded["stamp"])
    return untouched or fingerprint(parts) == recorded["fingerprint"]


def _scene_of_size(path: Path, recorded: dict[str, Any]) -> int | None:
    """Release 0.1.0 ran a file's largest scene, and did not record which that was."""
    for scene in range(1, count_scenes(path) + 1):
        with open_slide(path, scene) as slide:
            if slide.bounds[2:] == (recorded["width"], recorded["height"]):
                return scene
    return None
