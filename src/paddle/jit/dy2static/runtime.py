"""What rewritten code calls. It sees this module under the name `_pw`."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

import paddle
from paddle.autograd import PyLayer, no_grad
from paddle.jit.dy2static import builtins
from paddle.static.debugging import Assert
from paddle.tensor.sizes import TensorShape, size_of
from paddlewheel.capture import lists, session, sources
from paddlewheel.capture.branches import Branch, both, choose, either, negated, truth
from paddlewheel.capture.errors import NeedsAutograd
from paddlewheel.capture.loops import Loop, iterate
from paddlewheel.core.dtypes import Kind
from paddlewheel.dispatch import mode
from paddlewheel.ir import Variable
from paddlewheel.values.tensor import Tensor

__all__ = [
    "Branch", "Loop", "asserted", "attribute", "both", "callee", "choose", "either", "indexed", "iterate", "negated",
]  # fmt: skip

LEFT_ALONE = "_pw_not_to_static"
# Modules whose functions give something new on each call, or act on the world.
_IMPURE = ("random", "_random", "numpy.random", "time", "datetime", "logging", "_io", "io")
_READS_VALUE = ("numpy", "item", "tolist")


def callee(function: Any) -> Any:
    """What to call in place of `function`, so that the decisions in it are captured too."""
    if not mode.is_static() or getattr(function, LEFT_ALONE, None) is True:
        return function
    if isinstance(function, builtins.REPLACED_KINDS) and function in builtins.REPLACEMENTS:
        return builtins.REPLACEMENTS[function]
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", None)
    module = str(getattr(function, "__module__", None) if owner is None else type(owner).__module__)
    module = owner.__name__ if isinstance(owner, types.ModuleType) else module
    if any(module == each or module.startswith(each + ".") for each in _IMPURE):
        session.require_whole_graph(f"It calls {module}.{name}, which has to run each time.")
    if isinstance(owner, Tensor) and name in _READS_VALUE:
        session.require_whole_graph(f"{name}() needs a tensor's value.")
        return functools.partial(_value_of, owner) if isinstance(owner, Variable) else function
    if (current := session.current()) is not None and current.exporting:
        if isinstance(owner, Variable) and name == "register_hook":
            return lambda hook: None
        if isinstance(owner, type) and issubclass(owner, PyLayer) and name == "apply":
            return no_grad()(function)
    if current is not None and isinstance(owner, Variable) and name in ("backward", "register_hook"):
        raise NeedsAutograd(f"A program cannot hold a call of {name}().")
    if name == "to_variable" and module.startswith("paddle.") and not mode.is_capturing():
        return _constant
    if isinstance(owner, list) and name == "pop":
        return functools.partial(builtins.pop, owner)
    if isinstance(function, functools.partial):
        return functools.partial(callee(function.func), *function.args, **function.keywords)
    if isinstance(function, types.MethodType):
        return types.MethodType(callee(function.__func__), owner)
    if isinstance(function, types.FunctionType):
        return _converted(function)
    call = inspect.getattr_static(type(function), "__call__", None)
    return types.MethodType(callee(call), function) if isinstance(call, types.FunctionType) else function


def _constant(value: Any, name: str | None = None, zero_copy: bool | None = None, dtype: Any = None) -> Tensor:
    """`to_variable`, in a rewritten function that is called in static mode."""
    return value if isinstance(value, Tensor) else paddle.to_tensor(np.atleast_1d(value), dtype)


def _value_of(variable: Variable, *index: int) -> Tensor:
    """In a program, a tensor stands for its own value."""
    return variable if not index else variable.flatten()[index[0]] if len(index) == 1 else variable[index]


def _converted(function: types.FunctionType) -> Callable[..., Any]:
    module = str(function.__globals__.get("__name__"))
    if not sources.is_library(module):
        if (current := session.current()) is not None and not sources.is_rewritten(function.__code__):
            current.snapshot.add(function)
        return sources.rewritten(function, sys.modules[__name__])
    wrapped = getattr(function, "__wrapped__", None)
    wraps_users = wrapped is not None and not sources.is_library(getattr(wrapped, "__module__", "paddle"))
    if wraps_users or module.startswith(("paddle.nn.layer", "paddle.distributed.parallel")):  # They call users' code.
        return sources.rewritten(function, sys.modules[__name__], calls_only=True)
    takes_arrays = module.startswith("paddle.") and not module.startswith("paddle.jit")
    return functools.partial(_with_arrays, function) if takes_arrays else function


def _with_arrays(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    def passed(value: Any) -> Any:
        return lists.as_array(value) if lists.is_dynamic(value) else value

    return function(*map(passed, args), **{key: passed(value) for key, value in keywords.items()})


def attribute(thing: Any, name: str) -> Any:
    if isinstance(thing, Tensor) and name == "grad":
        session.require_whole_graph("It reads a gradient.")
    elif isinstance(thing, Variable) and thing.type is Kind.LOD_TENSOR:
        if name == "shape":
            return builtins.shape_of(thing)
        if name == "size" and -1 not in thing.shape:
            return size_of(thing)
    elif isinstance(found := getattr(type(thing), name, None), property) and found.fget is not None:
        return getattr(thing, name) if sources.is_library(found.fget.__module__) else callee(found.fget)(thing)
    return getattr(thing, name)


def indexed(thing: Any) -> Any:
    """What to subscript in place of `thing`."""
    is_sequence = type(thing) in (list, tuple, TensorShape, builtins.RuntimeShape)
    return builtins.Indexed(thing) if is_sequence and mode.is_static() else thing


def asserted(test: Any) -> bool:
    holds = truth(test)
    if not isinstance(holds, bool):
        Assert(holds)
    return holds is not False
