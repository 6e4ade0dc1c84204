"""Loops, branches, counters and tensor arrays, and the op whose gradient is a block of the user's.

A control-flow kernel gets every outer variable that its block reads or writes, and returns those that it writes.
Gradients come from running it under a tape.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from paddlewheel.core import dtypes, places
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument, OutOfRange, Unimplemented
from paddlewheel.dispatch import detached_op, op
from paddlewheel.ir import Block, Edge, Graph, Operation, onnx_arrays as arrays
from paddlewheel.ops.rules import as_axis, same, with_size
from paddlewheel.schema import UNKNOWN, VIEW, Body, Legacy, Onnx, Pir, Previous, Spec, composite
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


@while_.onnx(arrays=True)
def _(g: Graph, x: list[Edge], condition: Edge, *, operation: Operation, sub_block: Block) -> Any:
    block, names, body = operation.block, operation.output("Out"), Graph(g)
    first = [g.read(block, name) for name in names]
    state = [Edge(g.fresh(), each.spec) for each in arrays.parts(first)]
    body.values.update(zip(names, arrays.from_parts(state, first), strict=True))
    inputs = [Edge(g.fresh(), Spec((), dtype)) for dtype in (dtypes.int64, dtypes.bool_)]
    body.add_block(sub_block)
    goes_on = Edge(body.scalar(body.read(block, operation.input("Condition")[0]), dtypes.bool_), Spec((), dtypes.bool_))
    graph = body.subgraph([*inputs, *state], [goes_on, *arrays.parts(body.values[name] for name in names)])
    found = g.Loop(None, g.scalar(condition, dtypes.bool_), *arrays.parts(first), body=graph, outputs=len(state))
    return arrays.from_parts(found, first)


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


Side = Callable[[Graph], Sequence[Edge]]


def _onnx_if(g: Graph, test: Any, then: Side, otherwise: Side) -> list[Edge]:
    sides = {}
    for name, build in (("then_branch", then), ("else_branch", otherwise)):
        with Graph(g).opened() as inner:
            sides[name] = inner.subgraph([], arrays.parts(results := build(inner)))
    count = len(sides["then_branch"].outputs)
    return arrays.from_parts(g.If(test, outputs=count, **sides), results) if count else []


@conditional_block.onnx(arrays=True)
def _(
    g: Graph, inputs: list[Edge], cond: list[Edge], *, operation: Operation, sub_block: Block, is_scalar_condition: bool
) -> Any:
    if not is_scalar_condition:
        raise Unimplemented("It runs if its tensors are not empty, and only a branch on one truth value converts.")

    def results(inner: Graph) -> list[Edge]:
        return [inner.read(operation.block, name) for name in operation.output("Out")]

    def then(inner: Graph) -> list[Edge]:
        inner.add_block(sub_block)
        return results(inner)

    return _onnx_if(g, g.scalar(cond[0], dtypes.bool_), then, results)


@op(legacy="select_input", aliasing=VIEW, lod=False)
def select_input(x: list[AnyValue], mask: torch.Tensor) -> AnyValue:
    return x[int(mask.item())]


@select_input.infer
def _(x: list[Spec], mask: Spec) -> Spec:
    widest = max(reversed(x), key=lambda spec: spec.ndim)
    columns = zip(*(spec.shape for spec in x if spec.ndim == widest.ndim), strict=True)
    shape = tuple(column[0] if len(set(column)) == 1 else UNKNOWN for column in columns)
    return Spec(shape, widest.dtype, widest.lod_level, widest.kind)


@select_input.onnx(arrays=True)
def _(g: Graph, x: list[Edge], mask: Edge) -> Any:
    chosen = x[0]
    for index, other in enumerate(x[1:], 1):
        test = g.Equal(g.scalar(mask), g.scalar(index))
        chosen = _onnx_if(g, test, lambda _: [other], lambda _: [chosen])[0]  # noqa: B023
    return chosen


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


array_write.onnx(lambda g, x, i, array: arrays.written(g, array, g.scalar(i), x), arrays=True)


@op(
    legacy=Legacy("read_from_array", array="X", named="array_read"),
    pir=True,
    onnx=Onnx(lambda g, array, i: arrays.item(array, g.scalar(i)), arrays=True),
    infer=lambda array, i: Spec(array.shape, array.dtype, array.lod_level),
    aliasing=VIEW,
    lod=False,
)
def array_read(array: TensorArray, i: torch.Tensor) -> AnyValue:
    index = _position(i)
    if not -len(array) <= index < len(array) or array[index] is None:
        raise OutOfRange(f"Nothing has been written at index {index} of a tensor array of length {len(array)}.")
    return array[index]


@detached_op(
    legacy=Legacy("lod_array_length", array="X", named="array_length"),
    pir=True,
    onnx=Onnx(lambda g, array: g.Shape(arrays.table_of(array), end=1), arrays=True),
    infer=lambda array: Spec((1,), dtypes.int64),
)
def array_length(array: TensorArray) -> torch.Tensor:
    return torch.tensor([len(array)], device=places.device())


@op(legacy="increment", pir=Pir(step="value"), onnx=lambda g, x, *, step: g.Add(x, g.number(step, x)), infer=same)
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


array_to_tensor.onnx(lambda g, x, *, axis, use_stack: arrays.joined(g, x, axis, use_stack), arrays=True)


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


pylayer.onnx(lambda g, captured, inputs, values: values, ignores="sub_block")
composite("slice_array_dense")(lambda b, array, start: b.call("read_from_array", array, b.cast(start, dtypes.int64)))
composite("select_input")(lambda b, mask, *choices: b.call("select_input", list(choices), mask))
