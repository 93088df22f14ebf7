"""Dask clusters: local processes, Slurm jobs, or a scheduler that is already running."""

import logging
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import dask.config
from distributed import Client, LocalCluster, Status
from pydantic import PositiveInt

from sbc_model.support.config import Config, load_config
from sbc_model.support.devices import choose_device, count_gpus
from sbc_model.support.files import PathLike
from sbc_model.support.threads import available_cores

from ..errors import SbcError, UsageError, describe
from ..settings import Settings
from .slurm_watch import SlurmWatch

CORES_A_WORKER = 8
LOOPBACK = "127.0.0.1"
ADDRESS = re.compile(r"\w+://.+|[\w.-]+:\d+")
DASK_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,  # Dask's own halves the speed of large arrays
}
LOCAL_SETTINGS = {"distributed.deploy.lost-worker-timeout": "1000d"}
"""By default, Dask gives a worker up for good if it is not there 15 s after a death, though it may just be starting."""


class SlurmConfig(Config):
    jobs: PositiveInt
    slurm: dict[str, Any]


class Workforce(NamedTuple):
    client: Client
    settings: Settings
    """With each worker's share of the cores."""
    check: Callable[[], None]
    """Raises if no worker will ever come."""


@contextmanager
def connect(cluster: PathLike | None, workers: int | None, settings: Settings) -> Iterator[Workforce]:
    check: Callable[[], None] = _trust
    with ExitStack() as stack:
        stack.enter_context(_environment_restored())
        stack.enter_context(dask.config.set(DASK_SETTINGS))
        if cluster is None or str(cluster).lower() == "local":
            device = choose_device(settings.device)
            workers = workers or _local_workers(settings, device)
            cores = settings.cores or available_cores()
            settings = settings.model_copy(update={"cores": max(1, cores // workers)})
            scratch = stack.enter_context(tempfile.TemporaryDirectory())
            stack.enter_context(dask.config.set(LOCAL_SETTINGS))
            target = stack.enter_context(_local_cluster(workers, scratch))
            check = partial(_require_nanny, target)
        elif ADDRESS.fullmatch(str(cluster)):
            if workers:
                raise UsageError("--workers does not apply to a running scheduler, which has workers of its own")
            target = str(cluster)
        else:
            watch = stack.enter_context(_slurm_cluster(cluster, workers))
            target, check = watch.cluster, watch.check
        try:
            client = stack.enter_context(Client(target, timeout=10, set_as_default=False))
        except (OSError, ValueError) as error:
            raise SbcError(f"no Dask scheduler answers at {cluster} ({describe(error)})") from None
        yield Workforce(client, settings, check)


def _trust() -> None:
    """Whether workers will come to somebody else's scheduler cannot be told."""


def _require_nanny(cluster: LocalCluster) -> None:
    """A nanny starts its worker again after a death, unless that fails."""
    if all(nanny.status == Status.closed for nanny in cluster.workers.values()):
        raise SbcError("a worker died, and no other could be started; run the command again to go on")


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Dask sets its workers' variables, such as OMP_NUM_THREADS, in the process that starts them."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _local_workers(settings: Settings, device: str) -> int:
    if device == "cpu":
        return max(1, (settings.cores or available_cores()) // CORES_A_WORKER)
    return count_gpus() if device == "cuda" else 1


def _local_cluster(workers: int, scratch: str) -> LocalCluster:
    # Dask starts its web servers even without dashboards, and on every interface unless told.
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host=LOOPBACK,
        dashboard_address=f"{LOOPBACK}:0",
        worker_dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        local_directory=scratch,
        silence_logs=logging.CRITICAL,
        # Ctrl-C reaches the workers too, but it is for this process to stop them.
        preload=["import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],
    )


@contextmanager
def _slurm_cluster(name: PathLike, workers: int | None) -> Iterator[SlurmWatch]:
    from dask_jobqueue import SLURMCluster

    config = load_config(SlurmConfig, "clusters", name)
    # The scheduler has to face the cluster's network, and whoever reaches it can run code: hence TLS keys for one run.
    defaults = {"processes": 1, "job_name": "sbc-wsi", "security": True, "shared_temp_directory": str(Path.cwd())}
    arguments: dict[str, Any] = defaults | config.slurm
    arguments["scheduler_options"] = {"dashboard_address": f"{LOOPBACK}:0"} | arguments.get("scheduler_options", {})
    # One thread a worker, for one slide at a time; that slide then uses all of the job's cores.
    arguments |= {"job_cpu": arguments.get("cores"), "cores": 1}
    arguments["worker_extra_args"] = ["--dashboard-address", f"{LOOPBACK}:0", *arguments.get("worker_extra_args", [])]
    try:
        cluster = SLURMCluster(**arguments, silence_logs=logging.CRITICAL)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UsageError(f"{name}: {describe(error)}") from None
    with cluster:
        # Dask would submit a refused job again for ever, and say nothing.
        trial = subprocess.run(["sbatch", "--test-only"], input=cluster.job_script(), capture_output=True, text=True)
        if trial.returncode:
            raise SbcError(f"Slurm does not take the workers' job: {' '.join(trial.stderr.split())}")
        watch, jobs = SlurmWatch(cluster), workers or config.jobs
        cluster.adapt(minimum_jobs=jobs, maximum_jobs=jobs)  # replaces jobs that are pre-empted or run out of time
        yield watch
