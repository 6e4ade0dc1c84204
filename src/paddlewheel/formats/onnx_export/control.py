"""ONNX rules for branches, loops and tensor arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats.onnx_export.graph import Edge, Graph, declaration, rule
from paddlewheel.ir import Block, Operation
from paddlewheel.schema import Spec

Side = Callable[[Graph], Sequence[Edge]]


def _if(g: Graph, test: Any, then: Side, otherwise: Side) -> list[str]:
    sides = {}
    for name, build in (("then_branch", then), ("else_branch", otherwise)):
        inner = Graph(g)
        sides[name] = inner.subgraph([], build(inner))
    count = len(sides["then_branch"].output)
    return g.If(test, outputs=count, **sides) if count else []


@rule("if")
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

    return _if(g, g.scalar(cond[0], dtypes.bool_), then, results)


@rule("select_input")
def _(g: Graph, x: list[Edge], mask: Edge) -> Any:
    chosen = x[0]
    for index, other in enumerate(x[1:], 1):
        test = g.Equal(g.scalar(mask), g.scalar(index))
        chosen = Edge(_if(g, test, lambda _: [other], lambda _: [chosen])[0], other.spec)  # noqa: B023
    return chosen


@rule("while")
def _(g: Graph, x: list[Edge], condition: Edge, *, operation: Operation, sub_block: Block) -> Any:
    block, names, body = operation.block, operation.output("Out"), Graph(g)
    first = [g.read(block, name) for name in names]
    body.values.update({name: Edge(g.fresh(), edge.spec) for name, edge in zip(names, first, strict=True)})
    inputs = [declaration(g.fresh(), Spec((), dtype), []) for dtype in (dtypes.int64, dtypes.bool_)]
    inputs += [declaration(body.values[name].name, body.values[name].spec) for name in names]
    body.add_block(sub_block)
    goes_on = Edge(body.scalar(body.read(block, operation.input("Condition")[0]), dtypes.bool_), Spec((), dtypes.bool_))
    graph = body.subgraph(inputs, [goes_on, *(body.values[name] for name in names)])
    return g.Loop(None, g.scalar(condition, dtypes.bool_), *first, body=graph, outputs=len(names))


@rule("array_write")
def _(g: Graph, x: Edge, i: Edge, array: Edge) -> Any:
    index = g.scalar(i)
    return _if(
        g,
        g.Less(index, g.SequenceLength(array)),
        lambda inner: [Edge(inner.SequenceInsert(inner.SequenceErase(array, index), x, index), array.spec)],
        lambda inner: [Edge(inner.SequenceInsert(array, x), array.spec)],
    )


rule("array_read")(lambda g, array, i: g.SequenceAt(array, g.scalar(i)))
rule("array_length")(lambda g, array: g.reshaped(g.SequenceLength(array), [1]))
rule("array_to_tensor")(lambda g, x, *, axis, use_stack: g.ConcatFromSequence(x, axis=axis, new_axis=int(use_stack)))
