"""Real processes, stopped in every way. None may hang, linger or leave a partial file under a final name."""

import csv
import os
import random
import signal
import subprocess
import time

import psutil
import pytest
from helpers import blocks_done, finish, session_of, small_slide, start, wait_for
from sabotage import sabotage

import sbc_wsi

pytestmark = pytest.mark.slow


def assert_whole_or_absent(folder, expected):
    for file in folder.glob("[!.]*"):
        if file.name == "nuclei.geojson":
            assert file.read_bytes() == expected
    assert (
        (folder / "summary.json").exists()
        or (folder / ".partial/staged/summary.json").exists()
        or not list(folder.glob("[!.]*"))
    )


def assert_finishes(command, folder, expected):
    status, output = finish(start(*command))
    assert status == 0, output
    assert (folder / "nuclei.geojson").read_bytes() == expected and not (folder / ".partial").exists()
    return sbc_wsi.load(folder).summary


@pytest.mark.parametrize("seed", range(2))
def test_sigkill_at_random_moments(long_run, slow_disk, tmp_path, seed):
    (arguments, expected), rng = long_run, random.Random(seed)
    command, folder = ["run", *arguments, "-o", tmp_path], tmp_path / "long"
    for blocks in [*sorted(rng.sample(range(1, 40), 2)), 48]:
        process = start(*command)
        wait_for(lambda: blocks_done(folder) >= blocks or process.poll() is not None)  # noqa: B023
        time.sleep(rng.uniform(0, 0.1))
        process.kill()
        finish(process)
        assert_whole_or_absent(folder, expected)
    assert assert_finishes(command, folder, expected)["blocks"]["resumed"] > 0


@pytest.mark.parametrize("name", ["run", "cohort"])
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_stopped_job_goes_on_from_its_last_block(long_run, slow_disk, tmp_path, name, stop):
    arguments, expected = long_run
    command, folder = [name, *arguments, "-o", tmp_path], tmp_path / "long"
    process = start(*command)
    wait_for(lambda: blocks_done(folder) >= 3)
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # Ctrl-C goes to the whole group
    assert finish(process)[0] == (-stop if stop == signal.SIGKILL else 128 + stop)
    assert_whole_or_absent(folder, expected)
    kept = blocks_done(folder)
    assert assert_finishes(command, folder, expected)["blocks"]["resumed"] == kept


@pytest.mark.parametrize("size", ["100k", "1m"])
def test_a_full_disk(long_run, tmp_path, size):
    arguments, expected = long_run
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        status, output = finish(start("run", *arguments, "-o", tmp_path))
        assert status == 1 and "No space left" in output
        assert not list(tmp_path.glob("long/[!.]*"))
        subprocess.run(["mount", "-o", "remount,size=100m", tmp_path], check=True)
        assert (
            assert_finishes(["run", *arguments, "-o", tmp_path], tmp_path / "long", expected)["blocks"]["resumed"] > 0
        )
    finally:
        subprocess.run(["umount", tmp_path], check=True)


def test_two_jobs_given_the_same_slide(long_run, slow_disk, tmp_path):
    arguments, expected = long_run
    statuses, outputs = zip(*map(finish, [start("run", *arguments, "-o", tmp_path) for _ in range(2)]))
    assert statuses == (0, 0) and sum("done already" in output for output in outputs) == 1
    assert (tmp_path / "long/nuclei.geojson").read_bytes() == expected


@pytest.mark.parametrize("death", ["raise MemoryError", "raise SystemExit(3)"])
def test_a_dead_loader_ends_the_run(long_run, tmp_path, death):
    """Loaders are threads, so that is what can die."""
    arguments, expected = long_run
    command = ["run", *arguments, "-o", tmp_path]
    loader = "threading.current_thread().name.startswith('slide')"
    env = sabotage(tmp_path, f"if {loader} and chunk.y0 > 2800: {death}")
    assert finish(start(*command, env=env))[0] != 0
    assert not list(tmp_path.glob("long/[!.]*"))
    assert assert_finishes(command, tmp_path / "long", expected)["blocks"]["resumed"] > 0


def test_a_dead_worker_is_replaced_and_all_listen_on_loopback(long_run, slow_disk, tmp_path):
    arguments, expected = long_run
    impatient = {"DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT": "10ms"}  # so that any start is a slow one
    process = start("cohort", *arguments, "-o", tmp_path, env=impatient)
    wait_for(lambda: blocks_done(tmp_path / "long") >= 3)
    members = session_of(process)
    assert {c.laddr.ip for m in members for c in m.net_connections() if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    (worker,) = [member for member in members if "spawn_main" in " ".join(member.cmdline())]
    worker.kill()
    assert finish(process)[0] == 0
    assert (tmp_path / "long/nuclei.geojson").read_bytes() == expected
    assert sbc_wsi.load(tmp_path / "long").summary["blocks"]["resumed"] >= 3


def test_a_worker_that_cannot_be_replaced_ends_the_cohort(tmp_path):
    """The first worker breaks Dask for those that follow, and dies."""
    breaking = "import distributed; distributed.Worker.__init__ = None"
    env = sabotage(tmp_path, f"open(__file__, 'w').write({breaking!r}); os.kill(os.getpid(), 9)")
    status, output = finish(start("cohort", small_slide(tmp_path / "a.tif"), "-o", tmp_path / "out", env=env))
    assert status == 1 and "no other could be started" in output


def test_a_slide_that_always_kills_its_worker_fails_alone(tmp_path):
    """These are small enough to go to the worker in one bundle."""
    slides = [small_slide(tmp_path / f"{name}.tif") for name in ("a", "killer", "z")]
    env = sabotage(tmp_path, "if self.path.stem == 'killer': os.kill(os.getpid(), 9)")
    assert finish(start("cohort", *slides, "-o", tmp_path / "out", env=env))[0] == 1
    rows = list(csv.DictReader((tmp_path / "out/cohort.csv").read_text().splitlines()))
    assert [row["status"] for row in rows] == ["done", "failed", "done"] and "worker died" in rows[1]["error"]
