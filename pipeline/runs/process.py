"""Settings that last for the life of a process: for the command line and our workers, never for a caller's program."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from sbc_model.support.memory import reuse_freed_memory


def tune_process() -> None:
    reuse_freed_memory()
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # as `one_heap`; Arrow reads this when it is imported
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # a damaged file gets one message: ours


def one_blas_thread() -> None:
    """Call before numpy is imported. Its idle threads would spin, on the cores that our own threads need."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@contextmanager
def one_heap() -> Iterator[None]:
    """Arrow's own pool would keep a second heap of freed memory, of some 300 MB on a large slide.

    This is for a process that has imported Arrow already, and it leaves that process as it found it.
    """
    import pyarrow as pa

    before = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        pa.set_memory_pool(before)
