"""What the authors of layers and custom operators import from this path."""

from paddle._namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "paddle.base": "core",
        "paddle.base.core": "VarDesc",
        "paddle.base.data_feeder": "check_dtype check_type check_variable_and_dtype convert_dtype",
        "paddle.base.framework": """Variable convert_np_dtype_to_dtype_ default_main_program device_guard dygraph_only
            in_dygraph_mode""",
        "paddle.base.param_attr": "ParamAttr",
        "paddle.fluid.layer_helper": "LayerHelper",
    },
)
