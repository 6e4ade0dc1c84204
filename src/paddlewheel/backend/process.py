"""The few settings that have to be process-wide. Each yields to what the user has set."""

from __future__ import annotations

import contextlib
import ctypes
import math
import os
import platform
import sys
from pathlib import Path

# OpenMP reads this once, as PyTorch loads. Its default spins for milliseconds after each kernel, and two jobs on the
# same cores then take up to a hundred times as long as one. Fewer threads under load would change results' last bits.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
_TORCH_CAME_FIRST = "torch" in sys.modules

import torch  # noqa: E402

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def configure() -> None:
    _keep_freed_memory()
    if not (_TORCH_CAME_FIRST or "OMP_NUM_THREADS" in os.environ or "MKL_NUM_THREADS" in os.environ):
        torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    # oneDNN keeps a compiled kernel for each shape that it meets, 1024 of them in each of two caches.
    os.environ.setdefault("LRU_CACHE_CAPACITY", "256")
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
    if hasattr(os, "register_at_fork"):
        # OpenMP's threads do not survive a fork, and a child that waits for them hangs.
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def _keep_freed_memory() -> None:
    """Stop glibc from handing each large buffer back to the system, which costs page faults on every step."""
    tuned = any(name.startswith("MALLOC_") or name == "GLIBC_TUNABLES" for name in os.environ)
    if tuned or platform.system() != "Linux" or platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, 32 << 20)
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
