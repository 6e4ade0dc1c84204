"""GPUs: their properties, their memory, and the streams and events that order their work.

A device is a number, a name such as "gpu:1", a place, or None for the current one.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from paddle._core.checks import one_of
from paddlewheel.backend.gpus import runtime
from paddlewheel.core import places
from paddlewheel.core.errors import InvalidArgument

__all__ = [
    "Event", "Stream", "StreamContext", "current_stream", "device_count", "empty_cache", "get_device_capability",
    "get_device_name", "get_device_properties", "get_stream_from_external", "ipc_collect",
    "is_current_stream_capturing", "max_memory_allocated", "max_memory_reserved", "mem_get_info", "memory_allocated",
    "memory_reserved", "memory_summary", "reset_max_memory_allocated", "reset_max_memory_reserved",
    "reset_peak_memory_stats", "set_stream", "stream_guard", "synchronize",
]  # fmt: skip


def _number(device: Any) -> int:
    if device is None and places.gpu_count():
        device = places.as_place(None).get_device_id()
    place = places.CUDAPlace(device or 0) if isinstance(device, int | None) else places.as_place(device)
    if not place.is_gpu_place():
        raise InvalidArgument(f"Expected a GPU, but got {device!r}.")
    return place.get_device_id()


def _query(name: str, doc: str) -> Callable[..., Any]:
    def ask(device: Any = None) -> Any:
        return getattr(runtime, name)(_number(device))

    ask.__name__, ask.__doc__ = name, doc
    return ask


memory_allocated = _query("memory_allocated", "The bytes that tensors hold on a GPU.")
max_memory_allocated = _query("max_memory_allocated", "The peak of `memory_allocated`.")
memory_reserved = _query("memory_reserved", "The bytes that the allocator holds on a GPU.")
max_memory_reserved = _query("max_memory_reserved", "The peak of `memory_reserved`.")
mem_get_info = _query("mem_get_info", "The free and the total bytes of a GPU.")
memory_summary = _query("memory_summary", "A table of the allocator's figures.")
reset_peak_memory_stats = _query("reset_peak_memory_stats", "Start both peaks again from the present figures.")
reset_max_memory_allocated = reset_max_memory_reserved = reset_peak_memory_stats
get_device_name = _query("get_device_name", "The name of a GPU's model.")
get_device_capability = _query("get_device_capability", "The major and the minor compute capability.")
get_device_properties = _query("get_device_properties", "`name`, `major`, `minor`, `total_memory` and more.")


def device_count() -> int:
    return places.gpu_count()


def synchronize(device: Any = None) -> None:
    """Wait until the device has finished its work. The CPU always has."""
    if isinstance(device, int) or places.as_place(device).is_gpu_place():
        runtime.synchronize(_number(device))


def empty_cache() -> None:
    """Give back the GPU memory that no tensor holds."""
    runtime.empty_cache()


def ipc_collect() -> None:
    """Free the GPU memory that other processes have stopped sharing."""
    _number(None)
    runtime.ipc_collect()


def is_current_stream_capturing() -> bool:
    return bool(device_count() and runtime.is_current_stream_capturing())


class Event:
    """A point in a stream's work. Until 3.0 the first argument was the device."""

    def __init__(
        self, enable_timing: Any = False, blocking: bool = False, interprocess: bool = False, device: Any = None
    ) -> None:
        if not isinstance(enable_timing, bool):
            device, enable_timing, blocking, interprocess = enable_timing, blocking, interprocess, False
        _number(device)
        self.event_base = runtime.Event(enable_timing, blocking, interprocess)

    def record(self, stream: Stream | None = None) -> None:
        self.event_base.record(stream and stream.stream_base)

    def query(self) -> bool:
        """Whether the work before it is done."""
        return bool(self.event_base.query())

    def synchronize(self) -> None:
        self.event_base.synchronize()

    def elapsed_time(self, end_event: Event) -> float:
        """In milliseconds."""
        return float(self.event_base.elapsed_time(end_event.event_base))


class Stream:
    """A queue of work on a GPU. `priority` is 1 for high and 2 for normal."""

    def __init__(self, device: Any = None, priority: int = 2, stream_base: Any = None) -> None:
        one_of(priority, (1, 2), "priority")
        self.stream_base = runtime.Stream(_number(device), priority - 2) if stream_base is None else stream_base
        self.device = places.place_of(self.stream_base.device)
        self.cuda_stream = self.stream_base.cuda_stream

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and self.stream_base == other.stream_base

    def __hash__(self) -> int:
        return hash(self.stream_base)

    def wait_event(self, event: Event) -> None:
        self.stream_base.wait_event(event.event_base)

    def wait_stream(self, stream: Stream) -> None:
        self.stream_base.wait_stream(stream.stream_base)

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def query(self) -> bool:
        """Whether all its work is done."""
        return bool(self.stream_base.query())

    def synchronize(self) -> None:
        self.stream_base.synchronize()


def current_stream(device: Any = None) -> Stream:
    return Stream(stream_base=runtime.current_stream(_number(device)))


def get_stream_from_external(data_ptr: int, device: Any = None) -> Stream:
    """A stream that another library made, by its address."""
    return Stream(stream_base=runtime.ExternalStream(data_ptr, _number(device)))


def set_stream(stream: Stream) -> Stream:
    """Queue work on `stream` from now on, and return the stream that was current."""
    previous = current_stream(stream.device)
    runtime.set_stream(stream.stream_base)
    return previous


def stream_guard(stream: Stream | None = None) -> contextlib.AbstractContextManager[None]:
    """Queue work on `stream` inside the block. None changes nothing."""
    return contextlib.nullcontext() if stream is None else runtime.stream(stream.stream_base)


StreamContext = stream_guard
