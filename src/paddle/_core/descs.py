"""`.desc`: Paddle's C++ side of programs, blocks, operations and variables. Here it is a view of the object itself."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ir import Program
from paddlewheel.schema import Spec


def _text(name: str | bytes) -> str:
    return name.decode() if isinstance(name, bytes) else name


@dataclass(frozen=True, eq=False)
class _View:
    of: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _View) and self.of is other.of

    def __hash__(self) -> int:
        return id(self.of)


def _getter(attribute: str, convert: Any = lambda value: value) -> Any:
    return lambda self: convert(getattr(self.of, attribute))


def _setter(attribute: str, convert: Any = lambda value: value) -> Any:
    def assign(self: _View, value: Any) -> None:
        setattr(self.of, attribute, convert(value))
        self.of.block.program.changed()

    return assign


class VariableView(_View):
    name, shape, dtype, type = _getter("name"), _getter("shape", list), _getter("dtype"), _getter("type")
    lod_level, set_lod_level = _getter("lod_level"), _setter("lod_level")
    persistable, set_persistable = _getter("persistable"), _setter("persistable")
    stop_gradient, set_stop_gradient = _getter("stop_gradient"), _setter("stop_gradient")
    need_check_feed, set_need_check_feed = _getter("need_check_feed"), _setter("need_check_feed")
    is_parameter, set_type = _getter("is_parameter"), _setter("type", Kind)

    def set_shape(self, shape: Iterable[int]) -> None:
        self.of.set_shape(shape)
        self.of.block.program.changed()

    def set_dtype(self, dtype: dtypes.DTypeLike) -> None:
        self.of.set_spec(Spec(self.of.spec.shape, dtypes.as_dtype(dtype), self.of.lod_level, self.of.type))
        self.of.block.program.changed()

    def element_size(self) -> int:
        return self.of.dtype.itemsize


class OpDesc(_View):
    type, set_type = _getter("type"), _setter("type")
    input_names, output_names, attr_names = _getter("input_names"), _getter("output_names"), _getter("attr_names")
    input_arg_names, output_arg_names = _getter("input_arg_names"), _getter("output_arg_names")

    def __getattr__(self, name: str) -> Any:
        """`input`, `output`, `attr`, `_set_attr` and the like are the operation's own."""
        return getattr(vars(self).get("of"), name)

    def inputs(self) -> dict[str, list[str]]:
        return {slot: self.of.input(slot) for slot in self.of.input_names}

    def outputs(self) -> dict[str, list[str]]:
        return {slot: self.of.output(slot) for slot in self.of.output_names}

    def set_input(self, slot: str, names: Iterable[str]) -> None:
        self.of.input_slots[slot] = list(names)
        self.of.block.program.changed()

    def set_output(self, slot: str, names: Iterable[str]) -> None:
        self.of.output_slots[slot] = list(names)
        self.of.block.program.changed()

    def remove_attr(self, name: str) -> None:
        self.of._remove_attr(name)

    def infer_shape(self, block: BlockDesc) -> None:
        block.of.infer_outputs(self.of)

    infer_var_type = infer_shape

    def copy_from(self, other: OpDesc) -> None:
        vars(self.of).update(vars(other.of.copy_to(self.of.block, {})))
        self.of.block.program.changed()


class BlockDesc(_View):
    id, parent = property(_getter("idx")), property(_getter("parent_idx"))

    def op_size(self) -> int:
        return len(self.of.operations)

    def op(self, index: int) -> OpDesc:
        return OpDesc(self.of.operations[index])

    def append_op(self) -> OpDesc:
        """A blank operation, to be given a type and slots."""
        return self._insert_op(self.op_size())

    def _insert_op(self, index: int) -> OpDesc:
        return OpDesc(self.of.add("", {}, {}, {}, index))

    def _prepend_op(self) -> OpDesc:
        return self._insert_op(0)

    def _remove_op(self, start: int, end: int) -> None:
        del self.of.operations[start:end]
        self.of.program.changed()

    def all_vars(self) -> list[VariableView]:
        return [VariableView(variable) for variable in self.of.vars.values()]

    def has_var(self, name: str | bytes) -> bool:
        return _text(name) in self.of.vars

    def has_var_recursive(self, name: str | bytes) -> bool:
        return self.of.find(_text(name)) is not None

    def var(self, name: str | bytes) -> VariableView:
        return VariableView(self.of.create_var(_text(name)))

    def find_var(self, name: str | bytes) -> VariableView | None:
        return self.var(name) if self.has_var(name) else None

    def find_var_recursive(self, name: str | bytes) -> VariableView | None:
        return VariableView(self.of.find(_text(name))) if self.has_var_recursive(name) else None

    def _remove_var(self, name: str | bytes) -> None:
        self.of._remove_var(_text(name))


class ProgramDesc(_View):
    def __init__(self, source: Program | ProgramDesc | bytes | None = None) -> None:
        """A view of that program, or of a new one: empty, copied or parsed."""
        if isinstance(source, bytes):
            source = Program.parse_from_string(source)  # type: ignore[attr-defined]
        super().__init__(source.of.clone() if isinstance(source, ProgramDesc) else source or Program())

    num_blocks = _getter("num_blocks")

    def block(self, index: int) -> BlockDesc:
        return BlockDesc(self.of.block(index))

    def serialize_to_string(self) -> bytes:
        return self.of.serialize_to_string()

    def flush(self) -> None:
        self.of.changed()

    def _version(self) -> int:
        """The release that the serialized program states: 1008005 for 1.8.5."""
        from paddlewheel.formats import program_desc  # Protobuf is slow to import.

        return program_desc.FLUID_VERSION if self.of.dialect.is_fluid else program_desc.MODERN_VERSION

    def _set_version(self, version: int | None = None) -> None:
        """A program always states the release whose spelling it has, so only that one can be asked for."""
        if version not in (None, self._version()):
            raise InvalidArgument(f"This program is written as version {self._version()}, and cannot state {version}.")

    def get_feed_target_names(self) -> list[str]:
        return self.of.marked_names("feed")

    def get_fetch_target_names(self) -> list[str]:
        return self.of.marked_names("fetch")
