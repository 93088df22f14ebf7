"""How much of a process's time holds the GIL, by a timer that interrupts whichever thread is computing. For Linux."""

import ctypes
import os
import signal
from collections.abc import Callable

import numba

INTERVAL_SECONDS = 0.001


def share_holding_gil(work: Callable[[], object]) -> float:
    libc = ctypes.CDLL(None)
    holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", libc))
    add = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_uint64)(("eventfd_write", libc))
    held, free = os.eventfd(1), os.eventfd(1)  # counters that a handler may add to; one at 0 could not be read

    @numba.cfunc("void(int32)")  # a handler in Python would wait for the GIL itself
    def sample(_: int) -> None:
        add(held if holds_gil() else free, 1)

    libc.signal(signal.SIGPROF, ctypes.c_void_p(sample.address))
    signal.setitimer(signal.ITIMER_PROF, INTERVAL_SECONDS, INTERVAL_SECONDS)
    try:
        work()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, signal.SIG_IGN)
    with_gil, without = os.eventfd_read(held) - 1, os.eventfd_read(free) - 1
    os.close(held)
    os.close(free)
    return with_gil / (with_gil + without)
