"""Beam search: choosing the next tokens, and following the choices back into sentences."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, OutOfRange
from paddlewheel.dispatch import detached_op, op
from paddlewheel.ops.sequence import lod
from paddlewheel.ops.sequence.lod import numbers, on, spans_at
from paddlewheel.schema import UNKNOWN, Legacy, Spec
from paddlewheel.values.nested import Ragged, TensorArray, offsets_of


@detached_op(legacy=Legacy("beam_search", verbatim=True, out=["selected_scores", "selected_ids", "parent_idx"]))
def beam_search(
    pre_ids: Ragged,
    pre_scores: torch.Tensor,
    ids: torch.Tensor | None,
    scores: Ragged,
    *,
    beam_size: int,
    end_id: int,
    level: int = 0,
    is_accumulated: bool = True,
) -> tuple[Ragged, Ragged, torch.Tensor]:
    """Each row is a prefix with its candidates. The results' LoD groups prefixes by source, and choices by prefix."""
    sources = spans_at(lod.in_rows(scores.lod or lod.levels(pre_ids, "pre_ids"), level))
    count, width = len(scores.data), scores.data.shape[1:].numel()
    totals, so_far = scores.data.reshape(count, width), pre_scores.reshape(count, 1)
    tokens = np.tile(np.arange(width), (count, 1)) if ids is None else numbers(ids).reshape(count, width)
    # A prefix that has ended has one candidate: to end again, at no cost.
    ended = (numbers(pre_ids.data) == end_id)[:, None]
    totals = torch.where(on(totals, ended), so_far, totals if is_accumulated else so_far + totals.log())
    totals, columns = totals.sort(dim=1, descending=True, stable=True)
    totals, columns = totals[:, :beam_size], columns[:, :beam_size].numpy(force=True)
    tokens = np.where(ended, end_id, np.take_along_axis(tokens, columns, 1))
    prefixes, ranks = np.nonzero(~ended | (np.arange(columns.shape[1]) == 0))
    owners = sources.owners[prefixes]
    best = np.lexsort((-prefixes, -totals.numpy(force=True)[prefixes, ranks], owners))
    best = np.sort(best[np.arange(len(best)) - np.searchsorted(owners, owners) < beam_size])
    alive = np.bincount(owners[best], ~ended[prefixes[best], 0], sources.count) > 0
    best = best[alive[owners[best]]]  # A source whose beams had all ended drops out.
    prefixes, ranks = prefixes[best], ranks[best]
    levels = sources.offsets, offsets_of(np.bincount(prefixes, minlength=count))
    return (
        Ragged(totals[on(totals, prefixes), on(totals, ranks)][:, None], levels),
        Ragged(on(totals, tokens[prefixes, ranks][:, None]), levels),
        on(totals, prefixes.astype("int32")),
    )


@beam_search.infer
def _(pre_ids: Spec, pre_scores: Spec, ids: Spec | None, scores: Spec) -> tuple[Spec, Spec, Spec]:
    return Spec((UNKNOWN, 1), scores.dtype, 2), Spec((UNKNOWN, 1), dtypes.int64, 2), Spec((UNKNOWN,), dtypes.int32)


@op(
    legacy=Legacy("beam_search_decode", out=["SentenceIds", "SentenceScores"]),
    infer=lambda ids, scores: (Spec((UNKNOWN,), dtypes.int64, 2), Spec((UNKNOWN,), scores.dtype, 2)),
    differentiable=False,
)
def beam_search_decode(ids: TensorArray, scores: TensorArray, *, beam_size: int, end_id: int) -> tuple[Ragged, Ragged]:
    """Each source's sentences, the best first, from what `beam_search` chose at every step."""
    if not ids or len(ids) != len(scores) or not all(isinstance(step, Ragged) and len(step.lod) == 2 for step in ids):
        raise InvalidArgument("`ids` and `scores` must hold the same steps, at least one, each with two LoD levels.")
    tokens = torch.cat([step.data.reshape(-1) for step in ids])
    totals = torch.cat([(step.data if isinstance(step, Ragged) else step).reshape(-1) for step in scores])
    is_end, values = (tokens == end_id).tolist(), totals.tolist()
    firsts = offsets_of(len(step.data) for step in ids)
    parents = [
        first + int(row) for first, step in zip((0, *firsts), ids, strict=False) for row in spans_at(step.lod[1]).owners
    ]
    bounds = [lod.in_rows(step.lod, 0) for step in ids]

    def sentence(row: int) -> list[int]:
        rows = [row]
        while row >= firsts[1]:
            row = parents[row]
            rows += [] if is_end[row] else [row]
        return rows[::-1]

    by_source: list[Any] = []
    for source in range(len(bounds[0]) - 1):
        spans = (range(first + at[source], first + at[source + 1]) for first, at in zip(firsts, bounds, strict=False))
        last = next(filter(None, reversed(list(spans))), range(0))
        by_source.append([sentence(row) for row in sorted(last, key=lambda row: -values[row])])
    sentences = [rows for source in by_source for rows in source]
    levels = offsets_of(map(len, by_source)), offsets_of(map(len, sentences))
    picked = on(tokens, np.array([row for rows in sentences for row in rows], "int64"))
    return Ragged(tokens[picked], levels), Ragged(totals[picked], levels)


@op(legacy="gather_tree", pir=True, differentiable=False)
def gather_tree(ids: torch.Tensor, parents: torch.Tensor) -> torch.Tensor:
    """Both are [time, batch, beam]. Each beam of the result is the whole history of the beam that it ends in."""
    if parents[1:].numel() and not 0 <= int(parents[1:].min()) <= int(parents[1:].max()) < ids.shape[2]:
        raise OutOfRange(f"`parents` must name one of {ids.shape[2]} beams, but it has {parents.unique().tolist()}.")
    beams = torch.arange(ids.shape[2], device=ids.device).expand(ids.shape[1:])
    out = torch.empty_like(ids)
    for step in reversed(range(len(ids))):
        out[step] = ids[step].gather(1, beams)
        beams = parents[step].gather(1, beams).long()
    return out


@gather_tree.infer
def _(ids: Spec, parents: Spec) -> Spec:
    if (ids.ndim, parents.ndim) != (3, 3):
        raise InvalidArgument(f"`ids` and `parents` must have rank 3, but have {ids.ndim} and {parents.ndim}.")
    return ids
