"""Noise-contrastive estimation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle._core.checks import INT64, WIDE_FLOATS, expects, one_of
from paddle._core.parameters import new_parameter
from paddle.base.layer_helper import layer_scope, new_weight
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.creation import constants
from paddlewheel.ops.loss import sampled
from paddlewheel.ops.math import arithmetic
from paddlewheel.values.tensor import Tensor


def noise_contrast(
    inputs: Sequence[Tensor | None], negatives: int | None, sampler: str, custom_dist: Any, seed: int
) -> Tensor:
    """The mean cost of the true class and the drawn ones. `inputs` are the op's, up to the sample weights."""
    one_of(sampler, sampled.SAMPLERS, "sampler")
    weight: Any = inputs[2]
    classes, negatives, chances = weight.shape[0], 10 if negatives is None else int(negatives), None
    if sampler == "custom_dist":
        if np.shape(custom_dist) != (classes,):
            raise InvalidArgument(f"`custom_dist` needs {classes} probabilities, but got {np.shape(custom_dist)}.")
        chances = constants.assign_value(values=np.asarray(custom_dist, "float32"), shape=[classes], dtype="float32")
    attrs = {"num_neg_samples": negatives, "sampler": sampled.SAMPLERS.index(sampler), "seed": seed}
    cost = sampled.nce(*inputs, chances, num_total_classes=classes, **attrs)[0]
    return arithmetic.scale(cost, scale=1 / (negatives + 1))


@expects(input=WIDE_FLOATS, label=INT64, sample_weight=WIDE_FLOATS)
def nce(
    input: Tensor,
    label: Tensor,
    num_total_classes: int,
    sample_weight: Tensor | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    num_neg_samples: int | None = None,
    name: str | None = None,
    sampler: str = "uniform",
    custom_dist: Sequence[float] | None = None,
    seed: int = 0,
    is_sparse: bool = False,
) -> Tensor:
    """The cost of telling each label from classes drawn at random, ten by default. `is_sparse` is a hint."""
    if input.ndim != 2:
        raise InvalidArgument(f"The input of nce must be a matrix, but its shape is {list(input.shape)}.")
    with layer_scope("nce", name) as prefix:
        weight = new_weight(prefix, param_attr, [num_total_classes, input.shape[1]], input.dtype)
        bias = new_parameter(prefix, bias_attr, [num_total_classes, 1], input.dtype, is_bias=True)
        return noise_contrast((input, label, weight, bias, sample_weight), num_neg_samples, sampler, custom_dist, seed)
