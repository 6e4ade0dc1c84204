"""The profiler, and the schedule by which it records some steps and not others."""

from __future__ import annotations

import contextlib
import enum
import os
import socket
import statistics
import time
from collections.abc import Callable, Iterable
from typing import Any

from paddle._core.checks import one_of
from paddlewheel.backend import tracing
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet, Unimplemented
from paddlewheel.dispatch import mode

__all__ = [
    "Profiler", "ProfilerState", "ProfilerTarget", "SortedKeys", "SummaryView", "export_chrome_tracing",
    "export_protobuf", "make_scheduler",
]  # fmt: skip

ProfilerState = enum.Enum("ProfilerState", "CLOSED READY RECORD RECORD_AND_RETURN", start=0)
ProfilerTarget = enum.Enum("ProfilerTarget", "CPU GPU XPU CUSTOM_DEVICE", start=0)
SortedKeys = enum.Enum("SortedKeys", "CPUTotal CPUAvg CPUMax CPUMin GPUTotal GPUAvg GPUMax GPUMin", start=0)
SummaryView = enum.Enum(
    "SummaryView",
    "DeviceView OverView ModelView DistributedView KernelView OperatorView MemoryView MemoryManipulationView UDFView",
    start=0,
)

_FIGURES: dict[str, Callable[[list[float]], float]] = {"Total": sum, "Avg": statistics.fmean, "Max": max, "Min": min}
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def make_scheduler(
    *, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0
) -> Callable[[int], ProfilerState]:
    """The state for each step: after `skip_first`, cycles of these three lengths, `repeat` times or without end."""
    if min(closed, ready, repeat, skip_first) < 0 or record < 1:
        raise InvalidArgument("`record` must be positive, and the other numbers of steps must not be negative.")
    cycle = [ProfilerState.CLOSED] * closed + [ProfilerState.READY] * ready + [ProfilerState.RECORD] * (record - 1)
    cycle.append(ProfilerState.RECORD_AND_RETURN)

    def state(step: int) -> ProfilerState:
        number, place = divmod(step - skip_first, len(cycle))
        return ProfilerState.CLOSED if number < 0 or 0 < repeat <= number else cycle[place]

    return state


def export_chrome_tracing(dir_name: str, worker_name: str | None = None) -> Callable[[Profiler], None]:
    """A value for `on_trace_ready` that saves each trace in this folder."""

    def save(profiler: Profiler) -> None:
        os.makedirs(dir_name, exist_ok=True)
        worker = worker_name or f"host_{socket.gethostname()}pid_{os.getpid()}"
        profiler.export(os.path.join(dir_name, f"{worker}_time_{time.time_ns()}.paddle_trace.json"))

    return save


def export_protobuf(dir_name: str, worker_name: str | None = None) -> None:
    raise Unimplemented("Profiles are written only as Chrome traces.", hint="Use export_chrome_tracing.")


class Profiler:
    """Times steps, and records the ops, kernels and `RecordEvent`s of those that `scheduler` chooses.

    `scheduler` is a function from `make_scheduler`, or the first step and the one after the last. Each finished
    trace goes to `on_trace_ready`, by default into ./profiler_log.
    """

    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: Any = None,
        on_trace_ready: Callable[[Profiler], Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: list[str] = [],
        with_flops: bool = False,
    ) -> None:
        if emit_nvtx or custom_device_types:
            raise Unimplemented("The profiler supports neither `emit_nvtx` nor `custom_device_types`.")
        if isinstance(scheduler, list | tuple):
            first, end = scheduler
            scheduler = make_scheduler(closed=first, ready=0, record=end - first, repeat=1)
        self.scheduler = scheduler or (lambda step: ProfilerState.RECORD)
        self.on_trace_ready = on_trace_ready or export_chrome_tracing("profiler_log")
        self.timer_only, self.step_num, self.current_state = timer_only, 0, ProfilerState.CLOSED
        self._options = targets is None or ProfilerTarget.GPU in targets, record_shapes, profile_memory, with_flops
        self._recording: contextlib.ExitStack | None = None
        self._trace: tracing.Trace | None = None
        self._steps: list[tuple[float, int | None]] = []
        self._step_start = time.perf_counter()

    def __enter__(self) -> Profiler:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def start(self) -> None:
        self.current_state = ProfilerState.CLOSED if self.timer_only else self.scheduler(self.step_num)
        if self.current_state not in (ProfilerState.RECORD, ProfilerState.RECORD_AND_RETURN):
            self.stop()
        elif self._recording is None:
            self._recording, self._trace = contextlib.ExitStack(), tracing.Trace(*self._options)
            self._recording.callback(self._trace.stop)
            self._recording.enter_context(mode.timing(tracing.span))
        self._step_start = time.perf_counter()

    def stop(self) -> None:
        if self._recording is not None:
            self._recording.close()
            self._recording = None
            self.on_trace_ready(self)

    def step(self, num_samples: int | None = None) -> None:
        """Mark the end of a step, which handled this many samples."""
        self._steps.append((time.perf_counter() - self._step_start, num_samples))
        if self.current_state is ProfilerState.RECORD_AND_RETURN:
            self.stop()
        self.step_num += 1
        self.start()

    def step_info(self, unit: str | None = None) -> str:
        """The mean time and the throughput of the steps since this was last asked."""
        steps, self._steps = self._steps, []
        if not steps:
            return ""
        seconds, samples = sum(each for each, _ in steps), sum(count or 0 for _, count in steps)
        rate = f"{(samples or len(steps)) / seconds:.3f} {(unit or 'samples') if samples else 'steps'}/s"
        return f" batch_cost: {seconds / len(steps):.5f} s ips: {rate}"

    def _finished(self) -> tracing.Trace:
        if self._trace is None or self._recording is not None:
            raise PreconditionNotMet("There is no finished trace.", hint="Call start() and stop() first.")
        return self._trace

    def export(self, path: str = "", format: str = "json") -> None:
        """Save the last trace for Chrome's or Perfetto's viewer."""
        if format != "json":
            raise Unimplemented(f"Profiles are written only as 'json', not as {format!r}.")
        self._finished().save(os.fspath(path))

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: Any = None,
    ) -> None:
        """Print one table of the last trace, for all threads and views. `op_detail` adds the kernels inside ops."""
        one_of(time_unit, _PER_SECOND, "time_unit")
        if self._trace is None:
            return
        rows = [
            (
                name,
                len(pairs),
                [figure(list(side)) for side in zip(*pairs, strict=True) for figure in _FIGURES.values()],
            )
            for name, pairs in self._finished().durations().items()
            if op_detail or not name.startswith("aten::")
        ]
        print(f"{f'Name (times in {time_unit})':<40}{'Calls':>8}", *(f"{key.name:>10}" for key in SortedKeys))
        for name, calls, figures in sorted(rows, key=lambda row: -row[2][sorted_by.value]):
            print(f"{name[:40]:<40}{calls:>8}", *(f"{each * _PER_SECOND[time_unit]:>10.3f}" for each in figures))
