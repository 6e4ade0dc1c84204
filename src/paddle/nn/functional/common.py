"""Linear maps, distances, padding and resizing."""

from __future__ import annotations

from typing import Any

import numpy as np

import paddle
from paddle._core import dialect
from paddle._core.checks import one_of
from paddle._core.signatures import formerly
from paddle.nn._arguments import floating, per_axis, size_of, tensor, with_rank
from paddle.nn.functional import pooling
from paddle.nn.functional.dropping import alpha_dropout, dropout, dropout2d, dropout3d
from paddlewheel.core.errors import InvalidArgument, of_type
from paddlewheel.dispatch import beside
from paddlewheel.ir import Variable
from paddlewheel.ops.linalg import matmul
from paddlewheel.ops.loss import pointwise
from paddlewheel.ops.nn import interpolate as resizing, pad as padding_ops, pixels
from paddlewheel.schema.attributes import as_ints
from paddlewheel.schema.spec import is_channels_last
from paddlewheel.values.tensor import Tensor

__all__ = [
    "alpha_dropout", "bilinear", "cosine_similarity", "dropout", "dropout2d", "dropout3d", "fold", "interpolate",
    "label_smooth", "linear", "pad", "pairwise_distance", "unfold", "upsample", "zeropad2d",
]  # fmt: skip


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x @ weight + bias`. The weight is [in, out]."""
    return matmul.linear(x, weight, bias, name=name)


def bilinear(x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None) -> Tensor:
    """Column `k` of the result is `x1 @ weight[k] @ x2` for each row, plus the bias."""
    return pointwise.bilinear(floating(x1, "x1"), floating(x2, "x2"), weight, bias, name=name)


def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-08) -> Tensor:
    """The cosine of the angle along `axis`. The product of the lengths counts as at least `eps`.

    As in Paddle, each input's length is taken along its own `axis`, and before 3.0 without repeating a single value.
    """
    if x1.ndim != x2.ndim and not -(rank := min(x1.ndim, x2.ndim)) <= axis < rank:
        x1, x2 = paddle.broadcast_tensors([x1, x2])
    squares = x1.square().sum(axis).multiply(x2.square().sum(axis))
    if dialect.current.cosine_repeats and x1.ndim and (x1.shape[axis] == 1) != (x2.shape[axis] == 1):
        repeats = size_of(x2 if x1.shape[axis] == 1 else x1, axis)
        squares = squares * (repeats.astype(squares.dtype) if isinstance(repeats, Tensor) else repeats)
    return x1.multiply(x2).sum(axis) / squares.clip(min=eps * eps).sqrt()


def pairwise_distance(
    x: Tensor, y: Tensor, p: float = 2.0, epsilon: float = 1e-06, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The `p`-norm of `x - y + epsilon` along the last axis."""
    return paddle.linalg.vector_norm(paddle.subtract(x, y) + epsilon, p, -1, keepdim)


def label_smooth(
    label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1, name: str | None = None
) -> Tensor:
    """Mix one-hot labels with a share `epsilon` of `prior_dist`, by default the uniform distribution."""
    if not 0 <= epsilon <= 1:
        raise InvalidArgument(f"`epsilon` must be from 0 to 1, but it is {epsilon}.")
    return pointwise.label_smooth(floating(label, "label"), prior_dist, epsilon=epsilon, name=name)


def _is_last(data_format: str | None) -> bool:
    layout = (data_format or "NCHW").upper()
    return layout == "NWC" or (layout != "NCW" and is_channels_last(layout))


@formerly("x pad mode value data_format name", lambda *args: isinstance(args[5], str), defaults={"data_format": "NCHW"})
def pad(
    x: Tensor,
    pad: Any,
    mode: str = "constant",
    value: float = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """Pad with a constant, or by the modes "reflect", "replicate" and "circular".

    `pad` has a number before and one after each axis. A list for all axes starts at the first, unless
    `pad_from_left_axis` is False. One for the spatial axes starts at the last of them: left, right, top, bottom,
    front, back. Any other starts at the last axis.
    """
    one_of(mode, ("constant", "reflect", "replicate", "circular"), "mode")
    rank, last = tensor(x).ndim, _is_last(data_format)
    amounts = [pad] * 2 * (rank - 2) if isinstance(pad, int) else beside.listed(pad)
    pairs = [amounts[start : start + 2] for start in range(0, len(amounts), 2)]
    if len(amounts) % 2 or len(pairs) > rank:
        raise InvalidArgument(f"`pad` must have two numbers for each of at most {rank} axes, but it is {pad}.")
    known = not beside.variables(amounts)
    if mode == "constant" and (known or len(pairs) != rank - 2 or rank > 5):
        if len(pairs) < rank or not pad_from_left_axis:
            after = int(last and len(pairs) == rank - 2)
            pairs = [[0, 0]] * (rank - len(pairs) - after) + pairs[::-1] + [[0, 0]] * after
        return padding_ops.pad(x, paddings=[each for pair in pairs for each in pair], pad_value=value, name=name)
    if rank not in (3, 4, 5) or len(pairs) > rank - 2:
        raise InvalidArgument(f"{mode!r} pads the spatial axes of 3 to 5, but got {pad} for the shape {x.shape}.")
    amounts += [0] * (6 - len(amounts))
    if not known:
        amounts = paddle.concat([paddle.full([1], each, "int32") for each in amounts])  # type: ignore[assignment]
    added = list(range(2 - last, 7 - last - rank))
    layout = "NDHWC" if last else "NCDHW"
    out = padding_ops.pad3d(
        x.unsqueeze(added) if added else x, paddings=amounts, mode=mode, value=value, data_format=layout, name=name
    )
    return out.squeeze(added) if added else out


def zeropad2d(x: Tensor, padding: Any, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """Pad images with zeros: left, right, top, bottom."""
    return pad(x, padding, data_format=data_format, name=name)


def _target(values: Any, dims: int, name: str) -> Any:
    if isinstance(values, Variable) and values.shape == [dims]:
        return values
    if isinstance(values, int | float | np.number):
        return [values] * dims
    of_type(values, list | tuple | np.ndarray | Tensor, "a number, a list or a tensor", name)
    items = beside.listed(values)
    items *= dims if isinstance(values, Tensor) and len(items) == 1 else 1
    if len(items) != dims:
        raise InvalidArgument(f"`{name}` must have a value for each of {dims} axes, but it is {values}.")
    return items


@formerly(
    "x size scale_factor mode align_corners align_mode data_format name",
    lambda *args: isinstance(args[7], str),
    defaults={"data_format": "NCHW"},
)
def interpolate(
    x: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resize the spatial axes to `size`, or by `scale_factor`.

    `mode` is "nearest", "linear", "bilinear", "trilinear", "bicubic" or "area". Without `align_corners`, the linear
    modes align the centres of pixels if `align_mode` is 0, and their first corners if it is 1.
    """
    method, last = one_of(mode.lower(), (*resizing.RANKS, "area"), "mode"), _is_last(data_format)
    dims = with_rank(x, resizing.RANKS.get(method, (3, 4, 5))).ndim - 2
    of_type(align_corners, bool | int, "a bool", "align_corners")
    if (size is None) == (scale_factor is None) and (size is None or recompute_scale_factor):
        raise InvalidArgument("Give one of `size` and `scale_factor`.")
    if (align_corners and method == "nearest") or (antialias and method not in ("bilinear", "bicubic")):
        raise InvalidArgument(f"The mode {mode!r} cannot go with {'align_corners' if align_corners else 'antialias'}.")
    if size is None:
        target = {"scale": (factors := _target(scale_factor, dims, "scale_factor"))}
        if any(not isinstance(each, Tensor) and each <= 0 for each in beside.listed(factors)):
            raise InvalidArgument(f"`scale_factor` must be positive, but it is {scale_factor}.")
        if dialect.current.float32_scales and isinstance(factors, list):
            target["scale"] = [each if isinstance(each, Tensor) else float(np.float32(each)) for each in factors]
        if recompute_scale_factor or method == "area":
            size = [factor * size_of(x, axis) for axis, factor in enumerate(beside.listed(factors), 2 - last)]
    if size is not None:
        target = {"size": _as_size(_target(size, dims, "size"))}
    if method == "area":
        return pooling._adaptive(x, dims, "avg", beside.listed(target["size"]), last, False, name)
    return resizing.V2[method](
        x,
        **target,
        align_corners=align_corners,
        align_mode=one_of(align_mode, (0, 1), "align_mode"),
        data_layout="NHWC" if last else "NCHW",
        antialias=antialias,
        name=name,
    )


def _as_size(size: Any) -> Any:
    if isinstance(size, list):
        return list(map(_as_size, size))
    return size.astype("int32") if isinstance(size := beside.integer(size), Tensor) else int(size)


@formerly("x size scale_factor mode align_corners align_mode data_format name", defaults={"data_format": "NCHW"})
def upsample(
    x: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Another name for `interpolate`."""
    return interpolate(x, size, scale_factor, mode, align_corners, align_mode, data_format, name=name)


def _columns(kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any) -> dict[str, Any]:
    given = {"kernel_sizes": kernel_sizes, "strides": strides, "dilations": dilations}
    attrs = {key: per_axis(value, 2, key) for key, value in given.items()}
    margins = as_ints(paddings)
    if len(margins) not in (1, 2, 4) or min(map(min, attrs.values())) < 1:
        raise InvalidArgument(f"Expected 1, 2 or 4 paddings and positive sizes, but got {paddings} and {given}.")
    return {**attrs, "paddings": margins * (4 // len(margins))}


def unfold(
    x: Tensor, kernel_sizes: Any, strides: Any = 1, paddings: Any = 0, dilations: Any = 1, name: str | None = None
) -> Tensor:
    """Make a column of each window of an image. Four `paddings` are top, left, bottom, right."""
    return pixels.unfold(x, **_columns(kernel_sizes, strides, paddings, dilations), name=name)


def fold(
    x: Tensor,
    output_sizes: Any,
    kernel_sizes: Any,
    strides: Any = 1,
    paddings: Any = 0,
    dilations: Any = 1,
    name: str | None = None,
) -> Tensor:
    """Add the columns that `unfold` makes back into an image."""
    sizes, attrs = per_axis(output_sizes, 2, "output_sizes"), _columns(kernel_sizes, strides, paddings, dilations)
    return pixels.fold(with_rank(x, (3,)), output_sizes=sizes, **attrs, name=name)
