"""Which calls a program can stand for: those that give the same each time and leave the world alone."""

from __future__ import annotations

import functools
import types
from typing import Any

from paddlewheel.capture.errors import CaptureError, Draws, Unrepeatable

_PURE = (
    "abc builtins cmath collections contextlib copy dataclasses decimal enum fractions functools gc importlib inspect "
    "itertools json keyword math numbers operator re statistics string struct sys textwrap types typing unicodedata "
    "warnings weakref numpy scipy paddle paddlewheel os.getenv os.__getitem__ bisect.bisect_left bisect.bisect_right"
)
_IMPURE = (
    "builtins.input builtins.globals io.open numpy.fromfile numpy.lib.npyio numpy.lib._npyio_impl numpy._core.memmap "
    "scipy.io scipy.stats paddle.io paddle.framework.io paddle.framework.random paddle.profiler "
    "paddle.metric.metrics.update paddle.optimizer.optimizer.step paddle.optimizer.optimizer.clear_grad"
)
_RANDOM = "random numpy.random secrets uuid os.urandom posix.urandom"
_OUTPUT = "logging builtins.print io.write io.flush"
_KINDS: dict[str, type[CaptureError] | None] = {
    name: kind
    for names, kind in ((_PURE, None), (_IMPURE, Unrepeatable), (_RANDOM, Draws), (_OUTPUT, CaptureError))
    for name in names.split()
}

# The methods of lists, dicts, sets, deques and arrays that change them.
MUTATORS = frozenset([
    "add", "append", "appendleft", "clear", "difference_update", "discard", "extend", "extendleft", "fill", "insert",
    "intersection_update", "move_to_end", "pop", "popitem", "popleft", "put", "remove", "resize", "reverse", "rotate",
    "setdefault", "sort", "symmetric_difference_update", "update", "__setitem__", "__delitem__",
])  # fmt: skip


@functools.lru_cache(maxsize=4096)
def _kind(path: str) -> type[CaptureError] | None:
    while path and path not in _KINDS:
        path = path.rpartition(".")[0]
    return _KINDS.get(path, Unrepeatable)  # What is not known to be pure is not.


def objection(module: str, name: str) -> CaptureError | None:
    """Why a program cannot stand for a call of a library's function, if it cannot."""
    path = f"{module.lstrip('_')}.{name}"
    kind = _kind(path)
    return None if kind is None else kind(f"It calls {path}, which has to run each time.")


def unseen_objection(function: Any) -> CaptureError | None:
    """The same for a callable whose call makes no event for a profiler: one of Cython's, or one inside a `partial`."""
    is_python = isinstance(getattr(function, "__func__", function), types.FunctionType | type)
    if is_python or not hasattr(function, "__name__"):
        return None
    module = module_of(function)
    is_native = isinstance(function, types.BuiltinFunctionType) or "cython" in type(function).__name__
    return objection(module, function.__name__) if is_native and not module.startswith("torch") else None


def module_of(function: Any) -> str:
    """Where a function that is not written in Python comes from."""
    owner = getattr(function, "__self__", None)
    if owner is None or isinstance(owner, types.ModuleType):
        return str(getattr(function, "__module__", None) or getattr(owner, "__name__", type(function).__module__))
    kinds = (owner if isinstance(owner, type) else type(owner)).__mro__
    name = getattr(function, "__name__", "")
    defining = next((kind for kind in kinds if name in vars(kind)), object)
    return str(defining.__module__)
