"""Passes, and the driver that makes one of a local rewrite."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from paddlewheel.compiler.graph import Graph, Node
from paddlewheel.schema import Op


@dataclass(frozen=True, eq=False)
class Pass:
    """A change to a graph that leaves its results as they are, to rounding."""

    name: str
    run: Callable[[Graph], None]


def graph_pass(run: Callable[[Graph], None]) -> Pass:
    return Pass(run.__name__, run)


def rewrite(*ops: Op) -> Callable[[Callable[[Graph, Node], object]], Pass]:
    """Make a pass that shows a function each node of these ops whose attributes are known, in running order.

    The function calls `graph.replace`, sets a result's `replacement`, or does nothing. Dead nodes vanish by themselves.
    """

    def define(visit: Callable[[Graph, Node], object]) -> Pass:
        def run(graph: Graph) -> None:
            for node in graph.nodes_of(ops):
                node.settle()
                if not node.replaced and node.has_static_attrs():
                    visit(graph, node)

        return Pass(visit.__name__, run)

    return define
