"""What lets a pass of the engine take an `IrGraph`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle.base.ir_graph import IrGraph
from paddlewheel.core.errors import of_type
from paddlewheel.runtime.scope import Scope, global_scope
from paddlewheel.transforms.quantization.editing import Editor


class Pass:
    def __init__(
        self, scope: Scope | None, place: Any, run: Callable[..., None], is_test: bool | None = None, **settings: Any
    ) -> None:
        self._scope, self._place, self._run, self._is_test, self._settings = scope, place, run, is_test, settings

    def apply(self, graph: IrGraph) -> IrGraph:
        of_type(graph, IrGraph, "an IrGraph(core.Graph(program.desc))", "graph")
        is_test = graph.is_test() if self._is_test is None else self._is_test
        self._run(Editor(graph.graph.program, self._scope or global_scope(), self._place, is_test), **self._settings)
        return graph
