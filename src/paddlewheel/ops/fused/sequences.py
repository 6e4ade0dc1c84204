"""Ops on sequences that Paddle's inference passes leave in an optimized model."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from paddlewheel.core.errors import Unimplemented
from paddlewheel.dispatch import op
from paddlewheel.ops.fused.dense import activated
from paddlewheel.ops.nn import embedding, features
from paddlewheel.ops.sequence import arranging, pooling, recurrent
from paddlewheel.schema import UNKNOWN, Legacy, Spec
from paddlewheel.values.nested import Ragged

_LSTM_SCRATCH = ["XX", "BatchedInput", "BatchedHidden", "BatchedCell", "ReorderedH0", "ReorderedC0"]


def _states(x: Spec, weight_x: Spec, weight_h: Spec, *others: Spec | None) -> Spec:
    return Spec((x.shape[0], weight_h.shape[0]), weight_h.dtype)


@op(
    extends=recurrent.gru,
    legacy=Legacy("fusion_gru", out="Hidden", unused=["ReorderedH0", "XX", "BatchedInput", "BatchedOut"]),
    infer=_states,
)
def fc_gru(
    x: Ragged,
    weight_x: torch.Tensor,
    weight_h: torch.Tensor,
    bias: torch.Tensor | None,
    h0: torch.Tensor | None,
    **attrs: Any,
) -> Ragged:
    return recurrent.gru.kernel(Ragged(x.data @ weight_x, x.lod), weight_h, bias, h0, **attrs)[0]


@op(
    extends=recurrent.lstm,
    legacy=Legacy("fusion_lstm", out=["Hidden", "Cell"], unused=[*_LSTM_SCRATCH, "CheckedCell"]),
    infer=lambda *inputs: (_states(*inputs),) * 2,
)
def fc_lstm(
    x: Ragged,
    weight_x: torch.Tensor,
    weight_h: torch.Tensor,
    bias: torch.Tensor,
    h0: torch.Tensor | None,
    c0: torch.Tensor | None,
    **attrs: Any,
) -> tuple[Ragged, Ragged]:
    return recurrent.lstm.kernel(Ragged(x.data @ weight_x, x.lod), weight_h, bias, h0, c0, **attrs)


@op(
    extends=recurrent.lstm,
    legacy=Legacy("fused_embedding_fc_lstm", out=["Hidden", "Cell"], unused=_LSTM_SCRATCH),
    infer=lambda *inputs: (_states(*inputs),) * 2,
)
def embedding_lstm(
    ids: Ragged,
    embeddings: torch.Tensor,
    weight_h: torch.Tensor,
    bias: torch.Tensor,
    h0: torch.Tensor | None,
    c0: torch.Tensor | None,
    **attrs: Any,
) -> tuple[Ragged, Ragged]:
    """The table's rows are already projected to the gates and shifted, so only the peephole weights of `bias` count."""
    gates, width = functional.embedding(ids.data.reshape(-1), embeddings), weight_h.shape[1]
    peepholes = functional.pad(bias.reshape(-1)[width:], (width, 0))
    return recurrent.lstm.kernel(Ragged(gates, ids.lod), weight_h, peepholes, h0, c0, **attrs)


@op(
    legacy="fused_embedding_seq_pool",
    infer=lambda w, ids: Spec((UNKNOWN, w.shape[1] * ids.shaped(ids.shape[1:]).numel), w.dtype, 0),
    lod=False,
)
def embedding_pool(w: torch.Tensor, ids: Ragged, *, combiner: str = "sum", padding_idx: int = -1) -> torch.Tensor:
    """The sum of the embeddings of each sequence. Those of several ids in a row stand side by side."""
    if combiner != "sum":
        raise Unimplemented(f"`combiner` must be 'sum', but it is {combiner!r}.")
    rows = embedding.lookup_table.kernel(ids.data[..., None], w, padding_idx=padding_idx).flatten(1)
    return pooling.sequence_pool.kernel(Ragged(rows, ids.lod), pooltype="SUM").data


@op(
    legacy=Legacy(
        "fusion_seqconv_eltadd_relu",
        unused=["ColMat"],
        size="contextLength",
        start="contextStart",
        stride="contextStride",
    ),
    infer=lambda x, filter, bias: x.shaped((x.shape[0], filter.shape[1])),
)
def sequence_conv_relu(
    x: Ragged, filter: torch.Tensor, bias: torch.Tensor, *, size: int, start: int = 0, stride: int = 1
) -> Ragged:
    rows = pooling.sequence_conv.kernel(x, filter, None, size=size, start=start, stride=stride)
    return Ragged(torch.relu(rows.data + bias), x.lod)


@op(
    legacy=Legacy("fusion_seqexpand_concat_fc", unused=["FCOut"], weight="FCWeight", bias="FCBias"),
    infer=lambda x, weight, bias: x[0].shaped((x[0].shape[0], weight.shape[1])),
)
def expand_concat_fc(
    x: list[Ragged], weight: torch.Tensor, bias: torch.Tensor | None, *, fc_activation: str = "identity"
) -> Ragged:
    """The inputs after the first have one row for each of its sequences."""
    spread = [arranging.sequence_expand_as.kernel(each.data, x[0]).data for each in x[1:]]
    rows = torch.cat([x[0].data, *spread], 1) @ weight
    return Ragged(activated(rows if bias is None else rows + bias, fc_activation), x[0].lod)


def _pooled_side_by_side(x: list[Spec], *others: Spec) -> Spec:
    return Spec((UNKNOWN, sum(each.shape[1] for each in x)), x[0].dtype, 1)


def _pools(x: list[Ragged], pooltype: str, axis: int) -> list[torch.Tensor]:
    if axis != 1:
        raise Unimplemented(f"Pooled sequences can be joined along axis 1, but `axis` is {axis}.")
    return [pooling.sequence_pool.kernel(each, pooltype=pooltype).data for each in x]


def _as_sequences_of_one(columns: list[torch.Tensor]) -> Ragged:
    return Ragged(torch.cat(columns, 1), (tuple(range(len(columns[0]) + 1)),))


@op(legacy="fusion_seqpool_concat", infer=_pooled_side_by_side)
def pool_concat(x: list[Ragged], *, pooltype: str = "SUM", axis: int = 1) -> Ragged:
    return _as_sequences_of_one(_pools(x, pooltype, axis))


@op(legacy=Legacy("fusion_seqpool_cvm_concat", cvm="CVM"), infer=_pooled_side_by_side)
def pool_cvm_concat(
    x: list[Ragged], cvm: torch.Tensor, *, pooltype: str = "SUM", use_cvm: bool = True, axis: int = 1
) -> Ragged:
    if not use_cvm:
        raise Unimplemented("A fusion_seqpool_cvm_concat operation must have `use_cvm` set, but it is False.")
    return _as_sequences_of_one([features.cvm.kernel(each, cvm) for each in _pools(x, pooltype, axis)])
