"""Lists whose length is decided at run time.

Such a list stays the same Python object, so every name for it still works. Its first item is a `Head`, which stands
for the items of a tensor array; what is appended comes after that, as usual.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from paddlewheel.capture.errors import CaptureError
from paddlewheel.capture.scalars import as_tensor, declare, is_number, is_numeric, spec_of, store
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.ir import Variable
from paddlewheel.ops.control import flow
from paddlewheel.schema import UNKNOWN, Spec
from paddlewheel.values.tensor import Tensor

_INDEX = Spec((1,), dtypes.int64)


@dataclasses.dataclass(frozen=True, eq=False)
class Head:
    array: Variable

    def __repr__(self) -> str:
        return "<items appended in a branch or loop on a tensor>"


def is_dynamic(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and isinstance(value[0], Head)


def holds_numbers(items: Sequence[Any]) -> bool:
    return all(is_number(each.array if isinstance(each, Head) else each) for each in items)


def array_spec(*lists: Sequence[Any]) -> Spec | None:
    """The array that could hold any of these lists, or None if their items are not tensors of one rank."""
    specs = []
    for items in lists:
        tail = items[is_dynamic(items) :]
        if not all(map(is_numeric, tail)):
            return None
        specs += [*map(spec_of, tail), *([items[0].array.spec] if is_dynamic(items) else [])]
    if len({spec.ndim for spec in specs}) != 1:
        return None
    columns = zip(*(spec.shape for spec in specs), strict=True)
    shape = tuple(sizes[0] if len(set(sizes)) == 1 else UNKNOWN for sizes in columns)
    dtype = specs[0].dtype
    for spec in specs:
        dtype = dtypes.promote(dtype, spec.dtype)
    return Spec(shape, dtype, 0, Kind.LOD_TENSOR_ARRAY)


def write(array: Variable, index: Any, item: Any) -> None:
    spec = array.spec
    flow.array_write(as_tensor(item, Spec(spec.shape, spec.dtype)), as_tensor(index, _INDEX), array, out=array)
    array.set_spec(spec)


def fill(array: Variable, items: Sequence[Any], is_empty: bool = True) -> None:
    """Make `array` hold the items of a list."""
    if is_dynamic(items):
        if items[0].array is not array:
            store(items[0].array, array)
    elif not is_empty:
        store(declare(array.spec), array)
    for item in items[is_dynamic(items) :]:
        write(array, flow.array_length(array), item)


def as_array(items: Sequence[Any], own: bool = False) -> Variable:
    """The items as a tensor array. With `own`, it is a new one, which may be written."""
    if is_dynamic(items) and len(items) == 1 and not own:
        head: Head = items[0]
        return head.array
    spec = array_spec(items)
    if spec is None:
        raise TypeError("A list that a tensor indexes, or whose length one decides, must hold tensors of one rank.")
    fill(array := declare(spec), items)
    array.is_number = holds_numbers(items)
    return array


def array_if_dynamic(value: Any) -> Any:
    return as_array(value) if is_dynamic(value) else value


def length(items: Sequence[Any]) -> Any:
    if not is_dynamic(items):
        return len(items)
    count = flow.array_length(items[0].array).reshape([])
    count.is_number = True
    return count + (len(items) - 1) if len(items) > 1 else count


def position(items: Sequence[Any], index: Any) -> Any:
    """An index that may count from the end, as one that does not."""
    if isinstance(index, int):
        return index if index >= 0 else length(items) + index
    if not isinstance(index, Tensor):
        raise CaptureError(f"A list whose length depends on a tensor takes a number here, but got {index!r}.")
    index = as_tensor(index, _INDEX)
    return index + (index < 0).astype("int64") * length(items)


def read(items: Sequence[Any], index: Any) -> Any:
    if isinstance(index, int) and -len(items) < index < 0:
        return items[index]
    return flow.array_read(as_array(items), as_tensor(position(items, index), _INDEX))
