"""Jacobians and Hessians, whose rows are computed when they are first read."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import paddle
from paddle.autograd.backward_mode import grad
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor

__all__ = ["hessian", "jacobian"]


def gradient_or_zeros(ys: Any, xs: Sequence[Tensor], seeds: Any = None) -> list[Tensor]:
    """The gradient for each of `xs`, itself differentiable."""
    found = grad(ys, xs, seeds, create_graph=True, allow_unused=True)
    return [paddle.zeros_like(x) if each is None else each for each, x in zip(found, xs, strict=True)]


class Jacobian:
    """The derivatives of `ys` for `xs`, of shape [outputs, inputs] after the batch axis if there is one.

    Index it to get a tensor. In arithmetic, and for any attribute of a tensor, it stands for the whole matrix.
    """

    def __init__(self, ys: Tensor, xs: Tensor | Sequence[Tensor], is_batched: bool = False) -> None:
        self._ys, self._lead = ys, int(is_batched)
        self._xs = [xs] if isinstance(xs, Tensor) else list(xs)
        self._rows: dict[int, Tensor] = {}
        outputs, inputs = ys.shape[self._lead :], [x.shape[self._lead :] for x in self._xs]
        self._height = math.prod(outputs)
        # A 0-d output or input adds no axis.
        self._sizes = [self._height] * bool(outputs) + [sum(map(math.prod, inputs))] * (inputs != [[]])
        self._has_rows = bool(outputs)
        self.shape = [*ys.shape[: self._lead], *self._sizes]

    def _flat(self, x: Tensor) -> Tensor:
        return x.reshape([0, -1] if self._lead else [-1])

    def _row(self, number: int) -> Tensor:
        if number not in self._rows:
            parts = gradient_or_zeros(self._flat(self._ys)[..., number], self._xs)
            row = paddle.concat([self._flat(part) for part in parts], -1)
            self._rows[number] = row if len(self._sizes) > self._has_rows else row.squeeze(-1)
        return self._rows[number]

    def __getitem__(self, indexes: Any) -> Tensor:
        index = list(indexes) if isinstance(indexes, tuple) else [indexes]
        if len(index) > len(self.shape) or not all(isinstance(item, int | np.integer | slice) for item in index):
            raise IndexError(f"A Jacobian of shape {self.shape} takes integers and slices, but got {indexes!r}.")
        if not self._has_rows:
            return self._row(0)[tuple(index)]
        index += [slice(None)] * (len(self.shape) - len(index))
        chosen = range(self._height)[index[self._lead]]
        index[self._lead] = 0 if isinstance(chosen, int) else slice(None)
        numbers = [chosen] if isinstance(chosen, int) else chosen
        return paddle.stack([self._row(number) for number in numbers], self._lead)[tuple(index)]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self[()], name)


def _on_whole(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda first, second: function(first[()], second[()] if isinstance(second, Jacobian) else second)


for _name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "eq", "ne", "lt", "le", "gt", "ge"]:
    setattr(Jacobian, f"__{_name}__", _on_whole(getattr(operator, _name)))


class Hessian(Jacobian):
    """The Jacobian of a gradient."""


def _each(kind: type[Jacobian], ys: Any, xs: Any, batch_axis: int | None) -> Any:
    if isinstance(ys, Sequence):
        return tuple(_each(kind, y, xs, batch_axis) for y in ys)
    if isinstance(xs, Sequence):
        return tuple(_each(kind, ys, x, batch_axis) for x in xs)
    lead = int(batch_axis is not None)
    if batch_axis not in (None, 0) or not all(lead <= each.ndim <= lead + 1 for each in (ys, xs)):
        raise InvalidArgument(
            "`batch_axis` must be None or 0, and both tensors may have one more axis, "
            f"but it is {batch_axis} and their shapes are {list(ys.shape)} and {list(xs.shape)}."
        )
    return kind(ys, xs, bool(lead))


def jacobian(ys: Tensor | Sequence[Tensor], xs: Tensor | Sequence[Tensor], batch_axis: int | None = None) -> Any:
    """The `Jacobian` of `ys` for `xs`. Lists give tuples, by output first. With `batch_axis=0` rows are independent."""
    return _each(Jacobian, ys, xs, batch_axis)


def hessian(ys: Tensor, xs: Tensor | Sequence[Tensor], batch_axis: int | None = None) -> Any:
    """The second derivatives of one number, or of one for each row with `batch_axis=0`."""
    if not isinstance(ys, Tensor) or math.prod(ys.shape[batch_axis is not None :]) != 1:
        raise InvalidArgument(f"`ys` must be one number, or one for each row of a batch, but got {ys!r}.")
    slopes = gradient_or_zeros(ys, xs if isinstance(xs, Sequence) else [xs])
    return _each(Hessian, slopes if isinstance(xs, Sequence) else slopes[0], xs, batch_axis)
