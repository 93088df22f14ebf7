"""Compiled networks, kept in the user's cache folder. If it is damaged or cannot be written, that only costs time."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from ..model import Model
from ..support.devices import processor
from ..support.files import atomic
from .openvino_runtime import openvino

MOST_BYTES = 500_000_000
SUFFIX = ".sbc-compiled"
SEAL_BYTES = hashlib.sha256().digest_size
SOURCES = ("spec.py", "network/*.py", "inference/openvino_*.py")
"""The code that decides what a model's graph is."""


def folder() -> Path | None:
    """None for a user with no home, as in some containers."""
    if named := os.environ.get("SBC_WSI_CACHE"):
        return Path(named)
    with suppress(RuntimeError):
        usual = platformdirs.user_cache_path("sbc-wsi", appauthor=False)
        return usual if usual.is_absolute() else None
    return None


def key(model: Model, precision: str) -> str:
    """Names all that a compiled network depends on; the processor too, since the nodes of a cluster share a home."""
    package = Path(__file__).parents[1]
    code = [path.read_bytes() for pattern in SOURCES for path in sorted(package.glob(pattern))]
    facts = model.network_sha256, precision, openvino.get_version(), processor()
    return hashlib.sha256(b"".join(code) + repr(facts).encode()).hexdigest()[:32]


def fetch(name: str, make: Callable[[], bytes]) -> bytes:
    """What is stored under `name`, or else what `make` gives, which is then stored."""
    cache = folder()
    if cache is None:
        return make()
    path = cache / f"{name}{SUFFIX}"
    compiled = _read(path)
    if compiled is None:
        compiled = make()
        with suppress(OSError):
            _write(path, compiled)
            _drop_least_used(cache)
    return compiled


def _seal(path: Path, compiled: bytes) -> bytes:
    """OpenVINO would run damaged weights without a word."""
    return hashlib.sha256(path.name.encode() + compiled).digest()


def _read(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            seal, compiled = file.read(SEAL_BYTES), file.read()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    return compiled if seal == _seal(path, compiled) else None


def _write(path: Path, compiled: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as scratch:
        scratch.write_bytes(_seal(path, compiled) + compiled)


def _drop_least_used(cache: Path) -> None:
    total = 0
    for path in sorted(cache.glob(f"*{SUFFIX}"), key=lambda path: path.stat().st_mtime_ns, reverse=True):
        total += path.stat().st_size
        if total > MOST_BYTES:
            path.unlink()
