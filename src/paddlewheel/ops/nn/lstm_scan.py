"""A stack of LSTM layers on our own kernels, under autograd."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from paddlewheel.backend import blas, recording
from paddlewheel.native import lstm, team
from paddlewheel.ops.sequence.lod import numbers, steps_at
from paddlewheel.values.nested import offsets_of

_ORDER = (0, 1, 2, 3)


def _plain(sizes: Sequence[int], inputs: Any, weight: Any, h: Any, c: Any) -> tuple[torch.Tensor, ...]:
    hidden = []
    for size, rows in zip(sizes, inputs.split(sizes), strict=True):
        write, keep, content, read = rows.addmm(h[:size], weight).chunk(4, 1)
        cell = keep.sigmoid() * c[:size] + write.sigmoid() * content.tanh()
        hidden.append(read.sigmoid() * cell.tanh())
        h, c = torch.cat([hidden[-1], h[size:]]), torch.cat([cell, c[size:]])
    return torch.cat(hidden), h, c


class _Scan(torch.autograd.Function):
    """Gives the hidden state of each row and both last states. A second derivative comes from the plain loop."""

    @staticmethod
    def forward(context: Any, inputs: Any, weight: Any, h0: Any, c0: Any, sizes: tuple[int, ...]) -> Any:
        found = lstm.forward(inputs, weight, h0, c0, sizes=sizes, order=_ORDER)
        assert found is not None
        gates, hidden, cells, old_hidden, old_cells, h, c = found
        context.save_for_backward(inputs, weight, h0, c0, old_hidden, gates, cells, old_cells)
        context.sizes = sizes
        return hidden, h, c

    @staticmethod
    def backward(context: Any, *grads: torch.Tensor) -> Any:
        inputs, weight, h0, c0, old_hidden, *trace = context.saved_tensors
        if torch.is_grad_enabled():
            given = inputs, weight, h0, c0
            leaves = [each.view_as(each) if each.requires_grad else each.detach().requires_grad_() for each in given]
            return *recording.collect(_plain(context.sizes, *leaves), leaves, grads, True, True), None
        found = lstm.backward(*grads, weight, *trace, sizes=context.sizes, order=_ORDER)
        assert found is not None
        weight_grad = blas.product(found[0].T, old_hidden).T if context.needs_input_grad[1] else None
        return found[0], weight_grad, found[1], found[2], None


def suits(
    input: torch.Tensor,
    states: Sequence[torch.Tensor],
    weights: Sequence[torch.Tensor],
    lengths: torch.Tensor | None,
    layers: int,
) -> bool:
    """`weights` are those of the input and the state and their biases, for each layer and direction in turn."""
    width, ways = states[0].shape[-1], len(states[0]) // layers
    shapes = [
        shape
        for depth in [input.shape[2]] * ways + [ways * width] * (ways * (layers - 1))
        for shape in ((4 * width, depth), (4 * width, width), (4 * width,), (4 * width,))
    ]
    fits = width <= lstm.WIDEST and len(states) == 2 and [each.shape for each in weights] == shapes
    fits = fits and all(map(team.takes, (input, *states, *weights)))
    return fits and (lengths is None or (lengths.numel() == input.shape[1] and bool((lengths > 0).any())))


def stack(
    input: torch.Tensor,
    states: Sequence[torch.Tensor],
    weights: Sequence[torch.Tensor],
    lengths: torch.Tensor | None,
    layers: int,
    dropout: float,
) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """Of time-major input."""
    (time, batch, _), ways = input.shape, len(states[0]) // layers
    spans = np.full(batch, time) if lengths is None else numbers(lengths).clip(0, time)
    offsets = offsets_of(spans.tolist())
    by_way = [steps_at(offsets, bool(way)) for way in range(ways)]
    # Where each row of the kernels is among the input's. Without lengths, those of the first direction are in place.
    owners = np.repeat(np.arange(batch), spans)
    places = (np.arange(len(owners)) - np.array(offsets)[owners]) * batch + owners
    picks = [torch.from_numpy(places[steps.rows]) for steps in by_way]
    order, sizes, finals = torch.from_numpy(by_way[0].order), tuple(by_way[0].sizes), []
    x = input.flatten(0, 1)
    for layer in range(layers):
        results = []
        for way, pick in enumerate(picks):
            index, is_in_place = layer * ways + way, lengths is None and not way
            of_input, of_state, bias, other_bias = weights[4 * index : 4 * index + 4]
            inputs = blas.product(x if is_in_place else x.index_select(0, pick), of_input.T, bias + other_bias)
            first = (each[index] if lengths is None else each[index].index_select(0, order) for each in states)
            hidden, *last = _Scan.apply(inputs, of_state.T, *first, sizes)
            results.append(
                hidden if is_in_place else hidden.new_zeros(len(x), hidden.shape[1]).index_copy_(0, pick, hidden)
            )
            finals.append(last)
        x = results[0] if ways == 1 else torch.cat(results, 1)
        if dropout and layer + 1 < layers:
            x = torch.dropout(x, dropout, True)
    last_states = [torch.stack(column) for column in zip(*finals, strict=True)]
    if lengths is not None:
        last_states = [each.index_select(1, order.argsort()) for each in last_states]
    return x.view(time, batch, -1), last_states
