"""Greedy decoding of a network that was trained with CTC, and the edit distance that scores it.

Sequences come with a LoD, or padded and with their lengths.
"""

from __future__ import annotations

import numpy as np
import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import detached_op
from paddlewheel.ops.sequence.lod import numbers, on, rows_and_spans, spans_at
from paddlewheel.schema import UNKNOWN, Legacy, Pir, Spec
from paddlewheel.values.nested import Ragged, offsets_of


@detached_op(legacy=Legacy("ctc_align", out=["Output", "OutputLength"]), pir=True)
def ctc_align(
    input: Ragged,
    input_length: torch.Tensor | None,
    *,
    blank: int = 0,
    merge_repeated: bool = True,
    padding_value: int = 0,
) -> tuple[Ragged, torch.Tensor]:
    """Drop repeats and then blanks. If nothing is left of sequences with a LoD, the result is [[-1]], as in Paddle."""
    rows, spans = rows_and_spans(input, input_length, "input")
    tokens = numbers(rows)
    kept = (tokens != blank) & ((spans.positions == 0) | (tokens != np.roll(tokens, 1)) | (not merge_repeated))
    left = spans_at(offsets_of(np.bincount(spans.owners[kept], minlength=spans.count)))
    rows, lengths = rows.reshape(-1)[on(rows, kept)], on(rows, left.lengths[:, None].copy())
    if input_length is not None:
        return Ragged(left.padded(rows, input.data.shape[1], padding_value), ()), lengths.to(rows.dtype)
    return Ragged(rows[:, None] if len(rows) else rows.new_full((1, 1), -1), (left.offsets,)), lengths.to(rows.dtype)


@ctc_align.infer
def _(input: Spec, input_length: Spec | None) -> tuple[Spec, Spec]:
    if input_length is None:
        return Spec((UNKNOWN, 1), input.dtype, 1), input.shaped((UNKNOWN, 1))
    return input.shaped(input.shape[:2]), input.shaped((input.shape[0], 1))


@detached_op(
    legacy=Legacy("edit_distance", out=["Out", "SequenceNum"]),
    pir=Pir(results="SequenceNum Out"),
    infer=lambda *inputs: (Spec((UNKNOWN, 1), dtypes.float32), Spec((1,), dtypes.int64)),
)
def edit_distance(
    hyps: Ragged,
    refs: Ragged,
    hyps_length: torch.Tensor | None,
    refs_length: torch.Tensor | None,
    *,
    normalized: bool = False,
) -> tuple[torch.Tensor, torch.Tensor]:
    guessed, guesses = rows_and_spans(hyps, hyps_length, "input")
    true, truths = rows_and_spans(refs, refs_length, "label")
    if guesses.count != truths.count:
        raise InvalidArgument(f"`input` has {guesses.count} sequences, but `label` has {truths.count}.")
    if normalized and not truths.lengths.all():
        raise InvalidArgument(f"Distances cannot be divided by the label lengths {truths.lengths.tolist()}.")
    targets = truths.padded(true.reshape(-1), truths.longest).numpy(force=True)
    columns = np.arange(truths.longest + 1)
    costs = np.tile(columns, (truths.count, 1))
    for step, tokens in enumerate(guesses.padded(guessed.reshape(-1), guesses.longest).numpy(force=True).T):
        row = costs + 1
        row[:, 1:] = np.minimum(row[:, 1:], costs[:, :-1] + (targets != tokens[:, None]))
        row = np.minimum.accumulate(row - columns, 1) + columns  # Any number of insertions, each for 1.
        costs = np.where(step < guesses.lengths[:, None], row, costs)
    distances = costs[np.arange(truths.count), truths.lengths] / (truths.lengths if normalized else 1)
    return on(true, distances.astype("float32")[:, None]), on(true, np.array([truths.count], "int64"))
