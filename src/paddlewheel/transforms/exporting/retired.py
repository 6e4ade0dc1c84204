"""Operators of 1.x that later releases dropped, and fused ones that only some builds of Paddle have."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.ir import Variable
from paddlewheel.transforms.exporting.rules import (
    Ints,
    Size,
    add,
    cast,
    counting,
    div,
    eq,
    flat,
    least,
    lt,
    most,
    mul,
    ne,
    number,
    ops,
    part,
    plus,
    product,
    reshaped,
    rule,
    size,
    sizes,
    squeezed,
    sub,
    unsqueezed,
    where,
)  # fmt: skip
from paddlewheel.transforms.exporting.targets import ANY, FLUID


def _rows(x: Variable) -> Any:
    return x if x.ndim == 2 else ops.flatten_to_matrix(x, axis=1)


def _row_sums(x: Variable) -> Any:
    return ops.sum(_rows(x), axis=[1], keepdim=True)


def _softplus(x: Variable) -> Any:
    return add(ops.relu(x), ops.log1p(ops.exp(mul(ops.abs(x), -1))))


def _is_class(label: Variable, classes: Size) -> Any:
    """`label` ends in an axis of size 1."""
    return eq(cast(label, dtypes.int64), counting(classes))


rule(ops.minus, always=ANY)(lambda x, y: sub(x, y))


@rule(ops.fill_with_values)
def _(*, value: tuple[float, ...], shape: Ints, dtype: DType) -> Any:
    return ops.assign_value(values=np.array(value).astype(dtype.numpy).reshape(shape), shape=shape, dtype=dtype)


@rule(ops.fill, computed=True)
def _(x: Variable, *, value: Any) -> Any:
    return ops.full_like(x, value=value)


@rule(ops.crop_like, computed=True)
def _(x: Variable, y: Variable | None, *, shape: Any, offsets: Any) -> Any:
    return ops.crop(x, shape=shape if y is None else sizes(y), offsets=offsets or [0] * x.ndim)


@rule(ops.flatten_to_matrix)
def _(x: Variable, *, axis: int) -> Any:
    return reshaped(x, [product(sizes(x, range(x.ndim)[:axis])), product(sizes(x, range(x.ndim)[axis:]))])


@rule(ops.tile_as)
def _(x: Variable, y: Variable) -> Any:
    pairs = zip(sizes(y), sizes(x), strict=True)
    return ops.tile(
        x, repeat_times=[new // old if type(new) is type(old) is int else div(new, old) for new, old in pairs]
    )


@rule(ops.one_hot_column, computed=True)
def _(x: Variable, *, depth: Size, allow_out_of_range: bool) -> Any:
    if allow_out_of_range or x.ndim == 1:
        return _is_class(x, depth)
    return ops.one_hot(squeezed(x, -1), depth=depth)


def _of_all(test: Any, reduction: Any, x: list[Variable]) -> Any:
    return reduction(ops.concat([flat(test(each)) for each in x]), axis=[0], keepdim=True)


def _of_several(test: Any, reduction: Any, x: list[Variable]) -> Any:
    """The old operators take one input."""
    return _of_all(test, reduction, x) if len(x) > 1 else None


for _op, _test in ((ops.legacy_isnan, ops.isnan), (ops.legacy_isinf, ops.isinf), (ops.legacy_isfinite, ops.isfinite)):
    _reduction = ops.all if _op is ops.legacy_isfinite else ops.any
    rule(_op)(functools.partial(_of_all, _test, _reduction))
    rule(_op, always=ANY)(functools.partial(_of_several, _test, _reduction))


@rule(ops.uniform_like)
def _(x: Variable, **attrs: Any) -> Any:
    return ops.uniform(shape=sizes(x), dtype=x.dtype, **attrs)


@rule(ops.gaussian_like)
def _(x: Variable, **attrs: Any) -> Any:
    return ops.gaussian(shape=sizes(x), dtype=x.dtype, **attrs)


def _batch_size_like(
    op: Any, x: Variable, *, shape: Ints, input_dim_idx: int, output_dim_idx: int, **attrs: Any
) -> Any:
    return op(shape=[*shape[:output_dim_idx], size(x, input_dim_idx), *shape[output_dim_idx + 1 :]], **attrs)


rule(ops.uniform_batch_size_like)(functools.partial(_batch_size_like, ops.uniform))
rule(ops.gaussian_batch_size_like)(functools.partial(_batch_size_like, ops.gaussian))


@rule(ops.pad2d, computed=True)
def _(x: Variable, *, paddings: Any, mode: str, pad_value: float, data_format: str) -> Any:
    if isinstance(paddings, Variable):
        top_and_bottom, sides = (cast(part(paddings, 0, at, at + 2), dtypes.int32) for at in (0, 2))
        paddings = ops.concat([sides, top_and_bottom, ops.full(shape=[2], dtype=dtypes.int32)])
    else:
        paddings = [*paddings[2:], *paddings[:2], 0, 0]
    axis = 2 if data_format == "NCHW" else 1
    settings = {"mode": "replicate" if mode == "edge" else mode, "data_format": data_format.replace("H", "DH")}
    padded = ops.pad3d(unsqueezed(x, axis), paddings=paddings, value=pad_value, **settings)
    return squeezed(padded, axis)


@rule(ops.pad_constant_like)
def _(x: Variable, y: Variable, *, pad_value: float) -> Any:
    for axis in range(x.ndim):
        whole, given = size(x, axis), size(y, axis)
        room = whole - given if type(whole) is type(given) is int else sub(whole, given)
        if isinstance(room, Variable) or room:
            shape = [room if each == axis else size(y, each) for each in range(x.ndim)]
            y = ops.concat([y, ops.full(shape=shape, value=pad_value, dtype=y.dtype)], axis=axis)
    return y


@rule(ops.space_to_depth)
def _(x: Variable, *, blocksize: int) -> Any:
    batch, _, height, width = sizes(x)
    moved = ops.transpose(reshaped(x, [batch, blocksize, blocksize, -1, height, width]), perm=[0, 3, 4, 1, 5, 2])
    shrunk = [div(each, blocksize) if isinstance(each, Variable) else each // blocksize for each in (height, width)]
    return reshaped(moved, [batch, -1, *shrunk])


def _resized(op: Any, x: Variable, *, scale: Any, **attrs: Any) -> Any:
    """In 1.x a scale only gives the size, and the ratio of the sizes places the samples."""
    is_scaled = isinstance(scale, Variable) or (scale and min(scale) > 0)
    if is_scaled and not isinstance(attrs["size"], Variable) and not attrs["size"]:
        first = 1 if attrs["data_layout"][-1] == "C" else 2
        given = cast(part(ops.shape(x), 0, first, first + x.ndim - 2), dtypes.float32)
        factor = cast(scale, dtypes.float32) if isinstance(scale, Variable) else scale[0]
        attrs["size"] = cast(mul(given, factor), dtypes.int32)
    return op(x, **attrs)


for _method in ("nearest", "linear", "bilinear", "trilinear", "bicubic"):
    _newer = functools.partial(_resized, getattr(ops, f"{_method}_interp"))
    rule(getattr(ops, f"{_method}_interp_v1"), computed=True)(_newer)


@rule(ops.cos_sim)
def _(x: Variable, y: Variable) -> Any:
    x_norm, y_norm = (ops.sqrt(_row_sums(ops.square(each))) for each in (x, y))
    return div(_row_sums(mul(_rows(x), _rows(y))), mul(x_norm, y_norm)), x_norm, y_norm


@rule(ops.squared_l2_distance)
def _(x: Variable, y: Variable) -> Any:
    difference = sub(_rows(x), _rows(y))
    return difference, _row_sums(ops.square(difference))


@rule(ops.smooth_l1)
def _(x: Variable, y: Variable, inside: Variable | None, outside: Variable | None, *, sigma: float) -> Any:
    difference = sub(x, y) if inside is None else mul(sub(x, y), inside)
    gap = ops.abs(difference)
    loss = where(lt(gap, sigma**-2), mul(ops.square(gap), sigma**2 / 2), sub(gap, sigma**-2 / 2))
    return _row_sums(loss if outside is None else mul(loss, outside)), difference


@rule(ops.rank_loss)
def _(label: Variable, left: Variable, right: Variable) -> Any:
    lead = sub(*(reshaped(each, sizes(label)) for each in (left, right)))
    return sub(_softplus(lead), mul(label, lead))


@rule(ops.margin_rank_loss)
def _(x1: Variable, x2: Variable, label: Variable, *, margin: float) -> Any:
    loss = ops.relu(sub(margin, mul(label, sub(x1, x2))))
    return loss, lt(0, loss)


@rule(ops.sigmoid_focal_loss)
def _(x: Variable, label: Variable, fg_num: Variable, *, gamma: float, alpha: float) -> Any:
    label = reshaped(label, [-1, 1])
    positive = _is_class(sub(label, 1), size(x, 1))
    margin = where(positive, mul(x, -1), x)
    loss = mul(mul(ops.pow(ops.sigmoid(margin), y=gamma), _softplus(margin)), cast(ne(label, -1), x.dtype))
    return div(where(positive, mul(loss, alpha), mul(loss, 1 - alpha)), cast(most(flat(fg_num), 1), x.dtype))


@rule(ops.bpr_loss)
def _(x: Variable, label: Variable) -> Any:
    is_label = _is_class(reshaped(label, [*sizes(x, range(x.ndim - 1)), 1]), size(x, -1))
    own = ops.sum(where(is_label, x, 0), axis=[-1], keepdim=True)
    total = ops.sum(where(is_label, 0, _softplus(sub(x, own))), axis=[-1], keepdim=True)
    return div(total, sub(number(size(x, -1), x.dtype), 1))


@rule(ops.modified_huber_loss)
def _(x: Variable, y: Variable) -> Any:
    margin = mul(x, sub(mul(y, 2), 1))
    return margin, where(lt(margin, -1), mul(margin, -4), ops.square(ops.relu(sub(1, margin))))


@rule(ops.iou_similarity)
def _(x: Variable, y: Variable, *, box_normalized: bool) -> Any:
    def spans(low: Variable, high: Variable) -> Any:
        return add(sub(part(high, -1, 2, 4), part(low, -1, 0, 2)), 0 if box_normalized else 1)

    x, y = unsqueezed(x, -2), unsqueezed(y, -3)
    shared = ops.prod(ops.relu(spans(most(x, y), least(x, y))), axis=[-1])
    both = add(*(ops.prod(spans(each, each), axis=[-1]) for each in (x, y)))
    return where(lt(0, shared), div(shared, sub(both, shared)), 0)


@rule(ops.activated_batch_norm, always=FLUID, computed=True)
def _(*inputs: Variable, activation: str, alpha: float, **attrs: Any) -> Any:
    out = ops.batch_norm(*inputs, **attrs)
    if activation == "elu":
        return ops.elu(out, alpha=alpha)
    return ops.leaky_relu(out, negative_slope=alpha) if activation == "leaky_relu" else out


@rule(ops.fsp)
def _(x: Variable, y: Variable) -> Any:
    x, y = (ops.flatten(each, start_axis=2, stop_axis=3) for each in (x, y))
    return div(ops.matmul(x, y, transpose_y=True), number(size(x, 2), x.dtype))


@rule(ops.lstm_unit)
def _(x: Variable, c_prev: Variable, *, forget_bias: float) -> Any:
    i, f, o, candidate = ops.split(x, num=4, axis=1)
    c = add(mul(ops.sigmoid(add(f, forget_bias)), c_prev), mul(ops.sigmoid(i), ops.tanh(candidate)))
    return c, mul(ops.sigmoid(o), ops.tanh(c))


def _activated(x: Variable, name: str) -> Any:
    return x if name in ("", "none", "identity") else getattr(ops, name)(x)


def _normalized(x: Variable, scale: Variable | None, bias: Variable | None, epsilon: float, axis: int = -1) -> Any:
    return ops.layer_norm(x, scale, bias, epsilon=epsilon, begin_norm_axis=axis % x.ndim)


def _dropped(x: Variable, attrs: dict[str, Any], prefix: str) -> Any:
    """The dropout that the attributes with this prefix describe."""
    seeding = {"seed": attrs[f"{prefix}_seed"], "fix_seed": attrs[f"{prefix}_fix_seed"]}
    mode = attrs[f"{prefix}_implementation"]
    return ops.dropout(x, None, p=attrs[f"{prefix}_rate"], is_test=attrs["is_test"], mode=mode, **seeding)[0]


@rule(ops.fused_gemm_epilogue, always=ANY)
def _(x: Variable, y: Variable, bias: Variable, *, trans_x: bool, trans_y: bool, activation: str) -> Any:
    return _activated(add(ops.matmul(x, y, transpose_x=trans_x, transpose_y=trans_y), bias), activation)


@rule(ops.skip_layer_norm, always=ANY)
def _(x: Variable, y: Variable, scale: Variable, bias: Variable, *, epsilon: float, begin_norm_axis: int) -> Any:
    return _normalized(add(x, y), scale, bias, epsilon, begin_norm_axis)


@rule(ops.fused_dropout_add, always=ANY, computed=True)
def _(x: Variable, y: Variable, seed_tensor: Variable | None, **attrs: Any) -> Any:
    return add(ops.dropout(x, seed_tensor, **attrs)[0], y)


@rule(ops.fused_bias_dropout_residual_layer_norm, always=ANY)
def _(x: Variable, residual: Variable, bias: Variable | None, *norm: Any, **attrs: Any) -> Any:
    return _normalized(add(_dropped(plus(x, bias), attrs, "dropout"), residual), norm[0], norm[1], attrs["ln_epsilon"])


@rule(ops.fused_feedforward, always=ANY)
def _(x: Variable, w1: Variable, b1: Variable | None, w2: Variable, b2: Variable | None, *ln: Any, **attrs: Any) -> Any:
    if attrs["ring_id"] != -1:
        return None
    out = _normalized(x, ln[0], ln[1], attrs["ln1_epsilon"]) if attrs["pre_layer_norm"] else x
    out = _dropped(_activated(plus(ops.matmul(out, w1), b1), attrs["act_method"]), attrs, "dropout1")
    out = plus(_dropped(plus(ops.matmul(out, w2), b2), attrs, "dropout2"), x if attrs["add_residual"] else None)
    return out if attrs["pre_layer_norm"] else _normalized(out, ln[2], ln[3], attrs["ln2_epsilon"])


@rule(ops.fused_attention, always=ANY)
def _(x: Variable, weight: Variable, *others: Any, **attrs: Any) -> Any:
    bias, cache, mask, out_weight, out_bias, *ln = others
    if attrs["ring_id"] != -1:
        return None
    is_matrix = attrs["transpose_qkv_wb"]
    heads, matrix = (
        (attrs["num_heads"], weight) if is_matrix else (size(weight, 1), ops.flatten_to_matrix(weight, axis=3))
    )
    out = _normalized(x, ln[0], ln[1], attrs["epsilon"]) if attrs["pre_layer_norm"] else x
    out = plus(ops.matmul(out, matrix, transpose_y=not is_matrix), None if bias is None else flat(bias))
    width = size(out, 2) // (3 * heads)
    parts = ops.transpose(reshaped(out, [0, 0, 3, heads, width]), perm=[2, 0, 3, 1, 4])
    pair = part(parts, 0, 1, 3) if cache is None else ops.concat([cache, part(parts, 0, 1, 3)], axis=3)
    query, key, value = (squeezed(part(each, 0, at, at + 1), 0) for each, at in ((parts, 0), (pair, 0), (pair, 1)))
    scores = plus(mul(ops.matmul(query, key, transpose_y=True), width**-0.5), mask)
    out = ops.transpose(ops.matmul(_dropped(ops.softmax(scores), attrs, "attn_dropout"), value), perm=[0, 2, 1, 3])
    out = plus(ops.matmul(reshaped(out, [0, 0, heads * width]), out_weight), out_bias)
    out = plus(_dropped(out, attrs, "dropout"), x if attrs["add_residual"] else None)
    return out if attrs["pre_layer_norm"] else _normalized(out, ln[2], ln[3], attrs["ln_epsilon"]), pair
