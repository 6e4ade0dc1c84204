"""Convolutions, plain and transposed.

`convolution` is the one to call. Programs hold it as Paddle's `conv2d` and its kin, followed by an add.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from paddlewheel.backend import kernels
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.dispatch import CallableOp, op
from paddlewheel.ir import Edge, Graph
from paddlewheel.native import team
from paddlewheel.ops import splitting
from paddlewheel.ops.math import summation
from paddlewheel.ops.math.arithmetic import add
from paddlewheel.ops.nn import conv_gradients, native_conv, onnx_spans, patches, windows
from paddlewheel.ops.rules import agreed, check_rank
from paddlewheel.schema import HALF, UNKNOWN, Exact, Legacy, Pir, Spec
from paddlewheel.schema.spec import is_channels_last


class Geometry(NamedTuple):
    """`settings` are the last arguments of `torch.convolution`.

    PyTorch pads both ends alike. `extra` is the rest: padding for the input, or for a transposed result a cut.
    """

    settings: tuple[Any, ...]
    extra: windows.Pairs | None
    shape: tuple[int, ...]


def measure(
    x: Sequence[int],
    weight: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    padding_algorithm: str,
    dilations: Sequence[int],
    groups: int,
    data_format: str,
    transposed: bool,
    output_padding: Sequence[int],
    output_size: Sequence[int],
) -> Geometry:
    """Check a convolution's shapes and attributes, and work out what follows from them."""
    if len(x) != len(weight) or len(x) < 3:
        raise InvalidArgument(f"The input {list(x)} and the filter {list(weight)} must have the same rank, 3 or more.")
    batch, channels, sizes = windows.split_shape(x, data_format)
    dims = len(sizes)
    strides, dilations = windows.per_axis(strides, dims, "stride"), windows.per_axis(dilations, dims, "dilation")
    if min(groups, *strides, *dilations) < 1 or (weight[0] != UNKNOWN and weight[0] % groups):
        raise InvalidArgument(
            f"The strides {list(strides)} and dilations {list(dilations)} must be positive, "
            f"and the {groups} groups must divide the filter's {weight[0]} rows."
        )
    agreed(channels, weight[0] if transposed else weight[1] * groups, "The input's channels and the filter's")
    if padding_algorithm == "SAME":
        dilations = (1,) * dims  # As in Paddle.
    extents = [(size - 1) * dilation + 1 for size, dilation in zip(weight[2:], dilations, strict=True)]
    pairs = windows.padding_pairs(paddings, padding_algorithm, sizes, extents, strides)
    axes = list(zip(sizes, extents, strides, pairs, strict=True))
    more = (0,) * dims
    if transposed:
        out = [(size - 1) * stride - sum(pair) + extent for size, extent, stride, pair in axes]
        more = windows.per_axis(output_padding, dims, "output_padding", 0)
        if output_size:
            wanted = windows.per_axis(output_size, dims, "output_size")
            more = tuple(size - least for size, least in zip(wanted, out, strict=True))
        limits = (max(pair) for pair in zip(strides, dilations, strict=True))
        if any(each is not UNKNOWN and not 0 <= each < limit for each, limit in zip(more, limits, strict=True)):
            raise InvalidArgument(
                f"The output must be {out} or less than a stride larger, but it is {list(more)} larger."
            )
        out = list(wanted) if output_size else [size + each for size, each in zip(out, more, strict=True)]
    else:
        out = [(size + sum(pair) - extent) // stride + 1 for size, extent, stride, pair in axes]
    if any(size is not UNKNOWN and size < 1 for size in out):
        raise InvalidArgument(
            f"The filter, which spans {extents}, does not fit the input {list(sizes)} padded by {pairs}."
        )
    even = tuple(max(min(pair), 0) for pair in pairs)
    sign = -1 if transposed else 1
    extra = [(sign * (before - both), sign * (after - both)) for (before, after), both in zip(pairs, even, strict=True)]
    shape = windows.joined_shape(batch, weight[1] * groups if transposed else weight[0], out, data_format)
    settings = (strides, even, dilations, transposed, more, groups)
    return Geometry(settings, extra if any(map(any, extra)) else None, shape)


geometry = functools.lru_cache(maxsize=4096)(measure)
_SETTINGS = (
    "strides", "paddings", "padding_algorithm", "dilations", "groups", "data_format", "transposed", "output_padding",
    "output_size",
)  # fmt: skip


def as_channels_last(x: torch.Tensor) -> torch.Tensor:
    """Unlike `contiguous`, this also gives a tensor with one channel the strides by which PyTorch knows the layout."""
    return x if x.stride(1) == 1 else torch.empty_like(x, memory_format=torch.channels_last).copy_(x)


@functools.lru_cache(maxsize=4096)
def _native(x: torch.Size, weight: torch.Size, *attrs: Any) -> native_conv.Convolution | None:
    (settings, extra, shape), data_format = geometry(x, weight, *attrs), attrs[5]

    def plain(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        return _by_pytorch(x, weight, bias, False, *attrs[:5], "NCHW", *attrs[6:])[0]

    sizes, out = windows.split_shape(x, data_format)[2], windows.split_shape(shape, data_format)
    return native_conv.chosen(sizes, weight, out, settings, extra, plain)


def _convolve(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, channels_last: bool, *attrs: Any
) -> tuple[torch.Tensor, Any]:
    if team.takes(x) and (native := _native(x.shape, weight.shape, *attrs)) and native.takes(weight, bias):
        x = windows.channels_first(x, attrs[5])
        return windows.restored(native(x, weight, bias), attrs[5]), (native, x, weight)
    return _by_pytorch(x, weight, bias, channels_last, *attrs)


def _by_pytorch(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, channels_last: bool, *attrs: Any
) -> tuple[torch.Tensor, Any]:
    settings, extra, shape = geometry(x.shape, weight.shape, *attrs)
    data_format, transposed = attrs[5:7]
    x = windows.channels_first(x, data_format)
    # On channels-last images, oneDNN's strided 1x1 filters go out of bounds with few channels, or with padding.
    skips = not transposed and weight.shape[2:].numel() == 1 and max(settings[0]) > 1
    if skips and any(settings[1]):
        pairs = zip(settings[1], extra or [(0, 0)] * len(settings[1]), strict=True)
        extra = [(even + before, even + after) for even, (before, after) in pairs]
        settings = (settings[0], (0,) * len(extra), *settings[2:])
    if extra and not transposed:
        x = windows.padded(x, extra)
    skipped = None
    if skips:
        skipped = x.shape, (..., *(slice(None, None, stride) for stride in settings[0]))
        x, settings = x[skipped[1]].clone(), ((1,) * len(settings[0]), *settings[1:])
    picks = patches.selection(x.shape[2:], weight.shape, settings, x.dtype) if x.is_cpu else None
    if picks is not None:
        out, matrix = patches.convolve(x, weight, bias, picks, windows.split_shape(shape, data_format)[2])
        out = windows.restored(out, data_format)
        return out if channels_last else out.contiguous(), (x, weight, settings, extra, skipped, picks, matrix)
    # On one channel, as in a grey image, the filter's gradient gains more from channels-last than a copy costs.
    for_now = not channels_last and x.shape[1] == 1 and x.ndim == 4 and x.is_cpu and weight.requires_grad
    if channels_last or for_now:
        x, weight = as_channels_last(x), as_channels_last(weight)
    if summation.is_recorded(weight, bias) and conv_gradients.are_long(x, shape, weight, settings):
        out = conv_gradients.Recorded.apply(x, weight, bias, settings)
    else:
        out = torch.convolution(x, weight, bias, *settings)
    if for_now and not is_channels_last(data_format):
        out = out.contiguous()
    if extra and transposed:
        out = windows.padded(out, extra)
    return windows.restored(out, data_format), (x, weight, settings, extra, skipped)


@op(listed_as="conv2d")
def convolution(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None,
    *,
    strides: tuple[int, ...] = (),
    paddings: tuple[int, ...] = (),
    padding_algorithm: str = "EXPLICIT",
    dilations: tuple[int, ...] = (),
    groups: int = 1,
    data_format: str = "NCHW",
    transposed: bool = False,
    output_padding: tuple[int, ...] = (),
    output_size: tuple[int, ...] = (),
    channels_last: bool = False,
) -> torch.Tensor:
    """In two or three dimensions. `channels_last` is the layout for PyTorch's kernels, which the compiler chooses."""
    attrs = (
        strides,
        paddings,
        padding_algorithm,
        dilations,
        groups,
        data_format,
        transposed,
        output_padding,
        output_size,
    )
    return _convolve(x, weight, bias, channels_last, *attrs)[0]


@convolution.saving
def _(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, **attrs: Any) -> tuple[torch.Tensor, Any]:
    return _convolve(x, weight, bias, attrs["channels_last"], *map(attrs.__getitem__, _SETTINGS))


@convolution.gradient
def _(
    saved: Any, out_grad: torch.Tensor, *, data_format: str, transposed: bool, wanted: tuple[bool, bool, bool]
) -> tuple[torch.Tensor | None, torch.Tensor | None, torch.Tensor | None]:
    grad = windows.channels_first(out_grad, data_format)
    if isinstance(saved[0], native_conv.Convolution):
        x_grad, weight_grad, bias_grad = saved[0].gradients(grad, saved[1], saved[2], wanted)
        return None if x_grad is None else windows.restored(x_grad, data_format), weight_grad, bias_grad
    x, weight, settings, extra, skipped, *unfolded = saved
    undo = extra and [(-before, -after) for before, after in extra]
    if undo and transposed:
        grad = windows.padded(grad, undo)
    bias_shape = grad.shape[1:2] if wanted[2] else None
    if unfolded:
        x_grad, weight_grad, bias_grad = patches.gradients(grad, x, weight, unfolded[0], unfolded[1], wanted)
    elif conv_gradients.are_long(x, grad.shape, weight, settings):
        x_grad, weight_grad, bias_grad = conv_gradients.in_blocks(grad, x, weight, settings, wanted)
    else:
        x_grad, weight_grad, bias_grad = kernels.convolution_backward(grad, x, weight, bias_shape, *settings, wanted)
    if wanted[0] and skipped:
        whole = x_grad.new_zeros(skipped[0][0], *skipped[0][2:], skipped[0][1]).movedim(-1, 1)
        whole[skipped[1]] = x_grad
        x_grad = whole
    if wanted[0]:
        x_grad = windows.restored(windows.padded(x_grad, undo) if undo and not transposed else x_grad, data_format)
    return x_grad, weight_grad, bias_grad


def _spelled(type_: str, dims: int, transposed: bool, **settings: Any) -> CallableOp:
    def plain(
        input: torch.Tensor,
        filter: torch.Tensor,
        bias: torch.Tensor | None,
        *,
        strides: tuple[int, ...] = (1,) * dims,
        paddings: tuple[int, ...] = (0,) * dims,
        padding_algorithm: str = "EXPLICIT",
        dilations: tuple[int, ...] = (1,) * dims,
        groups: int = 1,
        data_format: str = "NCHW",
        output_padding: tuple[int, ...] = (),
        output_size: tuple[int, ...] = (),
    ) -> torch.Tensor:
        attrs = strides, paddings, padding_algorithm, dilations, groups, data_format, transposed
        return _convolve(input, filter, bias, False, *attrs, output_padding, output_size)[0]

    def rule(input: Spec, filter: Spec, bias: Spec | None, **attrs: Any) -> Spec:
        check_rank(input.shape, dims + 2)
        attrs["transposed"] = transposed
        return input.shaped(measure(input.shape, filter.shape, *map(attrs.__getitem__, _SETTINGS)).shape)

    types = [type_, f"depthwise_{type_}"] if dims == 2 else [type_]
    operands = "input filter output_size" if transposed and dims == 2 else "input filter"
    lacks = "" if transposed else "output_padding output_size"
    legacy = [Legacy(each, out="Output", omits=lacks, split=splitting.after_convolution) for each in types]
    pir = [Pir(each, legacy=each, operands=operands, lacks=lacks) for each in types]
    return op(name=type_, legacy=legacy, pir=pir, infer=rule, **settings)(plain)


conv2d, conv3d = _spelled("conv2d", 2, False, precision=HALF), _spelled("conv3d", 3, False)
conv2d_transpose, conv3d_transpose = _spelled("conv2d_transpose", 2, True), _spelled("conv3d_transpose", 3, True)


@convolution.decompose
def _(x: Any, weight: Any, bias: Any, *, transposed: bool, channels_last: bool, **attrs: Any) -> Any:
    dims = 3 if weight.ndim == 5 else 2
    spelled = ((conv2d, conv2d_transpose), (conv3d, conv3d_transpose))[dims - 2][transposed]
    for name, default in (("strides", 1), ("dilations", 1), ("paddings", 0)):
        if len(attrs[name]) < 2:
            attrs[name] = windows.per_axis(attrs[name], dims, name, default)
    out = spelled(x, weight, None, **attrs)
    return out if bias is None else add(out, bias, axis=-1 if is_channels_last(attrs["data_format"]) else 1)


_ANY_SIZE = 1 << 20  # Stands for an open size where the padding does not depend on it.


def _onnx_cropped(
    g: Graph, whole: Any, x: Edge, weight: Edge, strides: Sequence[int], paddings: Sequence[int], algorithm: str,
    output_padding: Sequence[int], output_size: Sequence[int],
) -> Any:  # fmt: skip
    """The result of a transposed convolution at open sizes, from that without padding."""
    dims = x.ndim - 2
    if algorithm == "SAME":
        before, after = onnx_spans.same_padding(g, x, weight.shape[2:], strides)
    else:
        before, after = map(
            g.vector, zip(*windows.padding_pairs(paddings, algorithm, x.shape[2:], (), ()), strict=True)
        )
    sizes, more = g.Shape(whole, start=2), windows.per_axis(output_padding, dims, "output_padding", 0)
    ends = before + windows.per_axis(output_size, dims, "output_size") if output_size else sizes - after + more
    return g.Slice(g.Pad(whole, [*[0] * (x.ndim + 2), (ends - sizes).at_least(0)]), before, ends, range(2, x.ndim))


def _onnx(
    transposed: bool,
    g: Graph,
    x: Edge,
    weight: Edge,
    bias: Edge | None,
    *,
    strides: Sequence[int],
    paddings: Sequence[int],
    padding_algorithm: str,
    dilations: Sequence[int],
    groups: int,
    output_padding: Sequence[int],
    output_size: Sequence[int],
) -> Any:
    strides, is_same = windows.per_axis(strides, x.ndim - 2, "stride"), padding_algorithm == "SAME"
    settings: dict[str, Any] = {"strides": strides, "group": groups}
    if -1 in weight.shape[2:] and (is_same or output_size):
        raise Unimplemented("With an `output_size` or 'SAME' padding, the filter's sizes must be fixed.")
    if -1 in x.shape[2:] and (output_size or (is_same and max(strides) > 1)):
        if transposed:
            spread = windows.per_axis(() if is_same else dilations, x.ndim - 2, "dilation")
            whole = g.ConvTranspose(x, weight, dilations=spread, **settings)
            out = _onnx_cropped(g, whole, x, weight, strides, paddings, padding_algorithm, output_padding, output_size)
            return g.scaled(out, x, None, bias)
        if any(step > window for step, window in zip(strides, weight.shape[2:], strict=True)):
            before, after = onnx_spans.same_padding(g, x, weight.shape[2:], strides)
            return g.Conv(g.Pad(x, [0, 0, before, 0, 0, after]), weight, bias, **settings)
        return g.Conv(x, weight, bias, auto_pad="SAME_UPPER", **settings)
    shape = [*x.shape[:2], *(_ANY_SIZE if size < 0 else size for size in x.shape[2:])]
    given = strides, paddings, padding_algorithm, dilations, groups, "NCHW", transposed, output_padding, output_size
    (_, even, settings["dilations"], _, more, _), extra, _ = measure(shape, weight.shape, *given)
    sign, pairs = -1 if transposed else 1, extra or [(0, 0)] * len(even)
    settings["pads"] = [both + sign * pair[side] for side in (0, 1) for both, pair in zip(even, pairs, strict=True)]
    if transposed:
        return g.ConvTranspose(x, weight, bias, output_padding=more, **settings)
    return g.Conv(x, weight, bias, **settings)


conv2d.onnx(functools.partial(_onnx, False), layout="data_format", exact=Exact(unless="output_padding output_size"))
conv3d.onnx(functools.partial(_onnx, False), layout="data_format")
conv2d_transpose.onnx(
    functools.partial(_onnx, True),
    layout="data_format",
    exact=Exact(unless="padding_algorithm dilations data_format output_size"),
)
conv3d_transpose.onnx(functools.partial(_onnx, True), layout="data_format")
