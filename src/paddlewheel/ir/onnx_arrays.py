"""Tensor arrays in ONNX. Few runtimes have sequences, so an array is two plain tensors.

Its wire has the elements of all items, one after the other. Its `table` has a row for each item: the number of
elements, the number of axes, and the size of each.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import onnx_opsets
from paddlewheel.ir.onnx_values import OPEN_GRAPH, Edge, Wire
from paddlewheel.schema import Spec

_MOST_AXES = 9  # As in Paddle.


def is_array(value: Edge) -> bool:
    return value.spec.kind is Kind.LOD_TENSOR_ARRAY


def table_of(array: Edge) -> Wire:
    if array.table is None:
        raise Unimplemented("It reads a tensor array that is fed, or that its operation cannot make in ONNX.")
    return array.table


def _array(elements: Wire, table: Wire, spec: Spec) -> Edge:
    array = Edge(elements, spec)
    array.table = table
    return array


def empty(g: Any, spec: Spec) -> Edge:
    """OpenVINO would read an empty constant as a number."""
    return _array(g.full([0], 0, spec.dtype), g.full([0, 2 + _MOST_AXES], 0, dtypes.int64), spec)


def parts(values: Iterable[Edge]) -> list[Edge]:
    """The plain tensors that carry these values into or out of a loop or a branch."""
    wires = (wire for each in values for wire in ([each, table_of(each)] if is_array(each) else [each]))
    return [Edge(each, Spec((), each.dtype)) for each in wires]


def from_parts(wires: Iterable[Wire], like: Iterable[Edge]) -> list[Edge]:
    rest = iter(wires)
    return [
        _array(next(rest), next(rest), each.spec) if is_array(each) else Edge(next(rest), each.spec) for each in like
    ]


def _span(table: Wire, index: Wire) -> tuple[Wire, Wire]:
    end = OPEN_GRAPH.get().CumSum(table[:, 0], 0)[index]
    return end - table[index, 0], end


def _sizes(row: Wire, rank: int) -> Wire:
    """A program declares no axes also where it does not know them."""
    return row[2 : 2 + (rank or row[1])]


def written(g: Any, array: Edge, index: Wire, x: Edge) -> Edge:
    table, shape = table_of(array), g.Shape(x)
    table = g.Concat(table, g.full([(index + 1 - table.size(0)).at_least(0), 2 + _MOST_AXES], 0, dtypes.int64), axis=0)
    (start, end), row = _span(table, index), g.vector([g.Size(x), shape.size(0), shape, *[0] * _MOST_AXES])
    before = array.to(x.dtype)
    elements = g.Concat(before[:start], x.reshape(-1), before[end:], axis=0)
    return _array(
        elements, g.Concat(table[:index], row[None, : 2 + _MOST_AXES], table[index + 1 :], axis=0), array.spec
    )


def item(array: Edge, index: Wire) -> Wire:
    start, end = _span(table := table_of(array), index)
    return array[start:end].shaped(_sizes(table[index], array.ndim))


def joined(g: Any, array: Edge, axis: int, stack: bool) -> Wire:
    table = table_of(array)
    sizes = _sizes(table.max(0), array.ndim)
    if stack and (array.ndim or not axis):
        return array.shaped([table.size(0), sizes]).moved(0, axis, array.ndim + 1)
    if not stack and axis in (0, -array.ndim):
        return array.shaped([table[:, 2].sum(), sizes[1:]])

    def piece(g: Any, index: Wire) -> Wire:
        return g.Unsqueeze(item(array, index), [axis]) if stack else item(array, index)

    first = piece(g, g.scalar(0))
    return g.loop(table.size(0) - 1, lambda g, at, out: [g.Concat(out, piece(g, at + 1), axis=axis)], first)[0]


def as_sequence(g: Any, array: Edge) -> Wire:
    """For an output of the model."""

    onnx_opsets.require(g, 14, "An output that is a tensor array")
    with g.opened():
        count = table_of(array).size(0)
    index, goes_on = (Edge(g.fresh(), Spec((), dtype)) for dtype in (dtypes.int64, dtypes.bool_))
    with type(g)(g).opened() as body:
        longer = body.SequenceInsert(sequence := Edge(g.fresh(), array.spec), item(array, index))
    graph = body.subgraph([index, goes_on, sequence], [goes_on, Edge(longer, array.spec)])
    return g.Loop(count, None, g.SequenceEmpty(dtype=array.dtype), body=graph)
