"""Helpers that libraries' own eager layers call."""

from __future__ import annotations

from paddlewheel.dispatch.op_types import activated
from paddlewheel.ops.math import arithmetic
from paddlewheel.values.tensor import Tensor


def _append_activation_in_dygraph(
    input: Tensor, act: str | None = None, use_cudnn: bool | None = None, use_mkldnn: bool | None = None
) -> Tensor:
    return activated(input, act)


def _append_bias_in_dygraph(
    input: Tensor, bias: Tensor | None = None, axis: int = 1, use_mkldnn: bool = False
) -> Tensor:
    return input if bias is None else arithmetic.add(input, bias, axis=axis)
