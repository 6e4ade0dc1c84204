"""Paddle's private entries for ops. Those that take what a public function takes are that function.

Up to 2.3 this module was what `_legacy_C_ops` is now, so under `--as 2.4` it also takes the calls of that.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import paddle
from paddle import _legacy_C_ops
from paddle._core import dialect
from paddle.nn import functional
from paddle.nn.functional.flash_attention import flash_attention
from paddle.vision import ops as vision
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ops.detection import nms, priors
from paddlewheel.ops.nn import normalization

_SAME = {
    paddle: """abs acos add add_n asin atan bmm cast ceil clip concat cos divide dot equal erf exp flatten floor gather
        gather_nd greater_equal greater_than less_equal less_than log log1p logical_and logical_not logical_or matmul
        maximum mean minimum multiply not_equal pow reciprocal reshape rsqrt scale sign sin sqrt square squeeze stack
        subtract tanh tile transpose tril triu unsqueeze where""",
    paddle.Tensor: "add_ clip_ exp_ flatten_ reshape_ scale_ sqrt_ squeeze_ subtract_ tanh_ unsqueeze_",
    functional: "elu elu_ gelu leaky_relu log_softmax relu relu_ relu6 sigmoid silu softmax softmax_ softplus",
}


def _may_be_legacy() -> bool:
    return dialect.current.version < (2, 5)


def _or_by_name(function: Callable[..., Any], type_: str | None = None) -> Callable[..., Any]:
    @functools.wraps(function)
    def entry(*args: Any, **named: Any) -> Any:
        if _may_be_legacy() and _legacy_C_ops._names_attributes(args):
            return getattr(_legacy_C_ops, type_ or function.__name__)(*args)
        return function(*args, **named)

    return entry


@_or_by_name
def argsort(x: Any, axis: int, descending: bool, stable: bool = False) -> tuple[Any, Any]:
    order = paddle.argsort(x, axis, descending)
    return paddle.take_along_axis(x, order, axis), order


@_or_by_name
def layer_norm(x: Any, scale: Any, bias: Any, epsilon: float, begin_norm_axis: int) -> Any:
    return normalization.layer_norm(x, scale, bias, epsilon=epsilon, begin_norm_axis=begin_norm_axis)


@_or_by_name
def batch_norm(
    x: Any,
    mean: Any,
    variance: Any,
    scale: Any,
    bias: Any,
    is_test: bool,
    momentum: float,
    epsilon: float,
    data_format: str,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> tuple[Any, ...]:
    """The result and the running statistics. None stands for the three results that only Paddle's gradient reads."""
    training = (not is_test or trainable_statistics) and not use_global_stats
    out = functional.batch_norm(x, mean, variance, scale, bias, training, momentum, epsilon, data_format)
    return out, mean, variance, None, None, None


def flash_attn(
    q: Any,
    k: Any,
    v: Any,
    fixed_seed_offset: Any,
    attn_mask: Any,
    dropout: float,
    causal: bool,
    return_softmax: bool,
    is_test: bool,
    rng_name: str,
) -> tuple[Any, ...]:
    """The result and perhaps the weights. None stands for the two results that only Paddle's gradient reads."""
    if attn_mask is None:
        random = {"fixed_seed_offset": fixed_seed_offset, "rng_name": rng_name}
        return *flash_attention(q, k, v, dropout, causal, return_softmax, training=not is_test, **random), None, None
    if return_softmax:
        raise Unimplemented("flash_attn cannot return the weights when it is given a mask.")
    return functional.scaled_dot_product_attention(q, k, v, attn_mask, dropout, causal, not is_test), None, None, None


@_or_by_name
def anchor_generator(
    input: Any, anchor_sizes: Any, aspect_ratios: Any, variances: Any, stride: Any, offset: float
) -> tuple[Any, Any]:
    shapes = {"anchor_sizes": anchor_sizes, "aspect_ratios": aspect_ratios, "variances": variances}
    return priors.anchor_generator(input, **shapes, stride=stride, offset=offset)


@_or_by_name
def box_coder(
    prior_box: Any, prior_box_var: Any, target_box: Any, code_type: str, box_normalized: bool, axis: int, variance: Any
) -> Any:
    spread = (variance or None) if prior_box_var is None else prior_box_var
    return vision.box_coder(prior_box, spread, target_box, code_type, box_normalized, axis)


@_or_by_name
def distribute_fpn_proposals(fpn_rois: Any, rois_num: Any, *levels: Any) -> tuple[Any, Any, Any]:
    """`levels` are the lowest, the highest and the reference level, the reference scale and `pixel_offset`."""
    regions, order, counts = vision.distribute_fpn_proposals(fpn_rois, *levels, rois_num=rois_num)  # type: ignore[misc]
    return regions, counts, order


@_or_by_name
def matrix_nms(
    bboxes: Any, scores: Any, score_threshold: float, nms_top_k: int, keep_top_k: int, post_threshold: float, *more: Any
) -> tuple[Any, Any, Any]:
    """`more` are the arguments of the public function from `use_gaussian` to `normalized`."""
    limits = score_threshold, post_threshold, nms_top_k, keep_top_k
    out, counts, index = vision.matrix_nms(bboxes, scores, *limits, *more, return_index=True)  # type: ignore[misc]
    return out, index, counts


@_or_by_name
def multiclass_nms3(bboxes: Any, scores: Any, rois_num: Any, *settings: Any) -> tuple[Any, Any, Any]:
    names = "score_threshold", "nms_top_k", "keep_top_k", "nms_threshold", "normalized", "nms_eta", "background_label"
    return nms.multiclass_nms(bboxes, scores, rois_num, version=3, **dict(zip(names, settings, strict=True)))


def __getattr__(name: str) -> Any:
    for namespace, names in _SAME.items():
        if name in names.split():
            function = getattr(namespace, name)
            return _or_by_name(function, name) if _may_be_legacy() else function
    if _may_be_legacy() and not name.startswith("_"):
        return getattr(_legacy_C_ops, name)
    raise AttributeError(f"Paddlewheel has no private entry for the op {name!r}. Call its public function.")
