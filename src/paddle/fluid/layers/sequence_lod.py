"""Layers on sequences with a LoD."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core.checks import FLOATS, INT, NUMBERS, TENSOR, list_of
from paddle._core.fluid_calls import layer
from paddle.base.layer_helper import layer_scope, new_weight
from paddle.static.nn import sequence_lod as modern
from paddle.static.nn.windows import convert_to_list
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.op_types import activated
from paddlewheel.ops.sequence import arranging, pooling
from paddlewheel.values.tensor import Tensor

__all__ = [
    "im2sequence", "lod_append", "lod_reset", "row_conv", "sequence_concat", "sequence_conv", "sequence_enumerate",
    "sequence_expand", "sequence_expand_as", "sequence_first_step", "sequence_last_step", "sequence_mask",
    "sequence_pad", "sequence_pool", "sequence_reshape", "sequence_reverse", "sequence_scatter", "sequence_slice",
    "sequence_softmax", "sequence_unpad",
]  # fmt: skip

sequence_concat = layer(modern.sequence_concat)
sequence_conv = layer(modern.sequence_conv)
sequence_enumerate = layer(modern.sequence_enumerate)
sequence_expand = layer(modern.sequence_expand)
sequence_expand_as = layer(modern.sequence_expand_as)
sequence_first_step = layer(modern.sequence_first_step)
sequence_last_step = layer(modern.sequence_last_step)
sequence_mask = layer(modern.sequence_mask)
sequence_pad = layer(modern.sequence_pad)
sequence_pool = layer(modern.sequence_pool)
sequence_reshape = layer(modern.sequence_reshape)
sequence_reverse = layer(modern.sequence_reverse)
sequence_scatter = layer(modern.sequence_scatter)
sequence_slice = layer(modern.sequence_slice)
sequence_softmax = layer(modern.sequence_softmax)
sequence_unpad = layer(modern.sequence_unpad)


@layer(x=NUMBERS, y=TENSOR)
def lod_reset(x: Tensor, y: Tensor | None = None, target_lod: Sequence[int] | None = None) -> Tensor:
    """`x` with the LoD of `y`, or else with one level whose offsets or lengths are `y` or `target_lod`."""
    if y is None and target_lod is None:
        raise InvalidArgument("lod_reset needs `y` or `target_lod`, but both are None.")
    return arranging.lod_reset(x, y, target_lod=() if y is not None else target_lod)


def lod_append(x: Tensor, level: Tensor | Sequence[int]) -> Tensor:
    """`x` with a new innermost level, whose offsets or lengths are `level`."""
    if x is None or not (NUMBERS | list_of(INT)).accepts(level):
        raise InvalidArgument(f"lod_append needs a tensor and a tensor or list of integers, not {x!r} and {level!r}.")
    return _lod_append(x, level)


@layer(x=NUMBERS)
def _lod_append(x: Tensor, level: Tensor | Sequence[int]) -> Tensor:
    with mode.named("lod_append"):
        if isinstance(level, Tensor):
            return arranging.lod_reset(x, level, append=True)
        return arranging.lod_reset(x, target_lod=level, append=True)


@layer(input=FLOATS)
def row_conv(input: Tensor, future_context_size: int, param_attr: Any = None, act: str | None = None) -> Tensor:
    """Each channel's weighted sum over a row and the `future_context_size` rows after it in its sequence."""
    with layer_scope("row_conv") as prefix:
        weight = new_weight(prefix, param_attr, [future_context_size + 1, input.shape[-1]], input.dtype)
        return activated(pooling.row_conv(input, weight), act)


@layer(input=FLOATS)
def im2sequence(
    input: Tensor,
    filter_size: int | Sequence[int] = 1,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    input_image_size: Tensor | None = None,
    out_stride: int | Sequence[int] = 1,
    name: str | None = None,
) -> Tensor:
    """Turn each image into the sequence of its patches. Four paddings are the top, left, bottom and right.

    `input_image_size`, divided by `out_stride`, is the height and width of the part of each image that counts.
    """
    paddings = [padding] * 2 if isinstance(padding, int) else list(padding)
    return pooling.im2sequence(
        input,
        input_image_size,
        kernels=convert_to_list(filter_size, 2, "filter_size"),
        strides=convert_to_list(stride, 2, "stride"),
        paddings=convert_to_list(paddings * 2 if len(paddings) == 2 else paddings, 4, "padding"),
        out_stride=convert_to_list(out_stride, 2, "out_stride"),
        name=name,
    )
