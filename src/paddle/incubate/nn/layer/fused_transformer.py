"""The blocks of a Transformer, with the parameter names and shapes of Paddle's fused layers."""

from __future__ import annotations

from typing import Any

from paddle.incubate.nn import functional
from paddle.incubate.nn.functional.transformer import require_one_rank
from paddle.nn import Layer
from paddle.nn.initializer import Constant
from paddle.nn.layer.transformer import _convert_param_attr_to_list
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor

__all__ = [
    "FusedBiasDropoutResidualLayerNorm",
    "FusedFeedForward",
    "FusedMultiHeadAttention",
    "FusedTransformerEncoderLayer",
]


def _linear(layer: Layer, shape: list[int], bias_shape: list[int], weight_attr: Any, bias_attr: Any) -> tuple[Any, Any]:
    return layer.create_parameter(shape, weight_attr), layer.create_parameter(bias_shape, bias_attr, is_bias=True)


def _norm(layer: Layer, size: int, scale_attr: Any, bias_attr: Any, used: bool = True) -> tuple[Any, Any]:
    scale = layer.create_parameter([size], used and scale_attr, default_initializer=Constant(1.0))
    return scale, layer.create_parameter([size], used and bias_attr, is_bias=True)


class FusedBiasDropoutResidualLayerNorm(Layer):
    """`layer_norm(residual + dropout(x + bias))`."""

    def __init__(
        self,
        embed_dim: int,
        dropout_rate: float = 0.5,
        weight_attr: Any = None,
        bias_attr: Any = None,
        epsilon: float = 1e-05,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.embed_dim, self.dropout_rate, self._epsilon, self.name = embed_dim, dropout_rate, epsilon, name
        self.linear_bias = self.create_parameter([embed_dim], bias_attr, is_bias=True)
        self.ln_scale, self.ln_bias = _norm(self, embed_dim, weight_attr, bias_attr)

    def forward(self, x: Tensor, residual: Tensor) -> Tensor:
        return functional.fused_bias_dropout_residual_layer_norm(
            x, residual, self.linear_bias, self.ln_scale, self.ln_bias, self.dropout_rate, self._epsilon, self.training
        )


class FusedMultiHeadAttention(Layer):
    """Self-attention with its residual sum and layer norm."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout_rate: float = 0.5,
        attn_dropout_rate: float = 0.5,
        kdim: int | None = None,
        vdim: int | None = None,
        normalize_before: bool = False,
        need_weights: bool = False,
        qkv_weight_attr: Any = None,
        qkv_bias_attr: Any = None,
        linear_weight_attr: Any = None,
        linear_bias_attr: Any = None,
        pre_ln_scale_attr: Any = None,
        pre_ln_bias_attr: Any = None,
        ln_scale_attr: Any = None,
        ln_bias_attr: Any = None,
        epsilon: float = 1e-05,
        nranks: int = 1,
        ring_id: int = -1,
        transpose_qkv_wb: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        require_one_rank(ring_id, nranks)
        if embed_dim % num_heads or need_weights or {kdim, vdim} - {None, embed_dim}:
            raise InvalidArgument(
                f"`num_heads` must divide `embed_dim`, which are {num_heads} and {embed_dim}. "
                "For `need_weights`, `kdim` or `vdim`, use paddle.nn.MultiHeadAttention."
            )
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.dropout_rate, self.attn_dropout_rate, self._epsilon = dropout_rate, attn_dropout_rate, epsilon
        self.normalize_before, self.transpose_qkv_wb, self.name = normalize_before, transpose_qkv_wb, name
        outputs = [3 * embed_dim] if transpose_qkv_wb else [3, num_heads, self.head_dim]
        shape = [embed_dim, *outputs] if transpose_qkv_wb else [*outputs, embed_dim]
        self.qkv_weight, self.qkv_bias = _linear(self, shape, outputs, qkv_weight_attr, qkv_bias_attr)
        self.linear_weight, self.linear_bias = _linear(
            self, [embed_dim] * 2, [embed_dim], linear_weight_attr, linear_bias_attr
        )
        self.pre_ln_scale, self.pre_ln_bias = _norm(
            self, embed_dim, pre_ln_scale_attr, pre_ln_bias_attr, normalize_before
        )
        self.ln_scale, self.ln_bias = _norm(self, embed_dim, ln_scale_attr, ln_bias_attr, not normalize_before)

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Tensor | None = None,
    ) -> Any:
        if any(each is not None and each is not query for each in (key, value)):
            raise InvalidArgument("This layer does self-attention, so `key` and `value` must be `query` or None.")
        return functional.fused_multi_head_attention(
            query, self.qkv_weight, self.linear_weight, self.normalize_before, self.pre_ln_scale, self.pre_ln_bias,
            self.ln_scale, self.ln_bias, self._epsilon, self.qkv_bias, self.linear_bias, cache, attn_mask,
            self.dropout_rate, self.attn_dropout_rate, self._epsilon, self.training,
            num_heads=self.num_heads, transpose_qkv_wb=self.transpose_qkv_wb,
        )  # fmt: skip


class FusedFeedForward(Layer):
    """Two linear maps with their residual sum and layer norm."""

    def __init__(
        self,
        d_model: int,
        dim_feedforward: int,
        dropout_rate: float = 0.1,
        epsilon: float = 1e-05,
        activation: str = "relu",
        act_dropout_rate: float | None = None,
        normalize_before: bool = False,
        linear1_weight_attr: Any = None,
        linear1_bias_attr: Any = None,
        linear2_weight_attr: Any = None,
        linear2_bias_attr: Any = None,
        ln1_scale_attr: Any = None,
        ln1_bias_attr: Any = None,
        ln2_scale_attr: Any = None,
        ln2_bias_attr: Any = None,
        nranks: int = 1,
        ring_id: int = -1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        require_one_rank(ring_id, nranks)
        self._dropout_rate = dropout_rate
        self._act_dropout_rate = dropout_rate if act_dropout_rate is None else act_dropout_rate
        self._act_method, self._normalize_before, self._epsilon, self.name = activation, normalize_before, epsilon, name
        self._linear1_weight, self._linear1_bias = _linear(
            self, [d_model, dim_feedforward], [dim_feedforward], linear1_weight_attr, linear1_bias_attr
        )
        self._linear2_weight, self._linear2_bias = _linear(
            self, [dim_feedforward, d_model], [d_model], linear2_weight_attr, linear2_bias_attr
        )
        self._ln1_scale, self._ln1_bias = _norm(self, d_model, ln1_scale_attr, ln1_bias_attr, normalize_before)
        self._ln2_scale, self._ln2_bias = _norm(self, d_model, ln2_scale_attr, ln2_bias_attr, not normalize_before)

    def forward(self, src: Tensor, cache: Any = None) -> Tensor:
        return functional.fused_feedforward(
            src, self._linear1_weight, self._linear2_weight, self._linear1_bias, self._linear2_bias, self._ln1_scale,
            self._ln1_bias, self._ln2_scale, self._ln2_bias, self._act_dropout_rate, self._dropout_rate,
            self._act_method, self._epsilon, self._epsilon, self._normalize_before, self.training,
        )  # fmt: skip


class FusedTransformerEncoderLayer(Layer):
    """`FusedMultiHeadAttention` and then `FusedFeedForward`."""

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout_rate: float = 0.1,
        activation: str = "relu",
        attn_dropout_rate: float | None = None,
        act_dropout_rate: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        self.normalize_before = normalize_before
        first, second = zip(*(_convert_param_attr_to_list(each, 2) for each in (weight_attr, bias_attr)), strict=True)
        inner = dropout_rate if attn_dropout_rate is None else attn_dropout_rate
        self.fused_attn = FusedMultiHeadAttention(
            d_model, nhead, dropout_rate, inner, None, None, normalize_before, False, *first, *first
        )
        self.ffn = FusedFeedForward(
            d_model,
            dim_feedforward,
            dropout_rate,
            1e-5,
            activation,
            act_dropout_rate,
            normalize_before,
            *second,
            *second,
        )

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Tensor | None = None) -> Any:
        found = self.fused_attn(src, attn_mask=src_mask, cache=cache)
        return self.ffn(found) if cache is None else (self.ffn(found[0]), found[1])
