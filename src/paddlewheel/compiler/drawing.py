"""A graph as text for Graphviz."""

from __future__ import annotations

import json

from paddlewheel.compiler.graph import Graph, Node


def _label(node: Node) -> str:
    return node.op.name if node.forward is None else _label(node.forward) + "_grad"


def as_dot(graph: Graph) -> str:
    nodes = graph.schedule()
    numbers: dict[object, int] = {}
    lines = []

    def vertex(thing: object, label: str, shape: str) -> str:
        if thing not in numbers:
            numbers[thing] = len(numbers)
            lines.append(f"  n{numbers[thing]} [label={json.dumps(label, ensure_ascii=False)}, shape={shape}];")
        return f"n{numbers[thing]}"

    for node in nodes:
        box = vertex(node, _label(node), "box")
        edges = [f"{vertex(value, value.name or '', 'ellipse')} -> {box}" for value in node.operands()]
        edges += [f"{box} -> {vertex(value, value.name or '', 'ellipse')}" for value in node.products()]
        lines += [f"  {edge};" for edge in edges]
    return "\n".join(["digraph program {", *lines, "}", ""])
