"""The `op` decorator, and the way from a call to a kernel or a program."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch

from paddlewheel.core import places
from paddlewheel.core.errors import NotATensor, WrongType
from paddlewheel.dispatch import building, eager
from paddlewheel.dispatch.mode import BY_TYPE, THREAD, is_static
from paddlewheel.ir import Variable
from paddlewheel.ir.binding import flatten, map_operand, only_named
from paddlewheel.schema import RANDOM, Op, registry
from paddlewheel.schema.op import Aliasing, Form, Port
from paddlewheel.values.convert import from_data
from paddlewheel.values.tensor import Tensor, wrap

Function = TypeVar("Function", bound=Callable[..., Any])


class CallableOp(Op):
    """An op that takes `Tensor`s or `Variable`s where its kernel takes PyTorch's tensors.

    Every op also takes `name`, the start of its results' names in a program, and `out`, existing tensors or variables
    to hold its results.

    An eager result that is no view is made contiguous.
    """

    def __init__(self, kernel: Callable[..., Any], **settings: Any) -> None:
        super().__init__(kernel, **settings)
        # The same as calling the op, but a plain function, which Python enters much faster. The hottest callers use it.
        self.entry: Callable[..., Any] = self.__call__

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        # The first call compiles an entry point with the kernel's own arity, and makes it this object's `__call__`.
        self.entry = eager.entry_of(self, self._detour)
        self.__class__ = type(CallableOp.__name__, (CallableOp,), {"__call__": staticmethod(self.entry)})
        return self.entry(*args, **keywords)

    def set_aliasing(self, aliasing: Aliasing) -> None:
        """Declare otherwise whether the result is a view. The entry depends on that, so it is made again."""
        self.aliasing, self.__class__ = aliasing, CallableOp
        self.entry = self.__call__

    def _detour(self, args: tuple[Any, ...], attrs: dict[str, Any]) -> Any:
        """A call that the entry cannot serve at once: it has variables, arrays, mistakes, `out` or interceptors."""
        name, out = attrs.pop("name"), attrs.pop("out")
        if not isinstance(out, Tensor | list | tuple | None):
            raise NotATensor(f"`out` of {self.name} must be a tensor, but got {type(out).__name__}.")
        inputs = {port.name: self._operand(port, value) for port, value in zip(self.inputs, args, strict=True)}
        proceed: Callable[..., Any] = functools.partial(_perform, name=name, out=out)
        for interceptor in filter(None, (THREAD.follower, *THREAD.interceptors)):
            proceed = functools.partial(interceptor, proceed)
        return proceed(self, inputs, attrs)

    def _operand(self, port: Port, value: Any) -> Any:
        if port.many and value is not None:
            if not isinstance(value, list | tuple):
                kind = type(value).__name__
                raise WrongType(f"`{port.name}` of {self.name} must be a list of tensors, but got {kind}.")
            return [self._tensor(port, item) for item in value]
        return None if value is None and port.optional else self._tensor(port, value)

    def _tensor(self, port: Port, value: Any) -> Any:
        if isinstance(value, Tensor) or (port.form is Form.WHOLE and not is_static()):
            return value
        if hasattr(value, "__array_interface__") and not is_static():
            return wrap(from_data(value, None, places.device()))
        raise NotATensor(f"`{port.name}` of {self.name} must be a tensor, but got {type(value).__name__}.")

    def overriding_gradient(self, rule: Function) -> Function:
        """Set a gradient that departs from autograd's because Paddle's does. It applies eagerly too.

        The op must have plain tensor inputs and one result. The rule is written as for `gradient`, without `saved`.
        """
        kernel, names = self.kernel, [port.name for port in self.inputs]
        needs = rule.__code__.co_varnames[: rule.__code__.co_argcount]
        defaults = {key: attribute.default for key, attribute in self.attributes.items()}

        class Overridden(torch.autograd.Function):  # type: ignore[misc]
            @staticmethod
            def forward(context: Any, attrs: dict[str, Any], *inputs: Any) -> Any:
                out = kernel(*inputs, **attrs)
                known = dict(zip(names, inputs, strict=False), out=out)
                context.shapes = {f"{key}_shape": value.shape for key, value in known.items() if value is not None}
                context.saved = [key for key in needs if key in names or key == "out"]
                context.save_for_backward(*map(known.get, context.saved))
                context.attrs = {**defaults, **attrs}
                return out

            @staticmethod
            def backward(context: Any, out_grad: Any) -> Any:
                wanted = context.needs_input_grad[1:]
                known = dict(
                    zip(context.saved, context.saved_tensors, strict=True), out_grad=out_grad, **context.shapes
                )
                found = rule(*map(known.get, needs), **only_named(rule, {**context.attrs, "wanted": wanted}))
                grads = [*(found if isinstance(found, tuple) else [found]), *[None] * len(wanted)]
                return None, *grads[: len(wanted)]

        def overridden(*inputs: Any, **attrs: Any) -> Any:
            if torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in inputs):
                return Overridden.apply(attrs, *inputs)
            return kernel(*inputs, **attrs)

        self.kernel = overridden
        return self.gradient(rule)


def tensor_argument(x: Any, name: str = "x") -> Tensor:
    if isinstance(x, Tensor):
        return x
    if isinstance(x, np.ndarray) and not is_static():
        return wrap(from_data(x, None, places.device()))
    raise NotATensor(f"`{name}` must be a tensor, but got {type(x).__name__}.")


def _perform(op: Op, inputs: dict[str, Any], attrs: dict[str, Any], name: str | None, out: Any) -> Any:
    variables = [each for each in flatten([*inputs.values(), out]) if isinstance(each, Variable)]
    variable = min(variables, key=lambda each: each.persistable, default=None)
    if is_static() or variable is not None:
        return building.append(op, inputs, attrs, name, out, variable)
    enter = functools.partial(_enter, out=out)
    by_type = BY_TYPE and eager.interceptor_for(map_operand(eager.unwrap, each) for each in inputs.values())
    with THREAD.timers[-1](op.name) if THREAD.timers else contextlib.nullcontext():
        return by_type(enter, op, inputs, attrs) if by_type else enter(op, inputs, attrs)


def _enter(op: Any, inputs: dict[str, Any], attrs: dict[str, Any], out: Any) -> Any:
    attrs = {key: op.coerce(key, value) for key, value in attrs.items()}
    entry = functools.partial(op.entry, **attrs, out=eager.ARRIVED)
    return entry(*inputs.values()) if out is None else eager.into(out, op, inputs, entry)


def op(**settings: Any) -> Callable[[Callable[..., Any]], CallableOp]:
    """Make an op of a kernel, and register it. `Op` describes the settings."""

    def define(kernel: Callable[..., Any]) -> CallableOp:
        defined = CallableOp(kernel, **settings)
        registry.register(defined)
        return defined

    return define


detached_op = functools.partial(op, differentiable=False, lod=False)
"""For an op whose results have neither the gradient nor the LoD of its inputs, such as a count or a detection."""
sampling_op = functools.partial(op, differentiable=False, effects=RANDOM)
"""For an op that draws its results."""
