"""The examples, on a real one-node Slurm and a real Snakemake."""

import csv
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import yaml
from distributed.utils import open_port
from helpers import PATIENCE, ROOT, blocks_done, missing, require, small_slide, two_scenes, wait_for

import sbc_wsi

pytestmark = pytest.mark.slow

CONFIG = """ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={1}
SlurmdPort={2}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
SlurmdUser=root
AuthType=auth/munge
AuthInfo=socket={0}/munge.sock
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/spool
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
ReturnToService=2
KillWait=10
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000 State=UNKNOWN
PartitionName=debug Nodes=localhost Default=YES MaxTime=INFINITE State=UP
"""
SMALL = ["--cpus-per-task=1", "--mem=3G"]


def call(*command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=PATIENCE, **options
    ).stdout.strip()


@pytest.fixture(scope="module")
def daemons():
    require("slurmctld")
    if os.geteuid():
        missing("root, for Slurm's daemons")
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        folder.chmod(0o755)
        for part in ("state", "spool"):
            (folder / part).mkdir()
        (folder / "munge.key").write_bytes(os.urandom(1024))
        (folder / "munge.key").chmod(0o400)
        (folder / "slurm.conf").write_text(CONFIG.format(folder, open_port("127.0.0.1"), open_port("127.0.0.1")))
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "log", "seed")]
        subprocess.run(["munged", f"--socket={folder}/munge.sock", *files], check=True)
        started = [subprocess.Popen(c) for c in (["slurmctld", "-Dc"], ["slurmd", "-DN", "localhost"])]
        try:
            wait_for(lambda: call("sinfo", "-ho", "%T") == "idle")
            yield
        finally:
            for daemon in started:
                daemon.terminate()
                daemon.wait(PATIENCE)
            os.kill(int((folder / "munge.pid").read_text()), signal.SIGTERM)
            wait_for(lambda: not (folder / "munge.pid").exists())


@pytest.fixture
def slurm(daemons):
    """A test that fails leaves no job in the way of the next."""
    yield
    call("scancel", "--user=root")
    wait_for(queue_is_empty)


@pytest.fixture
def slides(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a", "b c", "d"):
        small_slide(tmp_path / f"slides/{name}.tif")
    return tmp_path / "slides"


def statuses():
    logs = "".join(log.read_text() for log in Path().glob("*.out"))
    assert Path("out/cohort.csv").exists(), logs
    return [row["status"] for row in csv.DictReader(Path("out/cohort.csv").read_text().splitlines())]


def queue_is_empty():
    """Slurm holds a requeued job for two minutes, unless it is told to start now."""
    jobs = subprocess.check_output(["squeue", "--array", "-ho", "%i %T %r"], text=True).splitlines()
    held = [job.split()[0] for job in jobs if job.endswith("PENDING BeginTime")]
    time.sleep(4 if held else 0.5)  # a job that starts again at once can be ended by the news of its last run
    for job in held:
        call("scontrol", "update", f"JobId={job}", "StartTime=now")
    return not jobs


@pytest.mark.parametrize("cause", ["pre-empted", "out of time"])
def test_an_array_with_a_requeue(slurm, slides, long_run, slow_disk, cause):
    (long, *config), expected = long_run
    shutil.copy(long, slides)
    # Numba passes over a cache that it cannot write for the package's own, where `long_run` has compiled all.
    homeless = os.environ | {"HOME": "/proc/none", "NUMBA_CACHE_DIR": "/proc/none"}
    job = call(
        "sbatch",
        "--parsable",
        "--array=0-1",
        *SMALL,
        ROOT / "workflows/slurm_array.sh",
        slides,
        "out",
        *config,
        env=homeless,
    )
    wait_for(lambda: blocks_done(Path("out/long")) >= 3)
    call(*(["scontrol", "requeue"] if cause == "pre-empted" else ["scancel", "--batch", "--signal=USR1"]), job)
    wait_for(lambda: "BeginTime" in call("squeue", "-ho", "%r"))
    wait_for(queue_is_empty)
    assert statuses() == ["done"] * 4
    assert Path("out/long/nuclei.geojson").read_bytes() == expected
    assert sbc_wsi.load("out/long").summary["blocks"]["resumed"] >= 3


def test_dask_on_slurm(slurm, slides):
    cluster = yaml.safe_load((ROOT / "configs/clusters/slurm.yaml").read_text())
    local = {
        "cores": 1,
        "memory": "3GB",
        "scheduler_options": {"host": "127.0.0.1"},
        "worker_extra_args": ["--host", "127.0.0.1"],
    }
    Path("cluster.yaml").write_text(yaml.safe_dump({"jobs": 1, "slurm": cluster["slurm"] | local}))
    call("sbatch", "--wait", ROOT / "workflows/dask_slurm.sh", slides, "out", "cluster.yaml")
    assert statuses() == ["done"] * 3
    wait_for(queue_is_empty, 60)  # a worker that stays longer is left behind


def test_a_job_that_slurm_refuses_is_an_error(slurm, slides, cli):
    settings = {"cores": 1, "memory": "1GB", "queue": "nowhere", "scheduler_options": {"host": "127.0.0.1"}}
    Path("cluster.yaml").write_text(yaml.safe_dump({"jobs": 1, "slurm": settings}))
    said = cli("cohort", slides, "-o", "out", "--cluster", "cluster.yaml")
    assert said.status == 1 and "nvalid partition" in said.err


def test_workers_that_die_before_they_connect_are_an_error(slurm, slides, cli):
    settings = {"cores": 1, "memory": "1GB", "scheduler_options": {"host": "127.0.0.1"}}
    settings["job_script_prologue"] = ["echo no such module >&2", "exit 1"]
    Path("cluster.yaml").write_text(yaml.safe_dump({"jobs": 2, "slurm": settings}))
    said = cli("cohort", slides, "-o", "out", "--cluster", "cluster.yaml")
    logs = said.err.strip().rpartition(": ")[2].split(", ")
    assert said.status == 1 and [Path(log).read_text().strip() for log in logs] == ["no such module"] * 2


def test_snakemake(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_slide(tmp_path / "slides/b c.tif", mpp=None)
    two_scenes(tmp_path / "slides/two.ome.tif")
    command = [
        require("snakemake"),
        "-s",
        ROOT / "workflows/Snakefile",
        "--cores=2",
        "--config",
        "results=out",
        "extension=tif",
        "options=--mpp 0.5",
    ]
    subprocess.run(command, check=True, timeout=PATIENCE)
    assert statuses() == ["done"] * 3
    assert [sbc_wsi.load(f"out/{name}").summary["scale"]["mpp_x"] for name in ("b c", "two/scene-2")] == [0.5, 0.25]

    Path("out/b c/nuclei.geojson").write_text("corrected")
    small_slide(tmp_path / "slides/b c.tif", seed=1, mpp=None)
    subprocess.run(command, check=True, timeout=PATIENCE)
    assert statuses() == ["done"] * 3
    assert [file.read_text() for file in Path("out").rglob("*.kept-*")] == ["corrected"]
