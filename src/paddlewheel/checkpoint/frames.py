"""The variables of a running loop, read and set as a debugger does."""

from __future__ import annotations

import ctypes
import gc
import inspect
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

from paddlewheel.checkpoint import bytecode, members

_PROGRESS_BARS = ("tqdm.", "rich.")


def callers(frame: types.FrameType | None) -> Iterator[types.FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


class Variables:
    """Those that a frame uses, in all or within `offsets`, under names that start with `prefix`."""

    def __init__(self, frame: types.FrameType, offsets: range | None = None, prefix: str = "") -> None:
        self.frame, self._prefix = frame, prefix
        self._names = sorted(bytecode.used(frame.f_code, offsets))
        self._at_first = {name: id(value) for name, value in self.all().items()}

    def _is_local(self, name: str) -> bool:
        code = self.frame.f_code
        return name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars)

    def all(self) -> dict[str, Any]:
        local, shared = self.frame.f_locals, self.frame.f_globals
        homes = ((name, local if name in local or self._is_local(name) else shared) for name in self._names)
        return {name: home[name] for name, home in homes if name in home}

    def read(self) -> dict[str, Any]:
        """Without the new values that will be replaced before they are read, such as the last batch."""
        return {
            self._prefix + name: value
            for name, value in self.all().items()
            if self._at_first.get(name) == id(value) or bytecode.is_live(self.frame, name)
        }

    def write(self, values: Mapping[str, Any]) -> None:
        local = self.frame.f_locals
        for name in (name for name in self._names if self._prefix + name in values):
            home = local if name in local or self._is_local(name) else self.frame.f_globals
            home[name] = values[self._prefix + name]
        if sys.version_info < (3, 13):  # Since then, `f_locals` writes through.
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(self.frame), ctypes.c_int(0))


class Unresumable(Exception):
    """A loop cannot be entered in the middle. The text says why."""


def is_generator(frame: types.FrameType) -> bool:
    return bool(frame.f_code.co_flags & inspect.CO_GENERATOR)


def _is_for_paddle(frame: types.FrameType) -> bool:
    return members.is_for_paddle(frame.f_globals.get("__name__", ""))


def between(asking: types.FrameType, outer: types.FrameType) -> list[types.FrameType]:
    """From the frame that asks a loader for a batch up to `outer`, if `for` loops take the batch all the way."""
    frames = list(callers(asking))
    if outer not in frames:
        raise Unresumable("the loader is read outside the loop over the epochs")
    for frame in frames:
        if (loop := bytecode.loop_at(frame)) is None or bytecode.is_comprehension(frame.f_code, loop):
            raise Unresumable("the batches are not taken by a `for` statement")
        if not is_generator(frame):
            break
        if not _is_for_paddle(frame) and not frame.f_globals["__name__"].startswith(_PROGRESS_BARS):
            raise Unresumable(f"the batches pass through `{frame.f_code.co_qualname}`")
    return frames[: frames.index(outer) + 1]


def variables_of(frames: list[types.FrameType]) -> list[Variables]:
    """Without those of other libraries, such as a progress bar's."""
    own = filter(_is_for_paddle, reversed(frames))
    return [Variables(frame, prefix=f"{depth}:{frame.f_code.co_name}/") for depth, frame in enumerate(own)]


def counters(iterator: Any, frames: list[types.FrameType]) -> list[ctypes.c_ssize_t]:
    """The next number of each `enumerate` that the items of `iterator` pass on their way up through `frames`.

    `enumerate` has no way to set that number. CPython keeps it in the object's first field, which is checked.
    """
    waiting, found = [iterator], []
    if any(map(is_generator, frames)):
        waiting += [each for each in gc.get_objects() if type(each) is types.GeneratorType and each.gi_frame in frames]
    while waiting:
        holders = gc.get_referrers(waiting.pop(0))
        if tuples := [each for each in holders if type(each) is tuple]:
            holders += [each for each in gc.get_referrers(*tuples) if type(each) in (zip, map)]
        for holder in holders:
            kind = type(holder)
            if kind is types.GeneratorType or not hasattr(kind, "__next__"):
                continue
            if kind is enumerate:
                found.append(ctypes.c_ssize_t.from_address(id(holder) + object.__basicsize__))
                if found[-1].value != holder.__reduce__()[1][1]:
                    raise Unresumable("this Python's `enumerate` cannot be set")
            elif kind is not filter and not (kind is map and len(holder.__reduce__()[1]) == 2):
                raise Unresumable(f"the batches pass through `{kind.__name__}`")
            waiting.append(holder)
    return found
