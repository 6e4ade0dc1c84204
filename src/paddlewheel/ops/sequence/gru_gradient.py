"""The gradient of the GRU over sequences with its usual activations. Rows are ordered by time."""

from __future__ import annotations

from typing import NamedTuple

import torch

from paddlewheel.backend import blas
from paddlewheel.backend.kernels import sigmoid_backward, tanh_backward
from paddlewheel.ops.sequence.lod import Steps, on


class Trace(NamedTuple):
    """`gates` has the update gate, the reset gate and the candidate. `kept` is the reset previous state."""

    steps: Steps
    gates: torch.Tensor
    kept: torch.Tensor
    h0: torch.Tensor
    hidden: torch.Tensor


def matrices(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """`weight` is two matrices one after the other in memory: that of both gates, and that of the candidate."""
    width = len(weight)
    for_gates, for_candidate = weight.reshape(-1).split(2 * width * width)
    return for_gates.view(width, -1), for_candidate.view(width, -1)


def backward(
    trace: Trace, weight: torch.Tensor, out_grad: torch.Tensor, origin_mode: bool
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The gradients of the input rows, the weight and the initial state.

    As for the LSTM, the factors that the forward pass has settled are found for all steps at once.
    """
    sizes, width = trace.steps.sizes, len(weight)
    before = torch.cat([trace.h0, trace.hidden]).index_select(0, on(weight, trace.steps.previous))
    update, reset, candidate = trace.gates.split(width, 1)
    taken, carried = (1 - update, update) if origin_mode else (update, 1 - update)
    change = before - candidate if origin_mode else candidate - before
    grads = torch.cat(
        [sigmoid_backward(change, update), sigmoid_backward(before, reset), tanh_backward(taken, candidate)], 1
    )
    from_gates, from_candidate = (each.T.contiguous() for each in matrices(weight))
    h_grads = [torch.zeros_like(trace.h0), *out_grad.split(sizes)]
    columns = (grads[:, : 2 * width], *grads.split(width, 1), reset, carried)
    steps = zip(sizes, h_grads, h_grads[1:], *(each.split(sizes) for each in columns), strict=False)
    for size, earlier, h_grad, both, of_update, of_reset, of_candidate, reset, carry in reversed(list(steps)):
        of_update.mul_(h_grad)
        of_kept = torch.mm(of_candidate.mul_(h_grad), from_candidate)
        of_reset.mul_(of_kept)
        earlier[:size].addcmul_(h_grad, carry).addcmul_(of_kept, reset).addmm_(both, from_gates)
    parts = blas.product(before.T, grads[:, : 2 * width]), blas.product(trace.kept.T, grads[:, 2 * width :])
    return grads, torch.cat([each.flatten() for each in parts]).view(weight.shape), h_grads[0]
