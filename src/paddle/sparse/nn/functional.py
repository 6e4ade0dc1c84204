"""Activations, convolutions and attention on the elements that a sparse tensor keeps.

An image or a volume has its channels last, and dense. `key` only names a cache in Paddle, and is not needed.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import paddle
from paddle import geometric
from paddle.nn import functional as dense
from paddle.nn._arguments import per_axis
from paddle.sparse.binary import masked_matmul, matmul
from paddle.sparse.creation import SparseTensor, added_into, ravel, unravel
from paddle.sparse.unary import checked
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.ops.rules import as_axis
from paddlewheel.values.tensor import Tensor

__all__ = [
    "attention", "conv2d", "conv3d", "leaky_relu", "max_pool3d", "relu", "relu6", "softmax", "subm_conv2d",
    "subm_conv2d_igemm", "subm_conv3d", "subm_conv3d_igemm",
]  # fmt: skip

_Size = int | Sequence[int]


def relu(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """`max(x, 0)`."""
    return (x := checked(x))._with(dense.relu(x.values()))


def relu6(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """`x`, kept between 0 and 6."""
    return (x := checked(x))._with(dense.relu6(x.values()))


def leaky_relu(x: SparseTensor, negative_slope: float = 0.01, name: str | None = None) -> SparseTensor:
    """`x`, with its negative elements multiplied by `negative_slope`."""
    return (x := checked(x))._with(dense.leaky_relu(x.values(), negative_slope))


def softmax(x: SparseTensor, axis: int = -1, name: str | None = None) -> SparseTensor:
    """Softmax along `axis` over the elements that are kept. The others count as minus infinity."""
    x = checked(x)
    axis, values = as_axis(axis, x.ndim), x.values()
    if axis >= x.sparse_dim():
        return x._with(dense.softmax(values, axis - x.sparse_dim() + 1))
    others = x._indices.clone()
    others[axis] = 0
    line = paddle.unique(ravel(others, x.shape), return_inverse=True)[1]
    powers = (values - geometric.segment_max(values.detach(), line).gather(line)).exp()
    return x._with(powers / geometric.segment_sum(powers, line).gather(line))


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_mask: SparseTensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Attention between the pairs that `sparse_mask` keeps for each batch and head, less those that a mask has as 0."""
    scores = masked_matmul(query.flatten(0, 1), key.flatten(0, 1).mT, sparse_mask)
    (matrix, row, column), logits = scores._indices, scores.values() / math.sqrt(query.shape[-1])
    if key_padding_mask is not None:
        logits = paddle.where(key_padding_mask[matrix // query.shape[1], column] == 0, -math.inf, logits)
    if attn_mask is not None:
        logits = paddle.where(attn_mask[row, column] == 0, -math.inf, logits)
    return matmul(softmax(scores._with(logits)), value.flatten(0, 1)).unflatten(0, query.shape[:2])


def _pairings(
    x: SparseTensor, kernel: Sequence[int], window: dict[str, Any], data_format: str, same_sites: bool
) -> tuple[Tensor, list[int], list[tuple[Tensor, Tensor]]]:
    """The result's sites and size, and for each tap of the kernel, which input sites feed which of those."""
    rank = len(kernel)
    if data_format != (expected := "NHWC" if rank == 2 else "NDHWC") or (x.sparse_dim(), x.ndim) != (
        rank + 1,
        rank + 2,
    ):
        raise InvalidArgument(
            f"Expected {expected} with only the channels dense, but got {data_format} of shape {x.shape}."
        )
    stride, padding, dilation = (per_axis(value, rank, name) for name, value in window.items())
    reach = [(taps - 1) * gap for taps, gap in zip(kernel, dilation, strict=True)]
    if same_sites:
        stride, padding, size = [1] * rank, [each // 2 for each in reach], x.shape[:-1]
    else:
        size = x.shape[:1] + [(x.shape[1 + i] + 2 * padding[i] - reach[i] - 1) // stride[i] + 1 for i in range(rank)]

    def column(first: int, rest: Any) -> Tensor:
        return paddle.to_tensor([first, *rest], place=x.place).unsqueeze(1)

    step, limit, taps = column(1, stride), column(size[0], size[1:]), []
    for tap in itertools.product(*map(range, kernel)):
        moved = x._indices + column(0, (padding[i] - tap[i] * dilation[i] for i in range(rank)))
        valid = ((moved >= 0) & (moved % step == 0) & (moved // step < limit)).all(0)
        keys = ravel(moved // step, size)
        valid = valid & keys.isin(x._keys()) if same_sites else valid
        taps.append((valid.nonzero().flatten(), keys[valid]))
    sites = x._keys() if same_sites else paddle.unique(paddle.concat([keys for _, keys in taps]))
    indices = unravel(sites, size).astype(x._indices.dtype)
    return indices, size, [(sources, paddle.searchsorted(sites, keys)) for sources, keys in taps]


def _convolve(
    x: SparseTensor,
    weight: Tensor,
    bias: Tensor | None,
    window: dict[str, Any],
    groups: int,
    data_format: str,
    same_sites: bool,
) -> SparseTensor:
    if groups != 1:
        raise Unimplemented(f"Sparse convolutions have one group, as in Paddle, but `groups` is {groups}.")
    x = checked(x)
    indices, size, taps = _pairings(x, weight.shape[:-2], window, data_format, same_sites)
    terms = [x.values().gather(sources) @ each for (sources, _), each in zip(taps, weight.flatten(0, -3), strict=True)]
    values = added_into(indices.shape[1], paddle.concat([targets for _, targets in taps]), paddle.concat(terms))
    return SparseTensor(indices, values if bias is None else values + bias, [*size, weight.shape[-1]])


def _convolutions(rank: int, layout: str) -> tuple[Callable[..., SparseTensor], Callable[..., SparseTensor]]:
    def spreading(
        x: SparseTensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: _Size = 1,
        padding: _Size = 0,
        dilation: _Size = 1,
        groups: int = 1,
        data_format: str = layout,
        name: str | None = None,
    ) -> SparseTensor:
        """A convolution that keeps each site whose window holds one. `weight` is the kernel, inputs and outputs."""
        window = {"stride": stride, "padding": padding, "dilation": dilation}
        return _convolve(x, weight, bias, window, groups, data_format, False)

    def submanifold(
        x: SparseTensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: _Size = 1,
        padding: _Size = 0,
        dilation: _Size = 1,
        groups: int = 1,
        data_format: str = layout,
        key: str | None = None,
        name: str | None = None,
    ) -> SparseTensor:
        """A convolution centred on the input's own sites. As in Paddle, `stride` and `padding` play no part."""
        window = {"stride": stride, "padding": padding, "dilation": dilation}
        return _convolve(x, weight, bias, window, groups, data_format, True)

    spreading.__name__ = spreading.__qualname__ = f"conv{rank}d"
    submanifold.__name__ = submanifold.__qualname__ = f"subm_conv{rank}d"
    return spreading, submanifold


conv2d, subm_conv2d = _convolutions(2, "NHWC")
conv3d, subm_conv3d = _convolutions(3, "NDHWC")
subm_conv2d_igemm, subm_conv3d_igemm = subm_conv2d, subm_conv3d


def max_pool3d(
    x: SparseTensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    ceil_mode: bool = False,
    data_format: str = "NDHWC",
    name: str | None = None,
) -> SparseTensor:
    """The largest value among the sites that each window holds."""
    if ceil_mode:
        raise Unimplemented("Sparse pooling has no `ceil_mode`.")
    x, window = checked(x), {"stride": stride or kernel_size, "padding": padding, "dilation": 1}
    indices, size, taps = _pairings(x, per_axis(kernel_size, 3, "kernel_size"), window, data_format, False)
    sources, targets = (paddle.concat(list(each)) for each in zip(*taps, strict=True))
    return SparseTensor(indices, geometric.segment_max(x.values().gather(sources), targets), [*size, x.shape[-1]])
