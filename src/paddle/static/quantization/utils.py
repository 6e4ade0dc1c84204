"""What scripts ask about operations and stored values."""

from __future__ import annotations

from paddlewheel.transforms.quantization import editing, slots

SUPPORT_QUANTIZATION_OP_DICT = slots.ALL
load_variable_data, set_variable_data = editing.load_variable_data, editing.set_variable_data
_get_op_input_var_names, _get_op_output_var_names = slots.inputs, slots.outputs
_weight_supported_quantizable_op_type = list(slots.WITH_WEIGHT)
_act_supported_quantizable_op_type = list(slots.WITHOUT_WEIGHT)
_channelwise_quant_axis1_ops = slots.CHANNELS_ON_AXIS_1
