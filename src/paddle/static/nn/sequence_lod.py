"""Functions on sequences of unequal length, which lie end to end in a tensor with a LoD."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core.checks import FLOATS, INDICES, NUMBERS, TENSOR, expects, list_of, one_of
from paddle._core.parameters import new_parameter
from paddle.base.layer_helper import layer_scope, new_weight
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch.op_types import activated
from paddlewheel.ops.math import arithmetic
from paddlewheel.ops.sequence import arranging, pooling
from paddlewheel.values.tensor import Tensor


@expects(input=FLOATS)
def sequence_conv(
    input: Tensor,
    num_filters: int,
    filter_size: int = 3,
    filter_stride: int = 1,
    padding: bool = True,
    padding_start: int | None = None,
    bias_attr: Any = None,
    param_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Convolve each sequence over time, keeping its length. The stride must be 1.

    A window begins `padding_start` rows from its own row, and by default is centred. Outside a sequence are zeros,
    whatever `padding` says, as in Paddle.
    """
    start = -(filter_size // 2) if padding_start is None else padding_start
    with layer_scope("sequence_conv", name) as prefix:
        weight = new_weight(prefix, param_attr, [filter_size * input.shape[1], num_filters], input.dtype)
        out = pooling.sequence_conv(input, weight, size=filter_size, start=start, stride=filter_stride)
        bias = new_parameter(prefix, bias_attr, [num_filters], input.dtype, is_bias=True)
        return activated(out if bias is None else arithmetic.add(out, bias, axis=1), act)


@expects(input=FLOATS)
def sequence_softmax(input: Tensor, use_cudnn: bool = False, name: str | None = None) -> Tensor:
    """The softmax of each sequence of numbers."""
    return pooling.sequence_softmax(input, name=name)


@expects(input=FLOATS)
def sequence_pool(input: Tensor, pool_type: str, is_test: bool = False, pad_value: float = 0.0) -> Tensor:
    """One row for each innermost sequence: its "sum", "average", "max", "first" or "last".

    "sqrt" is the sum divided by the root of the length. An empty sequence gives `pad_value`.
    """
    one_of(pool_type.upper(), pooling.POOL_TYPES, "pool_type")
    return pooling.sequence_pool(input, pooltype=pool_type.upper(), is_test=is_test, pad_value=pad_value)


@expects(input=FLOATS)
def sequence_first_step(input: Tensor) -> Tensor:
    """The first row of each innermost sequence."""
    return sequence_pool(input, "first")


@expects(input=FLOATS)
def sequence_last_step(input: Tensor) -> Tensor:
    """The last row of each innermost sequence."""
    return sequence_pool(input, "last")


@expects(input=list_of(NUMBERS))
def sequence_concat(input: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join the first sequences of all inputs in time, then their second ones, and so on."""
    return arranging.sequence_concat(input, name=name)


@expects(input=NUMBERS, offset=INDICES, length=INDICES)
def sequence_slice(input: Tensor, offset: Tensor, length: Tensor, name: str | None = None) -> Tensor:
    """From sequence `i`, the `length[i]` rows that start at `offset[i]`."""
    return arranging.sequence_slice(input, offset, length, name=name)


@expects(x=NUMBERS, y=TENSOR)
def sequence_expand(x: Tensor, y: Tensor, ref_level: int = -1, name: str | None = None) -> Tensor:
    """Repeat sequence `i` of `x`, or row `i` if it has no LoD, by the length of sequence `i` at a level of `y`."""
    return arranging.sequence_expand(x, y, ref_level=ref_level, name=name)


@expects(x=NUMBERS, y=TENSOR)
def sequence_expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Repeat row `i` of `x` into a sequence as long as sequence `i` of `y`."""
    return arranging.sequence_expand_as(x, y, name=name)


@expects(x=NUMBERS, pad_value=NUMBERS)
def sequence_pad(
    x: Tensor, pad_value: Tensor, maxlen: int | None = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The sequences as [batch, `maxlen` or the longest, ...], and their lengths. `pad_value` is a number or a row."""
    return arranging.sequence_pad(x, pad_value, padded_length=-1 if maxlen is None else maxlen, name=name)


@expects(x=NUMBERS, length=INDICES)
def sequence_unpad(x: Tensor, length: Tensor, name: str | None = None) -> Tensor:
    """Sequences with a LoD, from a padded batch and its lengths."""
    return arranging.sequence_unpad(x, length, name=name)


@expects(input=NUMBERS)
def sequence_reshape(input: Tensor, new_dim: int) -> Tensor:
    """Cut each sequence's elements into rows of `new_dim`."""
    return arranging.sequence_reshape(input, new_dim=new_dim)


@expects(input=NUMBERS, index=INDICES, updates=NUMBERS)
def sequence_scatter(input: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """Add sequence `i` of `updates` to row `i` of `input`, at the columns in sequence `i` of `index`."""
    return arranging.sequence_scatter(input, index, updates, name=name)


@expects(input=INDICES)
def sequence_enumerate(input: Tensor, win_size: int, pad_value: int = 0, name: str | None = None) -> Tensor:
    """For each id, the `win_size` ids from it on. Past the end of its sequence they are `pad_value`."""
    return arranging.sequence_enumerate(input, win_size=win_size, pad_value=pad_value, name=name)


@expects(x=NUMBERS)
def sequence_mask(
    x: Tensor, maxlen: int | Tensor | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> Tensor:
    """For each length in `x`, that many ones and then zeros up to `maxlen`, which is by default the greatest."""
    if isinstance(maxlen, int) and not maxlen:
        raise InvalidArgument("`maxlen` must be positive or None, but it is 0.")
    return arranging.sequence_mask(x, maxlen=-1 if maxlen is None else maxlen, dtype=dtype, name=name)


@expects(x=TENSOR)
def sequence_reverse(x: Tensor, name: str | None = None) -> Tensor:
    """Each sequence from its last row to its first."""
    return arranging.sequence_reverse(x, name=name)
