"""ONNX rules of the two ops for gradients that a model may also use."""

from __future__ import annotations

from paddlewheel.ops.optimizers import gradients
from paddlewheel.schema import without_onnx

gradients.squared_l2_norm.onnx(lambda g, x: (x * x).sum().reshape(1))
gradients.clip_by_norm.onnx(lambda g, x, *, max_norm: x * (max_norm / g.ReduceL2(x, keepdims=0).at_least(max_norm)))
without_onnx(
    "it is a step of an optimizer",
    gradients.sum_of_squares, gradients.limit_joint_norm, gradients.check_finite_and_unscale,
)  # fmt: skip
