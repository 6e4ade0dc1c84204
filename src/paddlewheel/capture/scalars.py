"""Python numbers and tensors on one footing, for values that a branch or a loop decides."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.building import as_variable, temporary
from paddlewheel.ir import Block, Operation, Variable
from paddlewheel.ops.creation import constants, copies
from paddlewheel.schema import Spec
from paddlewheel.values.tensor import Tensor

CARRIED = "carried"  # What the names of the variables start with that lead out of a branch or round a loop.

_rebinding: weakref.WeakSet[Operation] = weakref.WeakSet()


def is_numeric(value: Any) -> bool:
    return isinstance(value, Tensor | bool | int | float | np.number | np.bool_ | np.ndarray)


def spec_of(value: Any) -> Spec:
    if isinstance(value, Tensor):
        return value.spec if isinstance(value, Variable) else Spec(tuple(value.shape), value.dtype)
    if type(value) is float:
        return Spec((), dtypes.default())
    return Spec(np.shape(value), dtypes.as_dtype(np.asarray(value).dtype))


def as_tensor(value: Any, like: Spec | None = None) -> Variable:
    """A variable with this value, and with the type and the rank of `like`."""
    spec = like or spec_of(value)
    shape = [max(size, 1) for size in spec.shape]
    variable: Variable
    if isinstance(value, np.ndarray):
        variable = constants.assign_value(values=value.astype(spec.dtype.numpy), shape=value.shape, dtype=spec.dtype)
    elif isinstance(value, Tensor):
        variable = as_variable(value)
    else:
        return as_variable(constants.full(shape=shape, value=value, dtype=spec.dtype))
    if variable.type is not dtypes.Kind.LOD_TENSOR:
        return variable
    if variable.dtype is not spec.dtype:
        variable = copies.cast(variable, dtype=spec.dtype, source=variable.dtype)
    return variable.reshape(shape) if variable.ndim < spec.ndim and variable.spec.numel == 1 else variable


def as_condition(value: Tensor) -> Variable:
    """A number is true unless it is 0, but a tensor only if it is above 0."""
    if value.dtype is not dtypes.bool_ and not is_number(value):
        value = as_tensor(value) > 0
    return as_tensor(value, Spec(spec_of(value).shape, dtypes.bool_))


def as_number(value: Tensor, dtype: dtypes.DTypeLike) -> Variable:
    """A variable that stands for a tensor's value as Python or NumPy would hold it."""
    source = as_tensor(value)
    number: Variable = copies.cast(source, dtype=dtypes.as_dtype(dtype), source=source.dtype)
    number.is_number = True
    return number


def declare(spec: Spec, block: Block | None = None) -> Variable:
    """A variable that nothing writes yet."""
    with mode.named(CARRIED):
        variable = temporary(block or mode.current_block())
    variable.set_spec(spec)
    return variable


def store(value: Variable, target: Variable) -> None:
    """Make `target` another name for `value`, leaving its declaration as it is."""
    _rebinding.add(mode.current_block().add("assign", {"X": [value.name]}, {"Out": [target.name]}, {}))


def rebinds(operation: Operation) -> bool:
    """Whether an operation stands for Python's `=`, which writes to no memory."""
    return operation in _rebinding


def is_number(value: Any) -> bool:
    """Whether eager mode would have a Python number here."""
    return value.is_number if isinstance(value, Variable) else isinstance(value, int | float | np.generic)


def is_literal(value: Any) -> bool:
    """Whether a variable is one that an operator makes of a plain number, as for the 2 in `size % 2`."""
    maker = value.op if isinstance(value, Variable) and not value.is_number and value.spec.numel == 1 else None
    if maker is not None and maker.type == "cast":
        return is_literal(maker.block.var_recursive(next(maker.reads())))
    return maker is not None and maker.type == "fill_constant" and not any(maker.reads())
