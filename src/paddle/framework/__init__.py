"""Modes, element types, random state, flags, and saving objects."""

from paddle._core.importer import lazy

__getattr__ = lazy(
    __name__,
    {
        "paddle": "CPUPlace CUDAPinnedPlace CUDAPlace CustomPlace IPUPlace NPUPlace XPUPlace DataParallel grad no_grad",
        "paddle.autograd": "is_grad_enabled set_grad_enabled",
        "paddle.base": "core unique_name",
        "paddle.base.framework": """Block EagerParamBase IrGraph OpProtoHolder ParamBase Parameter Program Variable
            _create_tensor _current_expected_place _current_expected_place_ _dygraph_tracer _get_paddle_place
            _global_flags _in_legacy_dygraph _non_static_mode _set_expected_place convert_np_dtype_to_dtype_
            default_main_program default_startup_program dygraph_not_support dygraph_only in_dygraph_mode
            program_guard static_only switch_main_program use_pir_api _no_check_dy2st_diff""",
        "paddle._core.param_attr": "ParamAttr",
        "paddle._core.parameters": "create_parameter",
        "paddle.fluid.layer_helper": "LayerHelper",
        "paddle.framework.dtype": "get_default_dtype set_default_dtype",
        "paddle.framework.flags": "disable_signal_handler get_flags set_flags",
        "paddle.framework.io": "async_save clear_async_save_task_queue load save",
        "paddle._core.modes": "disable_static enable_static in_dynamic_mode in_dynamic_or_pir_mode in_pir_mode",
        "paddle.framework.random": "manual_seed seed",
    },
)
