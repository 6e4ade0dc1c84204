"""Labelling each step of a sequence: conditional random fields, Viterbi decoding, and scoring the labels.

A transition matrix has the scores for starting with each tag in row 0, for ending in row 1, and then one row for
leaving each tag. Sequences come with a LoD, or padded and with their lengths.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, OutOfRange, one_of
from paddlewheel.dispatch import detached_op, op
from paddlewheel.ops.sequence.lod import Spans, numbers, on, rows_and_spans, steps_at
from paddlewheel.schema import UNKNOWN, Legacy, Spec
from paddlewheel.values.convert import Array
from paddlewheel.values.nested import Ragged


def _labels(label: torch.Tensor, spans: Spans, padded: bool) -> torch.Tensor:
    flat = (spans.unpadded(label) if padded else label).reshape(-1)
    if len(flat) != len(spans.owners):
        raise InvalidArgument(f"There are {len(spans.owners)} steps, but {len(flat)} labels.")
    return flat.long()


def _traced_crf(
    emission: Ragged, transition: torch.Tensor, label: torch.Tensor, length: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor, Any]:
    scores, spans = rows_and_spans(emission, length, "input")
    tags, steps = _labels(label, spans, length is not None), steps_at(spans.offsets)
    if len(tags) and not 0 <= int(tags.min()) <= int(tags.max()) < scores.shape[1]:
        raise OutOfRange(f"Labels must be from 0 to {scores.shape[1] - 1}, but they are {tags.unique().tolist()}.")
    weights, peaks = transition.exp(), scores.detach().amax(1, keepdim=True)
    moves, messages, masses = weights[2:], list[torch.Tensor](), []
    all_odds = steps.by_time((scores - peaks).exp())
    for odds in all_odds.split(steps.sizes or [0]):
        odds = odds * (messages[-1][: len(odds)] @ moves if messages else weights[0])
        masses.append(odds.sum(1, keepdim=True))
        messages.append(odds / masses[-1])
    in_time = torch.cat(messages), torch.cat(masses)
    alpha, mass = map(steps.by_sequence, in_time)
    first, last = on(tags, spans.positions == 0), on(tags, spans.ends[spans.lengths > 0] - 1)
    sources = torch.where(first, 0, tags.roll(1) + 2)
    path = scores.gather(1, tags[:, None])[:, 0] + transition[sources, tags]
    ending = (alpha[last] @ weights[1]).log() - transition[1, tags[last]]
    costs = ((mass.log() + peaks)[:, 0] - path).index_add(0, last, ending)
    totals = costs.new_zeros(spans.count).index_add(0, on(tags, spans.owners), costs)
    given = emission.data.detach()
    alpha = alpha if length is None else spans.padded(alpha, given.shape[1])
    saved = spans, tags, sources, last, weights, all_odds, *in_time
    return totals[:, None], alpha.detach(), (given - given.amax(-1, keepdim=True)).exp(), weights.detach(), saved


@op(legacy=Legacy("linear_chain_crf", out=["LogLikelihood", "Alpha", "EmissionExps", "TransitionExps"]), lod=False)
def linear_chain_crf(
    emission: Ragged, transition: torch.Tensor, label: torch.Tensor, length: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    """The first result is each sequence's negative log-likelihood. The second has the normalized forward messages."""
    return _traced_crf(emission, transition, label, length)[:4]


linear_chain_crf.saving(_traced_crf)


@linear_chain_crf.gradient
def _(
    emission_shape: torch.Size, length: torch.Tensor | None, saved: Any, out_grad: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """How often the model expects each tag and each move, less how often the labels have them."""
    spans, tags, sources, last, weights, odds, alpha, mass = saved
    steps, seeds = steps_at(spans.offsets), out_grad.reshape(-1)[on(tags, spans.owners)]
    ends, back, first = on(tags, steps.places)[last], weights[2:].T.contiguous(), sum(steps.sizes[:1])
    beta = torch.zeros_like(alpha).index_copy_(
        0, ends, (seeds[last] / (alpha[ends] @ weights[1]))[:, None] * weights[1]
    )
    betas, arriving = beta.split(steps.sizes), odds / mass
    for earlier, own, rows in reversed(list(zip(betas, betas[1:], arriving.split(steps.sizes)[1:], strict=False))):
        torch.mm(rows.mul_(own), back, out=earlier[: len(own)])
    expected = alpha * beta
    moves = alpha[on(tags, steps.previous[first:] - first)].T @ arriving[first:] * weights[2:]
    transition_grad = torch.cat([expected[:first].sum(0, keepdim=True), expected[ends].sum(0, keepdim=True), moves])
    transition_grad.index_put_((sources, tags), -seeds, accumulate=True)[1].index_add_(0, tags[last], -seeds[last])
    grad = steps.by_sequence(expected).scatter_add_(1, tags[:, None], -seeds[:, None])
    return grad if length is None else spans.padded(grad, emission_shape[1]), transition_grad


@linear_chain_crf.infer
def _(emission: Spec, transition: Spec, label: Spec, length: Spec | None) -> tuple[Spec, ...]:
    return emission.shaped((UNKNOWN if length is None else emission.shape[0], 1)), emission, emission, transition


@op(legacy=Legacy("crf_decoding", out="ViterbiPath"), differentiable=False, lod="emission")
def crf_decoding(
    emission: Ragged, transition: torch.Tensor, label: torch.Tensor | None, length: torch.Tensor | None
) -> torch.Tensor:
    """The likeliest tags or, with `label`, whether each of them is right."""
    scores, spans = rows_and_spans(emission, length, "input")
    steps = steps_at(spans.offsets)
    best, pointers = list[torch.Tensor](), list[Any]()
    for step in steps.by_time(scores).split(steps.sizes or [0]):
        reached, pointer = (best[-1][: len(step), :, None] + transition[2:]).max(1) if best else (transition[0], None)
        best.append(step + reached)
        pointers.append(pointer)
    path = (torch.cat(best) + transition[1]).argmax(1, keepdim=True)  # Right for the last step of each sequence.
    tags = path.split(steps.sizes)
    for time in reversed(range(1, len(tags))):
        tags[time - 1][: len(tags[time])] = pointers[time].gather(1, tags[time])
    path = steps.by_sequence(path)
    if label is not None:
        path = (path == _labels(label, spans, length is not None)[:, None]).long()
    return path if length is None else spans.padded(path[:, 0], emission.data.shape[1])


@crf_decoding.infer
def _(emission: Spec, transition: Spec, label: Spec | None, length: Spec | None) -> Spec:
    return Spec((emission.shape[0], 1 if length is None else emission.shape[1]), dtypes.int64)


# A label is its chunk's type times the number of these marks, plus the place of its mark among them.
_MARKS = {"IOB": "BI", "IOE": "IE", "IOBES": "BIES", "plain": "I"}


def _chunks(labels: Array, spans: Spans, marks: str, types: int, excluded: tuple[int, ...]) -> set[tuple[int, ...]]:
    if ((labels < 0) | (labels > types * len(marks))).any():
        raise OutOfRange(f"Labels must be from 0 to {types * len(marks)}, but they are {np.unique(labels).tolist()}.")
    kinds, mark = labels // len(marks), np.array(list(marks))[labels % len(marks)]
    closed = np.roll(np.isin(mark, ["E", "S"]), 1)
    opens = (spans.positions == 0) | (kinds != np.roll(kinds, 1)) | np.isin(mark, ["B", "S"]) | closed
    starts = np.flatnonzero(opens)
    runs = zip(starts.tolist(), [*starts[1:].tolist(), len(labels)], kinds[starts].tolist(), strict=False)
    return {run for run in runs if run[2] != types and run[2] not in excluded}


@detached_op(
    legacy=Legacy(
        "chunk_eval", out=["Precision", "Recall", "F1-Score", "NumInferChunks", "NumLabelChunks", "NumCorrectChunks"]
    ),
    infer=lambda *inputs: (Spec((1,), dtypes.float32),) * 3 + (Spec((1,), dtypes.int64),) * 3,
)
def chunk_eval(
    inference: Ragged,
    label: Ragged,
    seq_length: torch.Tensor | None,
    *,
    num_chunk_types: int,
    chunk_scheme: str = "IOB",
    excluded_chunk_types: tuple[int, ...] = (),
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    one_of(chunk_scheme, _MARKS, "chunk_scheme")
    spans = rows_and_spans(label if label.lod else inference, seq_length, "label")[1]
    found, true = (
        _chunks(
            numbers(_labels(each.data, spans, seq_length is not None)),
            spans,
            _MARKS[chunk_scheme],
            num_chunk_types,
            excluded_chunk_types,
        )
        for each in (inference, label)
    )
    right = len(found & true)
    ratios = [right / max(len(found), 1), right / max(len(true), 1), 2 * right / max(len(found) + len(true), 1)]
    precision, recall, f1 = (on(label.data, np.array([ratio], "float32")) for ratio in ratios)
    counts = [on(label.data, np.array([count], "int64")) for count in (len(found), len(true), right)]
    return precision, recall, f1, counts[0], counts[1], counts[2]


@op(
    legacy=Legacy("viterbi_decode", out=("Scores", "Path")),
    pir=True,
    infer=lambda input, *others: (input.shaped(input.shape[:1]), Spec((input.shape[0], UNKNOWN), dtypes.int64)),
    differentiable=False,
)
def viterbi_decode(
    input: torch.Tensor, transition: torch.Tensor, length: torch.Tensor, *, include_bos_eos_tag: bool = True
) -> tuple[torch.Tensor, torch.Tensor]:
    steps = int(length.max())
    if input.ndim != 3 or transition.shape != input.shape[2:] * 2 or steps > input.shape[1]:
        raise InvalidArgument(f"Expected scores [batch, {steps} or more, tags] and transitions [tags, tags].")
    best = input[:, 0] + transition[-1] if include_bos_eos_tag else input[:, 0]
    same_tag, origins = torch.arange(len(transition), device=input.device), []
    for step in range(1, steps):
        running = (length > step)[:, None]
        scores, origin = (best[:, :, None] + transition).max(1)
        best = torch.where(running, scores + input[:, step], best)
        origins.append(torch.where(running, origin, same_tag))
    scores, last = (best + transition[-2] if include_bos_eos_tag else best).max(1, keepdim=True)
    path = [last]
    for origin in reversed(origins):
        path.append(origin.gather(1, path[-1]))
    return scores[:, 0], torch.cat(path[::-1], 1)[:, :steps] * (
        torch.arange(steps, device=input.device) < length[:, None]
    )
