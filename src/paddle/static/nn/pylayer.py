"""A part of a program with a gradient of the user's own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from paddle._core.checks import TENSOR, Rule, expects, list_of, require
from paddlewheel.control import blocks
from paddlewheel.core import nests
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import building, mode
from paddlewheel.dispatch.mode import require_mode
from paddlewheel.ir import Variable
from paddlewheel.ops.control import flow
from paddlewheel.ops.creation import copies
from paddlewheel.values.tensor import Tensor

_FUNCTION = Rule("callable", callable)


def _stopped(value: Tensor) -> Tensor:
    copy: Tensor = copies.assign(value)
    copy.stop_gradient = True
    return copy


@expects(forward_fn=_FUNCTION, inputs=list_of(TENSOR), backward_fn=_FUNCTION)
def static_pylayer(
    forward_fn: Callable[..., Any],
    inputs: Sequence[Tensor],
    backward_fn: Callable[..., Any] | None = None,
    name: str | None = None,
) -> Any:
    """`forward_fn(*inputs)`, whose gradient is `backward_fn`. Without one, no gradient passes.

    `backward_fn` gets a gradient for each result, and returns one for each input.
    """
    require_mode("static", "static_pylayer", "Use paddle.autograd.PyLayer.")
    returned = forward_fn(*inputs)
    if returned is None:
        return None
    require(list_of(TENSOR), nests.flatten(returned), "the result of forward_fn", "static_pylayer")
    values = [_stopped(each) for each in nests.flatten(returned)]
    if backward_fn is None or not inputs:
        return nests.pack(returned, values)
    outer = mode.current_block()
    results = [blocks.declare(outer, prefix="static_pylayer") for _ in values]
    for result, value in zip(results, values, strict=True):
        result.set_spec(value.spec)
    with outer.program.inside() as body:
        # Inside the block, a result's name stands for its gradient.
        grads = nests.flatten(
            backward_fn(*(Variable(body, name=r.name, shape=r.shape, dtype=r.dtype) for r in results))
        )
        require(list_of(TENSOR), grads, "the result of backward_fn", "static_pylayer")
        if len(grads) != len(inputs):
            raise InvalidArgument(f"`backward_fn` must return {len(inputs)} gradients, but returned {len(grads)}.")
        states = [copies.assign(grad).name for grad in grads]
    slots = {"Inputs": [building.as_variable(each) for each in inputs], "Values": values}
    attrs = {"sub_block": body, "ex_states": [each.name for each in results], "states": states}
    outer.claim_outputs(outer.append_op(flow.pylayer.own_type, slots, {"Out": results}, attrs))
    return nests.pack(returned, results)
