"""Multi-head attention and the Transformer.

A mask is added to the scores if it is floating. One of bools or integers is true where attention is allowed.
"""

from __future__ import annotations

import collections
import copy
import math
from collections.abc import Callable
from typing import Any

import paddle
from paddle._core.param_attr import ParamAttr
from paddle.nn import functional
from paddle.nn._arguments import size_of
from paddle.nn.functional.flash_attention import additive, attend
from paddle.nn.layer.common import Dropout, Linear
from paddle.nn.layer.container import LayerList
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.norm import LayerNorm
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.shape import joining, layout
from paddlewheel.values.tensor import Tensor

__all__ = [
    "MultiHeadAttention", "Transformer", "TransformerDecoder", "TransformerDecoderLayer", "TransformerEncoder",
    "TransformerEncoderLayer",
]  # fmt: skip


def _convert_attention_mask(attn_mask: Tensor | None, dtype: Any) -> Tensor | None:
    return None if attn_mask is None else additive(attn_mask, dtypes.as_dtype(dtype))


def _convert_param_attr_to_list(param_attr: Any, n: int) -> list[Any]:
    """One setting for each of `n` parts of a layer. A name that they would share is numbered."""
    if isinstance(param_attr, list | tuple):
        if len(param_attr) != n:
            raise InvalidArgument(f"Expected one ParamAttr or a list of {n}, but got {len(param_attr)}.")
        return ParamAttr._to_attr(param_attr)
    attrs = [copy.copy(ParamAttr._to_attr(param_attr)) for _ in range(n)]
    for number, attr in enumerate(attrs):
        if attr and attr.name:
            attr.name += f"_{number}"
    return attrs


class MultiHeadAttention(Layer):
    """Attention of [batch, sequence, embed_dim] in `num_heads` subspaces.

    It returns the result, then the weights if `need_weights` is set, then the new cache if it was given one.
    """

    Cache = collections.namedtuple("Cache", ["k", "v"])
    StaticCache = collections.namedtuple("StaticCache", ["k", "v"])

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        if min(embed_dim, num_heads) < 1 or embed_dim % num_heads:
            raise InvalidArgument(f"`num_heads` must divide `embed_dim`, but they are {num_heads} and {embed_dim}.")
        self.embed_dim, self.kdim, self.vdim = embed_dim, kdim or embed_dim, vdim or embed_dim
        self.num_heads, self.head_dim = num_heads, embed_dim // num_heads
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            Linear(size, embed_dim, weight_attr, bias_attr) for size in (embed_dim, self.kdim, self.vdim, embed_dim)
        )

    def _heads(self, x: Tensor) -> Tensor:
        return layout.transpose(layout.reshape(x, shape=(0, 0, self.num_heads, self.head_dim)), perm=(0, 2, 1, 3))

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """The projected keys and values, as [batch, heads, sequence, size]."""
        return self._heads(self.k_proj(key)), self._heads(self.v_proj(value))

    def _prepare_qkv(self, query: Tensor, key: Tensor, value: Tensor, cache: Any = None) -> tuple[Any, ...]:
        q = self._heads(self.q_proj(query))
        k, v = cache if isinstance(cache, self.StaticCache) else self.compute_kv(key, value)
        if isinstance(cache, self.Cache):
            cache = k, v = self.Cache(joining.concat([cache.k, k], axis=2), joining.concat([cache.v, v], axis=2))
        return (q, k, v) if cache is None else (q, k, v, cache)

    def gen_cache(self, key: Tensor, value: Tensor | None = None, type: Any = Cache) -> Any:
        """A `StaticCache` of projected keys and values, or a `Cache` that grows: empty, or holding these two."""
        if type is MultiHeadAttention.StaticCache:
            return self.StaticCache(*self.compute_kv(key, key if value is None else value))
        if value is not None:
            return self.Cache(key, value)
        return self.Cache(*(paddle.zeros([size_of(key, 0), self.num_heads, 0, self.head_dim], key.dtype) for _ in "kv"))

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        q, k, v, *caches = self._prepare_qkv(
            query, query if key is None else key, query if value is None else value, cache
        )
        dropout = self.dropout if self.training else 0.0
        out, weights = attend(q, k, v, attn_mask, self.head_dim**-0.5, dropout, self.need_weights)
        out = layout.transpose(out, perm=(0, 2, 1, 3))
        out = self.out_proj(layout.reshape(out, shape=(0, 0, self.num_heads * self.head_dim)))
        others = [weights, *caches] if self.need_weights else caches
        return (out, *others) if others else out


class _Block(Layer):
    """What encoder and decoder layers share: attentions and a feed-forward network, each inside a residual step."""

    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        layer_norm_eps: float = 1e-05,
    ) -> None:
        super().__init__()
        self._config = {
            "d_model": d_model,
            "nhead": nhead,
            "dim_feedforward": dim_feedforward,
            "dropout": dropout,
            "activation": activation,
            "attn_dropout": attn_dropout,
            "act_dropout": act_dropout,
            "normalize_before": normalize_before,
            "weight_attr": weight_attr,
            "bias_attr": bias_attr,
            "layer_norm_eps": layer_norm_eps,
        }
        self._build(self._config)

    def _build(self, config: dict[str, Any]) -> None:
        width, hidden, dropout = config["d_model"], config["dim_feedforward"], config["dropout"]
        inner = {key: dropout if config[key] is None else config[key] for key in ("attn_dropout", "act_dropout")}
        steps = len(self._attentions) + 1
        attrs = list(
            zip(*(_convert_param_attr_to_list(config[key], steps) for key in ("weight_attr", "bias_attr")), strict=True)
        )
        for name, attr in zip(self._attentions, attrs, strict=False):
            setattr(
                self, name, MultiHeadAttention(width, config["nhead"], inner["attn_dropout"], None, None, False, *attr)
            )
        self.linear1 = Linear(width, hidden, *attrs[-1])
        self.dropout = Dropout(inner["act_dropout"])
        self.linear2 = Linear(hidden, width, *attrs[-1])
        for step in range(1, steps + 1):
            setattr(self, f"norm{step}", LayerNorm(width, config["layer_norm_eps"]))
        for step in range(1, steps + 1):
            setattr(self, f"dropout{step}", Dropout(dropout))
        self.activation = getattr(functional, config["activation"])
        self.normalize_before = config["normalize_before"]

    def _residual(self, x: Tensor, norm: Layer, dropout: Layer, step: Callable[[Tensor], Any]) -> tuple[Tensor, Any]:
        found = step(norm(x) if self.normalize_before else x)
        out, cache = found if isinstance(found, tuple) else (found, None)
        out = x + dropout(out)
        return out if self.normalize_before else norm(out), cache

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


class TransformerEncoderLayer(_Block):
    """Self-attention and a feed-forward network. Layer norm follows each, or precedes it with `normalize_before`."""

    _attentions = ("self_attn",)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        src, grown = self._residual(src, self.norm1, self.dropout1, lambda x: self.self_attn(x, x, x, src_mask, cache))
        src, _ = self._residual(src, self.norm2, self.dropout2, self._feed_forward)
        return src if cache is None else (src, grown)

    def gen_cache(self, src: Tensor) -> Any:
        """An empty cache, for calls that each add some positions."""
        return self.self_attn.gen_cache(src, type=self.self_attn.Cache)


class TransformerDecoderLayer(_Block):
    """Self-attention, attention to `memory`, and a feed-forward network."""

    _attentions = ("self_attn", "cross_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        own, fixed = cache or (None, None)
        tgt, grown = self._residual(tgt, self.norm1, self.dropout1, lambda x: self.self_attn(x, x, x, tgt_mask, own))
        tgt, _ = self._residual(
            tgt, self.norm2, self.dropout2, lambda x: self.cross_attn(x, memory, memory, memory_mask, fixed)
        )
        tgt, _ = self._residual(tgt, self.norm3, self.dropout3, self._feed_forward)
        return tgt if cache is None else (tgt, (grown, fixed))

    def gen_cache(self, memory: Tensor) -> tuple[Any, Any]:
        """An empty cache for self-attention, and the projected `memory`."""
        fixed = self.cross_attn.gen_cache(memory, memory, type=self.cross_attn.StaticCache)
        return self.self_attn.gen_cache(memory, type=self.self_attn.Cache), fixed


class _Stack(Layer):
    def _stack(self, first: Layer, num_layers: int, norm: Layer | None) -> None:
        self.layers = LayerList(type(first)(**first._config) if number else first for number in range(num_layers))
        self.num_layers, self.norm = num_layers, norm

    def _through(self, x: Tensor, cache: Any, *others: Any) -> Any:
        caches = []
        for number, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, *others)
            else:
                x, grown = layer(x, *others, cache=cache[number])
                caches.append(grown)
        x = x if self.norm is None else self.norm(x)
        return x if cache is None else (x, caches)


class TransformerEncoder(_Stack):
    """`encoder_layer`, followed by new ones with its settings, and then by `norm`."""

    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__()
        self._stack(encoder_layer, num_layers, norm)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        return self._through(src, cache, _convert_attention_mask(src_mask, src.dtype))

    def gen_cache(self, src: Tensor) -> list[Any]:
        """A cache for each layer."""
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    """`decoder_layer`, followed by new ones with its settings, and then by `norm`."""

    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__()
        self._stack(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        return self._through(
            tgt, cache, memory, *(_convert_attention_mask(each, tgt.dtype) for each in (tgt_mask, memory_mask))
        )

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        """A pair of caches for each layer, or with `do_zip` the two kinds apart."""
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches, strict=True)) if do_zip else caches


def _per_stack(attr: Any) -> tuple[Any, Any]:
    """Split a list for self-attention, cross-attention and feed-forward into the encoder's and the decoder's."""
    if not isinstance(attr, list | tuple):
        return attr, attr
    if not 1 <= len(attr) <= 3:
        raise InvalidArgument(f"Expected one ParamAttr or a list of up to 3, but got {len(attr)}.")
    return [attr[0], attr[-1]], [attr[0], attr[len(attr) // 3], attr[-1]]


class Transformer(Layer):
    """An encoder and a decoder."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        self.d_model, self.nhead = d_model, nhead
        shared = d_model, nhead, dim_feedforward, dropout, activation, attn_dropout, act_dropout, normalize_before
        encoding, decoding = zip(_per_stack(weight_attr), _per_stack(bias_attr), strict=True)
        if custom_encoder is None:
            custom_encoder = TransformerEncoder(
                TransformerEncoderLayer(*shared, *encoding), num_encoder_layers, LayerNorm(d_model)
            )
        if custom_decoder is None:
            custom_decoder = TransformerDecoder(
                TransformerDecoderLayer(*shared, *decoding), num_decoder_layers, LayerNorm(d_model)
            )
        self.encoder, self.decoder = custom_encoder, custom_decoder

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Tensor:
        return self.decoder(tgt, self.encoder(src, src_mask=src_mask), tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: int) -> Tensor:
        """The mask that hides later positions: minus infinity above the diagonal, and 0 elsewhere."""
        return paddle.full([length, length], -math.inf).triu(1)
