"""Making a layer function of an op's type, and the decorators that files of custom layers use."""

from __future__ import annotations

import re
import string
from collections.abc import Callable
from typing import Any

from paddle._core.fluid_calls import layer
from paddle._core.public import Function
from paddle.utils import decorators
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.op_types import activated, call
from paddlewheel.schema import registry
from paddlewheel.values.tensor import Tensor


def generate_layer_fn(op_type: str) -> Callable[..., Tensor]:
    """A function whose inputs are the op's slots in snake case, and whose other keywords are its attributes."""
    op, spelling = registry.lookup(op_type)
    slots = {
        re.sub(r"(?<=.)([A-Z])", r"_\1", slot).lower(): slot for slot in map(spelling.slot, (p.name for p in op.inputs))
    }

    def function(*args: Any, name: str | None = None, act: str | None = None, **keywords: Any) -> Tensor:
        given = {**dict(zip(slots, args, strict=False)), **keywords}
        inputs = {slot: given.pop(key, None) for key, slot in slots.items()}
        with mode.named(op_type, name):
            return activated(call(op_type, inputs, given)[spelling.out[0]], act)

    function.__name__ = op_type
    return layer(function)


generate_activation_fn = generate_layer_fn


def _description(op_type: str) -> str:
    op = registry.find(op_type)
    return (op and op.__doc__) or f"The {op_type} operator."


def templatedoc(op_type: str | None = None) -> Callable[[Function], Function]:
    """Fill `${comment}` in a function's docstring with the description of that op, or of the one named like it."""

    def decorate(function: Function) -> Function:
        comment = _description(op_type or function.__name__)
        function.__doc__ = string.Template(function.__doc__ or "").safe_substitute(comment=comment)
        return function

    return decorate


def autodoc(comment: str = "") -> Callable[[Function], Function]:
    """Give a function the description of the op that is named like it, followed by `comment`."""

    def decorate(function: Function) -> Function:
        function.__doc__ = _description(function.__name__) + comment
        return function

    return decorate


def deprecated(func_or_class: Function) -> Function:
    """Warn whenever it is called."""
    return decorators.deprecated(level=1)(func_or_class)
