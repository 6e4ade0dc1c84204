"""Who owns which memory: what makes writing in place safe in a graph whose values never change."""

from __future__ import annotations

import collections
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
    needed_until: dict[Value, int] = collections.defaultdict(lambda: -1, dict.fromkeys(graph.outputs, len(nodes)))
    safe: list[Node] = []
    for position in reversed(range(len(nodes))):
        node = nodes[position]
        safe.append(node)
        operands = collections.Counter(node.operands())
        viewed = {source for value in operands for source in _viewed(value)} if node.written else set()

        def own(value: Value, node: Node = node, position: int = position) -> Value:
            alone = operands[value] == 1 and value not in viewed and needed_until[value] < position  # noqa: B023
            if alone and (value in expendable or is_fresh(value)):
                return value
            copy = copied(value, node.order)
            safe.append(copy.producer)  # type: ignore[arg-type]
            return copy

        for name in node.written:
            node.args[name] = map_operand(own, node.args[name])
        views = flatten(node.results) if node.op.aliasing is not FRESH else ()
        until = max([position, *(needed_until[view] for view in views if view is not None)])
        for value in operands:
            needed_until[value] = max(needed_until[value], until)
    return safe[::-1]


def _viewed(value: Value) -> list[Value]:
    """The values that `value` is a plain view of, through ops with one input."""
    found = []
    while (node := value.producer) is not None and node.op.aliasing is not FRESH and len(node.args) == 1:
        value = next(node.operands())
        found.append(value)
    return found
