"""Whether ops run at once or go into a program, and into which one."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from paddlewheel.backend import recording
from paddlewheel.core import interrupts, unique_name
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet, WrongType
from paddlewheel.ir import Block, Program, Role, Variable
from paddlewheel.ir.binding import flatten
from paddlewheel.schema import Op
from paddlewheel.values.tensor import Tensor

Interceptor = Callable[[Callable[..., Any], Op, dict[str, Any], dict[str, Any]], Any]
"""Called as `(proceed, op, inputs, attrs)` in place of an op. `proceed(op, inputs, attrs)` goes on with the call."""
Timer = Callable[[str], contextlib.AbstractContextManager[Any]]


# How a thread's calls reach an entry. The first two go straight in, and the last may run other ops than were called.
PLAIN, RETAINING, TIMED, DIVERTED = range(4)


class _Process:
    __slots__ = ("dygraph_guards", "guards", "main", "startup", "static")

    def __init__(self) -> None:
        self.static, self.dygraph_guards = False, 0
        self.main, self.startup = Program(), Program()
        self.guards: list[bool] = []  # For each open `program_guard`: whether a `fluid` call switched modes in it.


class _Thread(threading.local):
    routes: tuple[int, ...] = (PLAIN, DIVERTED)  # By `PROCESS.static`. They sum up the settings below, for entries.
    static: bool | None = None
    main: Program | None = None
    startup: Program | None = None
    interceptors: tuple[Interceptor, ...] = ()
    follower: Interceptor | None = None
    retaining: tuple[bool, ...] = ()  # An item for each open request, here and in `timers`.
    timers: tuple[Timer, ...] = ()
    adopt: Callable[[Tensor], Variable] | None = None
    prefix: str | None = None
    guarded = False  # Inside a `program_guard`, in a thread that is not the main one.
    dygraph_guards = 0


PROCESS, THREAD = _Process(), _Thread()
DEPARTED: set[int | None] = set()
"""The threads whose route is not plain, and None in static mode. While it is empty, no route has to be read."""
BY_TYPE: dict[type, Interceptor] = {}
"""Interceptors for the eager calls, of any thread, that are given one of these subclasses of PyTorch's tensor."""


def _set(**settings: Any) -> None:
    vars(THREAD).update(settings)
    diverted = THREAD.static or THREAD.interceptors or THREAD.follower
    route = DIVERTED if diverted else TIMED if THREAD.timers else RETAINING if THREAD.retaining else PLAIN
    THREAD.routes = route, DIVERTED if THREAD.static is None else route
    (DEPARTED.add if route else DEPARTED.discard)(threading.get_ident())


@contextlib.contextmanager
def _in_this_thread(**settings: Any) -> Iterator[None]:
    before = {key: getattr(THREAD, key) for key in settings}
    _set(**settings)
    try:
        yield
    finally:
        _set(**before)


@contextlib.contextmanager
def _including(setting: str, item: Any) -> Iterator[None]:
    """Flags and profilers end their blocks in any order, so each takes out only what it put in."""
    _set(**{setting: (*getattr(THREAD, setting), item)})
    try:
        yield
    finally:
        items = getattr(THREAD, setting)
        last = max((at for at, each in enumerate(items) if each is item), default=len(items))
        _set(**{setting: items[:last] + items[last + 1 :]})


def is_static() -> bool:
    return PROCESS.static if THREAD.static is None else THREAD.static


def is_capturing() -> bool:
    return THREAD.adopt is not None and is_static()


class WrongMode(PreconditionNotMet, InvalidArgument, AssertionError):
    """A call has no meaning in the present mode. Paddle's functions raise one or another of these errors for it."""


def require_mode(
    wanted: Literal["eager", "static"], what: str, hint: str | None = None, captured: bool = False
) -> None:
    """Refuse a call in the other mode, unless it can be `captured` and `to_static` is doing so."""
    if is_static() != (wanted == "static") and not (captured and is_capturing()):
        raise WrongMode(f"{what} needs {wanted} mode.", hint=hint)


def is_unrecorded(x: Tensor) -> bool:
    """Whether neither a program nor a follower needs to see the ops on `x`, so that a shortcut may stand for them."""
    return THREAD.routes[PROCESS.static] < DIVERTED or not (is_static() or "_remembered" in vars(x))


def set_static(static: bool) -> None:
    if THREAD.static is not None:
        return _set(static=static)
    PROCESS.static = bool(static)
    (DEPARTED.add if static else DEPARTED.discard)(None)
    PROCESS.guards[:] = [False] * len(PROCESS.guards)


@contextlib.contextmanager
def switched(static: bool) -> Iterator[None]:
    """`set_static`, until the block ends."""
    before, guards = is_static(), list(PROCESS.guards)
    set_static(static)
    try:
        yield
    finally:
        set_static(before)
        PROCESS.guards[: len(guards)] = guards[: len(PROCESS.guards)]


def enter_legacy_graph() -> Program:
    """What a `fluid` function does before it adds to a program: 1.x scripts never asked for static mode.

    The mode goes back when the enclosing `program_guard` ends.
    """
    if not is_static():
        set_static(True)
        if not THREAD.guarded:
            PROCESS.guards[-1:] = [True] * bool(PROCESS.guards)
    program = main_program()
    program.mark_fluid(is_late=bool(program.global_block().vars))
    return program


def in_program_guard() -> bool:
    return THREAD.guarded or bool(PROCESS.guards)


@contextlib.contextmanager
def dygraph_guard(for_process: bool) -> Iterator[None]:
    """Note that 1.x's eager mode was asked for. There a `program_guard` does not make `fluid` functions static."""
    owner = PROCESS if for_process else THREAD
    owner.dygraph_guards += 1
    try:
        yield
    finally:
        owner.dygraph_guards -= 1


def in_dygraph_guard() -> bool:
    return bool(PROCESS.dygraph_guards or THREAD.dygraph_guards)


def is_dygraph() -> bool:
    """Whether 1.x's eager mode was asked for and is in force. Declared inputs then belong to no program."""
    return in_dygraph_guard() and not is_static()


def eager() -> contextlib.AbstractContextManager[None]:
    """Run ops at once in this thread, whatever the mode."""
    is_eager = THREAD.routes[PROCESS.static] < DIVERTED
    return contextlib.nullcontext() if is_eager else _in_this_thread(static=False, prefix=None)


def building(
    main: Program, startup: Program | None = None, adopt: Callable[[Tensor], Variable] | None = None
) -> contextlib.AbstractContextManager[None]:
    """Add ops to `main` in this thread, whatever the mode. `adopt` makes a variable of each eager tensor they meet."""
    if adopt is None and main is main_program():
        adopt = THREAD.adopt
    return _in_this_thread(static=True, main=main, startup=startup or startup_program(), adopt=adopt, prefix=None)


def intercepting(interceptor: Interceptor) -> contextlib.AbstractContextManager[None]:
    """Pass each op call in this thread through `interceptor`, as mixed precision does."""
    return _including("interceptors", interceptor)


def _stop_unrecorded(proceed: Callable[..., Any], op: Any, inputs: dict[str, Any], attrs: dict[str, Any]) -> Any:
    """In a function that `to_static` captures, `no_grad` has to leave its mark on the program."""
    result = proceed(op, inputs, attrs)
    if not recording.is_enabled() and is_capturing():
        for each in flatten(result if isinstance(result, tuple) else [result]):
            if isinstance(each, Tensor) and not each.persistable:
                each.stop_gradient = True
    return result


def marking_unrecorded() -> contextlib.AbstractContextManager[None] | None:
    """What a block that switches gradients enters too, if anything."""
    return intercepting(_stop_unrecorded) if is_capturing() else None


def intercepted_by(interceptors: tuple[Interceptor, ...]) -> contextlib.AbstractContextManager[None]:
    """Use exactly these interceptors, such as those that were in force at an earlier time."""
    return _in_this_thread(interceptors=interceptors)


def follow_with(follower: Interceptor | None) -> None:
    """Pass this thread's later op calls through `follower`, last of all. It may record them, but changes none."""
    _set(follower=follower)


def retaining_gradients() -> contextlib.AbstractContextManager[None]:
    """Give each eager result in this thread a `.grad`, as Paddle did until 2.4."""
    return _including("retaining", True)


def timing(timer: Timer) -> contextlib.AbstractContextManager[None]:
    """Run each eager op in this thread inside `timer(name)`. The same kernels run as without it."""
    return _including("timers", timer)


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


_scope_counts: dict[str, int] = {}


@contextlib.contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """Label the operations added inside, in their `op_namescope` attribute. Variables keep their names."""
    if not is_static() and not in_program_guard():
        yield
        return
    if not prefix:
        raise AssertionError("name_scope needs a prefix that is not empty.")
    program = main_program()
    path = program.common_attrs.get("op_namescope", "/") + prefix
    seen = _scope_counts[path] = _scope_counts.get(path, -1) + 1
    with program.marking(op_namescope=f"{path}_{seen}/" if seen else f"{path}/"):
        yield


@contextlib.contextmanager
def optimizing(program: Program) -> Any:
    """Add operations to `program` that a clone for testing leaves out. Gives the block."""
    with building(program), program.role(Role.Optimize):
        yield program.current_block()


@contextlib.contextmanager
def updating(params: Sequence[Tensor]) -> Iterator[None]:
    """The context in which to change these parameters, be they eager or a program's. Ctrl-C waits for its end."""
    if params and isinstance(params[0], Variable):
        with optimizing(params[0].block.program):
            yield
    else:
        with eager(), interrupts.Held():
            yield
