"""ONNX rules for the ops of network layers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats.onnx_export.graph import Convert, Edge, Graph, rule
from paddlewheel.ir import Operation, binding
from paddlewheel.ops.nn import conv, windows

_MOST_DEVIATIONS = 64  # Runtimes scale first and shift after, which loses a mean that lies further from zero.
_ANY_SIZE = 1 << 20  # Stands for an open size where the padding does not depend on it.
_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "edge": "edge"}


def channels_first(names: str, layout: str, dynamic: str = "", ignores: str = "") -> Callable[[Convert], None]:
    """Like `rule`, for a function that sees its first input with the channels on axis 1."""

    def register(function: Convert) -> None:
        def convert(g: Graph, x: Edge, *others: Any, **attrs: Any) -> Any:
            if not windows.is_channels_last(attrs.pop(layout)) or x.ndim < 3:
                return function(g, x, *others, **attrs)
            perm = [0, x.ndim - 1, *range(1, x.ndim - 1)]
            turned = Edge(g.Transpose(x, perm=perm), x.spec.shaped(x.shape[axis] for axis in perm))
            return g.Transpose(function(g, turned, *others, **attrs), perm=[0, *range(2, x.ndim), 1])

        rule(names, dynamic, ignores, takes=[layout, *(binding.keywords_of(function) or ())])(convert)

    return register


def _per_channel(g: Graph, values: Edge, x: Edge) -> Any:
    return g.reshaped(values, [-1, *[1] * (x.ndim - 2)])


def _scaled(g: Graph, value: Any, x: Edge, scale: Edge | None, bias: Edge | None) -> Any:
    value = g.Mul(value, _per_channel(g, scale, x)) if scale else value
    return g.Add(value, _per_channel(g, bias, x)) if bias else value


def _convolution(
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
    if -1 in x.shape[2:] and (output_size or (is_same and max(strides) > 1)):
        if transposed or any(step > window for step, window in zip(strides, weight.shape[2:], strict=True)):
            raise Unimplemented("With this `output_size` or 'SAME' padding, the input's sizes must be fixed.")
        return g.Conv(x, weight, bias, auto_pad="SAME_UPPER", **settings)
    shape = [*x.shape[:2], *(_ANY_SIZE if size < 0 else size for size in x.shape[2:])]
    given = strides, paddings, padding_algorithm, dilations, groups, "NCHW", transposed, output_padding, output_size
    (_, even, settings["dilations"], _, more, _), extra, _ = conv.measure(shape, weight.shape, *given)
    sign, pairs = -1 if transposed else 1, extra or [(0, 0)] * len(even)
    settings["pads"] = [both + sign * pair[side] for side in (0, 1) for both, pair in zip(even, pairs, strict=True)]
    if transposed:
        return g.ConvTranspose(x, weight, bias, output_padding=more, **settings)
    return g.Conv(x, weight, bias, **settings)


channels_first("conv2d conv3d", "data_format")(functools.partial(_convolution, False))
channels_first("conv2d_transpose conv3d_transpose", "data_format")(functools.partial(_convolution, True))


@channels_first("batch_norm", "data_layout", ignores="momentum")
def _(
    g: Graph,
    x: Edge,
    scale: Any,
    bias: Any,
    mean: Edge,
    variance: Edge,
    *,
    epsilon: float,
    is_test: bool,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> Any:
    if not use_global_stats and (trainable_statistics or not is_test):
        return _by_batch_statistics(g, x, scale, bias, epsilon)
    ones, zeros = (g.vector([each] * mean.shape[0], x.dtype) for each in (1, 0))
    known = mean.content is not None and variance.content is not None
    is_near = known and np.all(np.abs(mean.content) <= _MOST_DEVIATIONS * np.sqrt(np.abs(variance.content + epsilon)))
    if is_near or g.made_by(x) in ("Conv", "ConvTranspose"):
        return g.BatchNormalization(x, scale or ones, bias or zeros, mean, variance, epsilon=epsilon)
    centred = g.Sub(x, _per_channel(g, mean, x))
    return g.BatchNormalization(centred, scale or ones, bias or zeros, zeros, variance, epsilon=epsilon)


def _by_batch_statistics(g: Graph, x: Edge, scale: Edge | None, bias: Edge | None, epsilon: float) -> Any:
    axes = [0, *range(2, x.ndim)]
    centred = g.Sub(x, mean := g.ReduceMean(x, axes=axes))
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Mul(centred, centred), axes=axes), g.scalar(epsilon, x.dtype)))
    is_single = g.Equal(g.Size(x), g.Size(mean))  # One value has no statistics, and passes as it is.
    return g.Where(is_single, x, _scaled(g, g.Div(centred, deviation), x, scale, bias))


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


@rule("dropout", ignores="seed fix_seed")
def _(g: Graph, x: Edge, seed: Any, *, p: float, mode: str, is_test: bool) -> Any:
    if p and not is_test:
        raise Unimplemented("It drops at random, also in evaluation.")
    return x if mode == "upscale_in_train" else g.Mul(x, g.scalar(1 - p, x.dtype))


@rule("embedding lookup_table", ignores="is_sparse scale_grad_by_freq")
def _(g: Graph, ids: Any, table: Edge, *, operation: Operation, padding_idx: int) -> Any:
    ids = g.cast(ids, dtypes.int64)
    ids = g.Squeeze(ids, g.vector([-1])) if operation.type == "lookup_table" else ids
    if padding_idx < 0:
        return g.Gather(table, ids)
    is_padding = g.Unsqueeze(g.Equal(ids, g.scalar(padding_idx)), g.vector([-1]))
    return g.Where(is_padding, g.scalar(0, table.dtype), g.Gather(table, ids))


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


@rule("rnn", ignores="input_size")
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
    dropout_prob: float,
    is_test: bool,
) -> Any:
    if dropout_prob and num_layers > 1 and not is_test:
        raise Unimplemented("It drops at random between its layers, also in evaluation.")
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
