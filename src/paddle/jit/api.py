"""The public functions of `paddle.jit`."""

from __future__ import annotations

import functools
import logging
import sys
import types
from collections.abc import Sequence
from typing import Any

from paddle._core import dialect
from paddle.jit.dy2static.program_translator import LOG, ProgramTranslator, StaticFunction, convert_to_static
from paddle.jit.saving import save
from paddle.jit.translated_layer import load
from paddle.nn import Layer
from paddlewheel.capture import sources
from paddlewheel.capture.runtime import LEFT_ALONE
from paddlewheel.core.errors import WrongType, of_type
from paddlewheel.dispatch import beside
from paddlewheel.ir import Variable as Variable  # Scripts import it from here.

__all__ = [
    "enable_to_static", "ignore_module", "load", "not_to_static", "save", "set_code_level", "set_verbosity", "to_static"
]  # fmt: skip


def to_static(
    function: Any = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: Any = None,
    backend: str | None = "CINN" if dialect.INITIAL.names_cinn else None,
    **kwargs: Any,
) -> Any:
    """Run a function, or a layer's `forward`, as a compiled program. Gradients flow through it as before.

    `if`, `while` and `for` on tensors become part of the program. A function that no program can stand for, such as
    one that calls `numpy()`, runs eagerly with one warning; with `full_graph=True` a tensor stands for its value
    there. `input_spec` lets one program serve many shapes. `build_strategy` and `backend` only tune Paddle's own
    compiler, and change nothing.

    >>> double = paddle.jit.to_static(lambda x: x * 2 if x.sum() > 0 else x)
    >>> double(paddle.ones([2])).tolist()
    [2.0, 2.0]
    """
    if unknown := kwargs.keys() - {"full_graph", "property"}:
        raise WrongType(f"to_static takes the keywords full_graph and property, but got {sorted(unknown)}.")
    if function is None:
        return functools.partial(to_static, input_spec=input_spec, **kwargs)
    target = function.forward if isinstance(function, Layer) else function
    if not callable(target):
        raise WrongType(f"to_static takes a function or a layer, but got {type(function).__name__}.")
    if isinstance(target, StaticFunction):
        target, input_spec = target.dygraph_function, target._input_spec if input_spec is None else input_spec
    static = StaticFunction(target, input_spec, bool(kwargs.get("full_graph")), bool(kwargs.get("property")))
    if not isinstance(function, Layer):
        return static
    vars(function)["forward"] = static
    return function


def dygraph_to_static_func(func: Any) -> Any:
    """Rewrite a function so that, called in static mode, its `if`, `while` and `for` on variables become ops."""
    return convert_to_static(func)


def set_dynamic_shape(variable: Any, shape_list: Sequence[int | None]) -> None:
    """Declare the shape of a variable during capture, with -1 for sizes that vary. An eager tensor is left alone."""
    beside.declared(variable, shape_list)


def not_to_static(func: Any = None) -> Any:
    """Mark a function whose source is to be left as it is. Its ops are still captured, but not its control flow."""
    if func is None:
        return not_to_static
    setattr(getattr(func, "__func__", func), LEFT_ALONE, True)
    return func


def ignore_module(modules: Sequence[types.ModuleType]) -> None:
    """Treat every function of these modules as if it were marked `not_to_static`."""
    sources.IGNORED_MODULES.update(module.__name__ for module in modules)


def enable_to_static(enable_to_static_bool: bool) -> None:
    """With False, every decorated function runs eagerly, which is the way to step through one in a debugger."""
    ProgramTranslator().enable(enable_to_static_bool)


def _log(level: int, shown: int, to_stdout: bool) -> None:
    of_type(level, int, "an integer", "level")
    LOG.setLevel(shown if level > 0 else logging.WARNING)
    LOG.handlers[:] = [logging.StreamHandler(sys.stdout if to_stdout else sys.stderr)]


def set_verbosity(level: int = 0, also_to_stdout: bool = False) -> None:
    """Above 0, log each capture with the arguments that it is for."""
    _log(level, logging.INFO, also_to_stdout)


def set_code_level(level: int = 100, also_to_stdout: bool = False) -> None:
    """Above 0, log the rewritten source of each function that is captured."""
    _log(level, logging.DEBUG, also_to_stdout)
