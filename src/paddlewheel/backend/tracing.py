"""A timeline of kernels and named spans, from PyTorch's profiler."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

import torch


def span(name: str) -> AbstractContextManager[Any]:
    """A named stretch of time in whatever trace is being recorded."""
    named: AbstractContextManager[Any] = torch.profiler.record_function(name)
    return named


class Trace:
    """Records from when it is made until `stop`."""

    def __init__(self, gpu: bool, shapes: bool, memory: bool, flops: bool) -> None:
        # `torch.profiler.profile` wraps this one, and imports the compiler stack for seconds when it starts.
        device = "cuda" if gpu and torch.cuda.is_available() else None
        self._profile = torch.autograd.profiler.profile(
            use_device=device, use_kineto=True, record_shapes=shapes, profile_memory=memory, with_flops=flops
        )
        self._profile.__enter__()

    def stop(self) -> None:
        self._profile.__exit__(None, None, None)

    def durations(self) -> dict[str, list[tuple[float, float]]]:
        """For each name, the seconds that each occurrence took on the CPU and on the GPU."""
        found: dict[str, list[tuple[float, float]]] = {}
        for event in self._profile.function_events:
            found.setdefault(event.name, []).append((event.cpu_time_total / 1e6, event.device_time_total / 1e6))
        return found

    def save(self, path: str) -> None:
        """As JSON, for Chrome's and Perfetto's viewers."""
        self._profile.export_chrome_trace(path)
