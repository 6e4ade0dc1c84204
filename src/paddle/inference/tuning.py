"""The methods of `Config` that tune parts of Paddle that do not exist here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle._core.unsupported import VENDOR_DEVICES
from paddlewheel.core.errors import Unimplemented

# These ask for another engine or a cache. The model runs all the same, in its own types.
_ACCEPTED = """
    collect_shape_range_info disable_mkldnn_fc_passes disable_onednn_fc_passes enable_cinn enable_custom_passes
    enable_dlnne enable_lite_engine enable_memory_optim enable_new_executor
    enable_opencl enable_openvino_engine enable_ort_optimization
    enable_save_optim_model enable_tensorrt_dla enable_tensorrt_engine enable_tensorrt_explicit_quantization
    enable_tensorrt_inspector enable_tensorrt_memory_optim enable_tensorrt_oss enable_tensorrt_varseqlen
    enable_tuned_tensorrt_dynamic_shape exp_disable_mixed_precision_ops exp_disable_tensorrt_dynamic_shape_ops
    exp_disable_tensorrt_ops exp_disable_tensorrt_subgraph exp_enable_mixed_precision_ops exp_enable_use_cutlass
    exp_sparse_conv_using_buffer exp_specify_tensorrt_subgraph_precision load_ipu_config mark_trt_engine_outputs
    set_ipu_config set_ipu_custom_info set_mkldnn_cache_capacity set_mkldnn_op
    set_onednn_cache_capacity set_onednn_op set_optim_cache_dir set_optimization_level
    set_tensorrt_optimization_level set_trt_dynamic_shape_info set_xpu_config set_xpu_device_id switch_ir_debug
    use_optimized_model
"""
_ABSENT = """
    lite_engine_enabled openvino_engine_enabled shape_range_info_collected
    tensorrt_dla_enabled tensorrt_dynamic_shape_enabled tensorrt_engine_enabled tensorrt_explicit_quantization_enabled
    tensorrt_inspector_enabled tensorrt_oss_enabled tensorrt_varseqlen_enabled trt_allow_build_at_runtime
    tuned_tensorrt_dynamic_shape use_npu use_opencl use_xpu
"""
_REFUSED = {
    "enable_custom_device enable_ipu enable_npu enable_xpu nnadapter xpu_config": VENDOR_DEVICES,
    "enable_quantizer quantizer_config": "Calibrating is not supported. enable_mkldnn_int8 needs no calibration.",
    "dist_config set_dist_config": "A predictor runs a whole model on one device. Start one for each device instead.",
}


def _accepted(self: Any, *args: Any, **keywords: Any) -> None:
    """Accepted, and without effect: it tunes something that Paddlewheel does not use."""


def _absent(self: Any) -> bool:
    """False: Paddlewheel does not have this."""
    return False


def _refusal(name: str, reason: str) -> Callable[..., None]:
    def refuse(self: Any, *args: Any, **keywords: Any) -> None:
        raise Unimplemented(f"Config.{name} is not available.", hint=reason)

    refuse.__doc__ = reason
    return refuse


Tuning: Any = type(
    "Tuning",
    (),
    dict.fromkeys(_ACCEPTED.split(), _accepted)
    | dict.fromkeys(_ABSENT.split(), _absent)
    | {name: _refusal(name, reason) for names, reason in _REFUSED.items() for name in names.split()},
)
