"""Sub-blocks, with the operations that run them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.dispatch import building, mode
from paddlewheel.dispatch.mode import require_mode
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
