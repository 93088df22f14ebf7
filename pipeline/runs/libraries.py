"""Settings of the libraries that last for one piece of work, and leave a caller's program as they found it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import pyarrow as pa
from threadpoolctl import threadpool_limits


@contextmanager
def tuned_libraries() -> Iterator[None]:
    """Our threads already fill the cores; those of OpenCV and BLAS would only fight them."""
    threads, interval, pool = cv2.getNumThreads(), sys.getswitchinterval(), pa.default_memory_pool()
    cv2.setNumThreads(1)
    sys.setswitchinterval(2e-4)  # by default, a thread that needs the GIL for a moment waits a whole tile's time
    pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own would keep some 300 MB of freed memory on a large slide
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(threads)
        sys.setswitchinterval(interval)
        pa.set_memory_pool(pool)
