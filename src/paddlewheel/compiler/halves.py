"""Compiling a program with its gradient as two functions, so that other code can run between them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from paddlewheel import autodiff
from paddlewheel.compiler import cutting, pipeline, storage
from paddlewheel.compiler.graph import Graph, Value
from paddlewheel.compiler.lowering import Lowering, makes_lod
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import Program, Variable
from paddlewheel.ir.block import is_gradient_type
from paddlewheel.schema import IO, RANDOM, registry


@dataclass(frozen=True)
class Halves:
    """`forward` takes the inputs, and returns the fetches, the values of the stores, and then what `backward` needs.

    `backward` takes that in a list, which it empties, and a seed for each of the `seeded` fetches. It returns a
    gradient for each of the `reached` inputs. Inputs and fetches are named by position.
    """

    forward: Callable[..., tuple[Any, ...]]
    backward: Callable[..., tuple[Any, ...]]
    stores: tuple[int, ...]  # The inputs that get a new value, in place or not.
    shared: tuple[bool, ...]  # For each fetch, whether its memory serves something else too.
    seeded: tuple[int, ...]
    reached: tuple[int, ...]
    read_again: tuple[int, ...]  # The inputs whose memory `backward` reads.
    is_random: bool


def can_halve(program: Program) -> bool:
    """Whether it is a straight line of operations on dense tensors, none a gradient or with effects on the world."""
    types = {operation.type for operation in program.all_operations()}
    if len(program.blocks) > 1 or any(map(is_gradient_type, types)) or makes_lod(program):
        return False
    dense = all(variable.type is Kind.LOD_TENSOR for variable in program.list_vars() if not variable.persistable)
    return dense and all(op is not None and not op.effects & IO for op in map(registry.find, types))


def compile_halves(
    program: Program, inputs: Sequence[str], fetches: Sequence[str], wanted: Collection[int], seeded: Collection[int]
) -> Halves:
    """With gradients from the `seeded` fetches to the `wanted` inputs, where there is a path."""
    block = program.clone().global_block()
    ends = {position: block.var(fetches[position]) for position in seeded}
    seeds = {
        position: Variable(block, name=f"{end.name}@SEED@{position}", shape=end.declared_shape, dtype=end.dtype)
        for position, end in ends.items()
        if end.dtype.is_inexact
    }
    starts = [block.var(inputs[position]) for position in wanted]
    found = autodiff.gradients([ends[each] for each in seeds], starts, [*seeds.values()]) if seeds else []
    grads = {position: grad.name for position, grad in zip(wanted, found, strict=False) if grad is not None}

    lowering = Lowering(block, False, False, _no_body)
    for name in (*inputs, *(seed.name for seed in seeds.values())):
        lowering.add_input(name, False)
    lowering.lower()
    stores = tuple(position for position, name in enumerate(inputs) if name in lowering.written)
    graph = lowering.graph
    graph.outputs = [*map(lowering.output, (*fetches, *(inputs[each] for each in stores), *grads.values()))]
    pipeline.optimize(graph, pipeline.Options())
    nodes = graph.schedule()

    given, results = graph.inputs[: len(inputs)], graph.outputs[: len(fetches) + len(stores)]
    used = {each: value for each, value in zip(seeds, graph.inputs[len(inputs) :], strict=True) if graph.uses[value]}
    backward = Graph([Value(), *used.values()], graph.outputs[len(results) :], has_stretches=graph.has_stretches)
    kept = cutting.crossing(nodes, backward)
    memory = _memory_of(kept)
    shared = tuple(
        value in memory or results.count(value) > 1 or not storage.is_fresh(value) for value in results[: len(fetches)]
    )
    expendable = {given[each] for each, new in zip(stores, results[len(fetches) :], strict=True) if new not in memory}
    forward_function = pipeline.finish(Graph(given, [*results, *kept], has_stretches=graph.has_stretches), expendable)
    cutting.receive(backward, kept)
    return Halves(
        forward_function,
        pipeline.finish(backward, ()),
        stores,
        shared,
        tuple(used),
        tuple(grads),
        tuple(position for position, value in enumerate(given) if value in memory and position not in stores),
        any(node.op.effects & RANDOM for node in nodes),
    )


def _no_body(body: Graph) -> Callable[..., Any]:
    raise Unimplemented("A program with a branch or a loop cannot be compiled in two halves.")


def _memory_of(values: Iterable[Value]) -> set[Value]:
    """These values, and all that they may be views of."""
    found, pending = set[Value](), list(values)
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += () if value.producer is None else value.producer.viewed()
    return found
