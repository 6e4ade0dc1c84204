"""Timing the kernels that run, eagerly or in programs."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import torch


class Timing(NamedTuple):
    """The calls of one kernel, in milliseconds."""

    name: str
    calls: int
    total: float
    min: float
    max: float
    ave: float


class Recording:
    """Records from when it is made until `stop`."""

    def __init__(self, gpu: bool) -> None:
        kinds = torch.profiler.ProfilerActivity
        gpu = gpu and torch.cuda.is_available()
        self._profile = torch.profiler.profile(activities=[kinds.CPU, *[kinds.CUDA] * gpu])
        self._profile.start()

    def stop(self) -> list[Timing]:
        """The outermost kernels, in the order in which each first ran."""
        self._profile.stop()
        spans: dict[str, list[float]] = {}
        for event in self._profile.events():
            if event.cpu_parent is None:
                spans.setdefault(event.name.removeprefix("aten::"), []).append(event.time_range.elapsed_us() / 1000)
        return [Timing(name, len(ms), sum(ms), min(ms), max(ms), sum(ms) / len(ms)) for name, ms in spans.items()]

    def write_trace(self, path: str | Path) -> None:
        """Save a timeline that Chrome and Perfetto show."""
        self._profile.export_chrome_trace(str(path))
