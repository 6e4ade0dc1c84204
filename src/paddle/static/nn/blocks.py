"""The branches and loops that are written as `with` statements."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from paddle._core.checks import BOOLS, TENSOR, list_of, require
from paddlewheel.control.blocks import as_condition, branch, loop
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ir import Variable
from paddlewheel.values.tensor import Tensor


class While:
    """Repeat what is built inside `with loop.block():` while `cond` holds. The block must update `cond` in place."""

    def __init__(self, cond: Tensor, is_test: bool = False, name: str | None = None) -> None:
        self.cond_var, self.is_test = as_condition(cond, "`cond` of While"), is_test

    def block(self) -> contextlib.AbstractContextManager[Any]:
        return loop(self.cond_var, self.is_test)


class ConditionalBlock:
    """A block that runs if its one condition holds or, without `is_scalar_condition`, if no input is empty."""

    def __init__(self, inputs: Sequence[Variable], is_scalar_condition: bool = False, name: str | None = None) -> None:
        require(list_of(TENSOR), inputs, "inputs", "ConditionalBlock")
        self.inputs, self.is_scalar_condition = inputs, is_scalar_condition

    def block(self) -> contextlib.AbstractContextManager[Any]:
        return branch(self.inputs, self.is_scalar_condition)


class Switch:
    """Inside `with Switch() as switch:`, only the first `case` whose condition holds runs, or else the `default`."""

    def __init__(self, name: str | None = None) -> None:
        self._open = False
        self._undecided: Any = None  # Whether no case so far holds.

    def __enter__(self) -> Switch:
        self._open = True
        return self

    def __exit__(self, *_: object) -> None:
        self._open = False

    def case(self, condition: Tensor) -> contextlib.AbstractContextManager[Any]:
        if not self._open:
            raise InvalidArgument("A case belongs inside `with Switch() as switch:`.")
        require(BOOLS, condition, "condition", "Switch.case")
        chosen: Any = condition
        rest = condition.logical_not()
        if self._undecided is not None:
            chosen, rest = self._undecided.logical_and(chosen), self._undecided.logical_and(rest)
        self._undecided = rest
        return branch([chosen])

    def default(self) -> contextlib.AbstractContextManager[Any]:
        if self._undecided is None:
            raise InvalidArgument("The default of a Switch must come after at least one case.")
        return branch([self._undecided])
