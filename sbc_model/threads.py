"""The cores that this job may use, and bounded queues of work for them."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def available_cores() -> int:
    """What the affinity mask, the cgroup's quota and Slurm's allocation all allow; not the machine's count."""
    from dask.system import cpu_count

    cores = cpu_count()
    return min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK") or cores))


def ordered_map(function: Callable[[T], R], items: Iterable[T], pool: Executor, ahead: int) -> Generator[R, None, None]:
    """`function` of each item, in order, with at most `ahead` more of them under way in `pool`."""
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
