"""Which nodes our own kernels can stand for, and how. Only attributes and constant weights decide that.

Each function here takes a node and gives a `Layer`, or None to leave the node to PyTorch.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.compiler.graph import Node, Value
from paddlewheel.compiler.passes.inference_folding import constant, has_finite_weights
from paddlewheel.compiler.region import Layer
from paddlewheel.native import attention as own_attention, convolution, depthwise, images, pooling, rows, target
from paddlewheel.native.elementwise import Epilogue
from paddlewheel.native.planning import Array, Plan, Unsuited
from paddlewheel.ops.linalg.matmul import fc
from paddlewheel.ops.math import reduction, summation
from paddlewheel.ops.nn import activation, conv, interpolate, normalization, pool, windows
from paddlewheel.ops.nn.attention import attention
from paddlewheel.ops.shape import joining
from paddlewheel.schema import Op

_LARGEST_SETTING = 1 << 16
_MOST_REPEATS = 8  # Up to here, the rounded ratio by which Paddle finds the nearest pixel gives whole repeats.


def _rank(value: Value) -> int | None:
    return None if value.spec is None else value.spec.ndim


def _is_plain_image(node: Node) -> bool:
    attrs = node.attrs
    layout = attrs.get("data_format", attrs.get("data_layout"))
    steps = (*attrs.get("strides", ()), *attrs.get("dilations", ()), *attrs.get("ksize", ()))
    in_range = all(0 < each < _LARGEST_SETTING for each in steps)
    in_range = in_range and all(0 <= each < _LARGEST_SETTING for each in attrs.get("paddings", ()))
    return in_range and layout in ("NCHW", "AnyLayout") and _rank(node.args["x"]) == 4


def _convolution(node: Node) -> Layer | None:
    attrs, x, stored = node.attrs, node.args["x"], node.args["weight"]
    if not (_is_plain_image(node) and has_finite_weights(node) and stored.constant.ndim == 4):
        return None
    weight, bias, groups = stored.constant, constant(node.args["bias"]), attrs["groups"]
    outputs, kernel = weight.shape[1 if attrs["transposed"] else 0], weight.shape[2:]
    algorithm, strides = attrs["padding_algorithm"], windows.per_axis(attrs["strides"], 2, "stride")
    dilations = (1, 1) if algorithm == "SAME" else windows.per_axis(attrs["dilations"], 2, "dilation")
    pairs = windows.padding_pairs(attrs["paddings"], algorithm, kernel, kernel, strides)
    fixed = images.Window(strides, dilations, pairs)
    if groups < 1 or outputs % groups or (bias is not None and bias.shape != (outputs,)):
        return None
    if attrs["transposed"]:
        is_tiling = algorithm != "SAME" and fixed == images.Window(kernel, (1, 1), [(0, 0)] * 2) and groups == 1
        if not is_tiling or attrs["output_size"] or any(attrs["output_padding"]):
            return None
        tiling = convolution.TransposedConvolution(weight, bias)
        return Layer([x], lambda plan, _, x: tiling(plan, x), unpack={stored: tiling.weight})
    layer: depthwise.Depthwise | convolution.Convolution
    if groups == outputs > 1 and weight.shape[1] == 1 and kernel[1] <= depthwise.WIDEST:
        layer = depthwise.Depthwise(weight, bias)
    elif groups == 1 or 2 * outputs >= groups * target.CURRENT.lanes:  # Narrower groups leave most lanes idle.
        layer = convolution.Convolution(weight, bias, groups)
    else:
        return None

    def write(plan: Plan, epilogue: Epilogue, x: Array) -> Array:
        if algorithm != "SAME" or len(x.shape) != 4:
            return layer(plan, x, fixed, epilogue)
        paddings = windows.padding_pairs((), algorithm, x.shape[2:], kernel, strides)
        return layer(plan, x, fixed._replace(paddings=paddings), epilogue)

    return Layer([x], write, True, {stored: layer.weight})


def _dense(node: Node) -> Layer | None:
    stored, row_axes = node.args["weight"], node.attrs["row_axes"]
    if not has_finite_weights(node) or node.attrs["activation"] or node.attrs["padding_weights"]:
        return None
    weight, bias = stored.constant, constant(node.args["bias"])
    if weight.ndim != 2 or (bias is not None and bias.shape not in (weight.shape[1:], (1, weight.shape[1]))):
        return None
    layer = convolution.Dense(weight, bias)
    return Layer([node.args["x"]], lambda plan, after, x: layer(plan, x, row_axes, after), True, {stored: layer.weight})


def _pool(node: Node) -> Layer | None:
    attrs, operands = dict(node.attrs), [node.args["x"]]
    kind, kernel, paddings = attrs["pooling_type"], attrs["ksize"], attrs["paddings"]
    if not _is_plain_image(node) or kind not in ("max", "avg"):
        return None
    if attrs["global_pooling"] or (attrs["adaptive"] and kernel == (1, 1)):
        return Layer(operands, lambda plan, _, x: (pooling.average if kind == "avg" else pooling.largest)(plan, x))
    counts_padding = kind == "avg" and not attrs["exclusive"]
    is_even = attrs["padding_algorithm"] != "SAME" and len(paddings) == 2 and not attrs["ceil_mode"]
    if attrs["adaptive"] or math.prod(kernel) > summation.RUN or (counts_padding and not is_even):
        return None

    def write(plan: Plan, _: Epilogue, x: Array) -> Array:
        settings = attrs["strides"], paddings, attrs["padding_algorithm"], attrs["ceil_mode"]
        sizes, pairs, usual = pool.geometry(x.shape[2:], kernel, *settings)
        if counts_padding and usual is None:
            raise Unsuited
        floor = None if kind == "avg" else -math.inf if usual is not None else torch.finfo(torch.float32).min
        window = images.Window(attrs["strides"], paddings=pairs)
        return pooling.pool(plan, x, kernel, window, sizes, floor, counts_padding * math.prod(kernel))

    return Layer(operands, write)


def _mean(node: Node) -> Layer | None:
    x, keeps = node.args["x"], node.attrs["keepdim"]
    if _rank(x) != 4 or sorted(node.attrs["axis"]) not in ([2, 3], [-2, -1]):
        return None

    def write(plan: Plan, _: Epilogue, x: Array) -> Array:
        address, shape, strides = means = pooling.average(plan, x)
        return means if keeps else Array(address, shape[:2], strides[:2])

    return Layer([x], write)


def _nearest(node: Node) -> Layer | None:
    attrs, factors = node.attrs, node.attrs["scale"]
    if not _is_plain_image(node) or attrs["size"] or attrs["align_corners"] or attrs["antialias"]:
        return None
    if len(factors) not in (1, 2) or any(each not in range(1, _MOST_REPEATS + 1) for each in factors):
        return None
    repeats = int(factors[0]), int(factors[-1])
    return Layer([node.args["x"]], lambda plan, _, x: images.enlarged(plan, x, repeats))


def _concat(node: Node) -> Layer | None:
    parts, axis = node.args["x"], node.attrs["axis"]
    if axis not in (1, -3) or {_rank(each) for each in parts} != {4}:
        return None
    return Layer(parts, lambda plan, _, *parts: images.joined(plan, parts, 1))


def _softmax(node: Node) -> Layer | None:
    x, axis = node.args["x"], node.attrs["axis"]
    rank = _rank(x) or 0
    if not -rank <= axis < rank or (axis % rank != rank - 1 and (rank, axis % rank) != (4, 1)):
        return None
    return Layer([x], lambda plan, _, x: rows.softmax(plan, x, axis))


def _layer_norm(node: Node) -> Layer | None:
    scale, bias = (constant(node.args[name]) for name in ("scale", "bias"))
    if scale is None or bias is None or not (scale.stride() == bias.stride() == (1,)):
        return None
    axis, epsilon = node.attrs["begin_norm_axis"], node.attrs["epsilon"]

    def write(plan: Plan, _: Epilogue, x: Array, scale: Array, bias: Array) -> Array:
        return rows.layer_norm(plan, x, scale, bias, axis, epsilon)

    return Layer(list(node.args.values()), write)


def _attention(node: Node) -> Layer | None:
    scale, mask = node.attrs["scale"], node.args["mask"]
    if mask is not None and (mask.spec is None or mask.spec.shape[-1:] in ((), (1,)) or mask.spec.ndim > 4):
        return None

    def write(plan: Plan, _: Epilogue, query: Array, key: Array, value: Array, mask: Array | None = None) -> Array:
        return own_attention.attend(plan, query, key, value, mask, scale)

    return Layer(list(node.operands()), write)


LAYERS: dict[Op, Callable[[Node], Any]] = {
    conv.convolution: _convolution,
    fc: _dense,
    pool.pool2d: _pool,
    reduction.mean: _mean,
    interpolate.V1["nearest"]: _nearest,
    interpolate.V2["nearest"]: _nearest,
    joining.concat: _concat,
    activation.softmax: _softmax,
    normalization.layer_norm: _layer_norm,
    attention: _attention,
}
