"""Loops, branches, counters and tensor arrays, and the op whose gradient is a block of the user's.

A control-flow kernel gets every outer variable that its block reads or writes, and returns those that it writes.
Gradients come from running it under a tape.
"""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.core import dtypes, places
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument, OutOfRange
from paddlewheel.dispatch import op
from paddlewheel.ops.rules import as_axis, same, with_size
from paddlewheel.schema import UNKNOWN, VIEW, Body, Legacy, Pir, Previous, Spec
from paddlewheel.schema.pir import composite
from paddlewheel.values.nested import AnyValue, TensorArray, split_lod


def _holds(condition: Any) -> bool:
    data = split_lod(condition)[0]
    if data.numel() != 1:
        raise InvalidArgument(f"A condition must have one element, but its shape is {list(data.shape)}.")
    return bool(data.item())


@op(name="while", legacy=Legacy("while", unused=["StepScopes"]), aliasing=VIEW, lod=False)
def while_(x: list[AnyValue], condition: torch.Tensor, *, sub_block: Body) -> list[AnyValue]:
    values, run = list(x), sub_block.run
    carried = [sub_block.inputs.index(name) for name in sub_block.outputs]
    steering = sub_block.inputs.index(sub_block.slots["Condition"][0])
    while _holds(values[steering]):
        for position, value in zip(carried, run(*values), strict=True):
            values[position] = value
    return [values[position] for position in carried]


@op(
    name="if",
    legacy=[Legacy("conditional_block", unused=["Scope"]), Legacy("conditional_block_infer", unused=["Scope"])],
    aliasing=VIEW,
    lod=False,
)
def conditional_block(
    input: list[AnyValue], cond: list[torch.Tensor], *, sub_block: Body, is_scalar_condition: bool = False
) -> list[AnyValue]:
    """Run the block if the condition holds or, where it is no scalar, if none of its tensors is empty."""
    if _holds(cond[0]) if is_scalar_condition else all(each.numel() for each in cond):
        return list(sub_block.run(*input))
    return [input[sub_block.inputs.index(name)] for name in sub_block.outputs]


@op(legacy="select_input", aliasing=VIEW, lod=False)
def select_input(x: list[AnyValue], mask: torch.Tensor) -> AnyValue:
    return x[int(mask.item())]


@select_input.infer
def _(x: list[Spec], mask: Spec) -> Spec:
    widest = max(reversed(x), key=lambda spec: spec.ndim)
    columns = zip(*(spec.shape for spec in x if spec.ndim == widest.ndim), strict=True)
    shape = tuple(column[0] if len(set(column)) == 1 else UNKNOWN for column in columns)
    return Spec(shape, widest.dtype, widest.lod_level, widest.kind)


def _position(i: torch.Tensor) -> int:
    if i.numel() != 1:
        raise InvalidArgument(f"The index of a tensor array must have one element, but its shape is {list(i.shape)}.")
    return int(i.item())


@op(
    legacy=Legacy("write_to_array", array=Previous("Out"), named="array_write"),
    pir=Pir("array_write_", operands="array x i"),
    aliasing=VIEW,
    lod=False,
)
def array_write(x: AnyValue, i: torch.Tensor, array: TensorArray) -> TensorArray:
    """Call it with `out=array`. Writing past the end leaves empty places between."""
    index = _position(i)
    if index < 0:
        raise OutOfRange(f"Cannot write at index {index} of a tensor array.")
    return TensorArray((*array[:index], *[None] * (index - len(array)), x, *array[index + 1 :]))


@array_write.infer
def _(x: Spec, i: Spec, array: Spec) -> Spec:
    shape = x.shape
    if array.ndim == x.ndim:
        shape = tuple(new if new == old else UNKNOWN for new, old in zip(x.shape, array.shape, strict=True))
    return Spec(shape, x.dtype, x.lod_level, Kind.LOD_TENSOR_ARRAY)


@op(
    legacy=Legacy("read_from_array", array="X", named="array_read"),
    pir=True,
    infer=lambda array, i: Spec(array.shape, array.dtype, array.lod_level),
    aliasing=VIEW,
    lod=False,
)
def array_read(array: TensorArray, i: torch.Tensor) -> AnyValue:
    index = _position(i)
    if not -len(array) <= index < len(array) or array[index] is None:
        raise OutOfRange(f"Nothing has been written at index {index} of a tensor array of length {len(array)}.")
    return array[index]


@op(
    legacy=Legacy("lod_array_length", array="X", named="array_length"),
    pir=True,
    infer=lambda array: Spec((1,), dtypes.int64),
    differentiable=False,
    lod=False,
)
def array_length(array: TensorArray) -> torch.Tensor:
    return torch.tensor([len(array)], device=places.device())


@op(legacy="increment", pir=Pir(step="value"), infer=same)
def increment(x: torch.Tensor, *, step: float = 1.0) -> torch.Tensor:
    if x.numel() != 1:
        raise InvalidArgument(f"Only a tensor with one element can be incremented, but the shape is {list(x.shape)}.")
    return x + (step if x.is_floating_point() else int(step))


@op(legacy=Legacy("tensor_array_to_tensor", out=["Out", "OutIndex"]), pir=True, lod=False)
def array_to_tensor(x: TensorArray, *, axis: int = 0, use_stack: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
    """Also gives each item's size along `axis`."""
    items = [split_lod(item)[0] for item in x]
    if not items or any(item is None for item in items):
        raise InvalidArgument("A tensor array can only be joined when it is not empty and all its places are written.")
    sizes = [item.shape[axis] if -item.ndim <= axis < item.ndim else 1 for item in items]
    return (torch.stack if use_stack else torch.cat)(items, axis), items[0].new_tensor(sizes, dtype=torch.int32)


@array_to_tensor.infer
def _(x: Spec, *, axis: int, use_stack: bool) -> tuple[Spec, Spec]:
    if use_stack:
        axis = as_axis(axis, x.ndim + 1) if x.ndim else 0
        shape = (*x.shape[:axis], UNKNOWN, *x.shape[axis:])
    else:
        shape = with_size(x.shape, axis, UNKNOWN) if x.ndim else (UNKNOWN,)
    return Spec(shape, x.dtype, 0), Spec((UNKNOWN,), dtypes.int32, 0)


class _ThroughBlock(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, body: Body, captured: list[Any], values: list[torch.Tensor], *inputs: Any) -> Any:
        context.body, context.captured, context.count = body, captured, len(inputs)
        return tuple(value.detach() for value in values)

    @staticmethod
    def backward(context: Any, *grads: torch.Tensor) -> Any:
        found = context.body.run(*context.captured, *grads)[-context.count :]
        wanted = zip(found, context.needs_input_grad[3:], strict=True)
        return None, None, None, *(split_lod(grad)[0] if want else None for grad, want in wanted)


@op(aliasing=VIEW, lod=False)
def pylayer(
    captured: list[AnyValue], inputs: list[torch.Tensor], values: list[torch.Tensor], *, sub_block: Body
) -> list[torch.Tensor]:
    """`values` as they are. The block's last inputs are their gradients, and its last outputs those of `inputs`."""
    return list(_ThroughBlock.apply(sub_block, captured, values, *inputs))


composite("slice_array_dense")(lambda b, array, start: b.call("read_from_array", array, b.cast(start, dtypes.int64)))
composite("select_input")(lambda b, mask, *choices: b.call("select_input", list(choices), mask))
