"""What rewritten code needs of the API, whose answers depend on the release."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

import paddle
from paddle._core import dialect
from paddle.autograd import PyLayer, is_grad_enabled, no_grad
from paddle.static.debugging import Assert, Print
from paddle.tensor.sizes import TensorShape, size_of
from paddlewheel.capture import branches, nests, python_gradients
from paddlewheel.capture.builtins import Host
from paddlewheel.ir import Variable
from paddlewheel.values.tensor import Tensor


class RuntimeShape(TensorShape):
    """A shape in which some sizes are variables."""

    def __eq__(self, other: Any) -> Any:
        if not isinstance(other, list | tuple) or len(self) != len(other):
            return False
        tests = [mine is theirs or mine == theirs for mine, theirs in zip(self, other, strict=True)]
        return functools.reduce(lambda left, right: branches.both(left, lambda: right), tests, True)

    def __ne__(self, other: Any) -> Any:
        return branches.negated(self == other)


def _int_type() -> str:
    return "int64" if dialect.current.captures_int64 else "int32"


def shape_of(x: Variable) -> Any:
    if -1 not in x.shape:
        return TensorShape(x.shape) if dialect.current.torch_sizes else list(x.shape)
    sizes = paddle.shape(x)
    sizes.is_number = True
    return RuntimeShape(size if size >= 0 else sizes[axis] for axis, size in enumerate(x.shape))


def _exported_py_layer(layer: type[PyLayer], /, *args: Any, **keywords: Any) -> Any:
    """The forward computation alone, marked so that a backward pass through it raises once it is loaded."""
    given = [leaf for leaf in nests.leaves([args, keywords]) if isinstance(leaf, Tensor)]
    is_recorded = is_grad_enabled()
    with no_grad():
        result = layer.apply(*args, **keywords)

    def marked(leaf: Any) -> Any:
        if not (is_recorded and given and isinstance(leaf, Tensor) and leaf.dtype.is_inexact):
            return leaf
        copy: Any = paddle.assign(leaf)
        return python_gradients.mark(copy, layer.__name__)

    return nests.map_leaves(marked, result)


def _constant(value: Any, name: str | None = None, zero_copy: bool | None = None, dtype: Any = None) -> Tensor:
    """`to_variable`, in a rewritten function that is called in static mode."""
    return value if isinstance(value, Tensor) else paddle.to_tensor(np.atleast_1d(value), dtype)


Host.sequences, Host.shape_of, Host.size_of = (list, tuple, TensorShape, RuntimeShape), shape_of, size_of
Host.int_type, Host.constant, Host.Print, Host.Assert = _int_type, _constant, Print, Assert
Host.PyLayer, Host.exported_py_layer = PyLayer, _exported_py_layer
