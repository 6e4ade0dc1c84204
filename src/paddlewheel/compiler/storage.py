"""Who owns which memory: what makes writing in place safe in a graph whose values never change."""

from __future__ import annotations

import collections
import functools
from collections.abc import Collection

from paddlewheel.compiler import glue
from paddlewheel.compiler.graph import Graph, Node, Value, make
from paddlewheel.ir.binding import flatten, map_operand
from paddlewheel.schema.op import FRESH


def is_fresh(value: Value) -> bool:
    """Whether the run made this value's memory for it alone, or took it over by writing in place."""
    node = value.producer
    return node is not None and (node.op.aliasing is FRESH or value in flatten(node.written.values()))


def copied(value: Value, order: float) -> Value:
    return make(glue.copy, Node(glue.copy, {}, {}, [], order), value).adopt().out


def protect(graph: Graph, expendable: Collection[Value]) -> list[Node]:
    """Copy each value that a kernel would overwrite while it, or a view or tape of it, is still needed.

    Of the graph's inputs only the `expendable` ones may be overwritten. Returns the nodes in running order.
    """
    nodes = graph.schedule()
    used_until = collections.defaultdict(lambda: -1, dict.fromkeys(graph.outputs, len(nodes)))
    viewed_until: dict[Value, int] = collections.defaultdict(lambda: -1)
    for position, node in reversed(list(enumerate(nodes))):
        results = filter(None, flatten(node.results))
        until = max((max(used_until[value], viewed_until[value]) for value in results), default=-1)
        for value in node.viewed():
            viewed_until[value] = max(viewed_until[value], until)
        for value in node.operands():
            used_until[value] = max(used_until[value], position)
    safe: list[Node] = []

    def own(node: Node, position: int, uses: collections.Counter[Value], value: Value) -> Value:
        dead = uses[value] == 1 and used_until[value] == position and viewed_until[value] < position
        if dead and (value in expendable or is_fresh(value)):
            return value
        safe.append(make(glue.copy, node, value).adopt())
        return safe[-1].out

    for position, node in enumerate(nodes):
        uses = collections.Counter(node.operands() if node.written else ())
        for name in node.written:
            node.args[name] = map_operand(functools.partial(own, node, position, uses), node.args[name])
        safe.append(node)
    return safe
