"""Ops that leave the program: printing, assertions, and calls of Python functions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import torch

from paddlewheel.core import dtypes, forking, places
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet
from paddlewheel.core.nests import as_list
from paddlewheel.dispatch import op
from paddlewheel.schema import IO, VIEW, Legacy, Pir
from paddlewheel.schema.spelling import Attrs
from paddlewheel.values.convert import from_numpy
from paddlewheel.values.handles import LoDTensor, handle_of
from paddlewheel.values.nested import AnyValue, Ragged, Rows, TensorArray, split_lod


class Quota(int):
    """The `first_n` of one print operation, which also counts how often that has run."""

    used = 0

    def take(self) -> bool:
        self.used += 1
        return self <= 0 or self.used <= self


def _fields(value: Any, summarize: int) -> dict[str, str]:
    data, lod = split_lod(value.data if isinstance(value, Rows) else value)
    items = data.detach().reshape(-1)[: summarize if summarize >= 0 else None].tolist()
    return {
        "lod": "{" + "".join("{" + ", ".join(map(str, level)) + "}" for level in lod) + "}",
        "place": str(places.place_of(data.device)),
        "shape": str(list(data.shape)),
        "layout": "NCHW",
        "dtype": dtypes.FROM_TORCH[data.dtype].label,
        "data": "[" + " ".join(f"{item:g}" if data.is_floating_point() else str(item + 0) for item in items) + "]",
    }


def _report(value: Any, name: str, message: str, summarize: int, hidden: Collection[str] = ()) -> str:
    if isinstance(value, TensorArray):
        written = ((f"{name}[{index}]", item) for index, item in enumerate(value) if item is not None)
        return "\n".join(_report(item, label, message, summarize, hidden) for label, item in written)
    fields = {"message": message, **({} if value is None else _fields(value, summarize))}
    lines = [f"  - {key}: {text}" for key, text in fields.items() if text and key not in hidden]
    return "\n".join(lines if "name" in hidden else [f"Variable: {name}".rstrip(), *lines])


def _count_runs(attrs: Attrs) -> None:
    if not isinstance(attrs.get("first_n"), Quota):
        attrs["first_n"] = Quota(attrs.get("first_n", -1))


def _for_gradient(attrs: Attrs) -> Attrs:
    name = attrs.get("tensor_name")
    changes = {"first_n": Quota(attrs.get("first_n", -1)), "tensor_name": f"{name}@GRAD" if name else ""}
    return {**attrs, **changes, "is_forward": False}


@op(
    name="print",
    legacy=Legacy("print", x="In", read=_count_runs),
    pir=Pir(ignores="tensor_name"),
    infer=lambda x: x,
    aliasing=VIEW,
    effects=IO,
    mirror=_for_gradient,
)
def print_(
    x: AnyValue,
    *,
    first_n: int = Quota(-1),
    message: str = "",
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "BOTH",
    is_forward: bool = True,
    tensor_name: str = "",
) -> AnyValue:
    switches = (print_tensor_name, print_tensor_type, print_tensor_shape, print_tensor_layout, print_tensor_lod)
    hidden = [key for key, on in zip(("name", "dtype", "shape", "layout", "lod"), switches, strict=True) if not on]

    def show(name: str, value: Any) -> None:
        print(_report(value, name, message, summarize, hidden), flush=True)

    if not (first_n.take() if isinstance(first_n, Quota) else True):
        return x
    if print_phase in ("BOTH", "FORWARD" if is_forward else "BACKWARD"):
        show(tensor_name, x)
    data, lod = split_lod(x)
    if not (is_forward and print_phase != "FORWARD" and isinstance(data, torch.Tensor) and data.requires_grad):
        return x
    # Under a tape, as in a loop's body, there is no second operation to print the gradient.
    watched = data.view_as(data)
    watched.register_hook(functools.partial(show, f"{tensor_name}@GRAD"))
    return Ragged(watched, lod) if lod else watched


print_.onnx(lambda g, x: x, ignores=" ".join(print_.attributes))


@op(name="assert", legacy="assert", pir=Pir(wide="summarize"), effects=IO, differentiable=False)
def assert_(cond: torch.Tensor, data: list[AnyValue], *, summarize: int = -1) -> None:
    if cond.numel() != 1:
        raise InvalidArgument(f"The condition must have one element, but its shape is {list(cond.shape)}.")
    if not cond.item():
        shown = (_report(value, f"data[{index}]", "", summarize) for index, value in enumerate(data))
        raise InvalidArgument("\n".join(["The asserted condition is false.", *shown]))


assert_.onnx(lambda g, cond, data: (), ignores="summarize")


class Callback(int):
    """The functions of a `py_func`. Files hold only a number in their place, as Paddle's do.

    `skipped` has the positions, among the inputs and then the results, that `backward` is not given.
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any] | None
    skipped: Collection[int]
    results: int


def _call(function: Callable[..., Any], values: list[Any], count: int) -> list[Any]:
    def handle(value: Any) -> Any:
        data, lod = split_lod(value)
        return None if data is None else handle_of(Ragged(data.detach(), lod))

    with forking.allowed():
        returned = function(*map(handle, values))
    items = as_list(returned)
    if count and len(items) != count:
        raise InvalidArgument(f"{function!r} must return {count} values, but returned {len(items)}.")
    return [
        item if item is None else item.read() if isinstance(item, LoDTensor) else from_numpy(np.array(item))
        for item in items[:count]
    ]


class _WithBackward(torch.autograd.Function):  # type: ignore[misc]
    """Joins results that have been computed to their inputs."""

    @staticmethod
    def forward(context: Any, callback: Callback, values: list[Any], *inputs: torch.Tensor) -> Any:
        context.callback, context.values, context.count = callback, values, len(inputs)
        return tuple(split_lod(value)[0].detach() for value in values[len(inputs) :])

    @staticmethod
    def backward(context: Any, *grads: torch.Tensor) -> Any:
        callback = context.callback
        given = [value for position, value in enumerate(context.values) if position not in callback.skipped]
        found = (split_lod(grad)[0] for grad in _call(callback.backward, [*given, *grads], context.count))
        inputs = (split_lod(value)[0] for value in context.values)
        return None, None, *(g if g is None else g.to(x).reshape(x.shape) for g, x in zip(found, inputs, strict=False))


@op(
    legacy=Legacy("py_func", callback="forward_callable_id", hints="backward_callable_id backward_skip_vars"),
    infer=lambda x: [],
    aliasing=VIEW,
    effects=IO,
    lod=False,
)
def py_func(x: list[AnyValue], *, callback: int) -> list[AnyValue]:
    """The results keep the shapes and types that their variables were declared with."""
    if not isinstance(callback, Callback):
        raise PreconditionNotMet("A py_func operation cannot run from a file, which does not hold its function.")
    results = _call(callback.forward, x, callback.results)
    inputs = [split_lod(value)[0] for value in x]
    if callback.backward is None or not any(each.requires_grad for each in inputs):
        return results
    joined = zip(_WithBackward.apply(callback, [*x, *results], *inputs), results, strict=True)
    return [Ragged(data, old.lod) if isinstance(old, Ragged) else data for data, old in joined]
