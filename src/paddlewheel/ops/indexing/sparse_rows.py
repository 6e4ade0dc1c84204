"""Filtering, hashing and merging the rows of sparse features."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from paddlewheel.core import dtypes, randomness
from paddlewheel.core.dtypes import DType, Kind
from paddlewheel.dispatch import op, sampling_op
from paddlewheel.schema import MAY_ALIAS, UNKNOWN, Legacy, Pir, Spec
from paddlewheel.schema.pir import INT
from paddlewheel.schema.spelling import as_longs
from paddlewheel.values.nested import AnyValue, Ragged, Rows, lengths_of, offsets_of


@op(
    legacy=Legacy("filter_by_instag", out=["Out", "LossWeight", "IndexMap"], ins_tag="Ins_tag", filter_tag="Filter_tag")
)
def filter_by_instag(
    ins: Ragged, ins_tag: Ragged, filter_tag: torch.Tensor, *, is_lod: bool, out_val_if_empty: int = 0
) -> tuple[Ragged, Ragged, Ragged]:
    """Keep the samples that have one of the tags. If none has, the result is one filler row of weight zero."""
    rows = ins.lod[0] if is_lod else range(len(ins.data) + 1)
    tags = ins_tag.lod[0] if ins_tag.lod else range(len(ins_tag.data) + 1)
    wanted = torch.isin(ins_tag.data, filter_tag).reshape(len(ins_tag.data), -1).any(1).tolist()
    kept = [range(rows[i], rows[i + 1]) for i in range(len(tags) - 1) if any(wanted[tags[i] : tags[i + 1]])]
    offsets = offsets_of(map(len, kept))
    if not kept:
        filler = ins.data[:1] * 0 + out_val_if_empty
        lod = ((0, 1),)
        return Ragged(filler, lod), Ragged(filler.new_zeros(1, 1), lod), Ragged(filter_tag.new_tensor([[0, 1, 1]]), lod)
    moves = [[start, each.start, len(each)] for start, each in zip(offsets, kept, strict=False)]
    out = Ragged(ins.data[[row for each in kept for row in each]], (offsets,))
    singles = (tuple(range(len(kept) + 1)),)
    return out, Ragged(ins.data.new_ones(len(kept), 1), singles), Ragged(filter_tag.new_tensor(moves), singles)


@filter_by_instag.infer
def _(ins: Spec, ins_tag: Spec, filter_tag: Spec) -> tuple[Spec, Spec, Spec]:
    return ins.shaped((UNKNOWN, *ins.shape[1:])), ins.shaped((UNKNOWN, 1)), filter_tag.shaped((UNKNOWN, 3))


@op(
    legacy=Legacy("hash", write=as_longs("mod_by")),
    pir=Pir("hash", wide="mod_by", extra={"runtime_shape": True}),
    infer=lambda x, *, num_hash: x.shaped((*x.shape[:-1], num_hash, 1)),
    differentiable=False,
)
def hash_rows(x: torch.Tensor, *, mod_by: int = 100000, num_hash: int = 1) -> torch.Tensor:
    """XXH64 of each row's bytes, with the seeds 0, 1 and so on."""
    import xxhash  # Only this op needs it.

    rows = np.ascontiguousarray(x.cpu().numpy()).reshape(-1, x.shape[-1])
    hashes = [[xxhash.xxh64_intdigest(row.tobytes(), seed) % mod_by for seed in range(num_hash)] for row in rows]
    return x.new_tensor(hashes).reshape(*x.shape[:-1], num_hash, 1)


@op(legacy="merge_selected_rows", infer=lambda x: x, aliasing=MAY_ALIAS, differentiable=False)
def merge_selected_rows(x: AnyValue) -> AnyValue:
    """A gradient is dense here, and then there is nothing to merge."""
    if not isinstance(x, Rows):
        return x
    rows, inverse = torch.tensor(x.rows, device=x.data.device).unique(return_inverse=True)
    merged = x.data.new_zeros(len(rows), *x.data.shape[1:]).index_add_(0, inverse, x.data)
    return Rows(merged, tuple(rows.tolist()), x.height)


@op(
    legacy="get_tensor_from_selected_rows",
    infer=lambda x: replace(x, kind=Kind.LOD_TENSOR),
    aliasing=MAY_ALIAS,
    differentiable=False,
)
def get_tensor_from_selected_rows(x: AnyValue) -> torch.Tensor:
    return x.data if isinstance(x, Rows | Ragged) else x


@sampling_op(
    legacy=Legacy("tdm_sampler", out=["Out", "Labels", "Mask"], idle={"layer_offset": ()}),
    pir=Pir(layer_offset_lod="layer_offset", types={"dtype": INT}),
)
def tdm_sampler(
    x: torch.Tensor,
    travel: torch.Tensor,
    layer: torch.Tensor,
    *,
    neg_samples_num_list: tuple[int, ...],
    layer_offset_lod: tuple[int, ...],
    output_positive: bool = True,
    seed: int = 0,
    dtype: DType = dtypes.int32,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """A path that ends early is padded with node 0, and all three results are zero for those layers."""
    generator, parts = randomness.generator(x.device, seed), []
    layers = layer.reshape(-1).split(lengths_of(layer_offset_lod))
    for own, nodes, count in zip(travel[x.reshape(-1)].split(1, 1), layers, neg_samples_num_list, strict=True):
        lots = torch.rand(len(own), len(nodes), generator=generator, device=x.device) - (nodes == own).float()
        picked = torch.cat([own, nodes[lots.topk(count).indices]], 1)[:, int(not output_positive) :]
        parts.append(torch.stack([picked, picked == own, torch.ones_like(picked)]) * (own != 0))
    return tuple(torch.cat(parts, 2).to(dtype.torch))


@tdm_sampler.infer
def _(x: Spec, *tables: Spec, neg_samples_num_list: tuple[int, ...], output_positive: bool, dtype: DType) -> Any:
    return (Spec((x.shape[0], sum(count + output_positive for count in neg_samples_num_list)), dtype),) * 3


@op(legacy=Legacy("tdm_child", out=["Child", "LeafMask"]), pir=Pir("tdm_child"), differentiable=False)
def tree_children(
    x: torch.Tensor, tree_info: torch.Tensor, *, child_nums: int = 1, dtype: DType = dtypes.int32
) -> tuple[torch.Tensor, torch.Tensor]:
    """A row of `tree_info` holds a node's item (0 unless it is a leaf), layer, parent and children. Node 0 pads."""
    children = tree_info[x.long(), 3 : 3 + child_nums] * (x != 0)[..., None]
    return children.to(dtype.torch), (tree_info[children.long(), 0] != 0).to(dtype.torch)


@tree_children.infer
def _(x: Spec, tree_info: Spec, *, child_nums: int, dtype: DType) -> tuple[Spec, Spec]:
    return (Spec((*x.shape, child_nums), dtype),) * 2
