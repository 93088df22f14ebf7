"""Settings that last for the life of a process: for the command line and our workers, never for a caller's program."""

import logging
import os

from sbc_model.support.memory import reuse_freed_memory


def tune_process() -> None:
    reuse_freed_memory()
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # as `tuned_libraries`; Arrow reads this when it is imported
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # a damaged file gets one message: ours


def one_blas_thread() -> None:
    """Call before numpy is imported. Its idle threads would spin, on the cores that our own threads need."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
