"""The op whose gradient is a block of the user's."""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.dispatch import op
from paddlewheel.schema import VIEW, Body
from paddlewheel.values.nested import AnyValue, split_lod


class _ThroughBlock(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, body: Body, captured: list[Any], values: list[torch.Tensor], *inputs: Any) -> Any:
        context.body, context.captured, context.count = body, captured, len(inputs)
        return tuple(value.detach() for value in values)

    @staticmethod
    def backward(context: Any, *grads: torch.Tensor) -> Any:
        found = context.body.run(*context.captured, *grads)[-context.count :]
        wanted = zip(found, context.needs_input_grad[3:], strict=True)
        return None, None, None, *(split_lod(grad)[0] if want else None for grad, want in wanted)


@op(aliasing=VIEW, lod=False)
def pylayer(
    captured: list[AnyValue], inputs: list[torch.Tensor], values: list[torch.Tensor], *, sub_block: Body
) -> list[torch.Tensor]:
    """`values` as they are. The block's last inputs are their gradients, and its last outputs those of `inputs`."""
    return list(_ThroughBlock.apply(sub_block, captured, values, *inputs))
