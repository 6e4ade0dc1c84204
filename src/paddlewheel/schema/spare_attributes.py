"""Attributes that Paddle gives many operators, and that our ops do not take. Those of one op are in its `Legacy`.

Each either cannot change a result, or is accepted only at the value at which it does nothing. Together they cover the
operator definitions of 1.8, 2.6 and 3.3, and what Paddle's oneDNN passes add to a model. A name that Paddle does not
define, such as the notes of a compression tool, is read by none of its kernels, and by none of ours.
"""

from __future__ import annotations

from typing import Any

from paddlewheel.schema.spelling import Attrs, Legacy

# The `op_namescope` of an exported operation whose gradient was written in Python. Paddle keeps and ignores it.
PYTHON_GRADIENT = "/python_gradient/"

_BOOKKEEPING = """op_callstack op_device op_namescope op_role op_role_var with_quant_attr skip_eager_deletion_vars
    @ALL_KERNELS_MUST_COMPUTE_RUNTIME_SHAPE@ ALL_KERNELS_MUST_COMPUTE_RUNTIME_SHAPE"""
_KERNEL_CHOICE = """use_cudnn use_mkldnn use_onednn use_quantizer mkldnn_data_type onednn_data_type force_fp32_output
    exhaustive_search workspace_size_MB use_addto x_data_format y_data_format force_cpu place_type dst_place_type
    use_seq save_intermediate_out numeric_stable_mode min_row_size_to_use_multithread grad_inplace is_sparse"""
_TRANSPORT = """use_calc_stream use_model_parallel dynamic_shape is_distributed remote_prefetch trainer_id epmap entry
    entry_config height_sections table_class table_names slot"""
# These repeat what the operands say, or count only beside an attribute that has to be idle.
_REDUNDANT = """in_dtype is_test multi_precision amsgrad lazy_mode fuse_alpha fuse_beta fuse_brelu_threshold diag_step
    diag_val moving_rate"""
_HINTS = frozenset(f"{_BOOKKEEPING} {_KERNEL_CHOICE} {_TRANSPORT} {_REDUNDANT}".split())

_SCALES = "Scale_data Scale_in Scale_in_eltwise Scale_out Scale_x Scale_y scale_out scale_x"
_REARRANGEMENTS = [f"fused_{step}_{slot}" for step in ("reshape", "transpose") for slot in ("X", "Y", "Out")]
_IDLE: Attrs = {
    **dict.fromkeys([*_SCALES.split(), "fused_output_scale", "activation_scale", "matmul_alpha"], 1),
    **dict.fromkeys(["Scale_weights", "scale_y"], (1,)),
    **dict.fromkeys([*_REARRANGEMENTS, "fused_reshape2_shape", "fused_squeeze2_axes", "fused_unsqueeze2_axes"], ()),
    **dict.fromkeys(["fuse_relu", "fuse_brelu", "fuse_with_relu", "fuse_relu_before_depthwise_conv"], False),
    "fuse_residual_connection": False,
    "fuse_activation": "",
    "activation_type": "",
    "Shift_data": 0,
    "head_number": 1,
}


def is_hint(spelling: Legacy, name: str) -> bool:
    """Whether no value of the attribute can change the result."""
    return name not in spelling.idle and (name in _HINTS or name in spelling.hints)


def idle_values(spelling: Legacy) -> Attrs:
    """The only value that each attribute may have if the op does not take it."""
    constants = {name: value for name, value in spelling.extra.items() if not is_hint(spelling, name)}
    return {**_IDLE, **constants, **spelling.idle}


def integer_range(bit_length: int) -> Attrs:
    """What 3.x states beside the `bit_length` of a linear quantization."""
    return {"qmin": -(2 ** (bit_length - 1)), "qmax": 2 ** (bit_length - 1) - 1}


def is_idle(name: str, idle: Any, attrs: Attrs) -> bool:
    value = attrs[name]
    if name in ("qmin", "qmax") and attrs.get("bit_length") in range(1, 33) and value != idle:
        idle = integer_range(int(attrs["bit_length"]))[name]
    return value is None or (tuple(value) if isinstance(value, list) else value) == idle
