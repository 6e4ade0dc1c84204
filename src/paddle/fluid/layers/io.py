"""Readers that declare their own variables and feed a program by themselves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core.importer import lazy
from paddle.base.reader import PyReader
from paddle.fluid.layers.inputs import data
from paddlewheel.core import dtypes, unique_name
from paddlewheel.core.errors import InvalidArgument, of_type
from paddlewheel.dispatch.replay import enter_graph
from paddlewheel.ir import Variable

__all__ = ["create_py_reader_by_data", "data", "double_buffer", "py_reader", "read_file"]


def py_reader(
    capacity: int,
    shapes: Sequence[Sequence[int]],
    dtypes: Sequence[dtypes.DTypeLike],
    lod_levels: Sequence[int] | None = None,
    name: str | None = None,
    use_double_buffer: bool = True,
) -> PyReader:
    """A reader with a field for each shape. Give it a source with a `decorate_*` method; `read_file` has its fields."""
    levels = lod_levels or [0] * len(shapes)
    if not len(shapes) == len(dtypes) == len(levels):
        counts = f"{len(shapes)}, {len(dtypes)} and {len(levels)}"
        raise InvalidArgument(f"`shapes`, `dtypes` and `lod_levels` must be equally long, but have {counts} items.")
    block = enter_graph().global_block()
    prefix = unique_name.generate("read_file")
    fields = [
        Variable(block, name=f"{prefix}.tmp_{number}", shape=shape, dtype=dtype, lod_level=level, is_data=True)
        for number, (shape, dtype, level) in enumerate(zip(shapes, dtypes, levels, strict=True))
    ]
    for field in fields:
        field.stop_gradient = True
    return PyReader(fields, capacity, use_double_buffer, iterable=False)


def create_py_reader_by_data(
    capacity: int, feed_list: Sequence[Variable], name: str | None = None, use_double_buffer: bool = True
) -> PyReader:
    """A `py_reader` whose fields are new variables like those of `feed_list`."""
    shapes, types, levels = ([getattr(each, key) for each in feed_list] for key in ("shape", "dtype", "lod_level"))
    return py_reader(capacity, shapes, types, levels, name, use_double_buffer)


def _checked(reader: Any) -> PyReader:
    return of_type(reader, PyReader, "what py_reader returned", "reader")


def read_file(reader: PyReader) -> Any:
    """The variables that the reader fills: a list, or the only one."""
    fields = _checked(reader)._variables
    return fields[0] if len(fields) == 1 else list(fields)


def double_buffer(reader: PyReader, place: Any = None, name: str | None = None) -> PyReader:
    """The reader itself, since every reader reads ahead."""
    return _checked(reader)


__getattr__ = lazy(__name__, {"paddle.fluid.layers.loading": "load"})
