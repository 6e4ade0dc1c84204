"""Normalization."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import paddle
from paddle._core.signatures import formerly
from paddle.nn._arguments import floating, tensor, with_rank
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import beside
from paddlewheel.ops.nn import batch_norm as batch_norm_ops, normalization, pad, pool
from paddlewheel.schema.spec import is_channels_last
from paddlewheel.values.tensor import Tensor

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "local_response_norm", "normalize", "rms_norm"]


def _layout(data_format: str) -> str:
    return "NHWC" if is_channels_last(data_format) else "NCHW"


def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalize each channel, in training by the batch's statistics, which then move the running ones.

    `momentum` is the share of the running statistics that is kept. `use_global_stats` overrides `training`.
    """
    return batch_norm_ops.batch_norm(
        floating(x),
        weight,
        bias,
        running_mean,
        running_var,
        momentum=momentum,
        epsilon=epsilon,
        data_layout=_layout(data_format),
        is_test=not training,
        use_global_stats=not training if use_global_stats is None else use_global_stats,
        trainable_statistics=use_global_stats is not None and not use_global_stats,
        name=name,
    )


def _first_normalized_axis(x: Tensor, normalized_shape: int | Sequence[int]) -> int:
    wanted = list(normalized_shape) if isinstance(normalized_shape, list | tuple) else [normalized_shape]
    shape = tensor(x).shape
    start = len(shape) - len(wanted)
    sizes = zip(
        shape[start:], map(beside.integer, wanted), strict=True
    )  # A variable among them has no value to check yet.
    if start < 0 or any(not isinstance(b, Tensor) and 0 <= a != b for a, b in sizes):
        raise InvalidArgument(f"The input's shape must end in {wanted}, but it is {shape}.")
    return start


def layer_norm(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-05,
    name: str | None = None,
) -> Tensor:
    """Normalize over the last axes, which have `normalized_shape`."""
    axis = _first_normalized_axis(x, normalized_shape)
    return normalization.layer_norm(floating(x), weight, bias, epsilon=epsilon, begin_norm_axis=axis, name=name)


def rms_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    eps: float = 1e-05,
    name: str | None = None,
) -> Tensor:
    """Divide by the root of the mean square over the last axes."""
    axis = _first_normalized_axis(input, normalized_shape)
    return normalization.rms_norm(input, weight, epsilon=eps, begin_norm_axis=axis, name=name)


def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: float = 1e-05,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalize each group of channels of each sample."""
    return normalization.group_norm(
        floating(x), weight, bias, groups=num_groups, epsilon=epsilon, data_layout=_layout(data_format), name=name
    )[0]


def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalize each channel of each sample.

    As in Paddle, the channels are axis 1 in every `data_format`, and no running statistics are kept or used.
    """
    channels = with_rank(x, (2, 3, 4, 5)).shape[1]
    sizes = [each.shape[0] for each in (weight, bias) if each is not None and 0 <= channels != each.shape[0]]
    if sizes and is_channels_last(data_format):
        raise InvalidArgument(
            f"instance_norm takes axis 1 as the channels whatever `data_format` says, as Paddle does, but that axis "
            f"has the size {channels} and the weight or bias has {sizes[0]} values.",
            hint="Transpose the input, or use group_norm with one group for each channel.",
        )
    return normalization.instance_norm(floating(x), weight, bias, epsilon=eps, name=name)


def local_response_norm(
    x: Tensor,
    size: int,
    alpha: float = 0.0001,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Divide by `(k + alpha · m) ** beta`, where `m` is the mean square of `size` neighbouring channels."""
    last = is_channels_last(data_format)
    squares = with_rank(floating(x), (3, 4, 5)).square()
    squares = squares.flatten(1, -2) if last else squares.flatten(2)
    around, none = [size // 2, (size - 1) // 2], [0, 0]
    padded = pad.pad(squares.unsqueeze(1), paddings=none * 2 + (none + around if last else around + none))
    mean = pool.pool2d(padded, pooling_type="avg", ksize=[1, size] if last else [size, 1])
    return x / (mean.reshape(paddle.shape(x) if -1 in x.shape[1:] else [0, *x.shape[1:]]) * alpha + k) ** beta


@formerly("x p axis epsilon name", lambda *args: isinstance(args[4], str))
def normalize(
    x: Tensor, p: float = 2, axis: int = 1, epsilon: float = 1e-12, out: Any = None, name: str | None = None
) -> Tensor:
    """Divide by the `p`-norm along `axis`, or by `epsilon` if that is larger."""
    length = paddle.linalg.vector_norm(floating(x), p, axis, keepdim=True).clip(min=epsilon)
    result = paddle.divide(x, length, name=name)
    return result if out is None else paddle.assign(result, out)
