import shutil

import pytest
from helpers import serving

import sbc_wsi


@pytest.fixture
def copy(result, tmp_path):
    """Of the result, to be labelled."""
    return sbc_wsi.load(shutil.copytree(result.path, tmp_path / "slide", ignore=shutil.ignore_patterns("*.zarr")))


@pytest.fixture
def server(copy):
    with serving(copy) as server:
        yield server
