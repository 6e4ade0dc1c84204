"""Rewriting the first block of a program, together with the values that its new variables need."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from paddlewheel.core import places
from paddlewheel.core.errors import NotFound
from paddlewheel.ir import Operation, Program, Variable, Walker
from paddlewheel.values.convert import Array

if TYPE_CHECKING:
    from paddlewheel.runtime.scope import Scope

Scales = Mapping[str, float] | None


def load_variable_data(scope: Scope, var_name: str) -> Array:
    slot = scope.find_var(var_name)
    if slot is None or slot.read() is None:
        raise NotFound(
            f"The scope has no value for {var_name!r}.", "Run the startup program, or load the model, first."
        )
    return np.array(slot.get_tensor())


def set_variable_data(scope: Scope, place: Any, var_name: str, np_value: Array) -> None:
    (scope.find_var(var_name) or scope.var(var_name)).get_tensor().set(np_value, place)


def scale_name(name: str) -> str:
    return f"{name}@scale"


def out_scale_name(name: str) -> str:
    return f"{name}@out_scale"


class Editor(Walker):
    def __init__(self, program: Program, scope: Scope, place: Any, is_test: bool) -> None:
        super().__init__(program.global_block())
        self.scope, self.place, self.is_test = scope, places.as_place(place), is_test

    def walk(self) -> Iterator[Operation]:
        """The forward operations."""
        return (operation for operation in self if not operation.is_training_only)

    def add(self, type_: str, inputs: dict[str, Any], outputs: dict[str, Any], /, **attrs: Any) -> None:
        for name in outputs.values():
            self.block.create_var(name)
        self.block._insert_op(self._position, type_, inputs, outputs, attrs)
        self._position += 1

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
        return load_variable_data(self.scope, name)

    def store(self, name: str, value: Array, keep: bool = False) -> str:
        """Declare a persistable variable with this value or, with `keep`, with the one that the scope already has."""
        is_parameter = name in self.block.vars and self.block.vars[name].is_parameter
        if is_parameter:
            self.block.create_parameter(value.shape, value.dtype, name)
        else:
            Variable(self.block, name=name, shape=value.shape, dtype=value.dtype, persistable=True, stop_gradient=True)
        if not (keep and self.has_value(name)):
            set_variable_data(self.scope, self.place, name, value)
        return name

    def averages(self, scale: str) -> tuple[dict[str, str], dict[str, str]]:
        """The input and output slots in which an operation keeps the moving average that `scale` is."""
        ones = np.ones(1, self.block.var(scale).dtype.numpy)
        kept = () if self.is_test else ("State", "Accum")
        parts = {part: self.store(f"{scale}_{part.lower()}", ones) for part in kept}
        inputs, outputs = ({side + part: name for part, name in parts.items()} for side in ("In", "Out"))
        return inputs, {**outputs, "OutScale": scale}

    def add_linear_pair(self, source: str, result: str, scale: str, **attrs: Any) -> None:
        """Quantize and dequantize, in the form that ONNX has too."""
        given = {"Scale": scale, "ZeroPoint": self.zero_point(scale)}
        self.add("quantize_linear", {"X": source, **given}, {"Y": f"{result}.integers"}, **attrs)
        self.add("dequantize_linear", {"X": f"{result}.integers", **given}, {"Y": result}, **attrs)

    def first_scale(self, name: str, of: Variable, known: Scales, default: float) -> str:
        """A scale that training or calibration has already found is kept, unless one is given."""
        given = (known or {}).get(of.name)
        return self.store(name, np.full(1, default if given is None else given, of.dtype.numpy), keep=given is None)

    def zero_point(self, scale: str) -> str:
        return self.store(f"{scale}@zero_point", np.zeros(self.block.var(scale).shape, "int32"))

    def tidy(self) -> None:
        """Drop the variables that no operation mentions any more, so that they are not saved."""
        used = self.block.program._mentioned()
        self.block.program._drop_variables(lambda each: each.name not in used and not each.is_data)
