"""The usual LSTM over sequences, forward and backward: on our own kernels, or on few of PyTorch's.

Rows are ordered by time. The gates of a row are its candidate, input, forget and output gate, in that order. Nothing
here can be recorded by autograd.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from paddlewheel.backend import blas
from paddlewheel.backend.kernels import sigmoid_backward, tanh_backward
from paddlewheel.native import lstm, team
from paddlewheel.native.planning import Planned
from paddlewheel.ops.sequence.lod import Steps, on


class Trace(NamedTuple):
    """What the gradient needs, for each row. The `old_` states are those before it."""

    steps: Steps
    gates: torch.Tensor
    hidden: torch.Tensor
    cells: torch.Tensor
    old_hidden: torch.Tensor
    old_cells: torch.Tensor


def _natively(kernel: Planned, steps: Steps, weight: torch.Tensor, *tensors: torch.Tensor | None) -> Any:
    given = [each for each in tensors if each is not None]
    if len(weight) > lstm.WIDEST or not all(map(team.takes, given)):
        return None
    return kernel(*given, sizes=tuple(steps.sizes), order=(1, 2, 0, 3))


def _head(rows: torch.Tensor, size: int) -> torch.Tensor:
    return rows if rows.shape[0] == size else rows[:size]


def forward(
    gates: torch.Tensor,
    steps: Steps,
    weight: torch.Tensor,
    peepholes: torch.Tensor | None,
    h0: torch.Tensor,
    c0: torch.Tensor,
) -> Trace:
    """`gates` comes with the inputs' part and the bias, and may be overwritten. `peepholes` has three rows."""
    if found := _natively(lstm.forward, steps, weight, gates, weight, h0, c0, peepholes):
        return Trace(steps, *found[:5])
    sizes, width = steps.sizes, len(weight)
    hidden, cells = (gates.new_empty(len(h0) + len(gates), width) for _ in range(2))
    squashed = gates.new_empty(len(gates), width)
    hidden[: len(h0)], cells[: len(c0)] = h0, c0
    by_gate = gates.view(-1, 4, width)
    # tanh(x) is 1 - 2 sigmoid(-2x), so one call serves the candidate and the gates.
    by_gate[:, 0].mul_(-2)
    weight = torch.cat([weight[:, :width] * -2, weight[:, width:]], 1)
    early = late = None
    if peepholes is not None:
        early, late = torch.cat([torch.zeros_like(peepholes[:1]), peepholes[:2]]), peepholes[2]
    by_gate = by_gate[:, :, None]  # With this axis in every operand, a cell broadcasts over its gates.
    together = by_gate[:, : 4 if peepholes is None else 3, 0]
    columns = (gates, together, *by_gate.unbind(1), cells[len(h0) :, None], squashed[:, None], hidden[len(h0) :])
    h, c, running = h0, c0[:, None], len(h0)
    for size, row, some, candidate, i, f, o, new_c, tanh_c, new_h in zip(
        sizes, *(each.split_with_sizes(sizes) for each in columns), strict=True
    ):
        if size < running:
            h, c, running = h[:size], c[:size], size
        row.addmm_(h, weight)
        (some if early is None else some.addcmul_(c, early)).sigmoid_()
        c = torch.addcmul(i, f, c, out=new_c).addcmul_(i, candidate, value=-2)
        if late is not None:
            o.addcmul_(c, late).sigmoid_()
        torch.mul(o, torch.tanh(c, out=tanh_c), out=new_h.unsqueeze(1))
        h = new_h
    torch.add(gates.new_ones(()), by_gate[:, 0], alpha=-2, out=by_gate[:, 0])
    old = (each.index_select(0, on(weight, steps.previous)) for each in (hidden, cells))
    return Trace(steps, gates, hidden[len(h0) :], cells[len(h0) :], *old)


class Gradients(NamedTuple):
    """That of the bias is followed by that of the peepholes."""

    gates: torch.Tensor
    weight: torch.Tensor
    bias: torch.Tensor
    h0: torch.Tensor
    c0: torch.Tensor


def backward(trace: Trace, weight: torch.Tensor, peepholes: torch.Tensor | None, h_grads: torch.Tensor) -> Gradients:
    """`h_grads` may be overwritten.

    A gate's gradient is that of the cell, or for the output gate that of the hidden state, times a factor that the
    forward pass has settled. So the factors of all steps are found at once, and little is left for the loop.
    """
    sizes, width = trace.steps.sizes, len(weight)
    first, old_cells = sizes[0], trace.old_cells
    last = weight.new_zeros(first, width)
    given = h_grads, last, last, weight, trace.gates, trace.cells, old_cells, peepholes
    if found := _natively(lstm.backward, trace.steps, weight, *given):
        grads, h0_grad, c0_grad, sums = found
        return Gradients(grads, blas.product(trace.old_hidden.T, grads), sums.sum(0), h0_grad, c0_grad)
    squashed = trace.cells.tanh()
    candidate, i, f, o = trace.gates.view(-1, 4, width).unbind(1)
    factors = [
        tanh_backward(i, candidate),
        sigmoid_backward(candidate, i),
        sigmoid_backward(old_cells, f),
        sigmoid_backward(squashed, o),
    ]
    c_grads, carried = tanh_backward(o, squashed), f
    if peepholes is not None:
        c_grads.addcmul_(factors[3], peepholes[2])
        carried = torch.addcmul(f, factors[1], peepholes[0]).addcmul_(factors[2], peepholes[1])
    by_gate = torch.stack(factors, 1)
    grads, transposed = by_gate.view(-1, 4 * width), weight.T.contiguous()
    columns = (grads, by_gate[:, :3], by_gate[:, 3], h_grads, c_grads, c_grads.unsqueeze(1), carried)
    later = None
    for row, three, output, h_grad, c_grad, spread, carry in zip(
        *(each.split(sizes)[::-1] for each in columns), strict=True
    ):
        if later is not None:
            _head(h_grad, later[0].shape[0]).addmm_(later[0], transposed)
        c_grad.mul_(h_grad)
        if later is not None:
            _head(c_grad, later[0].shape[0]).addcmul_(later[1], later[2])
        three.mul_(spread)
        output.mul_(h_grad)
        later = row, c_grad, carry
    sums = [grads.sum(0)]
    if peepholes is not None:
        watched = zip(by_gate.unbind(1)[1:], (old_cells, old_cells, trace.cells), factors[1:], strict=True)
        sums += [torch.mul(grad, cell, out=spare).sum(0) for grad, cell, spare in watched]
    states = grads[:first] @ transposed, c_grads[:first] * carried[:first]
    return Gradients(grads, blas.product(trace.old_hidden.T, grads), torch.cat(sums), *states)
