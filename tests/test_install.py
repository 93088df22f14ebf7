"""The package as users get it: built from the committed files, and run outside the checkout."""

import os
import subprocess
import sys
import sysconfig

import pytest
from helpers import ROOT

import sbc_wsi


@pytest.mark.slow
def test_it_installs_and_runs_elsewhere(tmp_path):
    """From the repository, of which pip builds a wheel."""
    pip, url = [sys.executable, "-m", "pip", "-q"], f"git+{ROOT.as_uri()}"
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", url], check=True)
    # Without `site`, the checkout's editable install is out of sight, and only the dependencies are borrowed.
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])}
    subprocess.run([sys.executable, "-S", tmp_path / "site/bin/sbc-wsi", "demo"], check=True, cwd=tmp_path, env=env)
    assert sbc_wsi.load(tmp_path / "results/synthetic-demo").summary["nuclei"] > 500
    for shipped in (
        "sbc_configs/recipes/retrain.yaml",
        "sbc_wsi/viewer/static/main.js",
        "sbc_wsi/viewer/templates/viewer.html",
        "sbc_model/datasets/pannuke.py",
    ):
        assert (tmp_path / "site" / shipped).exists()
