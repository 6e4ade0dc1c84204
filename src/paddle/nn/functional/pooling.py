"""Pooling. A stride of None is the window's size, and a mask holds each maximum's position in its flattened image."""

from __future__ import annotations

import math
from typing import Any

from paddle._core import dialect
from paddle.nn._arguments import floating, is_channels_last, per_axis, size_of, window_padding, with_rank
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.nn import indexed_pool, pad, pool, windows
from paddlewheel.values.tensor import Tensor

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d", "adaptive_max_pool2d",
    "adaptive_max_pool3d", "avg_pool1d", "avg_pool2d", "avg_pool3d", "fractional_max_pool2d", "fractional_max_pool3d",
    "lp_pool1d", "lp_pool2d", "max_pool1d", "max_pool2d", "max_pool3d", "max_unpool1d", "max_unpool2d", "max_unpool3d",
]  # fmt: skip


def _run(x: Tensor, dims: int, kind: str, last: bool, mask: bool, exclusive: bool = True, **attrs: Any) -> Any:
    with_rank(floating(x), (dims + 2,))
    if dims == 1:
        for key in attrs.keys() & {"ksize", "strides", "paddings"}:
            attrs[key] = [int(key != "paddings")] * len(attrs[key]) + attrs[key]
        out = _run(x.unsqueeze(2 - last), 2, kind, last, mask, exclusive, **attrs)
        return tuple(each.squeeze(2) for each in out) if mask else out.squeeze(2 - last)
    if not mask:
        layout = ("NCHW", "NHWC", "NCDHW", "NDHWC")[2 * (dims - 2) + last]
        pooling = pool.pool2d if dims == 2 else pool.pool3d
        return pooling(x, pooling_type=kind, exclusive=exclusive, data_format=layout, **attrs)
    if last:
        raise InvalidArgument("`return_mask` needs the channels first.")
    attrs.pop("padding_algorithm", None)  # Paddle's op with a mask has none, so "SAME" pads nothing.
    if not dialect.current.mask_has_ceil_mode:
        attrs.pop("ceil_mode", None)
    return indexed_pool.MAX_POOL[dims](x, **attrs)


def _window(dims: int, kernel_size: Any, stride: Any, padding: Any, last: bool) -> dict[str, Any]:
    ksize = per_axis(kernel_size, dims, "kernel_size")
    strides = ksize if stride is None else per_axis(stride, dims, "stride")
    if any(isinstance(each, int) and each < 1 for each in (*ksize, *strides)):
        raise InvalidArgument(f"`kernel_size` and `stride` must be positive, but they are {kernel_size} and {stride}.")
    paddings, algorithm = window_padding(padding, dims, last)
    return {"ksize": ksize, "strides": strides, "paddings": paddings, "padding_algorithm": algorithm}


def _pool(
    x: Tensor,
    dims: int,
    kind: str,
    window: tuple[Any, ...],
    ceil_mode: bool,
    data_format: str,
    mask: bool = False,
    **attrs: Any,
) -> Any:
    last = is_channels_last(data_format, dims)
    attrs.update(_window(dims, *window, last))  # type: ignore[call-arg]
    if ceil_mode and attrs["padding_algorithm"] == "VALID":
        raise InvalidArgument("`ceil_mode` cannot go with the padding 'VALID'.")
    return _run(x, dims, kind, last, mask, ceil_mode=ceil_mode, **attrs)


def _average(
    x: Tensor,
    dims: int,
    window: tuple[Any, ...],
    ceil_mode: bool,
    exclusive: bool,
    divisor: float | None,
    data_format: str,
    name: str | None,
) -> Tensor:
    if divisor is not None and divisor <= 0:
        raise InvalidArgument(f"`divisor_override` must be positive, but it is {divisor}.")
    mean = _pool(x, dims, "avg", window, ceil_mode, data_format, exclusive=exclusive, name=name)
    return mean if divisor is None else mean * (math.prod(per_axis(window[0], dims, "kernel_size")) / divisor)


def _sum(x: Tensor, dims: int, window: tuple[Any, ...], ceil_mode: bool, data_format: str) -> Tensor:
    attrs = _window(dims, *window, is_channels_last(data_format, dims))  # type: ignore[call-arg]
    if ceil_mode or len(attrs["paddings"]) > dims or attrs["padding_algorithm"] == "SAME":
        # Windows at the far edges then count fewer elements, so all are made whole with zeros.
        x = _padded_to_whole_windows(x, dims, ceil_mode, data_format, **attrs)
        window = *window[:2], 0
    return _average(x, dims, window, False, False, 1, data_format, None)


def _padded_to_whole_windows(x: Tensor, dims: int, ceil_mode: bool, data_format: str, **window: Any) -> Tensor:
    last = is_channels_last(data_format, dims)
    sizes = with_rank(x, (dims + 2,)).shape[2 - last :][:dims]
    if window["padding_algorithm"] == "SAME" and min(sizes) < 0:
        raise InvalidArgument(f"Summing windows with the padding 'SAME' needs known sizes, but they are {x.shape}.")
    pairs = windows.padding_pairs(
        window["paddings"], window["padding_algorithm"], sizes, window["ksize"], window["strides"]
    )
    ends = zip(pairs, window["strides"], strict=True)
    amounts = [each for (before, after), stride in ends for each in (before, after + (stride - 1) * ceil_mode)]
    return pad.pad(x, paddings=[0, 0] * (2 - last) + amounts + [0, 0] * last)


def _norm(x: Tensor, dims: int, power: float, window: tuple[Any, ...], ceil_mode: bool, data_format: str) -> Tensor:
    if power == 0:
        raise InvalidArgument("`norm_type` cannot be 0.")
    if isinstance(window[2], bool):  # PyTorch has `ceil_mode` where `padding` is, and 3.3 takes that order too.
        window, ceil_mode = (*window[:2], 0), window[2]
    if power == math.inf:
        return _pool(x, dims, "max", window, ceil_mode, data_format)
    return _sum(x ** float(power), dims, window, ceil_mode, data_format) ** (1 / power)


def _output_sizes(x: Tensor, dims: int, sizes: Any, last: bool = False) -> list[int]:
    if isinstance(sizes, list | tuple) and len(sizes) == dims:
        sizes = [size_of(x, axis) if size is None else size for axis, size in enumerate(sizes, 2 - last)]
    if isinstance(sizes, Tensor):
        sizes = sizes.flatten().expand([dims]).unbind()
    return per_axis(sizes, dims, "output_size")


def _adaptive(x: Tensor, dims: int, kind: str, sizes: Any, last: bool, mask: bool, name: str | None) -> Any:
    # Paddle's plain pooling op takes wrong adaptive maxima, so programs hold the one with a mask.
    found = _run(
        x, dims, kind, last, kind == "max", ksize=_output_sizes(x, dims, sizes, last), adaptive=True, name=name
    )
    return found if mask or kind != "max" else found[0]


def _fractional(x: Tensor, dims: int, sizes: Any, kernel_size: Any, random_u: float | None, mask: bool) -> Any:
    if random_u is not None and not 0 < random_u < 1:
        raise InvalidArgument(f"`random_u` must lie between 0 and 1, but it is {random_u}.")
    found = indexed_pool.fractional_max_pool(
        with_rank(x, (dims + 2,)),
        output_size=_output_sizes(x, dims, sizes),
        kernel_size=per_axis(kernel_size or 0, dims, "kernel_size"),
        random_u=random_u or 0.0,
    )
    return found if mask else found[0]


def _unpool(x: Tensor, indices: Tensor, dims: int, window: tuple[Any, ...], data_format: str, sizes: Any) -> Tensor:
    if is_channels_last(data_format, dims):
        raise InvalidArgument(f"Unpooling needs the channels first, but `data_format` is {data_format!r}.")
    if with_rank(x, (dims + 2,)).shape != indices.shape:
        raise InvalidArgument(f"`indices` must have the shape {x.shape} of `x`, but it has {indices.shape}.")
    attrs = _window(dims, *window, False)  # type: ignore[call-arg]
    del attrs["padding_algorithm"]
    if sizes is None:
        axes = enumerate(zip(attrs["ksize"], attrs["strides"], attrs["paddings"], strict=True), 2)
        sizes = [(size_of(x, axis) - 1) * stride - 2 * padding + size for axis, (size, stride, padding) in axes]
    attrs["output_size"] = list(sizes.unbind() if isinstance(sizes, Tensor) else sizes)[-dims:]
    if dims > 1:
        return indexed_pool.UNPOOL[dims](x, indices, **attrs)
    attrs = {key: [int(key != "paddings"), *values] for key, values in attrs.items()}
    return indexed_pool.UNPOOL[2](x.unsqueeze(2), indices.unsqueeze(2), **attrs).squeeze(2)


def avg_pool1d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Tensor:
    """The mean of each window. If `exclusive`, padding does not count."""
    return _average(x, 1, (kernel_size, stride, padding), ceil_mode, exclusive, None, "NCL", name)


def max_pool1d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """The largest of each window."""
    return _pool(x, 1, "max", (kernel_size, stride, padding), ceil_mode, "NCL", return_mask, name=name)


def adaptive_avg_pool1d(x: Tensor, output_size: Any, name: str | None = None) -> Tensor:
    """The means of as many windows as `output_size` says."""
    return _adaptive(x, 1, "avg", output_size, False, False, name)


def adaptive_max_pool1d(x: Tensor, output_size: Any, return_mask: bool = False, name: str | None = None) -> Any:
    """The largest of each of as many windows as `output_size` says."""
    return _adaptive(x, 1, "max", output_size, False, return_mask, name)


def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCL",
    output_size: Any = None,
    name: str | None = None,
) -> Tensor:
    """Put maxima back where `max_pool1d` found them, among zeros."""
    return _unpool(x, indices, 1, (kernel_size, stride, padding), data_format, output_size)


def lp_pool1d(
    x: Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` over each window."""
    return _norm(x, 1, norm_type, (kernel_size, stride, padding), ceil_mode, data_format)


def avg_pool2d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The mean of each window. If `exclusive`, padding does not count.

    As in Paddle, `divisor_override` multiplies the mean by `window size / divisor_override`, at the edges too.
    """
    return _average(x, 2, (kernel_size, stride, padding), ceil_mode, exclusive, divisor_override, data_format, name)


def max_pool2d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """The largest of each window."""
    return _pool(x, 2, "max", (kernel_size, stride, padding), ceil_mode, data_format, return_mask, name=name)


def adaptive_avg_pool2d(x: Tensor, output_size: Any, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """The means of as many windows as `output_size` says. A size of None keeps that axis."""
    return _adaptive(x, 2, "avg", output_size, is_channels_last(data_format, 2), False, name)


def fractional_max_pool2d(
    x: Tensor,
    output_size: Any,
    kernel_size: Any = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """The largest of each of a number of unevenly spaced windows, which `random_u` places."""
    return _fractional(x, 2, output_size, kernel_size, random_u, return_mask)


def adaptive_max_pool2d(x: Tensor, output_size: Any, return_mask: bool = False, name: str | None = None) -> Any:
    """The largest of each of as many windows as `output_size` says."""
    return _adaptive(x, 2, "max", output_size, False, return_mask, name)


def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCHW",
    output_size: Any = None,
    name: str | None = None,
) -> Tensor:
    """Put maxima back where `max_pool2d` found them, among zeros."""
    return _unpool(x, indices, 2, (kernel_size, stride, padding), data_format, output_size)


def lp_pool2d(
    x: Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` over each window."""
    return _norm(x, 2, norm_type, (kernel_size, stride, padding), ceil_mode, data_format)


def avg_pool3d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """The mean of each window. If `exclusive`, padding does not count.

    As in Paddle, `divisor_override` multiplies the mean by `window size / divisor_override`, at the edges too.
    """
    return _average(x, 3, (kernel_size, stride, padding), ceil_mode, exclusive, divisor_override, data_format, name)


def max_pool3d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """The largest of each window."""
    return _pool(x, 3, "max", (kernel_size, stride, padding), ceil_mode, data_format, return_mask, name=name)


def adaptive_avg_pool3d(x: Tensor, output_size: Any, data_format: str = "NCDHW", name: str | None = None) -> Tensor:
    """The means of as many windows as `output_size` says. A size of None keeps that axis."""
    return _adaptive(x, 3, "avg", output_size, is_channels_last(data_format, 3), False, name)


def fractional_max_pool3d(
    x: Tensor,
    output_size: Any,
    kernel_size: Any = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """The largest of each of a number of unevenly spaced windows, which `random_u` places."""
    return _fractional(x, 3, output_size, kernel_size, random_u, return_mask)


def adaptive_max_pool3d(x: Tensor, output_size: Any, return_mask: bool = False, name: str | None = None) -> Any:
    """The largest of each of as many windows as `output_size` says."""
    return _adaptive(x, 3, "max", output_size, False, return_mask, name)


def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCDHW",
    output_size: Any = None,
    name: str | None = None,
) -> Tensor:
    """Put maxima back where `max_pool3d` found them, among zeros."""
    return _unpool(x, indices, 3, (kernel_size, stride, padding), data_format, output_size)
