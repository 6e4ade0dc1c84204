"""Rewriting the first block of a graph, together with the values that its new variables need."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from paddle.base.ir_graph import IrGraph
from paddle.static.quantization import utils
from paddlewheel.core import places
from paddlewheel.core.errors import WrongType
from paddlewheel.ir import Operation, Variable
from paddlewheel.runtime.scope import Scope, global_scope
from paddlewheel.values.convert import Array


def scale_name(name: str) -> str:
    return f"{name}@scale"


def out_scale_name(name: str) -> str:
    return f"{name}@out_scale"


class Editor:
    def __init__(self, graph: IrGraph, scope: Scope | None, place: Any) -> None:
        if not isinstance(graph, IrGraph):
            raise WrongType(f"A pass takes IrGraph(core.Graph(program.desc)), but got {type(graph).__name__}.")
        self.block = graph.graph.program.global_block()
        self.scope, self.place = scope or global_scope(), places.as_place(place)
        self._position = 0

    def walk(self) -> Iterator[Operation]:
        """The forward operations. What is added meanwhile goes before the current one, or after it once `passed`."""
        for operation in list(self.block.operations):
            if not operation.is_training_only and operation in self.block.operations:
                self._position = operation.idx
                yield operation

    def passed(self) -> None:
        self._position += 1

    def add(self, type_: str, inputs: dict[str, Any], outputs: dict[str, Any], /, **attrs: Any) -> None:
        for name in outputs.values():
            self.block.create_var(name)
        self.block._insert_op(self._position, type_, inputs, outputs, attrs)
        self._position += 1

    def remove(self, operation: Operation) -> None:
        self._position -= operation.idx < self._position
        self.block._remove_op(operation.idx)

    def divert(self, operation: Operation, name: str) -> str:
        """Have an operation write a new variable, so that a later one can write the one that scripts fetch."""
        new = f"{name}.raw"
        Variable(self.block, name=new).set_spec(self.block.var(name).spec)
        operation._rename_output(name, new)
        return new

    def floats(self, names: Sequence[str]) -> list[Variable]:
        return [each for each in map(self.block.var, dict.fromkeys(names)) if each.dtype.is_floating_point]

    def readers(self, name: str) -> list[Operation]:
        return [each for each in self.block.program.all_operations() if name in each.reads()]

    def has_value(self, name: str) -> bool:
        return self.scope.read(name) is not None

    def value(self, name: str) -> Array:
        return utils.load_variable_data(self.scope, name)

    def store(self, name: str, value: Array, keep: bool = False) -> str:
        """Declare a persistable variable with this value or, with `keep`, with the one that the scope already has."""
        is_parameter = name in self.block.vars and self.block.vars[name].is_parameter
        if is_parameter:
            self.block.create_parameter(value.shape, value.dtype, name)
        else:
            Variable(self.block, name=name, shape=value.shape, dtype=value.dtype, persistable=True, stop_gradient=True)
        if not (keep and self.has_value(name)):
            utils.set_variable_data(self.scope, self.place, name, value)
        return name

    def averages(self, scale: str, is_test: bool) -> tuple[dict[str, str], dict[str, str]]:
        """The input and output slots in which an operation keeps the moving average that `scale` is."""
        ones = np.ones(1, self.block.var(scale).dtype.numpy)
        parts = {} if is_test else {part: self.store(f"{scale}_{part.lower()}", ones) for part in ("State", "Accum")}
        inputs, outputs = ({side + part: name for part, name in parts.items()} for side in ("In", "Out"))
        return inputs, {**outputs, "OutScale": scale}

    def add_linear_pair(self, source: str, result: str, scale: str, **attrs: Any) -> None:
        """Quantize and dequantize, in the form that ONNX has too."""
        given = {"Scale": scale, "ZeroPoint": self.zero_point(scale)}
        self.add("quantize_linear", {"X": source, **given}, {"Y": f"{result}.integers"}, **attrs)
        self.add("dequantize_linear", {"X": f"{result}.integers", **given}, {"Y": result}, **attrs)

    def zero_point(self, scale: str) -> str:
        return self.store(f"{scale}@zero_point", np.zeros(self.block.var(scale).shape, "int32"))

    def tidy(self) -> None:
        """Drop the variables that no operation mentions any more, so that they are not saved."""
        used = self.block.program._mentioned()
        self.block.program._drop_variables(lambda each: each.name not in used and not each.is_data)
