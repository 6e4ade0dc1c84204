"""The rows of `operations.txt`, whose first lines describe them."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple

from paddlewheel.ir import Variable, binding
from paddlewheel.ir.operation import Operation
from paddlewheel.schema.op import REQUIRED


class Field(NamedTuple):
    """An attribute. Among a row's operands, it is one that PIR passes as a tensor."""

    name: str
    legacy: str
    type: str
    default: Any
    is_new: bool


class Row(NamedTuple):
    name: str
    legacy: str
    operands: tuple[str | Field, ...]
    results: tuple[str, ...]
    attributes: tuple[Field, ...]


def _field(text: str) -> Field:
    mark, name, legacy, type_, default = re.findall(r"^([@+]?)(\w+)>?(\w*):(\w+)=?(.*)$", text)[0]
    return Field(name, legacy or name, type_, ast.literal_eval(default) if default else REQUIRED, mark == "+")


def _row(line: str) -> Row:
    names, operands, results, attributes = map(str.split, [*line.split("|"), ""][:4])
    mixed = tuple(_field(each) if each.startswith("@") else each for each in operands)
    return Row(names[0], names[-1], mixed, tuple(results), tuple(map(_field, attributes)))


_LINES = resources.files(__package__).joinpath("operations.txt").read_text("utf-8").splitlines()
ROWS = {row.name: row for row in (_row(line) for line in _LINES if not line.startswith("#"))}
BY_LEGACY = {row.legacy: row for row in reversed(ROWS.values())}


def resolved(operation: Operation) -> tuple[binding.Call, dict[str, Any], dict[str, Any]]:
    """An operation's call, with its inputs and attributes as variables and values, ready to be spelled anew."""
    call, find = binding.bind(operation), operation.block.var_recursive
    inputs = {name: binding.map_operand(lambda use: find(use.name), each) for name, each in call.inputs.items()}
    return call, inputs, {name: binding.resolve_attribute(value, find) for name, value in call.attrs.items()}


def names_of(slots: Mapping[str, Any]) -> dict[str, list[str]]:
    """Slots that hold a variable, a list of them or None, as lists of names."""
    listed = {
        slot: [each for each in binding.flatten([content]) if each is not None] for slot, content in slots.items()
    }
    return {slot: [v.name if isinstance(v, Variable) else v for v in each] for slot, each in listed.items() if each}
