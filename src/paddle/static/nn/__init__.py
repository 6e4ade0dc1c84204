"""Layers as functions, which make their own parameters in the current program, and control flow."""

from paddle._core.importer import lazy

__getattr__ = lazy(
    __name__,
    {
        "paddle._core.parameters": "create_parameter",
        "paddle.static.nn.common": """bilinear_tensor_product continuous_value_model conv2d conv2d_transpose conv3d
            conv3d_transpose deform_conv2d embedding fc prelu sparse_embedding""",
        "paddle.static.nn.loss": "nce",
        "paddle.static.nn.normalization": "batch_norm data_norm group_norm instance_norm layer_norm spectral_norm",
        "paddle.static.nn.control_flow": "case cond static_pylayer switch_case while_loop",
        "paddle.static.debugging": "Assert py_func",
        "paddle.static.nn.sequence_lod": """sequence_concat sequence_conv sequence_enumerate sequence_expand
            sequence_expand_as sequence_first_step sequence_last_step sequence_pad sequence_pool sequence_reshape
            sequence_reverse sequence_scatter sequence_slice sequence_softmax sequence_unpad""",
        "paddle.fluid.layers": "StaticRNN crf_decoding multi_box_head row_conv",
    },
)
