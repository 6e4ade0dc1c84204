"""Seeing every function that runs during a capture, also those whose source is not rewritten."""

from __future__ import annotations

import contextlib
import dis
import enum
import functools
import gc
import os
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from paddlewheel.capture import effects, sources
from paddlewheel.capture.dependencies import Dependencies, names_in
from paddlewheel.capture.errors import CaptureError, Draws, SourceEdited, Unrepeatable
from paddlewheel.capture.snapshot import CONTAINERS
from paddlewheel.ir import Variable

_COMPUTED_NAMES = frozenset(["getattr", "hasattr", "setattr", "delattr", "vars", "__dict__", "attrgetter", "dir"])
_STORES = frozenset(dis.opmap[name] for name in ("STORE_ATTR", "STORE_SUBSCR", "DELETE_ATTR", "DELETE_SUBSCR"))
_CLEANUP = ("__exit__", "release", "close")  # To stop before these would leave a lock taken.
# What runs inside these is no part of the function: an import, the adding of an op, or the capture's own work.
_UNSEEN = (
    "importlib", "_frozen_importlib", "paddlewheel.dispatch.calling", "paddlewheel.capture.sources",
    "paddlewheel.capture.snapshot", "paddlewheel.capture.dependencies", "warnings",
)  # fmt: skip


class _Origin(enum.Enum):
    USER = enum.auto()
    LIBRARY = enum.auto()
    ENGINE = enum.auto()
    UNSEEN = enum.auto()


@functools.lru_cache(maxsize=2048)
def _origin(module: str) -> _Origin:
    if module.startswith(_UNSEEN) and sources.is_library(module):
        return _Origin.UNSEEN
    if module.startswith(("paddlewheel.", "paddle.jit.dy2static", "torch.")):
        return _Origin.ENGINE
    return _Origin.LIBRARY if sources.is_library(module) else _Origin.USER


def _is_retrying(frame: types.FrameType) -> bool:
    """`old_libraries` wraps some functions. What such a wrapper calls counts as called by its caller."""
    return frame.f_code.co_name == "call_or_retry" and frame.f_globals.get("__package__") == "paddlewheel.old_libraries"


def _module(frame: types.FrameType | None) -> str:
    if frame is not None and _is_retrying(frame):
        frame = frame.f_back
    return "builtins" if frame is None else str(frame.f_globals.get("__name__"))


_collecting: set[int] = set()  # The thread in which the garbage collector runs finalizers and others' callbacks.


def _collection_begins(phase: str, _: Any) -> None:
    if phase == "start":
        _collecting.add(threading.get_ident())


def _collection_ends(phase: str, _: Any) -> None:
    if phase == "stop":
        _collecting.clear()


class Observer:
    """Tells `found` what the code that runs can read and write, and `refuse` of what no program can repeat.

    `changing` is told of a container before one of its methods changes it. `refuse` may raise, unless its second
    argument is False.
    """

    def __init__(self, found: Dependencies, refuse: Callable[..., None], changing: Callable[[Any], None]) -> None:
        self._found, self._refuse, self._changing = found, refuse, changing
        self._unseen: types.FrameType | None = None
        # For each piece of code by id: whether it takes attributes under computed names, and whether it stores.
        self._known: dict[int, tuple[bool, bool, types.CodeType]] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        others = [each for each in gc.callbacks if each not in (_collection_begins, _collection_ends)]
        gc.callbacks[:] = [_collection_begins, *others, _collection_ends]
        profiler: Any = sys.getprofile()
        sys.setprofile(self._event)
        try:
            yield
        finally:
            sys.setprofile(profiler if callable(profiler) else None)
            if hasattr(profiler, "enable"):  # That of cProfile is no function.
                profiler.enable()

    def unwatched(self, proceed: Callable[..., Any], *arguments: Any) -> Any:
        """Make a call without the events of adding an op, which are most of all, and are passed over anyway."""
        # From Python 3.12 on, each switch of the profiler has all running code instrumented anew.
        if self._unseen is None or sys.version_info >= (3, 12) or sys.getprofile() != self._event:
            return proceed(*arguments)
        sys.setprofile(None)
        try:
            return proceed(*arguments)
        finally:
            sys.setprofile(self._event)

    def _event(self, frame: types.FrameType, event: str, argument: Any) -> None:
        if _collecting and threading.get_ident() in _collecting:
            return
        if self._unseen is not None:
            if frame is self._unseen and event == "return":
                self._unseen = None
        elif event == "call":
            self._entering(frame)
        elif event == "c_call" and (origin := _origin(_module(frame))) is not _Origin.ENGINE:
            owner, name = argument.__self__, argument.__name__
            if isinstance(owner, (*CONTAINERS, np.ndarray)) and name in effects.MUTATORS:
                self._found.written[id(owner)] = owner
                if origin is _Origin.USER:
                    self._changing(owner)
            elif origin is _Origin.USER:
                self._judge(effects.module_of(argument), name)

    def _judge(self, module: str, name: str) -> None:
        if (error := effects.objection(module, name)) is not None:
            self._refuse(error, name not in _CLEANUP)

    def _entering(self, frame: types.FrameType) -> None:
        if _is_retrying(frame):
            return
        code, module = frame.f_code, _module(frame)
        origin = _origin(module)
        if origin is _Origin.UNSEEN:
            self._unseen = frame
            return
        if origin is not _Origin.USER and _origin(_module(frame.f_back)) is _Origin.USER:
            self._judge(module, code.co_name)
            self._asking_variable(frame)
        if origin is _Origin.ENGINE:
            return
        if module == "os":
            self._using_environment(frame)
            return
        if id(code) not in self._known:
            self._known[id(code)] = *self._first_run(frame, origin is _Origin.USER), code
        reads_any, stores, _ = self._known[id(code)]
        for value in list(frame.f_locals.values()) if reads_any or stores else ():
            if reads_any:
                self._found.read_whole(value)
            if stores:
                self._found.written[id(value)] = value

    def _first_run(self, frame: types.FrameType, is_users: bool) -> tuple[bool, bool]:
        found, code = self._found, frame.f_code
        names, operations = names_in(code), set(code.co_code[::2])
        computed = _COMPUTED_NAMES & names
        # Rewritten code reports its stores and its calls of `getattr` itself.
        is_rewritten = is_users and sources.is_rewritten(code)
        stores = not (is_rewritten and names & {"assigned", "mutated"}) and not _STORES.isdisjoint(operations)
        found.read(names)
        if is_users:
            found.read_globals(code, frame.f_globals)
            if computed - ({"getattr", "hasattr", "setattr"} if is_rewritten else set()):
                found.read_all()
            if stores:
                found.written_names.update(names, code.co_freevars)
            if dis.opmap["STORE_DEREF"] in operations:
                steps = dis.get_instructions(code)
                found.written_names.update(step.argval for step in steps if step.opname == "STORE_DEREF")
            if not is_rewritten and not found.generators.isdisjoint([*code.co_names, *code.co_freevars]):
                # Calls of NumPy's generators make no event.
                self._refuse(Draws(f"`{code.co_name}` may draw random numbers, which has to happen each time."))
        return bool(computed), stores or "setattr" in names or "__setattr__" in names

    def _asking_variable(self, frame: types.FrameType) -> None:
        """A variable answers some questions otherwise than the tensor or the number that it stands for."""
        name = frame.f_code.co_name
        if name in ("shape", "to_string", "__hash__") and isinstance(variable := frame.f_locals.get("self"), Variable):
            if name == "shape" and -1 in variable.shape:
                if frame.f_back is not None and sources.is_edited(frame.f_back.f_code):
                    self._refuse(SourceEdited("It reads an unknown size, but its file was edited after the import."))
                self._refuse(Unrepeatable("It reads an unknown size in code that is not rewritten."))
            elif name == "to_string" or (name == "__hash__" and variable.is_number):
                self._refuse(CaptureError("It needs a tensor's value as text or as a key."))

    def _using_environment(self, frame: types.FrameType) -> None:
        name = frame.f_code.co_name
        if frame.f_locals.get("self") is not os.environ:
            return
        if name == "__getitem__":
            self._found.read_entry(os.environ, frame.f_locals["key"])
        elif name != "get":
            self._refuse(Unrepeatable("It changes the environment, or goes through all of it."))
