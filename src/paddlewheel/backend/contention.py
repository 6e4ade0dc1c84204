"""Keeping OpenMP's threads from spinning while another job wants the cores.

Spinning between kernels makes small steps much faster, but two spinning jobs on the same cores take up to a hundred
times as long as one. Running fewer threads under load would change the last bits of results. GNU OpenMP, however,
stops spinning when it has more threads than cores. So while the process is being preempted often, a watcher holds an
idle team of its own, and it lets that go once things are calm.
"""

from __future__ import annotations

import ctypes
import os
import resource
import threading
import time
from typing import Any

import torch

_INTERVAL = 0.1  # Seconds between looks.
_PREEMPTIONS = 12  # In one interval. A thread that shares its core is preempted about twice as often.
_CALM_INTERVALS = 5
_PAUSE_SOFT = 1


def watch() -> None:
    """Start the watcher, if PyTorch runs on GNU OpenMP."""
    openmp = ctypes.CDLL(torch._C.__file__)  # Lookups in it reach the libraries that it links.
    if (
        hasattr(openmp, "GOMP_parallel")
        and hasattr(openmp, "omp_pause_resource_all")
        and not hasattr(openmp, "kmp_malloc")
    ):
        threading.Thread(target=_watch, args=(openmp,), name="paddlewheel-contention", daemon=True).start()


def _preemptions() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw


def _watch(openmp: Any) -> None:
    cores, before, remaining = len(os.sched_getaffinity(0)), _preemptions(), 0
    while True:
        time.sleep(_INTERVAL)
        now = _preemptions()
        if now - before > _PREEMPTIONS * max(1, cores // 4):
            if not remaining:
                openmp.GOMP_parallel(openmp.omp_get_thread_num, None, cores, 0)
            remaining = _CALM_INTERVALS
        elif remaining:
            remaining -= 1
            if not remaining:
                openmp.omp_pause_resource_all(_PAUSE_SOFT)  # Ends this thread's team, and no other.
        before = now
