"""Which types of operations to quantize."""

from __future__ import annotations

from collections.abc import Sequence

from paddle._core.checks import one_of
from paddle._core.unsupported import refused
from paddlewheel.transforms.quantization import slots

SUPPORT_WEIGHT_QUANTIZATION_OP_DICT = slots.WITH_WEIGHT
SUPPORT_ACT_QUANTIZATION_OP_DICT = slots.WITHOUT_WEIGHT
SUPPORT_QUANTIZATION_OP_DICT = slots.ALL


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
