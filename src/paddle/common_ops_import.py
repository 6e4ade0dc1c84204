"""What Paddle's own functions import, for libraries that write theirs the same way."""

from paddle._core.param_attr import ParamAttr
from paddle.base import core, unique_name
from paddle.base.core import VarDesc
from paddle.base.data_feeder import check_dtype, check_type, check_variable_and_dtype, convert_dtype
from paddle.base.framework import (
    Variable,
    _create_tensor,
    convert_np_dtype_to_dtype_,
    default_main_program,
    device_guard,
    dygraph_only,
    in_dygraph_mode,
    in_dynamic_or_pir_mode,
    in_pir_mode,
)
from paddle.base.layer_helper import LayerHelper

__all__ = [
    "LayerHelper", "ParamAttr", "VarDesc", "Variable",
    "_create_tensor", "check_dtype", "check_type", "check_variable_and_dtype",
    "convert_dtype", "convert_np_dtype_to_dtype_", "core", "default_main_program", "device_guard", "dygraph_only",
    "in_dygraph_mode", "in_dynamic_or_pir_mode", "in_pir_mode", "unique_name",
]  # fmt: skip
