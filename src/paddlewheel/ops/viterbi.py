"""Viterbi decoding of padded batches."""

from __future__ import annotations

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.schema import UNKNOWN, Legacy, Spec


@op(
    legacy=Legacy("viterbi_decode", out=("Scores", "Path")),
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
