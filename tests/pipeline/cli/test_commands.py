import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, small_slide

import sbc_wsi


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run"], "SLIDES"),
        (["run", "a.tif", "--mpp", "-1"], "--mpp"),
        (["run", "a.tif", "--mpp", "nan"], "mpp"),
        (["run", "a.tif", "--device", "tpu"], "--device"),
        (["run", "a.tif", "--device", "cuda:99"], "not available"),
        (["run", "a.tif", "--model", "nope"], "no such model"),
        (["run", "a.tif", "--roi", "nope.json"], "does not exist"),
        (["run", "a.tif", "--roi-class", "x"], "needs --roi"),
        (["run", "a.tif", "--config", "typo.yaml"], "unknown key 'blok'"),
        (["cohort", ".", "-o", "r", "--shard", "3/2"], "I/N"),
        (["cohort", ".", "-o", "r", "--cluster", "pbs"], "slurm"),
        (["train", "-o", "m"], "--data"),
        (["cohort", ".", "-o", "r", "--roi-class", "x"], "needs --roi"),
        (["cohort", ".", "-o", "r", "--cluster", "127.0.0.1:1", "--workers", "2"], "--workers"),
        (["cohort", ".", "-o", "r", "--device", "cuda:99", "--workers", "1"], "not available"),
        (["train", "--data", ".", "-o", "m", "--mpp", "0.5"], "--mpp: only for slides"),
        (["train", "--data", ".", "-o", "m", "--annotations", "a.tif"], "--annotations: only for slides"),
        (["train", "a.tif", "-o", "m", "--train-split", "x"], "--train-split: only for --data"),
        (["evaluate", ".", "--mpp", "0.5"], "--mpp: only for a slide or GeoJSON"),
        (["evaluate", "a.tif", "a.tif", "--model", "fast", "--split", "x"], "--split: only for a labelled set"),
    ],
)
def test_bad_usage_is_one_line_and_status_two(cli, tmp_path, arguments, words):
    small_slide(tmp_path / "a.tif")
    (tmp_path / "typo.yaml").write_text("blok: 512")
    said = cli(*arguments)
    assert said.status == 2 and words in said.err and said.err.count("\n") == 1


@pytest.mark.parametrize(
    "arguments", [["--help"], ["train", "--help"], ["run", "a", "--mpp", "x"], ["run", "missing.svs"]]
)
def test_help_and_mistakes_import_nothing_heavy(arguments):
    imported = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True
    ).stderr
    assert "click" in imported and "numpy" not in imported and "torch" not in imported


def test_an_unwritable_folder(cli, tmp_path):
    (tmp_path / "file").touch()
    said = cli("run", small_slide(tmp_path / "a.tif"), "-o", "file/results")
    assert said.status == 1 and "Not a directory" in said.err and said.err.count("\n") == 1


def test_one_bad_slide_does_not_stop_the_others(cli, tmp_path):
    slides = [
        small_slide(tmp_path / name)
        for name in ("case.1.tif", "case.2.tif", "x/same.tif", "y/Same.tif", "[bold]é b.tif")
    ]
    said = cli("run", "missing.svs", *slides, slides[0])
    assert said.status == 1 and said.err.count("would share") == 2 and "[bold]é b" in said.err
    assert sorted(path.name for path in Path("results").iterdir()) == ["[bold]é b", "case.1", "case.2"]
    with pytest.raises(sbc_wsi.MissingScale):
        sbc_wsi.run([small_slide(tmp_path / "unscaled.tif", mpp=None), small_slide(tmp_path / "last.tif")])
    assert sbc_wsi.load("results/last").counts


def test_a_terminal_gets_a_bar_with_rate_and_time_left(tmp_path, slide):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, "run", slide, "-o", tmp_path], stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", 0) as terminal, pytest.raises(OSError):
        while True:
            shown += terminal.read(4096)
    assert process.wait() == 0 and b"tiles/s" in shown and b"left" in shown and "━".encode() in shown


def test_info(cli, slide, result):
    assert "1,400 x 1,100 px" in cli("info", slide).out
    assert "Neoplastic" in cli("info", "fast").out and "NC" in cli("info", "fast").out
    assert f"{result.summary['nuclei']:,}" in cli("info", result.path).out
    assert cli("info", "missing.svs").status == 1
