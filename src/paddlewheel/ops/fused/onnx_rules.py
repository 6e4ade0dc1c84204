"""ONNX rules of fused ops, which spell out what each stands for. Runtimes fuse that again."""

from __future__ import annotations

import functools
import math
from typing import Any

from paddlewheel.ir import Edge, Graph, Wire
from paddlewheel.ops.creation.onnx_rules import offsets
from paddlewheel.ops.fused import dense, transformer
from paddlewheel.ops.linalg.onnx_rules import dense as affine
from paddlewheel.ops.math.arithmetic import onnx_broadcasting
from paddlewheel.ops.nn import activation, dropout, normalization
from paddlewheel.ops.sequence import onnx_rules as sequence_rules


def _activated(g: Graph, x: Wire, name: str) -> Any:
    if name == "gelu":
        return g.call(activation.gelu, x)
    return x if name in ("", "none") else sequence_rules.activated(g, x, name)


def _plus(x: Wire, other: Wire | None) -> Wire:
    return x + other if other else x


def _normalized(g: Graph, x: Wire, like: Edge, scale: Any, bias: Any, epsilon: float, axis: int = -1) -> Any:
    scale, bias = (each and each.to(x.dtype).reshape(-1) for each in (scale, bias))
    return g.call(normalization.layer_norm, Edge(x, like.spec), scale, bias, epsilon=epsilon, begin_norm_axis=axis)


def _dropped(g: Graph, x: Wire, p: float, is_test: bool, mode: str = "upscale_in_train") -> Any:
    return g.call(dropout.dropout, x, None, p=p, is_test=is_test, mode=mode)


@dense.elementwise_activation.onnx
def _(g: Graph, x: Edge, y: Edge, *, functor_list: tuple[str, ...], axis: int, scale: float) -> Any:
    def applied(name: str, value: Wire) -> Any:
        if name.startswith("elementwise_"):
            return onnx_broadcasting(name[-3:].title())(g, x, Edge(value, y.spec), axis=axis)
        return value * scale if name == "scale" else _activated(g, value, name)

    between = applied(functor_list[1], y)
    return applied(functor_list[0], between), between


@dense.repeated_fc_relu.onnx
def _(g: Graph, x: Edge, weights: list[Edge], biases: list[Edge]) -> Any:
    layers = [x]
    for weight, bias in zip(weights, biases, strict=True):
        layers.append(affine(g, layers[-1], weight, bias, activation="relu"))
    return layers[1:-1], layers[-1]


dense.squared_mat_sub.onnx(lambda g, x, y, *, scalar: ((x @ y) ** 2 - (x * x) @ (y * y)) * scalar)
dense.transpose_flatten_concat.onnx(
    lambda g, x, *, trans_axis, flatten_axis, concat_axis: g.Concat(
        *(g.Flatten(each.permute(*trans_axis), axis=flatten_axis) for each in x), axis=concat_axis
    )
)
dense.skip_layer_norm.onnx(
    lambda g, x, y, scale, bias, *, epsilon, begin_norm_axis: _normalized(
        g, x + y, x, scale, bias, epsilon, begin_norm_axis
    )
)


@dense.fc_add_layer_norm.onnx
def _(
    g: Graph, x: Edge, w: Edge, y: Edge, bias: Edge | None, scale: Edge | None, shift: Edge | None, *,
    x_num_col_dims: int, activation_type: str, epsilon: float, begin_norm_axis: int,
) -> Any:  # fmt: skip
    out = affine(g, x, w, bias, row_axes=x_num_col_dims, activation=activation_type) + y
    return _normalized(g, out, y, scale, shift, epsilon, begin_norm_axis)


@dense.embeddings_layer_norm.onnx
def _(g: Graph, ids: list[Edge], tables: list[Edge], bias: Edge, scale: Edge, *, epsilon: float) -> Any:
    total = functools.reduce(g.Add, (table.take(each.reshape(0, 0)) for each, table in zip(ids, tables, strict=True)))
    return _normalized(g, total, Edge(total, tables[0].spec.shaped([-1] * 3)), scale, bias, epsilon)


def _attended(g: Graph, query: Wire, key: Wire, value: Wire, mask: Wire | None, scale: Any, *dropping: Any) -> Wire:
    """From [batch, heads, time, size] to [batch, time, heads, size]."""
    scale = query.size(3).to(query.dtype) ** -0.5 if scale is None else scale
    shares = g.Softmax(_plus((query * scale) @ key.permute(0, 1, 3, 2), mask), axis=-1)
    return ((_dropped(g, shares, *dropping) if dropping else shares) @ value).permute(0, 2, 1, 3)


def _heads(projected: Wire, count: Any) -> Wire:
    return projected.reshape(0, 0, 3, count, -1).permute(2, 0, 3, 1, 4)


@dense.multihead_matmul.onnx
def _(g: Graph, x: Edge, w: Edge, bias: Edge, mask: Edge | None, *, alpha: float, head_number: int) -> Any:
    heads = _heads(x @ g.Flatten(w) + bias.reshape(-1), head_number)
    return _attended(g, heads[0], heads[1], heads[2], mask, alpha).reshape(0, 0, -1)


def _hiding_later_keys(g: Graph, like: Wire, rows: Wire, columns: Wire) -> Wire:
    return g.Where(offsets(g, rows, columns) > 0, -math.inf, g.number(0, like))


transformer.masked_softmax.onnx(lambda g, x, mask: g.Softmax(x + mask.to(x.dtype), axis=-1))
transformer.causal_softmax.onnx(lambda g, x: g.Softmax(x + _hiding_later_keys(g, x, x.size(-2), x.size(-1)), axis=-1))
transformer.fused_dropout_add.onnx(
    lambda g, x, y, seed, *, p, is_test, mode: _dropped(g, x, p, is_test, mode) + y, ignores="seed fix_seed"
)


@transformer.fused_gemm_epilogue.onnx
def _(g: Graph, x: Edge, y: Edge, bias: Edge, *, trans_x: bool, trans_y: bool, activation: str) -> Any:
    first, second = (each.moved(-1, -2, each.ndim) if turn else each for each, turn in ((x, trans_x), (y, trans_y)))
    return _activated(g, first @ second + bias, activation)


@transformer.fused_bias_dropout_residual_layer_norm.onnx(ignores="dropout_seed dropout_fix_seed")
def _(
    g: Graph, x: Edge, residual: Edge, bias: Edge | None, scale: Edge | None, shift: Edge | None, *,
    dropout_rate: float, is_test: bool, dropout_implementation: str, ln_epsilon: float,
) -> Any:  # fmt: skip
    out = _dropped(g, _plus(x, bias), dropout_rate, is_test, dropout_implementation)
    return _normalized(g, out + residual, x, scale, shift, ln_epsilon)


@transformer.fused_feedforward.onnx(ignores="dropout1_seed dropout1_fix_seed dropout2_seed dropout2_fix_seed")
def _(
    g: Graph, x: Edge, weight1: Edge, bias1: Edge | None, weight2: Edge, bias2: Edge | None, *norms: Edge | None,
    pre_layer_norm: bool, ln1_epsilon: float, ln2_epsilon: float, act_method: str, is_test: bool, dropout1_rate: float,
    dropout1_implementation: str, dropout2_rate: float, dropout2_implementation: str, add_residual: bool,
) -> Any:  # fmt: skip
    out = _normalized(g, x, x, norms[0], norms[1], ln1_epsilon) if pre_layer_norm else x
    out = _activated(g, _plus(out @ weight1, bias1), act_method)
    out = _dropped(g, out, dropout1_rate, is_test, dropout1_implementation)
    out = _dropped(g, _plus(out @ weight2, bias2), dropout2_rate, is_test, dropout2_implementation)
    out = _plus(out, x if add_residual else None)
    return out if pre_layer_norm else _normalized(g, out, x, norms[2], norms[3], ln2_epsilon)


@transformer.fused_attention.onnx(ignores="attn_dropout_seed attn_dropout_fix_seed dropout_seed dropout_fix_seed")
def _(
    g: Graph, x: Edge, weight: Edge, bias: Edge | None, cache: Edge | None, mask: Edge | None, out_weight: Edge,
    out_bias: Edge | None, *norms: Edge | None, pre_layer_norm: bool, epsilon: float, ln_epsilon: float, num_heads: int,
    transpose_qkv_wb: bool, is_test: bool, attn_dropout_rate: float, attn_dropout_implementation: str,
    dropout_rate: float, dropout_implementation: str, add_residual: bool,
) -> Any:  # fmt: skip
    out = _normalized(g, x, x, norms[0], norms[1], epsilon) if pre_layer_norm else x
    matrix = weight if transpose_qkv_wb else g.Flatten(weight, axis=3).permute(1, 0)
    heads = _heads(_plus(out @ matrix, bias and bias.reshape(-1)), num_heads if transpose_qkv_wb else weight.size(1))
    pair = g.Concat(cache, heads[1:], axis=3) if cache else heads[1:]
    out = _attended(g, heads[0], pair[0], pair[1], mask, None, attn_dropout_rate, is_test, attn_dropout_implementation)
    out = _dropped(
        g, _plus(out.reshape(0, 0, -1) @ out_weight, out_bias), dropout_rate, is_test, dropout_implementation
    )
    out = _plus(out, x if add_residual else None)
    return out if pre_layer_norm else _normalized(g, out, x, norms[2], norms[3], ln_epsilon), pair


@transformer.flash_attn.onnx
def _(g: Graph, q: Edge, k: Edge, v: Edge, mask: Wire | None, *, dropout: float, causal: bool, is_test: bool) -> Any:
    if causal:  # Like the kernel, it fails unless there are as many keys as queries.
        count = g.arange(q.size(1).at_most(k.size(1)) + 1).take(q.size(1).at_least(k.size(1)))
        mask = _plus(_hiding_later_keys(g, q, count, count), mask)
    shared = g.arange(q.size(2)) / (q.size(2) / k.size(2))
    query, key, value = (each.permute(0, 2, 1, 3) for each in (q, k.take(shared, 2), v.take(shared, 2)))
    return _attended(g, query, key, value, mask, None, dropout, is_test)
