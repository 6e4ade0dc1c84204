"""Cutting a graph that holds its own gradient in two functions, at the values that depend on a seed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from paddlewheel.compiler import glue
from paddlewheel.compiler.graph import Graph, Node, Value, make

Function = Callable[..., tuple[Any, ...]]


def crossing(nodes: Sequence[Node], backward: Graph) -> list[Value]:
    """The values that need no seed, and that something which does need one reads."""
    late, read = set(backward.inputs), list(backward.outputs)
    for node in nodes:
        if not late.isdisjoint(node.operands()):
            late.update(node.products())
            read += node.operands()
    return [value for value in dict.fromkeys(read) if value not in late and not value.is_constant]


def receive(backward: Graph, kept: list[Value]) -> None:
    """Have the second half take these from its first input, a list. The first half must be finished."""
    make(glue.take_all, Node(glue.take_all, {}, {}, [], -1), backward.inputs[0], results=[kept]).adopt()


def cut(
    graph: Graph, results: int, seeds: list[Value], finish: Callable[[Graph, Collection[Value]], Function]
) -> tuple[Function, Function]:
    """The first function gives the first few outputs, and then what the second one takes in a list before the seeds."""
    nodes = graph.schedule()
    backward = Graph([Value(), *seeds], graph.outputs[results:], has_stretches=graph.has_stretches)
    kept = crossing(nodes, backward)
    forward = finish(Graph(graph.inputs, [*graph.outputs[:results], *kept], has_stretches=graph.has_stretches), ())
    receive(backward, kept)
    return forward, finish(backward, ())
