"""Switching the recording of gradients off and on."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any

from paddlewheel.backend import recording
from paddlewheel.dispatch import mode

__all__ = ["enable_grad", "is_grad_enabled", "no_grad", "set_grad_enabled"]


def is_grad_enabled() -> bool:
    """Whether ops in this thread record what `backward` needs."""
    return recording.is_enabled()


class _GradMode:
    """A block, or a decorator with or without parentheses."""

    _enabled: bool

    def __new__(cls, func: Any = None, *args: Any, **keywords: Any) -> Any:
        made = object.__new__(cls)
        made._outer = []
        return made(func) if callable(func) else made

    def __init__(self, func: Callable[..., Any] | None = None) -> None:
        self._outer: list[tuple[bool, contextlib.AbstractContextManager[None] | None]]

    def __enter__(self) -> None:
        if (marking := mode.marking_unrecorded()) is not None:
            marking.__enter__()
        self._outer.append((recording.is_enabled(), marking))
        recording.set_enabled(self._enabled)

    def __exit__(self, *error: object) -> None:
        enabled, marking = self._outer.pop()
        recording.set_enabled(enabled)
        if marking is not None:
            marking.__exit__(None, None, None)

    def __call__(self, func: Callable[..., Any]) -> Any:
        block = enable_grad if self._enabled else no_grad

        def call(*args: Any, **keywords: Any) -> Any:
            with block():
                return func(*args, **keywords)

        def generate(*args: Any, **keywords: Any) -> Generator[Any, Any, Any]:
            # The mode holds while the generator runs, and not while its consumer does.
            with contextlib.closing(func(*args, **keywords)) as steps:
                sent = None
                while True:
                    try:
                        with block():
                            value = steps.send(sent)
                    except StopIteration as stop:
                        return stop.value
                    sent = yield value

        return functools.wraps(func)(generate if inspect.isgeneratorfunction(func) else call)


class no_grad(_GradMode):
    """Inside this block or decorated function, results have `stop_gradient` set and nothing is recorded."""

    _enabled = False


class enable_grad(_GradMode):
    """Record gradients again, inside a `no_grad` block."""

    _enabled = True


no_grad_ = no_grad


class set_grad_enabled(_GradMode):
    """Switch recording at once. Used as a block or a decorator, it switches back at the end."""

    def __init__(self, mode: bool) -> None:
        self._enabled = bool(mode)
        super().__enter__()
        self._unentered = True

    def __enter__(self) -> None:
        if not self._unentered:
            super().__enter__()
        self._unentered = False

    def __call__(self, func: Callable[..., Any]) -> Any:
        if self._unentered:
            self._unentered = False
            self.__exit__()
        return super().__call__(func)
