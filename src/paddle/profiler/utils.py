"""Naming stretches of time in a profile."""

from __future__ import annotations

import contextlib
import enum
from typing import Any

from paddlewheel.backend import tracing
from paddlewheel.core.errors import Unimplemented

TracerEventType = enum.Enum(
    "TracerEventType",
    "Operator Dataloader ProfileStep CudaRuntime Kernel Memcpy Memset UserDefined OperatorInner Forward Backward"
    " Optimization Communication PythonOp PythonUserDefined",
)


class RecordEvent(contextlib.ContextDecorator):
    """A named stretch of time: a block, a decorated function, or from `begin` to `end`. `event_type` is a hint."""

    def __init__(self, name: str, event_type: Any = TracerEventType.PythonUserDefined) -> None:
        self.name, self.event_type = name, event_type
        self._open: list[Any] = []

    def begin(self) -> RecordEvent:
        self._open.append(tracing.span(self.name))
        self._open[-1].__enter__()
        return self

    def end(self) -> None:
        if self._open:
            self._open.pop().__exit__(None, None, None)

    __enter__ = begin

    def __exit__(self, *error: object) -> None:
        self.end()


def load_profiler_result(filename: str) -> None:
    raise Unimplemented(f"{filename} cannot be read: profiles are only Chrome traces here.", hint="Use json.load.")
