"""What rewritten code calls. It sees this module under the name `_pw`."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any

from paddlewheel.capture import builtins, effects, lists, python_gradients, session, sources
from paddlewheel.capture.branches import Branch, both, choose, either, negated, truth
from paddlewheel.capture.builtins import Host
from paddlewheel.capture.errors import NeedsAutograd, Unrepeatable
from paddlewheel.capture.loops import Loop, iterate
from paddlewheel.capture.scalars import as_number
from paddlewheel.capture.session import NEVER
from paddlewheel.capture.snapshot import MISSING
from paddlewheel.core.dtypes import Kind
from paddlewheel.dispatch import mode
from paddlewheel.ir import Variable
from paddlewheel.ops.creation import copies
from paddlewheel.values.tensor import Tensor

__all__ = [
    "NEVER", "Branch", "Loop", "asserted", "assigned", "attribute", "both", "callee", "choose", "either", "indexed",
    "iterate", "mutated", "negated", "updating",
]  # fmt: skip

LEFT_ALONE = "_pw_not_to_static"
_CACHED: Any = type(functools.cache(len))
_MAKES_TENSOR = ("to_tensor", "assign", "full", "fill_constant")  # Of a number.
_READS_VALUE = ("numpy", "item", "tolist")


def callee(function: Any) -> Any:
    """What to call in place of `function`, so that the decisions in it are captured too."""
    if not mode.is_static() or getattr(function, LEFT_ALONE, None) is True:
        return function
    if isinstance(function, builtins.REPLACED_KINDS) and function in _REPLACEMENTS:
        return _REPLACEMENTS[function]
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", None)
    if (objection := effects.unseen_objection(function)) is not None:
        session.refuse(objection)
    if isinstance(owner, Tensor) and name in _READS_VALUE:
        session.require_whole_graph(f"{name}() needs a tensor's value.")
        return functools.partial(_value_of, owner) if isinstance(owner, Variable) else function
    if (current := session.current()) is not None and current.exporting:
        if isinstance(owner, Variable) and name == "register_hook":
            return lambda hook: python_gradients.mark(owner, "a hook")
        if isinstance(owner, type) and issubclass(owner, Host.PyLayer) and name == "apply":
            return functools.partial(Host.exported_py_layer, owner)
    if current is not None and isinstance(owner, Variable) and name in ("backward", "register_hook"):
        current.abandon(NeedsAutograd(f"A program cannot hold a call of {name}()."))
    if current is not None and isinstance(owner, Variable) and name == "contiguous":
        return functools.partial(current.views.contiguous, owner)
    if name == "to_variable" and str(function.__module__).startswith("paddle.") and not mode.is_capturing():
        return Host.constant
    if isinstance(owner, list) and name == "pop":
        return functools.partial(builtins.pop, mutated(owner))
    if isinstance(function, staticmethod):  # As `old_libraries` wraps what is no Python function.
        callee(inspect.unwrap(function))  # It may object.
        return function
    if isinstance(function, _CACHED) and _is_users(function):
        return callee(function.__wrapped__)  # No variable may get into the cache.
    if isinstance(function, functools.partial):
        return functools.partial(callee(function.func), *function.args, **function.keywords)
    if isinstance(function, types.MethodType):
        return types.MethodType(callee(function.__func__), owner)
    if isinstance(function, types.FunctionType):
        return _converted(function)
    call = inspect.getattr_static(type(function), "__call__", None)
    return types.MethodType(callee(call), function) if isinstance(call, types.FunctionType) else function


def _value_of(variable: Variable, *index: int) -> Tensor:
    """In a program, a tensor stands for its own value."""
    chosen = variable if not index else variable.flatten()[index[0]] if len(index) == 1 else variable[index]
    return as_number(chosen, chosen.dtype) if chosen.type is Kind.LOD_TENSOR else chosen


def _converted(function: types.FunctionType) -> Callable[..., Any]:
    module = str(function.__globals__.get("__name__"))
    if sources.is_ignored(module):
        return function
    if not sources.is_library(module):
        return sources.rewritten(function, sys.modules[__name__])
    wrapped = getattr(function, "__wrapped__", None)
    wraps_users = wrapped is not None and not sources.is_library(getattr(wrapped, "__module__", "paddle"))
    if wraps_users or module.startswith(("paddle.nn.layer", "paddle.distributed.parallel")):  # They call users' code.
        return sources.rewritten(function, sys.modules[__name__], calls_only=True)
    if not module.startswith("paddle.") or module.startswith("paddle.jit"):
        return function
    if (objection := effects.objection(module, function.__name__)) is not None:
        session.refuse(objection)  # From inside `_with_arrays`, the call would not count as the user's.
    return functools.partial(_with_arrays, function)


def _with_arrays(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:

    keywords = {key: lists.array_if_dynamic(value) for key, value in keywords.items()}
    result = function(*map(lists.array_if_dynamic, args), **keywords)
    if isinstance(result, Variable) and result.is_number and function.__name__ in _MAKES_TENSOR:
        result = copies.assign(result)
        result.is_number = False
    return result


def attribute(thing: Any, name: str) -> Any:
    current = session.current()
    if isinstance(thing, Tensor) and name == "grad":
        session.refuse(Unrepeatable("It reads a gradient."))
    elif isinstance(thing, Tensor) and current is not None and not hasattr(type(thing), name):
        current.reading_label(thing, name)
    elif isinstance(thing, Variable) and thing.type is Kind.LOD_TENSOR:
        if name == "shape":
            return Host.shape_of(thing)
        if name == "size" and -1 not in thing.shape:
            return Host.size_of(thing)
    elif isinstance(found := getattr(type(thing), name, None), property) and _is_users(found.fget):
        return callee(found.fget)(thing)
    value = getattr(thing, name)
    if current is not None:
        current.found.read_attribute(thing, name, value)
    return value


def _is_users(function: Any) -> bool:
    return function is not None and not sources.is_library(function.__module__)


def _getattr(thing: Any, name: str, default: Any = MISSING, /) -> Any:
    if (current := session.current()) is not None:
        current.found.read([name])
    try:
        return attribute(thing, name)
    except AttributeError:
        if default is MISSING:
            raise
        if current is not None:
            current.found.read_attribute(thing, name, MISSING)
        return default


def _hasattr(thing: Any, name: str, /) -> bool:
    absent = object()
    return _getattr(thing, name, absent) is not absent


def _setattr(thing: Any, name: str, value: Any, /) -> None:
    """With `MISSING`, it deletes the attribute."""
    if (current := session.current()) is not None:
        current.assigning(thing, name, value)
    delattr(thing, name) if value is MISSING else setattr(thing, name, value)


_REPLACEMENTS = {**builtins.REPLACEMENTS, getattr: _getattr, hasattr: _hasattr, setattr: _setattr}


class assigned:
    """What stands for an object on the left of `=` or after `del`, so that the capture learns of the change first."""

    def __init__(self, thing: Any) -> None:
        object.__setattr__(self, "thing", thing)

    def __getattribute__(self, name: str) -> Any:  # For `+=`, which may change the old value itself.
        return mutated(attribute(object.__getattribute__(self, "thing"), name))

    def __setattr__(self, name: str, value: Any) -> None:
        _setattr(object.__getattribute__(self, "thing"), name, value)

    def __delattr__(self, name: str) -> None:
        _setattr(object.__getattribute__(self, "thing"), name, MISSING)


def mutated(thing: Any) -> Any:
    """`thing`, which is about to be changed."""
    if (current := session.current()) is not None:
        current.changing(thing)
    return thing


def updating(target: Any, operand: Any) -> Any:
    """The right side of `target += operand`."""
    mutated(target)
    return operand


def indexed(thing: Any) -> Any:
    """What to subscript in place of `thing`."""
    return builtins.Indexed(thing) if type(thing) in Host.sequences and mode.is_static() else thing


def asserted(test: Any) -> bool:
    holds = truth(test)
    if not isinstance(holds, bool):
        Host.Assert(holds)
    return holds is not False
