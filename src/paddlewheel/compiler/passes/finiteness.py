"""The pass behind `FLAGS_check_nan_inf`."""

from __future__ import annotations

import functools
import math

from paddlewheel.compiler.graph import Graph, make
from paddlewheel.compiler.rewriting import Pass
from paddlewheel.schema import Op
from paddlewheel.values import finiteness

_CHECK = Op(finiteness.check)


@functools.cache
def check_finite(aborts: bool) -> Pass:
    """Check each value, forward or backward, as soon as it is computed, and so before an update can store it."""

    def run(graph: Graph) -> None:
        for node in graph.schedule():
            for value in node.products():
                if node.origin is not None and graph.uses[value]:
                    what = f"A {'gradient' if node.forward else 'result'} of {node.origin.type}"
                    check = make(_CHECK, node, value, results=[], what=what, aborts=aborts)
                    check.order = math.nextafter(node.order, math.inf)
                    graph.effects.append(check)

    return Pass("check_finite", run)
