"""What the passes ask about operations and stored values."""

from __future__ import annotations

from typing import Any

import numpy as np

from paddle.static.quantization.quant_config import (
    SUPPORT_ACT_QUANTIZATION_OP_DICT,
    SUPPORT_QUANTIZATION_OP_DICT,
    SUPPORT_WEIGHT_QUANTIZATION_OP_DICT,
)
from paddlewheel.core.errors import NotFound
from paddlewheel.runtime.scope import Scope
from paddlewheel.values.convert import Array

_weight_supported_quantizable_op_type = list(SUPPORT_WEIGHT_QUANTIZATION_OP_DICT)
_act_supported_quantizable_op_type = list(SUPPORT_ACT_QUANTIZATION_OP_DICT)
_channelwise_quant_axis1_ops = ["conv2d_transpose", "mul", "matmul", "matmul_v2"]


def _slots(op: Any) -> list[list[str]]:
    return SUPPORT_QUANTIZATION_OP_DICT.get(op.type if isinstance(op.type, str) else op.type(), [[], []])


def _get_op_input_var_names(op: Any) -> list[str]:
    """The inputs of an operation or a node that can be quantized."""
    return [name for slot in _slots(op)[0] for name in op.input(slot)]


def _get_op_output_var_names(op: Any) -> list[str]:
    return [name for slot in _slots(op)[1] for name in op.output(slot)]


def load_variable_data(scope: Scope, var_name: str) -> Array:
    slot = scope.find_var(var_name)
    if slot is None or slot.read() is None:
        raise NotFound(
            f"The scope has no value for {var_name!r}.", "Run the startup program, or load the model, first."
        )
    return np.array(slot.get_tensor())


def set_variable_data(scope: Scope, place: Any, var_name: str, np_value: Array) -> None:
    (scope.find_var(var_name) or scope.var(var_name)).get_tensor().set(np_value, place)
