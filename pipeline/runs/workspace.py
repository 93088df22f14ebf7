"""A result while it is being made: finished blocks to resume from, and files that get their names only when whole."""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sbc_model.support.files import atomic, flush
from sbc_model.support.locks import locked
from sbc_model.support.marks import keep_aside

from ..results.edits import changed_files, sealed
from ..results.result import FILES, PARTIAL, SUMMARY
from ..stages.block_store import BlockStore

log = logging.getLogger("sbc_wsi")


class Workspace:
    """Lives in `<result>/.partial`. Only files that are as we wrote them are ever removed."""

    def __init__(self, result: Path) -> None:
        self.result, self.root = result, result / PARTIAL
        self.staged = self.root / "staged"
        self.found, self.classified = BlockStore(self.root / "blocks"), BlockStore(self.root / "classified")
        self.kept: list[str] = []
        """What to tell the user of each file of theirs that was in the way."""

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Be the only job here."""
        self.result.mkdir(parents=True, exist_ok=True)
        with locked(self.result / ".lock", lambda: log.info("Waiting for another job that is writing %s", self.result)):
            try:
                if self.complete:  # killed while it was moving the files
                    self._move_in()
                yield
            finally:
                self._abandon()

    @property
    def complete(self) -> bool:
        """Whether a whole result is staged: its summary is written last."""
        return (self.staged / SUMMARY).exists()

    def begin(self, key: dict[str, Any]) -> int:
        """Keep the blocks that were made with the same `key`, drop the rest, and return how many are kept."""
        marker, text = self.root / "key.json", json.dumps(key, sort_keys=True)
        if not marker.exists() or marker.read_text("utf-8") != text:
            marker.unlink(missing_ok=True)
            _remove(self.root)
            self.root.mkdir(parents=True)
            with atomic(marker) as scratch:
                scratch.write_text(text, "utf-8")
        _remove(self.staged)
        for folder in (self.staged, self.found.folder, self.classified.folder):
            folder.mkdir(exist_ok=True)
        return self.found.count()

    def _abandon(self) -> None:
        """Give back the space of what was staged. The blocks stay, for the next try."""
        if not self.complete:
            with suppress(OSError):
                _remove(self.staged)

    def commit(self, summary: dict[str, Any]) -> None:
        for folder, _, names in os.walk(self.staged):
            for name in names:
                flush(Path(folder, name))
        text = json.dumps(sealed(summary, self.staged), indent=2, allow_nan=False)
        with atomic(self.staged / SUMMARY) as scratch:
            scratch.write_text(text + "\n", "utf-8")
        self._move_in()

    def _move_in(self) -> None:
        """Can be repeated from any point. Old files go before new ones come, so the two never mix."""
        files = json.loads((self.staged / SUMMARY).read_bytes())["files"]
        old_summary = self.root / f"old-{SUMMARY}"
        changed = changed_files(self.result, old_summary if old_summary.exists() else self.result / SUMMARY)
        for name in (SUMMARY, *FILES):
            moved_in = name in files and not (self.staged / name).exists()
            if moved_in or not (self.result / name).exists():
                continue
            if name in changed:
                self.kept.append(keep_aside(self.result / name))
            else:
                (self.result / name).replace(self.root / f"old-{name}")
        for name in (*files, SUMMARY):
            if (self.staged / name).exists():
                (self.staged / name).replace(self.result / name)
        (self.root / "key.json").unlink(missing_ok=True)
        _remove(self.root)


def _remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
