"""Dropout of elements and of whole channels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

import paddle
from paddle._core.checks import one_of
from paddle._core.signatures import formerly
from paddle.nn._arguments import floating, is_channels_last, size_of, tensor, with_rank
from paddle.tensor.inplace import in_place
from paddlewheel.capture import session
from paddlewheel.core.errors import InvalidArgument, WrongType, of_type
from paddlewheel.dispatch import beside
from paddlewheel.ir import Variable
from paddlewheel.ops.creation import copies
from paddlewheel.ops.nn import dropout as ops
from paddlewheel.values.tensor import Tensor

__all__ = ["alpha_dropout", "dropout", "dropout1d", "dropout2d", "dropout3d", "feature_alpha_dropout"]

_MODES = {"upscale_in_train": "upscale_in_train", "downscale_in_infer": "downgrade_in_infer"}
_SELU_FLOOR = -1.0507009873554805 * 1.6732632423543772


def _check_probability(p: float) -> None:
    if not isinstance(p, float | int | np.floating | Tensor):
        raise WrongType(f"`p` must be a number, but got {p!r}.")
    if beside.finds(p, lambda p: (p < 0) | (p > 1) | (p != p)):
        raise InvalidArgument(f"`p` must be from 0 to 1, but it is {p}.")


def _ones_along(x: Tensor, axes: Sequence[int]) -> Tensor:
    if not all(-x.ndim <= axis < x.ndim for axis in axes) or len(axes) > x.ndim:
        raise InvalidArgument(f"`axis` must name axes of a tensor of shape {x.shape}, but it is {list(axes)}.")
    return paddle.ones([size_of(x, i) if i in axes or i - x.ndim in axes else 1 for i in range(x.ndim)], x.dtype)


@formerly("x p axis training mode name", lambda *args: isinstance(args[4], str))
def dropout(
    x: Tensor,
    p: float = 0.5,
    axis: int | Sequence[int] | None = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Zero elements with probability `p`. With `axis`, the choice varies only along those axes.

    "upscale_in_train" divides what is kept by `1 - p`, and "downscale_in_infer" multiplies by that when not training.
    As in Paddle, the result is `x` itself where `p` is 0, or where nothing is dropped along an `axis`.
    """
    _check_probability(p)
    spelled = _MODES[one_of(mode, _MODES, "mode")]
    is_identity = not training and mode == "upscale_in_train"
    if not isinstance(p, Tensor) and p == 0:
        return tensor(x)
    if training is session.NEVER and session.exports(x):
        if not is_identity:
            return x * (1 - p)
        return x if inplace or axis is not None else copies.assign(x)
    if is_identity and (inplace or axis is not None) and not session.exports(x):
        return tensor(x)
    if is_identity and not (isinstance(x, Variable) and x.dtype.is_floating_point):
        return copies.assign(tensor(x))
    if inplace:
        return in_place(dropout)(x, p, axis, training, mode=mode)
    if axis is None:
        return ops.dropout(floating(x), p=p, is_test=not training, mode=spelled, name=name)[0]
    of_type(axis, int | list | tuple, "an integer or a list of them", "axis")
    ones = _ones_along(floating(tensor(x)), [axis] if isinstance(axis, int) else axis)
    return x * ops.dropout(ones, p=p, is_test=not training, mode=spelled, name=name)[0]


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero whole channels of [N, C, L] or [C, L]."""
    return dropout(input, p, list(range(with_rank(input, (2, 3), "input").ndim - 1)), training, inplace=inplace)


def dropout2d(
    x: Tensor, p: float = 0.5, training: bool = True, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Zero whole channels of images."""
    return dropout(with_rank(x, (4,)), p, [0, -1 if is_channels_last(data_format, 2) else 1], training, name=name)


def dropout3d(
    x: Tensor, p: float = 0.5, training: bool = True, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    """Zero whole channels of volumes."""
    return dropout(with_rank(x, (5,)), p, [0, -1 if is_channels_last(data_format, 3) else 1], training, name=name)


def _alpha_dropout(x: Tensor, p: float, training: bool, axes: Sequence[int]) -> Tensor:
    _check_probability(p)
    if not training:
        if p == 0 or training is session.NEVER or not session.exports(x):
            return x
        # These two operations are switched on by the loaded layer's train().
        evaluating = dropout(paddle.ones([1] * x.ndim, x.dtype), 1.0, training=False) > 0
        return paddle.where(evaluating, x, _saturated(x, p, False, axes))
    return _saturated(x, p, True, axes)


def _saturated(x: Tensor, p: float, training: bool, axes: Sequence[int]) -> Tensor:
    if p == 1:
        return x * 0.0
    kept = ops.dropout(_ones_along(floating(x), axes), p=p, is_test=not training)[0]
    return (x * kept + (1 - p - kept) * _SELU_FLOOR) * ((1 - p) * (1 + p * _SELU_FLOOR**2)) ** -0.5


def alpha_dropout(x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None) -> Tensor:
    """Dropout for SELU networks, which keeps a mean of 0 and a variance of 1."""
    return _alpha_dropout(x, p, training, range(tensor(x).ndim))


def feature_alpha_dropout(x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None) -> Tensor:
    """`alpha_dropout` of whole channels."""
    return _alpha_dropout(tensor(x), p, training, (0, 1))
