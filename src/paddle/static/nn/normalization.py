"""Normalization layers as functions."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from paddle._core import dialect
from paddle._core.checks import FLOATS, INT, REAL, expects, one_of
from paddle._core.initializer import Constant, Initializer
from paddle._core.param_attr import ParamAttr
from paddle._core.parameters import new_parameter, new_state
from paddle.base.layer_helper import layer_scope
from paddle.nn.initializer import NormalInitializer
from paddlewheel.core import dtypes, unique_name
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.dispatch import beside, mode
from paddlewheel.dispatch.op_types import activated
from paddlewheel.ir import Role
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.math import reduction, unary
from paddlewheel.ops.nn import batch_norm as batch_norm_ops, normalization
from paddlewheel.values.tensor import Tensor


def channels_of(x: Tensor, layout: str) -> int:
    one_of(layout, ("NCHW", "NHWC"), "data_layout")
    if x.ndim < 2:
        raise InvalidArgument(f"The input needs a batch and a channel axis, but its shape is {list(x.shape)}.")
    return x.shape[1 if layout == "NCHW" else -1]


def written_over(x: Tensor, result: Tensor) -> Tensor:
    """Give a program's temporary or input `x` the value of `result`, as Paddle's in-place layers do."""
    return result if (target := beside.as_target(x)) is None else copies.assign(result, out=target)


def _neutral(prefix: str, attr: Any, letter: str, value: float, size: int, dtype: Any) -> Tensor | None:
    """State that changes nothing, until it is loaded from a checkpoint of Paddlewheel 0.1, which trained it."""
    if attr is False:
        return None
    name = ParamAttr._to_attr(attr).name or unique_name.generate(f"{prefix}.{letter}")
    return new_state(name, [size], dtype, Constant(value))


def scale_and_shift(prefix: str, scale_attr: Any, shift_attr: Any, size: int, dtype: Any) -> tuple[Any, Any]:
    """Parameters that start at one and zero. Each is None if its settings are False."""
    scale = new_parameter(prefix, scale_attr, [size], dtype, default_initializer=Constant(1.0))
    return scale, new_parameter(prefix, shift_attr, [size], dtype, is_bias=True)


def _frozen(prefix: str, size: int, dtype: Any, start: Initializer, name: str | None = None, **more: Any) -> Tensor:
    return new_parameter(prefix, ParamAttr(name, start, trainable=False, **more), [size], dtype)


def batch_norm_parameters(
    prefix: str, attrs: Sequence[Any], names: Sequence[str | None], averaged: bool, size: int, dtype: Any
) -> tuple[Any, ...]:
    """Scale, shift, running mean and running variance."""
    dtype = "float32" if dtypes.as_dtype(dtype).itemsize < 4 else dtype
    affine = scale_and_shift(prefix, attrs[0], attrs[1], size, dtype)
    running = (
        _frozen(prefix, size, dtype, Constant(value), name, do_model_average=averaged)
        for value, name in zip((0.0, 1.0), names, strict=True)
    )
    return *affine, *running


def power_iteration_vectors(prefix: str, shape: Sequence[int], dim: int, dtype: Any) -> tuple[Tensor, Tensor]:
    if not 0 <= dim < len(shape) or min(shape) < 1:
        raise InvalidArgument(f"`dim` must be an axis of a weight that is not empty, but got {dim} and {list(shape)}.")
    rows, columns = shape[dim], math.prod(shape) // shape[dim]
    return _frozen(prefix, rows, dtype, NormalInitializer()), _frozen(prefix, columns, dtype, NormalInitializer())


@expects(input=FLOATS)
def batch_norm(
    input: Tensor,
    act: str | None = None,
    is_test: bool = False,
    momentum: float | Tensor = 0.9,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
) -> Tensor:
    """Normalize each channel over the batch, and keep running statistics for tests.

    With `in_place`, a program's `input` becomes the normalized value, before `act`.
    """
    with layer_scope("batch_norm", name) as prefix:
        parameters = batch_norm_parameters(
            prefix,
            (param_attr, bias_attr),
            (moving_mean_name, moving_variance_name),
            do_model_average_for_mean_and_var,
            channels_of(input, data_layout),
            input.dtype,
        )
        out = batch_norm_ops.batch_norm(
            input,
            *parameters,
            momentum=momentum,
            epsilon=epsilon,
            data_layout=data_layout,
            is_test=is_test,
            use_global_stats=use_global_stats,
        )
        return activated(written_over(input, out) if in_place else out, act)


@expects(input=FLOATS)
def layer_norm(
    input: Tensor,
    scale: bool = True,
    shift: bool = True,
    begin_norm_axis: int = 1,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalize over the axes from `begin_norm_axis` on."""
    with layer_scope("layer_norm", name) as prefix:
        size = math.prod(input.shape[begin_norm_axis:])
        affine = scale_and_shift(prefix, bool(scale) and param_attr, bool(shift) and bias_attr, size, input.dtype)
        return activated(
            normalization.layer_norm(input, *affine, epsilon=epsilon, begin_norm_axis=begin_norm_axis), act
        )


@expects(input=FLOATS)
def group_norm(
    input: Tensor,
    groups: int,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalize groups of channels in each sample. Scale and bias exist only if their settings are given."""
    with layer_scope("group_norm", name) as prefix:
        size = channels_of(input, data_layout)
        scale, bias = scale_and_shift(prefix, param_attr or False, bias_attr or False, size, input.dtype)
        out = normalization.group_norm(input, scale, bias, groups=groups, epsilon=epsilon, data_layout=data_layout)[0]
        return activated(out, act)


@expects(input=FLOATS)
def instance_norm(
    input: Tensor, epsilon: float = 1e-05, param_attr: Any = None, bias_attr: Any = None, name: str | None = None
) -> Tensor:
    """Normalize each channel of each sample. As 2.6, there is a scale and a bias only if both settings are given."""
    size = channels_of(input, "NCHW")
    with layer_scope("instance_norm", name) as prefix:
        if dialect.current.both_or_no_affine and not (param_attr and bias_attr):
            scale, bias = (
                _neutral(prefix, *each, size, input.dtype) for each in ((param_attr, "w", 1.0), (bias_attr, "b", 0.0))
            )
        else:
            scale, bias = scale_and_shift(prefix, param_attr, bias_attr, size, input.dtype)
        return normalization.instance_norm(input, scale, bias, epsilon=epsilon)


@expects(weight=FLOATS, dim=INT, power_iters=INT, eps=REAL)
def spectral_norm(
    weight: Tensor, dim: int = 0, power_iters: int = 1, eps: float = 1e-12, name: str | None = None
) -> Tensor:
    """Divide a weight by an estimate of its largest singular value, with axis `dim` as the rows."""
    with layer_scope("spectral_norm", name) as prefix:
        u, v = power_iteration_vectors(prefix, weight.shape, dim, weight.dtype)
        return normalization.spectral_norm(weight, u, v, dim=dim, power_iters=power_iters, eps=eps)


_SUMMARY = {"batch_size": 1e4, "batch_sum": 0.0, "batch_square_sum": 1e4}


@expects(input=FLOATS)
def data_norm(
    input: Tensor,
    act: str | None = None,
    epsilon: float = 1e-05,
    param_attr: Mapping[str, float] | None = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    slot_dim: int = -1,
    sync_stats: bool = False,
    summary_decay_rate: float = 0.9999999,
    enable_scale_and_shift: bool = False,
) -> Tensor:
    """Normalize the columns of a matrix by a decaying summary of all batches so far.

    `param_attr` is a dict of starting values. There is no moving mean or variance, so their settings do nothing.
    """
    if sync_stats:
        raise Unimplemented("data_norm cannot share its summary between processes; leave `sync_stats` off.")
    given = dict(param_attr) if isinstance(param_attr, Mapping) else {}
    given.setdefault("batch_square_sum", given.get("batch_square", 1e4))
    size, stem = channels_of(input, data_layout), name or "dn"
    with layer_scope("data_norm", name) as prefix:
        affine = [
            new_parameter(prefix, ParamAttr(f"{stem}.{key}", Constant(given.get(key, value))), [size], input.dtype)
            for key, value in (("scale_w", 1.0), ("bias", 0.0))
            if enable_scale_and_shift
        ]
        summary = [
            _frozen(prefix, size, input.dtype, Constant(given.get(key, value)), f"{stem}.{key}")
            for key, value in _SUMMARY.items()
        ]
        out, means, _ = normalization.data_norm(
            input, *summary, *affine, slot_dim=slot_dim, enable_scale_and_shift=enable_scale_and_shift
        )
        with mode.main_program().role(Role.Optimize):
            terms = constants.full_like(input, value=1), input, unary.square(input - means) + epsilon
            for state, term in zip(summary, terms, strict=True):
                copies.assign(state * summary_decay_rate + reduction.sum(term, axis=[0]), out=state)
        return activated(written_over(input, out) if in_place else out, act)
