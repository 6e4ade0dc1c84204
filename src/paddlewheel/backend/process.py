"""The few settings that have to be process-wide. Each yields to what the user has set."""

from __future__ import annotations

import ctypes
import os
import platform

import torch

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def configure() -> None:
    _keep_freed_memory()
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


def thread_count() -> int:
    return int(torch.get_num_threads())


def set_thread_count(count: int) -> None:
    torch.set_num_threads(count)
