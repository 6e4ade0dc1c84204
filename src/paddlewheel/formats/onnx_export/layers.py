"""ONNX rules for the ops of network layers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats.onnx_export.graph import Edge, Graph, rule
from paddlewheel.ir import Operation
from paddlewheel.ops import conv, windows

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "edge": "edge"}


def channels_first(names: str, layout: str, dynamic: str = "") -> Callable[[Callable[..., Any]], None]:
    """Like `rule`, for a function that sees its first input with the channels on axis 1. It gets every attribute."""

    def register(function: Callable[..., Any]) -> None:
        def convert(g: Graph, x: Edge, *others: Any, **attrs: Any) -> Any:
            if not windows.is_channels_last(attrs.pop(layout)) or x.ndim < 3:
                return function(g, x, *others, **attrs)
            perm = [0, x.ndim - 1, *range(1, x.ndim - 1)]
            turned = Edge(g.Transpose(x, perm=perm), x.spec.shaped(x.shape[axis] for axis in perm))
            return g.Transpose(function(g, turned, *others, **attrs), perm=[0, *range(2, x.ndim), 1])

        rule(names, dynamic)(convert)

    return register


def _per_channel(g: Graph, values: Edge, x: Edge) -> Any:
    return g.reshaped(values, [-1, *[1] * (x.ndim - 2)])


def _scaled(g: Graph, value: Any, x: Edge, scale: Edge | None, bias: Edge | None) -> Any:
    value = g.Mul(value, _per_channel(g, scale, x)) if scale else value
    return g.Add(value, _per_channel(g, bias, x)) if bias else value


def _with_counted_padding(
    g: Graph, x: Edge, ksize: Sequence[int], strides: Sequence[int], paddings: Sequence[int], algorithm: str
) -> tuple[Any, dict[str, Any]]:
    """For an average in which padding counts. After the input, Paddle counts no more of it than there is before."""
    sizes = [1 if stride == 1 else size for size, stride in zip(x.shape[2:], strides, strict=True)]
    if algorithm == "SAME" and min(sizes) < 0:
        raise Unimplemented("An average with a stride, the padding 'SAME' and `exclusive=False` needs fixed sizes.")
    before, after = zip(*windows.padding_pairs(paddings, algorithm, sizes, ksize, strides), strict=True)
    counted = list(map(min, before, after))
    if counted == list(after):
        return x, {"pads": [*before, *after], "count_include_pad": 1}
    rest = [whole - part for whole, part in zip(after, counted, strict=True)]
    return g.Pad(x, g.vector([0, 0, *before, 0, 0, *counted])), {"pads": [0] * len(rest) + rest}


def _padding(x: Edge, paddings: Sequence[int], algorithm: str) -> dict[str, Any]:
    if algorithm == "SAME":
        return {"auto_pad": "SAME_UPPER"}
    pairs = windows.padding_pairs(paddings, algorithm, x.shape[2:], (), ())
    return {"pads": [pair[side] for side in (0, 1) for pair in pairs]}


def _convolution(transposed: bool, g: Graph, x: Edge, weight: Edge, bias: Edge | None, **attrs: Any) -> Any:
    settings = _padding(x, attrs["paddings"], attrs["padding_algorithm"])
    if "pads" in settings:
        settings["dilations"] = windows.per_axis(attrs["dilations"], x.ndim - 2, "dilation")
    if transposed:
        if -1 in x.shape[2:] and (attrs["output_size"] or "pads" not in settings):
            raise Unimplemented("With `output_size` or 'SAME' padding, the input's sizes must be fixed.")
        given = {**attrs, "data_format": "NCHW", "transposed": True}
        geometry = conv.measure(x.shape, weight.shape, *map(given.__getitem__, conv._SETTINGS))
        _, even, dilations, _, more, _ = geometry.settings
        extra = geometry.extra or [(0, 0)] * len(even)
        pads = [both - pair[side] for side in (0, 1) for both, pair in zip(even, extra, strict=True)]
        settings = {"pads": pads, "dilations": dilations, "output_padding": more}
    strides = windows.per_axis(attrs["strides"], x.ndim - 2, "stride")
    return g.node(
        "ConvTranspose" if transposed else "Conv", x, weight, bias, strides=strides, group=attrs["groups"], **settings
    )


channels_first("conv2d conv3d", "data_format")(functools.partial(_convolution, False))
channels_first("conv2d_transpose conv3d_transpose", "data_format")(functools.partial(_convolution, True))


@channels_first("pool2d pool3d", "data_format")
def _(g: Graph, x: Edge, *, pooling_type: str, ksize: Any, strides: Any, **attrs: Any) -> Any:
    kind = "MaxPool" if pooling_type == "max" else "AveragePool"
    if attrs["global_pooling"] or (attrs["adaptive"] and set(ksize) == {1}):
        return g.node(f"Global{kind}", x)
    if attrs["adaptive"]:
        sizes = list(zip(x.shape[2:], ksize, strict=True))
        if any(size < 0 or size % out for size, out in sizes):
            raise Unimplemented(f"Adaptive pooling to {list(ksize)} needs fixed sizes that are multiples of those.")
        window = [size // out for size, out in sizes]
        return g.node(kind, x, kernel_shape=window, strides=window)
    settings = _padding(x, attrs["paddings"], attrs["padding_algorithm"])
    if pooling_type == "avg" and not attrs["exclusive"]:
        x, settings = _with_counted_padding(g, x, ksize, strides, attrs["paddings"], attrs["padding_algorithm"])
    return g.node(kind, x, kernel_shape=ksize, strides=strides, ceil_mode=int(attrs["ceil_mode"]), **settings)


@channels_first("batch_norm", "data_layout")
def _(g: Graph, x: Edge, scale: Any, bias: Any, mean: Edge, variance: Edge, *, epsilon: float, **_: Any) -> Any:
    scale, bias = scale or g.vector([1] * mean.shape[0], x.dtype), bias or g.vector([0] * mean.shape[0], x.dtype)
    return g.BatchNormalization(x, scale, bias, mean, variance, epsilon=epsilon)


channels_first("affine_channel", "data_layout")(lambda g, x, scale, bias: _scaled(g, x, x, scale, bias))


def _normalized(g: Graph, x: Edge, groups: int, epsilon: float) -> Any:
    ones, zeros = g.vector([1] * groups, x.dtype), g.vector([0] * groups, x.dtype)
    return g.Reshape(g.InstanceNormalization(g.reshaped(x, [0, groups, -1]), ones, zeros, epsilon=epsilon), g.Shape(x))


@channels_first("group_norm", "data_layout")
def _(g: Graph, x: Edge, scale: Edge | None, bias: Edge | None, *, groups: int, epsilon: float) -> Any:
    return _scaled(g, _normalized(g, x, groups, epsilon), x, scale, bias)


@rule("instance_norm")
def _(g: Graph, x: Edge, scale: Edge | None, bias: Edge | None, *, epsilon: float) -> Any:
    return _scaled(g, _normalized(g, x, scale.shape[0] if scale else x.shape[1], epsilon), x, scale, bias)


@rule("layer_norm")
def _(g: Graph, x: Edge, scale: Any, bias: Any, *, epsilon: float, begin_norm_axis: int) -> Any:
    shape = g.Shape(x, start=begin_norm_axis)
    if scale is None or begin_norm_axis % x.ndim != x.ndim - 1:
        scale = g.Reshape(scale, shape) if scale else g.Expand(g.scalar(1, x.dtype), shape)
        bias = bias and g.Reshape(bias, shape)
    return g.LayerNormalization(x, scale, bias, axis=begin_norm_axis, epsilon=epsilon)


@channels_first("prelu", "data_format")
def _(g: Graph, x: Edge, alpha: Edge, *, mode: str) -> Any:
    return g.PRelu(x, alpha if mode == "element" else _per_channel(g, alpha, x))


@rule("dropout")
def _(g: Graph, x: Edge, seed: Any, *, p: float, mode: str) -> Any:
    return x if mode == "upscale_in_train" else g.Mul(x, g.scalar(1 - p, x.dtype))


@rule("embedding lookup_table")
def _(g: Graph, ids: Any, table: Edge, *, operation: Operation, padding_idx: int) -> Any:
    ids = g.cast(ids, dtypes.int64)
    ids = g.Squeeze(ids, g.vector([-1])) if operation.type == "lookup_table" else ids
    if padding_idx < 0:
        return g.Gather(table, ids)
    is_padding = g.Unsqueeze(g.Equal(ids, g.scalar(padding_idx)), g.vector([-1]))
    return g.Where(is_padding, g.scalar(0, table.dtype), g.Gather(table, ids))


def _resize(
    mode: str, old: bool, g: Graph, x: Edge, *, size: Any, scale: Any, align_corners: bool, **attrs: Any
) -> Any:
    if attrs["antialias"]:
        raise Unimplemented("Resizing with `antialias` does not convert.")
    centred = mode == "cubic" or (mode == "linear" and attrs["align_mode"] == 0)
    settings = {
        "mode": mode,
        "coordinate_transformation_mode": "align_corners"
        if align_corners
        else "half_pixel"
        if centred
        else "asymmetric",
        "nearest_mode": "round_prefer_ceil" if align_corners else "floor",
    }
    dims = x.ndim - 2
    if not size and (isinstance(scale, Edge) or (scale and min(scale) > 0)):
        factors = g.Expand(g.vector(scale, dtypes.float32), g.vector([dims]))
        if not old and not align_corners:
            return g.Resize(x, None, g.Concat(g.vector([1, 1], dtypes.float32), factors, axis=0), **settings)
        sizes = g.cast(g.Mul(g.cast(g.Shape(x, start=2), dtypes.float32), factors), dtypes.int64)
    else:
        sizes = g.vector(size or (attrs["out_d"], attrs["out_h"], attrs["out_w"])[-dims:])
    return g.Resize(x, None, None, g.Concat(g.Shape(x, end=2), sizes, axis=0), **settings)


for _method in ("nearest", "linear", "bilinear", "trilinear", "bicubic"):
    for _suffix in ("", "_v1"):
        _convert = functools.partial(_resize, _method.removeprefix("bi").removeprefix("tri"), bool(_suffix))
        channels_first(f"{_method}_interp{_suffix}", "data_layout", "size scale")(_convert)


def _pad(g: Graph, x: Edge, paddings: Any, order: Sequence[int], mode: str, value: float) -> Any:
    """`order` has the place in `paddings` of each of the last axes."""
    if mode not in _PAD_MODES:
        raise Unimplemented(f"Padding in the mode {mode!r} does not convert.")
    widths = g.Concat(g.vector(paddings), g.vector([0]), axis=0)
    places = [each for side in (0, 1) for each in (*[-1] * (x.ndim - len(order)), *(2 * at + side for at in order))]
    return g.Pad(x, g.Gather(widths, g.vector(places)), g.scalar(value, x.dtype), mode=_PAD_MODES[mode])


rule("pad", "pad_value")(
    lambda g, x, *, paddings, pad_value: _pad(g, x, paddings, range(x.ndim), "constant", pad_value)
)
channels_first("pad2d", "data_format", "paddings")(
    lambda g, x, *, paddings, mode, pad_value: _pad(g, x, paddings, (0, 1), mode, pad_value)
)
channels_first("pad3d", "data_format", "paddings")(
    lambda g, x, *, paddings, mode, value: _pad(g, x, paddings, (2, 1, 0), mode, value)
)
channels_first("pixel_shuffle", "data_format")(
    lambda g, x, *, upscale_factor: g.DepthToSpace(x, blocksize=upscale_factor, mode="CRD")
)
rule("grid_sample")(
    lambda g, x, grid, *, mode, padding_mode, align_corners: g.GridSample(
        x, grid, mode=mode, padding_mode=padding_mode, align_corners=int(align_corners)
    )
)

# For each cell: ONNX's operator, where each of its gates is among Paddle's, and its settings.
_CELLS: dict[str, tuple[str, list[int], dict[str, Any]]] = {
    "LSTM": ("LSTM", [0, 3, 1, 2], {}),
    "GRU": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    "RNN_TANH": ("RNN", [0], {}),
    "RNN_RELU": ("RNN", [0], {}),
}


@rule("rnn")
def _(
    g: Graph,
    x: Any,
    states: list[Edge],
    weights: list[Edge],
    lengths: Edge | None,
    *,
    mode: str,
    hidden_size: int,
    num_layers: int,
    is_bidirec: bool,
) -> Any:
    (type_, gates, settings), ways = _CELLS[mode], 1 + is_bidirec
    settings = {**settings, "hidden_size": hidden_size, "direction": "bidirectional" if is_bidirec else "forward"}
    if mode == "RNN_RELU":
        settings["activations"] = ["Relu"] * ways
    rows = g.vector([gate * hidden_size + row for gate in gates for row in range(hidden_size)])
    count, finals = 2 * ways * num_layers, []

    def stacked(items: Sequence[Edge]) -> Any:
        return g.Concat(*(g.Unsqueeze(g.Gather(each, rows), g.vector([0])) for each in items), axis=0)

    for layer in range(num_layers):
        own, biases = (part[2 * ways * layer :][: 2 * ways] for part in (weights[:count], weights[count:]))
        bias = g.Concat(stacked(biases[::2]), stacked(biases[1::2]), axis=1) if biases else None
        first = [g.Slice(state, g.vector([ways * layer]), g.vector([ways * layer + ways])) for state in states]
        inputs = x, stacked(own[::2]), stacked(own[1::2]), bias, lengths and g.cast(lengths, dtypes.int32), *first
        out, *last = g.node(type_, *inputs, outputs=1 + len(states), **settings)
        x = g.reshaped(g.Transpose(out, perm=[0, 2, 1, 3]), [0, 0, -1])
        finals.append(last)
    return x, [g.Concat(*column, axis=0) for column in zip(*finals, strict=True)]
