"""Branches, loops, tensor arrays and comparisons, as 1.x spells them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from paddle._core import checks
from paddle._core.checks import BOOLS, NUMBERS, TENSOR, VALUES, Rule, list_of, require
from paddle._core.dialect import one
from paddle._core.fluid_calls import layer
from paddle.fluid.layers.recurrent import (
    DynamicRNN,
    StaticRNN,
    array_to_lod_tensor,
    lod_rank_table,
    lod_tensor_to_array,
    max_sequence_len,
    reorder_lod_tensor_by_rank,
    shrink_memory,
)
from paddle.static import debugging
from paddle.static.nn import blocks as statements, control_flow as modern
from paddle.static.nn.blocks import ConditionalBlock
from paddle.tensor import array as arrays, old_arithmetic
from paddlewheel.control.arrays import checked
from paddlewheel.core import overriding
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.replay import require_graph
from paddlewheel.ir import Variable as Variable  # Scripts import it from here.
from paddlewheel.ops.control import flow
from paddlewheel.ops.creation import copies
from paddlewheel.ops.math import elementwise, reduction
from paddlewheel.ops.sequence import loops
from paddlewheel.values.tensor import Tensor

__all__ = [
    "Assert", "ConditionalBlock", "DynamicRNN", "IfElse", "Print", "StaticRNN", "Switch", "While", "array_length",
    "array_read", "array_to_lod_tensor", "array_write", "case", "cond", "create_array", "equal", "greater_equal",
    "greater_than", "increment", "is_empty", "less_equal", "less_than", "lod_rank_table", "lod_tensor_to_array",
    "max_sequence_len", "not_equal", "py_func", "reorder_lod_tensor_by_rank", "shrink_memory", "switch_case",
    "while_loop",
]  # fmt: skip

Assert = layer(debugging.Assert)
py_func = layer(debugging.py_func)
case = layer(modern.case)
cond = layer(modern.cond)
switch_case = layer(modern.switch_case)
while_loop = layer(modern.while_loop)
array_length = layer(arrays.array_length)
array_read = layer(arrays.array_read)
create_array = layer(arrays.create_array)


@layer(x=TENSOR)
def array_write(x: Tensor, i: Tensor, array: Any = None) -> Any:
    """Put `x` at index `i` of `array`, or of a new one, and return the array. Places that are skipped stay empty."""
    array = arrays.create_array(x.dtype) if array is None else checked(array)
    if isinstance(array, list) and isinstance(i, Tensor):
        array += [None] * (int(i) - len(array))
    return arrays.array_write(x, i, array)


@layer
def Print(
    input: Tensor,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
    *,
    print_tensor_layout: bool = True,
) -> Tensor:
    """`paddle.static.Print`, with the order of arguments that it had in 1.x."""
    switches = print_tensor_name, print_tensor_type, print_tensor_shape, print_tensor_layout, print_tensor_lod
    return debugging.Print(input, first_n, message, summarize, *switches, print_phase)


@layer(x=NUMBERS)
def increment(x: Tensor, value: float = 1.0, in_place: bool = True) -> Tensor:
    """Add `value` to the one element of `x`."""
    return flow.increment(x, step=value, out=x if in_place else None)


_comparison = layer(x=VALUES, y=VALUES, cond=TENSOR)


@layer(x=VALUES, y=VALUES, cond=TENSOR, force_cpu=Rule("a bool", lambda value: isinstance(value, bool)))
def less_than(
    x: Tensor, y: Tensor, force_cpu: bool | None = None, cond: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x < y`, written into `cond` if that is given. `force_cpu` is a hint."""
    return elementwise.less_than(x, y, out=cond, name=name)


@_comparison
def less_equal(x: Tensor, y: Tensor, cond: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x <= y`, written into `cond` if that is given."""
    return elementwise.less_equal(x, y, out=cond, name=name)


@_comparison
def greater_than(x: Tensor, y: Tensor, cond: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x > y`, written into `cond` if that is given."""
    return elementwise.greater_than(x, y, out=cond, name=name)


@_comparison
def greater_equal(x: Tensor, y: Tensor, cond: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x >= y`, written into `cond` if that is given."""
    return elementwise.greater_equal(x, y, out=cond, name=name)


@_comparison
def equal(x: Tensor, y: Tensor, cond: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x == y`, written into `cond` if that is given."""
    return old_arithmetic.equal(x, y, in_fluid=True, out=cond, name=name)


@_comparison
def not_equal(x: Tensor, y: Tensor, cond: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x != y`, written into `cond` if that is given."""
    return old_arithmetic.not_equal(x, y, in_fluid=True, out=cond, name=name)


@layer(x=NUMBERS, cond=BOOLS)
def is_empty(x: Tensor, cond: Tensor | None = None, name: str | None = None) -> Tensor:
    """Whether `x` has no elements, written into `cond` if that is given."""
    empty = one(reduction.is_empty(x, name=name))
    return empty if cond is None else copies.assign(empty, out=cond)


@layer(inputs=list_of(TENSOR), mask=NUMBERS)
def select_input(inputs: Sequence[Tensor], mask: Tensor) -> Tensor:
    """The input whose number is `mask`."""
    return flow.select_input(inputs, mask)


@layer(input=TENSOR, mask=TENSOR, level=Rule("an integer", lambda value: isinstance(value, int)))
def split_lod_tensor(input: Tensor, mask: Tensor, level: int = 0) -> tuple[Tensor, Tensor]:
    """The rows, or the sequences of a level, whose flag in `mask` is true, and the others."""
    return loops.split_lod_tensor(input, mask, level=level)


@layer(in_true=TENSOR, in_false=TENSOR, x=TENSOR, mask=TENSOR)
def merge_lod_tensor(in_true: Tensor, in_false: Tensor, x: Tensor, mask: Tensor, level: int = 0) -> Tensor:
    """Undo the `split_lod_tensor` of `x`."""
    return loops.merge_lod_tensor(x, mask, in_true, in_false, level=level)


class While(statements.While):
    __doc__ = statements.While.__doc__

    def __init__(self, cond: Tensor, is_test: bool = False, name: str | None = None) -> None:
        require_graph()
        super().__init__(cond, is_test, name)


class Switch(statements.Switch):
    __doc__ = statements.Switch.__doc__

    def __init__(self, name: str | None = None) -> None:
        require_graph()
        super().__init__(name)


class IfElse:
    """Send each row of a batch through one of two computations, by its flag in `cond`. Calling this merges them."""

    def __init__(self, cond: Tensor, name: str | None = None) -> None:
        require_graph()
        checks.require(checks.VARIABLE, cond, "cond", "IfElse")
        checks.require(checks.instance("a string or None", str, type(None)), name, "name", "IfElse")
        self.cond = cond
        self._side: bool | None = None
        self._parts: dict[str, tuple[Tensor, Tensor]] = {}
        self._outputs: dict[bool, list[Tensor]] = {True: [], False: []}

    @contextlib.contextmanager
    def _on(self, side: bool) -> Iterator[None]:
        """Both sides always run, on their own rows, so neither needs a block."""
        if self._side is not None:
            raise InvalidArgument("One block of an IfElse cannot be opened inside the other.")
        with overriding.attribute(self, "_side", side):
            yield
        if not self._outputs[side]:
            raise InvalidArgument(f"The {str(side).lower()} block of an IfElse must call output().")

    def true_block(self) -> contextlib.AbstractContextManager[None]:
        return self._on(True)

    def false_block(self) -> contextlib.AbstractContextManager[None]:
        return self._on(False)

    def _current(self, method: str) -> bool:
        if self._side is None:
            raise InvalidArgument(f"IfElse.{method} belongs inside true_block() or false_block().")
        return self._side

    def input(self, x: Tensor) -> Tensor:
        """The rows of `x` that belong to this side."""
        side = self._current("input")
        if x.name not in self._parts:
            self._parts[x.name] = split_lod_tensor(x, self.cond)
        return self._parts[x.name][not side]

    def output(self, *outs: Tensor) -> None:
        require(list_of(TENSOR), outs, "outs", "IfElse.output")
        self._outputs[self._current("output")] += [copies.assign(each) for each in outs]

    def __call__(self) -> list[Tensor]:
        if_true, if_false = self._outputs[True], self._outputs[False]
        if self._side is not None or not (if_true or if_false):
            raise InvalidArgument("An IfElse can be called only after its blocks, of which it needs at least one.")
        if not if_true or not if_false:
            return if_true or if_false
        if len(if_true) != len(if_false):
            raise InvalidArgument(f"The blocks of an IfElse have {len(if_true)} and {len(if_false)} outputs.")
        with mode.named("merge_lod_tensor"):
            return [merge_lod_tensor(*pair, self.cond, self.cond) for pair in zip(if_true, if_false, strict=True)]
