"""Tensor arrays. In eager mode they are Python lists."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddlewheel.core import dtypes, unique_name
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import WrongType
from paddlewheel.dispatch import mode
from paddlewheel.ir import Variable
from paddlewheel.ops.control import flow
from paddlewheel.ops.creation import constants
from paddlewheel.values.tensor import Tensor


def is_array(value: Any) -> bool:
    """Whether this is a program's tensor array."""
    return isinstance(value, Variable) and value.type is Kind.LOD_TENSOR_ARRAY


def checked(array: Any) -> Any:
    if not is_array(array) and (mode.is_static() or not isinstance(array, list)):
        raise WrongType(
            f"`array` must come from create_array or array_write, but got {type(array).__name__}.",
            hint="For a program, make it after paddle.enable_static()." if isinstance(array, list) else None,
        )
    return array


def of(items: Sequence[Tensor], dtype: dtypes.DTypeLike) -> Any:
    if not mode.is_static():
        return list(items)
    name = unique_name.generate("array") + ".out"
    while mode.current_block().find(name) is not None:
        name = unique_name.generate("array") + ".out"
    array = Variable(mode.current_block(), Kind.LOD_TENSOR_ARRAY, name, dtype=dtype)
    for position, item in enumerate(items):
        flow.array_write(item, constants.full(shape=[1], value=position, dtype=dtypes.int64), array, out=array)
    return array


def of_list(items: list[Any]) -> Any:
    """The array that a list stands for. In a program it may hold that array, or its tensors."""
    return items[0] if len(items) == 1 and is_array(items[0]) else of(items, dtypes.default())
