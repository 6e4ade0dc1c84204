"""The few settings that have to be process-wide. Each yields to what the user has set."""

from __future__ import annotations

import contextlib
import ctypes
import math
import os
import platform
import sys
from pathlib import Path

import torch

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def configure() -> None:
    _keep_freed_memory()
    if torch.get_num_threads() > usable_cores() and not {"OMP_NUM_THREADS", "MKL_NUM_THREADS"} & set(os.environ):
        torch.set_num_threads(usable_cores())
    if (
        sys.platform == "linux"
        and torch.get_num_threads() > 1
        and not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & set(os.environ)
    ):
        from paddlewheel.backend import contention  # It needs modules that only Unix has.

        contention.watch()
    # An export loads ONNX Runtime to check itself. Its uploader's thread would also keep a forked child from exiting.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    if hasattr(os, "register_at_fork"):
        # OpenMP's threads do not survive a fork, and a child that waits for them hangs.
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def _keep_freed_memory() -> None:
    """Stop glibc from handing each large buffer back to the system, which costs page faults on every step."""
    tuned = any(name.startswith("MALLOC_") or name == "GLIBC_TUNABLES" for name in os.environ)
    if tuned or platform.system() != "Linux" or platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    if not mallopt(_M_MMAP_THRESHOLD, 128 << 20):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # The most that glibc took before 2.35.
    mallopt(_M_TRIM_THRESHOLD, 512 << 20)
    mallopt(_M_TOP_PAD, 4 << 20)


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores in the affinity mask, or fewer if a container's quota pays for fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # Versions 2 and 1.
        with contextlib.suppress(OSError, ValueError):  # Without a quota the first word is "max" or -1.
            quota, period = (int(word) for file in files for word in (cgroup / file).read_text().split())
            if quota > 0:
                return min(cores, math.ceil(quota / period))
    return cores


def thread_count() -> int:
    return int(torch.get_num_threads())


def set_thread_count(count: int) -> None:
    torch.set_num_threads(count)
