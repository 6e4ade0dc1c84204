"""The types of operations that can be quantized, each with the slots of its inputs and those of its results."""

from __future__ import annotations

from typing import Any

Slots = list[list[str]]


def _rows(types: str, inputs: str = "X", output: str = "Out") -> dict[str, Slots]:
    return {type_: [inputs.split(), [output]] for type_ in types.split()}


_PRODUCTS = _rows("mul matmul matmul_v2", "X Y")

WITH_WEIGHT = {
    **_rows("conv2d depthwise_conv2d conv2d_transpose", "Input Filter", "Output"),
    **_PRODUCTS,
}
WITHOUT_WEIGHT = {
    **_PRODUCTS,
    **_rows("""elementwise_add elementwise_mul elementwise_pow elementwise_sub equal greater_equal greater_than
        less_equal less_than not_equal""", "X Y"),
    **_rows("""abs arg_max bilinear_interp bilinear_interp_v2 clip concat cumsum dropout expand_v2 flatten flatten2
        flatten_contiguous_range gather gelu hard_sigmoid hard_swish leaky_relu mean nearest_interp nearest_interp_v2
        p_norm pad2d pad3d pool2d pow prelu reduce_max reduce_mean reduce_sum relu relu6 reshape2 roi_align scale
        shuffle_channel sigmoid softmax softplus split square squeeze2 swish tanh tile top_k_v2 transpose2
        trilinear_interp unsqueeze2"""),
    **_rows("batch_norm group_norm instance_norm layer_norm stack", output="Y"),
    **_rows("slice strided_slice", "Input"),
}  # fmt: skip
ALL = {**WITH_WEIGHT, **WITHOUT_WEIGHT}
CHANNELS_ON_AXIS_1 = ["conv2d_transpose", "mul", "matmul", "matmul_v2"]


def of(op: Any) -> list[list[str]]:
    return ALL.get(op.type if isinstance(op.type, str) else op.type(), [[], []])


def inputs(op: Any) -> list[str]:
    """The inputs of an operation or a node that can be quantized."""
    return [name for slot in of(op)[0] for name in op.input(slot)]


def outputs(op: Any) -> list[str]:
    return [name for slot in of(op)[1] for name in op.output(slot)]
