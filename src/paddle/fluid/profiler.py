"""The profiler of 1.x. It prints a table of kernels, and saves a Chrome trace."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterator
from typing import Any

from paddle._core.checks import one_of
from paddle._core.unsupported import refused
from paddlewheel.runtime.profiling import Recording, Timing

__all__ = ["cuda_profiler", "profiler", "reset_profiler", "start_profiler", "stop_profiler"]

_running: list[tuple[Recording, str]] = []

cuda_profiler = refused("cuda_profiler", "Use fluid.profiler.profiler, or run the script under Nsight Systems.")


def start_profiler(state: str, tracer_option: str = "Default") -> None:
    """Start timing on the "CPU", the "GPU" or "All", unless it has started. Every option gives the same detail."""
    one_of(state, ("CPU", "GPU", "All"), "state")
    one_of(tracer_option, ("Default", "OpDetail", "AllOpDetail"), "tracer_option")
    if not _running:
        _running.append((Recording(gpu=state != "CPU"), state))


def reset_profiler() -> None:
    """Forget what has been timed so far."""
    if _running:
        recording, state = _running.pop()
        recording.stop()
        start_profiler(state)


def stop_profiler(sorted_key: str | None = None, profile_path: str = "/tmp/profile") -> None:
    """Print the kernels, sorted by "calls", "total", "max", "min" or "ave", and save the timeline."""
    one_of(sorted_key, (None, "default", *Timing._fields[1:]), "sorted_key")
    if not _running:
        return
    recording = _running.pop()[0]
    timings = recording.stop()
    if sorted_key in Timing._fields:
        timings.sort(key=operator.attrgetter(sorted_key), reverse=True)
    print(f"{'Kernel':<48}{'Calls':>8}", *(f"{title + ' (ms)':>12}" for title in ("Total", "Min", "Max", "Mean")))
    for name, calls, *times in timings:
        print(f"{name[:48]:<48}{calls:>8}", *(f"{time:>12.4f}" for time in times))
    recording.write_trace(profile_path)


@contextlib.contextmanager
def profiler(
    state: str, sorted_key: str | None = None, profile_path: str = "/tmp/profile", tracer_option: str = "Default"
) -> Iterator[Any]:
    """Time the block."""
    start_profiler(state, tracer_option)
    try:
        yield
    finally:
        stop_profiler(sorted_key, profile_path)
