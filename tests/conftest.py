import logging
import os
import sys
from pathlib import Path
from typing import NamedTuple

import hypothesis
import pytest
from helpers import drawing, missing, write_slide
from sabotage import sabotage

import sbc_wsi
from sbc_wsi.cli import invoke

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # torch's threads would spin on the cores that the other workers need


@pytest.fixture(scope="session", autouse=True)
def network_cache(tmp_path_factory):
    """Not the user's own."""
    os.environ["SBC_WSI_CACHE"] = str(tmp_path_factory.mktemp("cache"))


class Said(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        return Said(invoke(list(map(str, arguments))), *capsys.readouterr())

    yield call
    logging.getLogger("sbc_wsi").handlers.clear()


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("SBC_WSI_DATA")
    if not folder:
        missing("the public data: set SBC_WSI_DATA")
    assert Path(folder).is_dir(), f"SBC_WSI_DATA is {folder}, which is not a folder"
    return Path(folder)


@pytest.fixture(scope="session")
def tissue():
    return drawing(1400, 1100, 0, False)


@pytest.fixture(scope="session")
def slide(tissue, tmp_path_factory):
    return write_slide(tmp_path_factory.mktemp("slide") / "slide.tif", tissue.rgb)


@pytest.fixture(scope="session")
def result(slide):
    return sbc_wsi.run(slide, slide.parent / "results")


@pytest.fixture(scope="session")
def long_run(tmp_path_factory):
    """A slide of 48 blocks, the arguments that run it, and the bytes that it gives undisturbed."""
    folder = tmp_path_factory.mktemp("long")
    path = write_slide(folder / "long.tif", drawing(1024, 3072, 1, False).rgb, compression="jpeg")
    (folder / "config.yaml").write_text("block: 256\ncores: 2\n")  # more cores would read all of it ahead
    done = sbc_wsi.run(path, folder, config=folder / "config.yaml")
    return [path, "--config", folder / "config.yaml"], (done.path / "nuclei.geojson").read_bytes()


@pytest.fixture
def slow_disk(tmp_path_factory, monkeypatch):
    """New processes read slowly, so that even a fast machine leaves the time to stop a long run half way."""
    for name, value in sabotage(tmp_path_factory.mktemp("site"), "time.sleep(0.03)").items():
        monkeypatch.setenv(name, value)
