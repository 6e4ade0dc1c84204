"""Paddle's fused functions, composed of ordinary ops."""

from paddle._namespaces import submodules as _submodules
from paddle.incubate.nn.functional.pointwise import *
from paddle.incubate.nn.functional.transformer import *
from paddle.nn.functional import swiglu

_submodules(
    __name__,
    """fused_bias_act fused_dot_product_attention fused_dropout_add fused_layer_norm fused_matmul_bias
    fused_rms_norm fused_rotary_position_embedding fused_transformer swiglu
    variable_length_memory_efficient_attention""",
)
