"""Passes that ask only about an op's traits."""

from __future__ import annotations

from typing import Any

from paddlewheel.compiler.graph import Graph, Node, Value
from paddlewheel.compiler.rewriting import graph_pass
from paddlewheel.core.dtypes import DType
from paddlewheel.dispatch.eager import KERNEL_FAILURES
from paddlewheel.ir.binding import flatten, map_operand

SMALL = 4096


def is_pure(node: Node) -> bool:
    differentiated = node.forward is not None or node.backward
    return not (node.op.effects or node.written or node.op.body_attribute or differentiated)


def fold(graph: Graph, limit: float) -> None:
    """Compute now whatever depends on constants alone, unless a result is declared to have over `limit` elements."""
    for node in graph.schedule():
        node.settle()
        small = all(value.spec is None or value.spec.numel <= limit for value in node.products())
        if not (small and is_pure(node) and all(value.is_constant for value in node.operands())):
            continue
        try:
            args = (map_operand(lambda value: value.constant, arg) for arg in node.args.values())
            found = node.op.kernel(*args, **node.attrs)
        except KERNEL_FAILURES:
            continue  # The run raises it, with the operation's place, and only if it gets there.
        for result, content in zip(node.results, found if node.op.returns_tuple else [found], strict=False):
            for value, constant in (
                zip(result, content, strict=True) if isinstance(result, list) else [(result, content)]
            ):
                if value is not None:
                    value.constant, value.producer = constant, None


@graph_pass
def fold_constants(graph: Graph) -> None:
    fold(graph, SMALL)


def _key(value: Any) -> Any:
    """Equal only for attributes that mean the same, which 1, 1.0 and True, or 0.0 and -0.0, do not."""
    if isinstance(value, tuple | list):
        return tuple(map(_key, value))
    return repr(value) if isinstance(value, int | float | complex | str | DType | None) else id(value)


@graph_pass
def merge_common_subexpressions(graph: Graph) -> None:
    seen: dict[Any, Node] = {}
    for node in filter(is_pure, graph.schedule()):
        node.settle()
        present = tuple(value is None for value in flatten(node.results))
        first = seen.setdefault(
            (node.op, _key(list(node.args.values())), _key(list(node.attrs.items())), present), node
        )
        if first is not node:
            for value, same in zip(node.products(), first.products(), strict=True):
                value.replacement = same


@graph_pass
def batch_updates(graph: Graph) -> None:
    """Join the updates of all parameters that share an optimizer's settings into one call."""
    depths: dict[Value, int] = {}  # How many updates a value comes after. Only those at one depth are independent.
    groups: dict[Any, list[Node]] = {}
    for node in graph.schedule():
        sources = [*node.operands(), *(node.forward.products() if node.forward else ())]
        depth = max((depths.get(value, 0) for value in sources), default=0)
        if node.op.batched:
            shared = [len(arg) > 0 if isinstance(arg, list) else arg for arg in node.args.values()]
            groups.setdefault((node.op, depth, _key(shared), _key(list(node.attrs.items()))), []).append(node)
        depths.update(dict.fromkeys(node.products(), depth + node.op.batched))
    for *others, last in groups.values():
        for field in ("args", "written"):
            columns = getattr(last, field)
            for name, column in columns.items():
                if isinstance(column, list):
                    columns[name] = [value for node in (*others, last) for value in getattr(node, field)[name]]
        last.adopt()
