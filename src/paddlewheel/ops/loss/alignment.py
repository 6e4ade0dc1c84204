"""Losses that sum over all alignments of two sequences: CTC and the transducer's."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from paddlewheel.backend import kernels
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, OutOfRange
from paddlewheel.dispatch import op
from paddlewheel.ops.sequence.lod import Spans
from paddlewheel.schema import UNKNOWN, Legacy, Spec
from paddlewheel.values.nested import Ragged, lengths_of, offsets_of


def _with_gradient_times(x: torch.Tensor, factor: torch.Tensor | float) -> torch.Tensor:
    return x.detach() + (x - x.detach()) * factor


def _padded(
    logits: Ragged, label: Ragged, logits_length: torch.Tensor | None, label_length: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor, Any, Any]:
    """The log-probabilities [T, N, C], the labels, and the lengths of both."""
    scores, targets = logits.data.to(torch.promote_types(logits.data.dtype, torch.float32)), label.data.long()
    if logits_length is None or label_length is None:
        if not (logits.lod and label.lod):
            raise InvalidArgument("Logits and labels must both have a LoD, or both come with lengths.")
        steps, counts = lengths_of(logits.lod[-1]), lengths_of(label.lod[-1])
        scores = pad_sequence(scores.flatten(1).split(steps))
        targets = pad_sequence(targets.flatten().split(counts), True)
    else:
        steps, counts = logits_length.flatten().tolist(), label_length.flatten().tolist()
    used = torch.arange(targets.shape[1]) < torch.tensor(counts)[:, None]
    wrong = targets[used.to(targets.device) & ((targets < 0) | (targets >= scores.shape[-1]))]
    if wrong.numel():
        raise OutOfRange(f"Labels must be from 0 to {scores.shape[-1] - 1}, but one is {wrong[0].item()}.")
    return scores.log_softmax(-1), targets, steps, counts


@op(
    legacy=Legacy("warpctc", out="Loss", unused=["WarpCTCGrad"]),
    pir=True,
    infer=lambda logits, label, *lengths: Spec(
        (logits.shape[1] if logits.ndim == 3 else UNKNOWN, 1), dtypes.promote(logits.dtype, dtypes.float32)
    ),
    lod=False,
)
def warpctc(
    logits: Ragged,
    label: Ragged,
    logits_length: torch.Tensor | None,
    label_length: torch.Tensor | None,
    *,
    blank: int = 0,
    norm_by_times: bool = False,
) -> torch.Tensor:
    """Of padded logits [T, N, C] with lengths, or of LoD tensors. A label that cannot be aligned costs 0.

    `norm_by_times` divides only the gradient by the number of steps. Half-precision logits give float32.
    """
    logs, targets, steps, counts = _padded(logits, label, logits_length, label_length)
    loss = functional.ctc_loss(logs, targets, steps, counts, blank, "none", zero_infinity=True)
    return (_with_gradient_times(loss, 1 / loss.new_tensor(steps)) if norm_by_times else loss).unsqueeze(1)


@warpctc.saving
def _(
    logits: Ragged,
    label: Ragged,
    logits_length: torch.Tensor | None,
    label_length: torch.Tensor | None,
    *,
    blank: int,
    norm_by_times: bool,
) -> tuple[torch.Tensor, Any]:
    padded = _padded(logits, label, logits_length, label_length)
    loss, alpha = kernels.ctc_loss(*padded, blank)
    saved = *padded, loss, alpha, logits.data.dtype, logits_length is None or label_length is None
    return loss.masked_fill(loss == math.inf, 0).unsqueeze(1), saved


@warpctc.gradient
def _(logits_shape: torch.Size, saved: Any, out_grad: torch.Tensor, *, blank: int, norm_by_times: bool) -> torch.Tensor:
    logs, targets, steps, counts, loss, alpha, dtype, has_lod = saved
    seeds = out_grad.reshape(-1) / loss.new_tensor(steps) if norm_by_times else out_grad.reshape(-1)
    grad = kernels.ctc_loss_backward(seeds, logs, targets, steps, counts, loss, alpha, blank, True)
    grad = kernels.log_softmax_backward(grad, logs, 2, logs.dtype).to(dtype)
    return (Spans(offsets_of(steps)).unpadded(grad.transpose(0, 1)) if has_lod else grad).reshape(logits_shape)


@op(
    legacy=Legacy("warprnnt", verbatim=True, out="loss", unused=["warprnntgrad"]),
    pir=True,
    infer=lambda input, *others: input.shaped(input.shape[:1]),
)
def warprnnt(
    input: torch.Tensor,
    label: torch.Tensor,
    input_lengths: torch.Tensor,
    label_lengths: torch.Tensor,
    *,
    blank: int = 0,
    fastemit_lambda: float = 0.0,
) -> torch.Tensor:
    """Of log-probabilities [N, T, U + 1, C]. `fastemit_lambda` raises the gradient of emitting a label."""
    batch, steps, places, _ = input.shape
    stay = input[..., blank]
    wanted = label[:, None, : places - 1, None].long().clamp(min=0).expand(-1, steps, -1, -1)
    emit = _with_gradient_times(input[:, :, :-1].gather(3, wanted).squeeze(3), 1 + fastemit_lambda)
    emitted = functional.pad(emit.cumsum(2), (1, 0))
    rows = [emitted[:, 0]]
    for step in range(1, steps):
        rows.append(emitted[:, step] + torch.logcumsumexp(rows[-1] + stay[:, step - 1] - emitted[:, step], 1))
    return -(torch.stack(rows, 1) + stay)[torch.arange(batch), input_lengths.long() - 1, label_lengths.long()]
