"""The types of operations that can be quantized, each with the slots of its inputs and those of its results."""

from __future__ import annotations

from collections.abc import Sequence

from paddle._core.checks import one_of
from paddle._core.unsupported import refused

Slots = list[list[str]]


def _rows(types: str, inputs: str = "X", output: str = "Out") -> dict[str, Slots]:
    return {type_: [inputs.split(), [output]] for type_ in types.split()}


_PRODUCTS = _rows("mul matmul matmul_v2", "X Y")

SUPPORT_WEIGHT_QUANTIZATION_OP_DICT = {
    **_rows("conv2d depthwise_conv2d conv2d_transpose", "Input Filter", "Output"),
    **_PRODUCTS,
}
SUPPORT_ACT_QUANTIZATION_OP_DICT = {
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
SUPPORT_QUANTIZATION_OP_DICT = {**SUPPORT_WEIGHT_QUANTIZATION_OP_DICT, **SUPPORT_ACT_QUANTIZATION_OP_DICT}


class BaseQuantizer:
    """Sorts the types to quantize into those with a weight and the others. By default, products and convolutions."""

    def __init__(self, quantizable_op_type: Sequence[str] = [], quant_bits: int = 8) -> None:
        for type_ in quantizable_op_type:
            one_of(type_, SUPPORT_QUANTIZATION_OP_DICT, "quantizable_op_type")
        self._types, self._quant_bits = list(quantizable_op_type or SUPPORT_WEIGHT_QUANTIZATION_OP_DICT), quant_bits

    @property
    def weight_quant_operation_types(self) -> list[str]:
        return [each for each in self._types if each in SUPPORT_WEIGHT_QUANTIZATION_OP_DICT]

    @property
    def activation_quant_operation_types(self) -> list[str]:
        return [each for each in self._types if each in SUPPORT_ACT_QUANTIZATION_OP_DICT]

    @property
    def observer_operation_types(self) -> list[str]:
        return list(SUPPORT_ACT_QUANTIZATION_OP_DICT)


class ARMCPUQuantizer(BaseQuantizer):
    """ARM processors take the default choice."""


TensorRTQuantizer, MKLDNNQuantizer = (
    refused(name, "Paddle's TensorRT and oneDNN passes are not supported. Leave `deploy_backend` unset.")
    for name in ("TensorRTQuantizer", "MKLDNNQuantizer")
)
