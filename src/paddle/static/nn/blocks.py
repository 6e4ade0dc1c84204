"""Sub-blocks with the operations that run them, and the branches and loops that are written as `with` statements."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from paddle._core.checks import BOOLS, TENSOR, list_of, require, require_mode
from paddle._core.replay import enter_graph
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.dispatch import building, mode
from paddlewheel.ir import Block, Variable
from paddlewheel.ops.creation import copies
from paddlewheel.values.tensor import Tensor


def as_condition(value: Any, argument: str) -> Any:
    """Check that a value can steer a branch or a loop."""
    if not isinstance(value, Tensor) or value.dtype is not dtypes.bool_:
        raise WrongType(f"{argument} must be a bool tensor, but got {value!r}.")
    if any(size not in (1, -1) for size in value.shape):
        raise WrongType(f"{argument} must have one element, but its shape is {list(value.shape)}.")
    return building.as_variable(value) if mode.is_static() else value


def require_graph() -> None:
    """What a 1.x class that opens blocks does first, since it has no eager form."""
    if not mode.is_capturing():
        enter_graph()


def declare(block: Block, kind: Kind = Kind.LOD_TENSOR, prefix: str = "_generated_var") -> Variable:
    """A new variable of `block`, which an operation is about to write."""
    with mode.named(prefix, mode.THREAD.prefix):
        variable = building.temporary(block)
    variable.type = kind
    return variable


def exported(value: Tensor, block: Block) -> Variable:
    """A copy of a sub-block's value that outlives it, in the enclosing `block`."""
    return copies.assign(value, out=declare(block))


@contextlib.contextmanager
def sub_block(type: str, inputs: dict[str, Any], scopes: str, **attrs: Any) -> Iterator[Block]:
    """Open a block, and when it ends add the operation that runs it. `scopes` is a slot that Paddle requires."""
    require_mode("static", f"A {type} block", "Call paddle.enable_static() first, or set PADDLEWHEEL_AS=1.8.")
    program = mode.main_program()
    with program.inside() as body:
        yield body
    outer = program.current_block()
    outputs = {scopes: declare(outer, Kind.STEP_SCOPES)}
    outer.claim_outputs(outer.append_op(type, inputs, outputs, {"sub_block": body, **attrs}))


def branch(conditions: Sequence[Variable], scalar: bool = True) -> contextlib.AbstractContextManager[Block]:
    """A block that runs if the condition holds or, without `scalar`, if none of the variables is empty."""
    return sub_block("conditional_block", {"Cond": list(conditions)}, "Scope", is_scalar_condition=scalar)


@contextlib.contextmanager
def loop(condition: Variable, is_test: bool = False) -> Iterator[Block]:
    """A block that runs while `condition`, which it must write, holds."""
    with sub_block("while", {"Condition": condition}, "StepScopes", is_test=is_test) as body:
        yield body
        if not body.operations:
            raise InvalidArgument(f"The body of the loop on {condition.name!r} is empty, so it would never end.")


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
