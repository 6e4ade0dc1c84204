"""`x[index]` and `x[index] = value`, from ops that Paddle's programs have.

Integers, slices, `None` and `...` are applied first. Index tensors, lists and masks then act on the result,
as in NumPy.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from paddle._core import dialect
from paddle._core.dialect import scalar
from paddle.tensor._operands import cast, from_array, tensor_argument
from paddle.tensor.creation import to_tensor
from paddle.tensor.inplace import update
from paddlewheel.control.arrays import is_array
from paddlewheel.core import dtypes, nests
from paddlewheel.core.errors import InvalidArgument, OutOfRange, WrongType
from paddlewheel.dispatch import beside, mode
from paddlewheel.ir import Variable
from paddlewheel.ops.control import flow
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.indexing import gathering, slicing
from paddlewheel.ops.shape import joining, layout, repeating
from paddlewheel.values import subscripts
from paddlewheel.values.tensor import Tensor


class BadIndex(InvalidArgument, IndexError, TypeError):
    """Something that cannot be an index."""


def known_flags(count: int, *lists: Any) -> list[int]:
    """Paddle's `infer_flags`: for each sliced axis, 1 if its bounds are numbers and -1 otherwise."""
    if any(isinstance(each, Tensor) for each in lists):
        return [-1] * count
    return [-1 if any(isinstance(bound, Tensor) for bound in row) else 1 for row in zip(*lists, strict=False)]


@dataclass
class _Plan:
    """An index taken apart. `arrays` are keyed by their first axis in the result of the regular part."""

    axes: list[int] = field(default_factory=list)
    starts: list[Any] = field(default_factory=list)
    ends: list[Any] = field(default_factory=list)
    steps: list[Any] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)
    new_axes: list[int] = field(default_factory=list)  # Counted in the result.
    none_items: list[int] = field(default_factory=list)  # Counted in the index.
    arrays: dict[int, Tensor] = field(default_factory=dict)

    def cut(self, axis: int, start: Any, end: Any, step: Any) -> None:
        for column, value in zip(
            (self.axes, self.starts, self.ends, self.steps), (axis, start, end, step), strict=True
        ):
            column.append(value)


def _is_single(x: Tensor, item: Tensor) -> bool:
    """Before there were 0-d tensors, one of shape [1] stood for an integer."""
    return item.dtype.is_integer and (not item.ndim or (list(item.shape) == [1] and not dialect.of(x).zero_d))


def _normalized(x: Tensor, item: Any) -> Any:
    if item is None or item is Ellipsis or isinstance(item, slice) or type(item) is int:
        return item
    if isinstance(item, np.integer | int) and not isinstance(item, bool):
        return int(item)
    if isinstance(item, list | tuple) and any(isinstance(leaf, Tensor) for leaf in nests.flatten(item)):
        item = to_tensor(item, place=x.place)
    elif isinstance(item, list | tuple | range | np.ndarray | bool | np.bool_):
        array = np.asarray(item)
        item = from_array(x, array if array.size else array.astype("int64"))
    if not isinstance(item, Tensor) or item.dtype.is_inexact:
        shown = f"a tensor of {item.dtype.label}" if isinstance(item, Tensor) else repr(item)
        raise BadIndex(f"An index can hold integers, slices, None, ..., and integer or bool arrays, but not {shown}.")
    return beside.integer(item) if _is_single(x, item) else item


def _width(item: Any) -> int:
    """How many axes of the tensor this item of an index stands for."""
    if item is None or item is Ellipsis:
        return 0
    return item.ndim if isinstance(item, Tensor) and item.dtype is dtypes.bool_ else 1


def _bound(value: Any) -> Any:
    if value is None or isinstance(value := beside.integer(value), Tensor):
        return value
    if not hasattr(value, "__index__"):
        raise BadIndex(f"The bounds and the step of a slice must be integers, but one is {value!r}.")
    return max(-slicing.LAST, min(int(value), slicing.LAST))


def backward_end(x: Tensor, end: Any) -> Any:
    """The end of a slice with a negative step. To the ops and up to 2.6, -1 is open; since then it is the last item."""
    if end is None or dialect.of(x).minus_one_is_open:
        return end
    if isinstance(end := beside.integer(end), Tensor):
        return end + cast(end == -1, end.dtype) * slicing.LAST
    return slicing.LAST if end == -1 else end


def _add_slice(plan: _Plan, x: Tensor, axis: int, size: int, item: slice) -> None:
    start, end, step = map(_bound, (item.start, item.stop, 1 if item.step is None else item.step))
    if not isinstance(step, int):
        forward = cast(step > 0, step.dtype)
        start = (1 - forward) * slicing.LAST if start is None else start
        end = forward * (slicing.LAST - 1) + (forward - 1) if end is None else end
    elif step > 0:
        if start is None and end is None and step == 1:
            return
        start, end = 0 if start is None else start, slicing.LAST if end is None else end
    else:
        if isinstance(end, int) and end != -1 and 0 <= size < -end:
            end = 0 if dialect.of(x).slices_stop_short else None
        else:
            end = backward_end(x, end)
        start, end = slicing.LAST if start is None else start, -1 if end is None else end
    plan.cut(axis, start, end, step)


def _planned(x: Tensor, index: Any) -> _Plan:
    if isinstance(index, list) and any(item is None or item is Ellipsis or isinstance(item, slice) for item in index):
        index = tuple(index)
    items = [_normalized(x, item) for item in (index if isinstance(index, tuple) else [index])]
    rest, gaps = x.ndim - sum(map(_width, items)), [place for place, item in enumerate(items) if item is Ellipsis]
    if rest < 0:
        raise OutOfRange(f"The index names {x.ndim - rest} axes, but the tensor's shape is {list(x.shape)}.")
    if len(gaps) > 1:
        raise BadIndex("An index can hold only one `...`.")
    if gaps:
        items[gaps[0] : gaps[0] + 1] = [slice(None)] * rest
    plan, axis = _Plan(), 0
    for item in items:
        in_result = axis - len(plan.dropped) + len(plan.new_axes)
        if isinstance(item, slice):
            _add_slice(plan, x, axis, (x.shape or [-1] * x.ndim)[axis], item)  # As 1.8, some variables show no shape.
        elif type(item) is int or (item is not None and _is_single(x, item)):
            plan.cut(axis, item, slicing.LAST if type(item) is int and item == -1 else item + 1, 1)
            plan.dropped.append(axis)
        elif _width(item):
            plan.arrays[in_result] = item
        else:
            plan.new_axes.append(in_result)
            plan.none_items.append(axis + len(plan.none_items))
            if item is not None:  # A single bool is a mask for a new axis.
                plan.arrays[in_result] = layout.reshape(item, shape=[1])
        axis += _width(item)
    return plan


def is_reversed_view(x: Tensor, steps: Any) -> bool:
    is_eager = isinstance(x, Tensor) and not isinstance(x, Variable) and not mode.is_static()
    return dialect.current.strides and is_eager and any(step < 0 for step in steps)


def _regular_part(x: Tensor, plan: _Plan) -> Tensor:
    if plan.axes:
        flags = known_flags(len(plan.axes), plan.starts, plan.ends, plan.steps)
        bounds = {"axes": plan.axes, "starts": plan.starts, "ends": plan.ends, "infer_flags": flags}
        if all(type(step) is int and step == 1 for step in plan.steps):
            x = slicing.slice(x, **bounds, decrease_axis=plan.dropped)
        elif not plan.arrays and is_reversed_view(x, plan.steps):
            x = slicing.strided_view(x, plan.axes, plan.starts, plan.ends, plan.steps, plan.dropped)
        else:
            x = slicing.strided_slice(x, **bounds, strides=plan.steps, decrease_axis=plan.dropped)
    return layout.unsqueeze(x, axes=plan.new_axes) if plan.new_axes else x


def _coordinates(part: Tensor, plan: _Plan) -> tuple[list[int], list[Tensor]]:
    """The axes that arrays index, and an integer tensor for each."""
    axes: list[int] = []
    columns: list[Tensor] = []
    for first, array in plan.arrays.items():
        axes.extend(range(first, first + _width(array)))
        if array.dtype is not dtypes.bool_:
            columns.append(cast(array, dtypes.int64))
            continue
        sizes = part.shape[first : first + array.ndim]
        if any(own != size and -1 not in (own, size) for own, size in zip(array.shape, sizes, strict=True)):
            raise OutOfRange(f"A mask of shape {list(array.shape)} cannot index axes of sizes {list(sizes)}.")
        columns.extend(joining.unbind(array.nonzero(), axis=1))
    return axes, columns


def _moved(x: Tensor, order: list[int]) -> Tensor:
    return x if order == sorted(order) else layout.transpose(x, perm=order)


def _leading(axes: list[int], rank: int) -> list[int]:
    return [*axes, *(axis for axis in range(rank) if axis not in axes)]


def _inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _result_order(axes: list[int], index_rank: int, rank: int) -> list[int]:
    """The indices' own axes stay in place if the indexed axes are neighbours, and come first otherwise."""
    before = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    order = list(range(rank))
    return order[index_rank : index_rank + before] + order[:index_rank] + order[index_rank + before :]


def _from_front(column: Tensor, part: Tensor, axis: int) -> Tensor:
    """Paddle's `gather_nd` refuses a negative index."""
    size = part.shape[axis] if part.shape[axis] >= 0 else cast(copies.shape(part)[axis], dtypes.int64)
    return column + cast(column < 0, dtypes.int64) * size


def sharing(x: Tensor) -> Tensor:
    """A new variable for what eager mode gives in the memory of `x`."""
    out = copies.assign(x)
    out.alias_of = x
    return out


def _read(x: Tensor, index: Any) -> Tensor:
    plan = _planned(x, index)
    part = _regular_part(x, plan)
    if not plan.arrays:
        return part
    axes, columns = _coordinates(part, plan)
    if isinstance(part, Variable) and any(array.dtype is not dtypes.bool_ for array in plan.arrays.values()):
        columns = [_from_front(column, part, axis) for axis, column in zip(axes, columns, strict=True)]
    coordinates = joining.stack(repeating.broadcast_tensors(columns) if len(columns) > 1 else columns, axis=-1)
    picked = gathering.gather_nd(_moved(part, _leading(axes, part.ndim)), coordinates)
    return _moved(picked, _result_order(axes, coordinates.ndim - 1, picked.ndim))


def getitem(x: Tensor, index: Any) -> Tensor:
    """From 2.6 on, integers and slices give views. Anything else gives a copy."""
    if dialect.current.zero_d and mode.is_unrecorded(x):
        found = subscripts.read(x, index)
        if found is not None:
            return found
    return scalar(_read(x, index))


def read_variable(x: Variable, index: Any) -> Tensor:
    """`x[index]` in a program, which is always a new variable."""
    with mode.building(x.block.program) if not mode.is_static() else mode.named("slice"):
        if is_array(x):
            return _read_array(x, index)
        part = _read(x, index)
        return scalar(sharing(x) if part is x else part)


def _read_array(array: Variable, index: Any) -> Tensor:
    if not isinstance(index, slice):
        return flow.array_read(array, _array_position(index))
    plan = _Plan()
    _add_slice(plan, array, 0, -1, index)
    return _regular_part(array, plan)


def _array_position(index: Any) -> Tensor:
    if isinstance(index, Tensor):
        return cast(index, dtypes.int64)
    return constants.full(shape=[1], value=index, dtype="int64")


def _put(part: Tensor, plan: _Plan, value: Tensor) -> Tensor:
    axes, columns = _coordinates(part, plan)
    index_rank = max(column.ndim for column in columns)
    rank = part.ndim - len(axes) + index_rank
    order = _inverse(_result_order(axes, index_rank, rank))
    if order != sorted(order):
        if value.ndim > rank:
            value = layout.squeeze(value, axes=list(range(value.ndim - rank)))
        value = _moved(layout.unsqueeze(value, axes=[0] * (rank - value.ndim)) if value.ndim < rank else value, order)
    leading = _leading(axes, part.ndim)
    return _moved(gathering.index_put(_moved(part, leading), columns, value), _inverse(leading))


def _as_value(x: Tensor, value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return cast(value, x.dtype)
    if any(isinstance(leaf, Tensor) for leaf in nests.flatten(value)):
        return to_tensor(value, x.dtype, x.place)
    if not isinstance(value, int | float | complex | list | tuple | np.ndarray | np.generic):
        raise WrongType(f"Only a tensor, an array, a list or a number can be assigned, but got {type(value).__name__}.")
    if isinstance(value, int | float | complex) and isinstance(x, Variable):
        return constants.full(shape=[1], value=value, dtype=x.dtype)
    return from_array(x, np.asarray(value), x.dtype)


def replaced(x: Tensor, index: Any, value: Any) -> Tensor:
    """A new tensor that is `x` after `x[index] = value`."""
    plan, value = _planned(tensor_argument(x), index), _as_value(x, value)
    if plan.arrays:
        value = _put(_regular_part(x, plan), plan, value)
        if not plan.axes and not plan.new_axes:
            return value
    bounds = {"axes": plan.axes, "starts": plan.starts, "ends": plan.ends, "steps": plan.steps}
    return slicing.set_value(x, value, **bounds, decrease_axes=plan.dropped, none_axes=plan.none_items, dtype=x.dtype)


def setitem(x: Tensor, index: Any, value: Any) -> Tensor:
    """`x[index] = value` as a function. A program gets a new variable, and an eager tensor is changed and returned."""
    if isinstance(tensor_argument(x), Variable) or mode.is_static():
        return replaced(x, index, value)
    assign_item(x, index, value)
    return x


def assign_item(x: Tensor, index: Any, value: Any) -> None:
    if mode.is_static() or not subscripts.write(x, index, value):
        write_by_ops(x, index, value)


def write_by_ops(x: Tensor, index: Any, value: Any) -> None:
    """`x[index] = value` without the shortcut, as a program needs it."""
    if is_array(x):
        flow.array_write(value, _array_position(index), x, out=x)
    else:
        update(x, lambda x: replaced(x, index, value), "item assignment")
