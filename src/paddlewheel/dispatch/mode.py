"""Whether ops run at once or go into a program, and into which one."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from paddlewheel.core import unique_name
from paddlewheel.core.errors import WrongType
from paddlewheel.ir import Block, Program, Variable
from paddlewheel.schema import Op
from paddlewheel.values.tensor import Tensor

Interceptor = Callable[[Callable[..., Any], Op, dict[str, Any], dict[str, Any]], Any]
"""Called as `(proceed, op, inputs, attrs)` in place of an op. `proceed(op, inputs, attrs)` goes on with the call."""


class _Process:
    __slots__ = ("guards", "interceptors", "main", "overrides", "plain", "startup", "static")

    def __init__(self) -> None:
        self.static = False
        self.interceptors: tuple[Interceptor, ...] = ()
        self.overrides = 0  # How many threads' settings depart from plain eager execution.
        self.plain = True  # The one flag that the fast path reads.
        self.main, self.startup = Program(), Program()
        self.guards: list[bool] = []  # For each open `program_guard`: whether a `fluid` call switched modes in it.


class _Thread(threading.local):
    static: bool | None = None
    main: Program | None = None
    startup: Program | None = None
    interceptors: tuple[Interceptor, ...] = ()
    adopt: Callable[[Tensor], Variable] | None = None
    prefix: str | None = None
    guarded = False  # Inside a `program_guard`, in a thread that is not the main one.


PROCESS, THREAD = _Process(), _Thread()
_lock = threading.RLock()  # A signal handler may run ops while its own thread holds it.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def _refresh(change: int = 0) -> None:
    with _lock:
        PROCESS.overrides += change
        PROCESS.plain = not PROCESS.static and not PROCESS.overrides


@contextlib.contextmanager
def _in_this_thread(**settings: Any) -> Iterator[None]:
    before = {key: getattr(THREAD, key) for key in settings}
    vars(THREAD).update(settings)
    _refresh(+1)
    try:
        yield
    finally:
        vars(THREAD).update(before)
        _refresh(-1)


def is_static() -> bool:
    return PROCESS.static if THREAD.static is None else THREAD.static


def is_capturing() -> bool:
    return THREAD.adopt is not None and is_static()


def set_static(static: bool) -> None:
    if THREAD.static is not None:
        THREAD.static = static
        return
    PROCESS.static = static
    PROCESS.guards[:] = [False] * len(PROCESS.guards)
    _refresh()


def enter_legacy_graph() -> Program:
    """What a `fluid` function does before it adds to a program: 1.x scripts never asked for static mode.

    The mode goes back when the enclosing `program_guard` ends.
    """
    if not is_static():
        set_static(True)
        if not THREAD.guarded:
            PROCESS.guards[-1:] = [True] * bool(PROCESS.guards)
    main_program().is_legacy = True
    return main_program()


def in_program_guard() -> bool:
    return THREAD.guarded or bool(PROCESS.guards)


def eager() -> contextlib.AbstractContextManager[None]:
    """Run ops at once in this thread, whatever the mode."""
    return contextlib.nullcontext() if PROCESS.plain else _in_this_thread(static=False, prefix=None)


def building(
    main: Program, startup: Program | None = None, adopt: Callable[[Tensor], Variable] | None = None
) -> contextlib.AbstractContextManager[None]:
    """Add ops to `main` in this thread, whatever the mode. `adopt` makes a variable of each eager tensor they meet."""
    if adopt is None and main is main_program():
        adopt = THREAD.adopt
    return _in_this_thread(static=True, main=main, startup=startup or startup_program(), adopt=adopt, prefix=None)


def intercepting(interceptor: Interceptor) -> contextlib.AbstractContextManager[None]:
    """Pass each op call in this thread through `interceptor`, as mixed precision does."""
    return _in_this_thread(interceptors=(*THREAD.interceptors, interceptor))


def intercepted_by(interceptors: tuple[Interceptor, ...]) -> contextlib.AbstractContextManager[None]:
    """Use exactly these interceptors, such as those that were in force at an earlier time."""
    return _in_this_thread(interceptors=interceptors)


def intercept_from_now(interceptor: Interceptor) -> None:
    """Pass every later op call of any thread through `interceptor`, last of all before its kernel."""
    with _lock:
        if interceptor not in PROCESS.interceptors:
            PROCESS.interceptors += (interceptor,)
            _refresh(+1)


def stop_intercepting(interceptor: Interceptor) -> None:
    """Undo `intercept_from_now`."""
    with _lock:
        if interceptor in PROCESS.interceptors:
            PROCESS.interceptors = tuple(each for each in PROCESS.interceptors if each != interceptor)
            _refresh(-1)


def main_program() -> Program:
    return THREAD.main or PROCESS.main


def startup_program() -> Program:
    return THREAD.startup or PROCESS.startup


def current_block() -> Block:
    return main_program().current_block()


def switch_main_program(program: Program) -> Program:
    owner = PROCESS if THREAD.main is None else THREAD
    previous, owner.main = main_program(), program
    return previous


def switch_startup_program(program: Program) -> Program:
    owner = PROCESS if THREAD.startup is None else THREAD
    previous, owner.startup = startup_program(), program
    return previous


@contextlib.contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Make these the default programs inside the block. Without a startup program the current one stays.

    In the main thread that holds for the process, and in any other for that thread alone.
    """
    if not isinstance(main_program, Program) or not isinstance(startup_program, Program | None):
        kinds = f"{type(main_program).__name__} and {type(startup_program).__name__}"
        raise WrongType(f"program_guard takes a Program and optionally a second one, but got {kinds}.")
    if threading.current_thread() is not threading.main_thread():
        own = startup_program or THREAD.startup or PROCESS.startup
        with _in_this_thread(static=is_static(), main=main_program, startup=own, guarded=True):
            yield
        return
    main = switch_main_program(main_program)
    startup = None if startup_program is None else switch_startup_program(startup_program)
    PROCESS.guards.append(False)
    try:
        yield
    finally:
        switch_main_program(main)
        if startup is not None:
            switch_startup_program(startup)
        if PROCESS.guards.pop():
            set_static(False)


@contextlib.contextmanager
def named(kind: str, name: str | None = None) -> Iterator[str]:
    """Name the variables made inside after one layer, as `fc_0.tmp_0` and `fc_0.tmp_1` are. Gives the `fc_0`."""
    before = THREAD.prefix
    THREAD.prefix = prefix = name or (unique_name.generate(kind) if is_static() else kind)
    try:
        yield prefix
    finally:
        THREAD.prefix = before
