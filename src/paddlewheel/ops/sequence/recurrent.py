"""The recurrent layers of 1.x. Those over sequences take one matrix product for each time step of the whole batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from paddlewheel.core import randomness
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.rules import agreed, check_rank
from paddlewheel.ops.sequence import gru_gradient, lstm_kernels
from paddlewheel.ops.sequence.lod import Steps, levels, on, steps_at
from paddlewheel.schema import RANDOM, Legacy, Spec
from paddlewheel.schema.spelling import Attrs
from paddlewheel.values.nested import LoD, Ragged

Activation = Callable[[torch.Tensor], torch.Tensor]

# In the order of the numbers by which `gru_unit` names them.
ACTIVATIONS: dict[str, Activation] = {
    "identity": lambda x: x,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "relu": torch.relu,
}
_USUAL = {"gate_activation": "sigmoid", "cell_activation": "tanh", "candidate_activation": "tanh"}


def activation_number(name: str) -> int:
    if (name or "identity") not in ACTIVATIONS:
        raise InvalidArgument(f"The activation must be one of {list(ACTIVATIONS)}, but it is {name!r}.")
    return list(ACTIVATIONS).index(name or "identity")


def _activation(choice: str | int) -> Activation:
    return list(ACTIVATIONS.values())[activation_number(choice) if isinstance(choice, str) else choice]


def _initial(state: torch.Tensor | None, steps: Steps, like: torch.Tensor, width: int) -> torch.Tensor:
    """A state for each sequence that is not empty, from the longest down."""
    running = steps.order[: max(steps.sizes, default=0)]
    if state is None:
        return like.new_zeros(len(running), width)
    if state.shape != (len(steps.order), width):
        raise InvalidArgument(f"An initial state must be {[len(steps.order), width]}, but it is {list(state.shape)}.")
    return state.index_select(0, on(state, running))


def _of_all_sequences(grad: torch.Tensor, steps: Steps) -> torch.Tensor:
    """The gradient of an initial state, given that of what `_initial` made of it."""
    return grad.new_zeros(len(steps.order), grad.shape[1]).index_copy_(0, on(grad, steps.order[: len(grad)]), grad)


def _scan(
    step: Callable[..., Sequence[torch.Tensor]], rows: torch.Tensor, steps: Steps, *states: torch.Tensor
) -> list[torch.Tensor]:
    """Each result of `step` for all time steps, in their order. Its first results are the next states."""
    found = []
    for inputs in rows.split(steps.sizes or [0]):
        found.append(step(inputs, *(state if len(state) == len(inputs) else state[: len(inputs)] for state in states)))
        states = tuple(found[-1][: len(states)])
    return [torch.cat(column) for column in zip(*found, strict=True)]


def bias_and_peepholes(bias: torch.Tensor, width: int, use_peepholes: bool) -> tuple[torch.Tensor, Any]:
    flat, size = bias.reshape(-1), (7 if use_peepholes else 4) * width
    if len(flat) != size:
        raise InvalidArgument(f"The bias must have {size} elements, but its shape is {list(bias.shape)}.")
    return flat[: 4 * width], flat[4 * width :].view(3, width) if use_peepholes else None


def _lstm_step(
    gates: torch.Tensor, c: torch.Tensor, peepholes: Any, activations: Sequence[str], clip: float = 0.0
) -> tuple[torch.Tensor, torch.Tensor]:
    of_gate, of_cell, of_candidate = map(_activation, activations)
    candidate, i, f, o = gates.chunk(4, 1)
    if peepholes is not None:
        i, f = i.addcmul(c, peepholes[0]), f.addcmul(c, peepholes[1])
    c = torch.addcmul(of_gate(f) * c, of_gate(i), of_candidate(candidate))
    c = c.clamp(-clip, clip) if clip > 0 else c
    return of_gate(o if peepholes is None else o.addcmul(c, peepholes[2])) * of_cell(c), c


def is_usual(attrs: Attrs) -> bool:
    return all(attrs[name] == value for name, value in _USUAL.items())


def _traced_lstm(
    input: Ragged,
    weight: torch.Tensor,
    bias: torch.Tensor,
    h0: Any,
    c0: Any,
    *,
    use_peepholes: bool,
    is_reverse: bool,
    **_: Any,
) -> tuple[Ragged, Ragged, Any]:
    steps = steps_at(levels(input, "input")[-1], is_reverse)
    shift, peepholes = bias_and_peepholes(bias, len(weight), use_peepholes)
    return lstm_in_time(steps.by_time(input.data).add_(shift), steps, input.lod, weight, peepholes, h0, c0)


def lstm_in_time(
    gates: torch.Tensor, steps: Steps, lod: LoD, weight: torch.Tensor, peepholes: Any, *states: torch.Tensor | None
) -> tuple[Ragged, Ragged, Any]:
    """From gates that are in the order of time and have their bias."""
    h, c = (_initial(state, steps, weight, len(weight)) for state in states)
    trace = lstm_kernels.forward(gates, steps, weight, peepholes, h, c)
    hidden, cells = (Ragged(steps.by_sequence(each), lod) for each in (trace.hidden, trace.cells))
    return hidden, cells, trace


@op(legacy=Legacy("lstm", out=["Hidden", "Cell"], unused=["BatchGate", "BatchCellPreAct"]))
def lstm(
    input: Ragged,
    weight: torch.Tensor,
    bias: torch.Tensor,
    h0: torch.Tensor | None,
    c0: torch.Tensor | None,
    *,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
) -> tuple[Ragged, Ragged]:
    """`input` is already projected to the four gates. `bias` ends with the peephole weights."""
    activations = gate_activation, cell_activation, candidate_activation
    recorded = any(each is not None and each.requires_grad for each in (input.data, weight, bias, h0, c0))
    if activations == tuple(_USUAL.values()) and not recorded:
        return _traced_lstm(input, weight, bias, h0, c0, use_peepholes=use_peepholes, is_reverse=is_reverse)[:2]
    steps = steps_at(levels(input, "input")[-1], is_reverse)
    shift, peepholes = bias_and_peepholes(bias, len(weight), use_peepholes)
    hidden, cells = _scan(
        lambda x, h, c: _lstm_step(x.addmm(h, weight), c, peepholes, activations),
        steps.by_time(input.data) + shift,
        steps,
        *(_initial(state, steps, weight, len(weight)) for state in (h0, c0)),
    )
    return Ragged(steps.by_sequence(hidden), input.lod), Ragged(steps.by_sequence(cells), input.lod)


lstm.saving(_traced_lstm)


@lstm.gradient_when(is_usual)
def _(
    weight: torch.Tensor,
    bias: torch.Tensor,
    saved: Any,
    out_grad: torch.Tensor,
    *,
    use_peepholes: bool,
    wanted: tuple[bool, ...],
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor | None, torch.Tensor | None]:
    gates, *others = lstm_gradients_in_time(weight, bias, saved, out_grad, use_peepholes, wanted[3:])
    return saved.steps.by_sequence(gates), others[0], others[1], others[2], others[3]


def lstm_gradients_in_time(
    weight: torch.Tensor, bias: torch.Tensor, saved: Any, out_grad: Any, use_peepholes: bool, wanted: Sequence[bool]
) -> tuple[Any, ...]:
    """Those of the gates, in the order of time, of the weight, the bias, and the `wanted` initial states."""
    steps = saved.steps
    if not steps.sizes:
        blank = weight.new_zeros(len(steps.order), len(weight))
        return saved.gates, torch.zeros_like(weight), torch.zeros_like(bias), blank, blank
    peepholes = bias_and_peepholes(bias, len(weight), use_peepholes)[1]
    found = lstm_kernels.backward(saved, weight, peepholes, steps.by_time(out_grad))
    h0, c0 = (
        _of_all_sequences(grad, steps) if want else None
        for grad, want in zip((found.h0, found.c0), wanted, strict=True)
    )
    return found.gates, found.weight, found.bias.reshape(bias.shape), h0, c0


def _rows(input: Spec, weight: Spec, *widths: int) -> tuple[Spec, ...]:
    check_rank(input.shape, 2)
    agreed(input.shape[1], weight.shape[1], "The width of the input and that of all gates")
    return tuple(input.shaped((input.shape[0], width)) for width in widths)


lstm.infer(lambda input, weight, *others: _rows(input, weight, weight.shape[0], weight.shape[0]))


@op(
    legacy=Legacy("lstmp", out=["Projection", "Cell"], unused=["BatchHidden", "BatchGate", "BatchCellPreAct"]),
    infer=lambda input, weight, proj_weight, *others: _rows(input, weight, *proj_weight.shape[::-1]),
)
def lstmp(
    input: Ragged,
    weight: torch.Tensor,
    proj_weight: torch.Tensor,
    bias: torch.Tensor,
    h0: torch.Tensor | None,
    c0: torch.Tensor | None,
    *,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    proj_activation: str = "tanh",
) -> tuple[Ragged, Ragged]:
    """An LSTM that feeds back a projection of its hidden state. A clip of 0 is none."""
    steps = steps_at(levels(input, "input")[-1], is_reverse)
    shift, peepholes = bias_and_peepholes(bias, len(proj_weight), use_peepholes)
    activations = gate_activation, cell_activation, candidate_activation

    def step(x: torch.Tensor, projected: torch.Tensor, c: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        h, c = _lstm_step(x.addmm(projected, weight), c, peepholes, activations, cell_clip)
        projected = _activation(proj_activation)(h @ proj_weight)
        return projected.clamp(-proj_clip, proj_clip) if proj_clip > 0 else projected, c

    states = _initial(h0, steps, weight, len(weight)), _initial(c0, steps, weight, len(proj_weight))
    projections, cells = _scan(step, steps.by_time(input.data) + shift, steps, *states)
    return Ragged(steps.by_sequence(projections), input.lod), Ragged(steps.by_sequence(cells), input.lod)


def _gru_step(weight: torch.Tensor, of_gate: Activation, of_candidate: Activation, origin_mode: bool) -> Any:
    width, (for_gates, for_candidate) = len(weight), gru_gradient.matrices(weight)

    def step(x: torch.Tensor, h: torch.Tensor) -> tuple[torch.Tensor, ...]:
        x_gates, x_candidate = x.split(2 * width, 1)
        gates = of_gate(x_gates.addmm(h, for_gates))
        update, reset = gates.split(width, 1)
        kept = reset * h
        candidate = of_candidate(x_candidate.addmm(kept, for_candidate))
        return candidate.lerp(h, update) if origin_mode else h.lerp(candidate, update), gates, candidate, kept

    return step


@op(
    legacy=Legacy("gru", out=["Hidden", "BatchGate", "BatchResetHiddenPrev", "BatchHidden"]),
    infer=lambda input, weight, *others: _rows(input, weight, *(weight.shape[axis] for axis in (0, 1, 0, 0))),
)
def gru(
    input: Ragged,
    weight: torch.Tensor,
    bias: torch.Tensor | None,
    h0: torch.Tensor | None,
    *,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    activation: str = "tanh",
    origin_mode: bool = False,
) -> tuple[Ragged, torch.Tensor, torch.Tensor, torch.Tensor]:
    """The results after the first have their rows in the order of time."""
    settings = {"gate_activation": gate_activation, "activation": activation, "origin_mode": origin_mode}
    return _traced_gru(input, weight, bias, h0, is_reverse=is_reverse, **settings)[:4]


@gru.saving
def _traced_gru(
    input: Ragged, weight: torch.Tensor, bias: torch.Tensor | None, h0: torch.Tensor | None, **attrs: Any
) -> tuple[Ragged, torch.Tensor, torch.Tensor, torch.Tensor, Any]:
    steps = steps_at(levels(input, "input")[-1], attrs["is_reverse"])
    of_gate, of_candidate = _activation(attrs["gate_activation"]), _activation(attrs["activation"])
    step = _gru_step(weight, of_gate, of_candidate, attrs["origin_mode"])
    rows = steps.by_time(input.data if bias is None else input.data + bias)
    first = _initial(h0, steps, weight, len(weight))
    hidden, gates, candidates, kept = _scan(step, rows, steps, first)
    trace = gru_gradient.Trace(steps, torch.cat([gates, candidates], 1), kept, first, hidden)
    return Ragged(steps.by_sequence(hidden), input.lod), trace.gates, kept, hidden, trace


@gru.gradient_when(lambda attrs: (attrs["gate_activation"], attrs["activation"]) == ("sigmoid", "tanh"))
def _(
    weight: torch.Tensor,
    bias_shape: torch.Size | None,
    saved: Any,
    out_grad: torch.Tensor,
    *,
    origin_mode: bool,
    wanted: tuple[bool, ...],
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None, torch.Tensor | None]:
    steps = saved.steps
    rows, weight_grad, first = gru_gradient.backward(saved, weight, steps.by_time(out_grad), origin_mode)
    bias_grad = None if bias_shape is None else rows.sum(0).view(bias_shape)
    return steps.by_sequence(rows), weight_grad, bias_grad, _of_all_sequences(first, steps) if wanted[3] else None


@op(
    legacy=Legacy("gru_unit", out=["Gate", "ResetHiddenPrev", "Hidden"]),
    pir=True,
    infer=lambda input, hidden_prev, weight, bias: _rows(input, weight, *(weight.shape[axis] for axis in (1, 0, 0))),
)
def gru_unit(
    input: torch.Tensor,
    hidden_prev: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None,
    *,
    activation: int = 2,
    gate_activation: int = 1,
    origin_mode: bool = False,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    step = _gru_step(weight, _activation(gate_activation), _activation(activation), origin_mode)
    hidden, gates, candidate, kept = step(input if bias is None else input + bias, hidden_prev)
    return torch.cat([gates, candidate], 1), kept, hidden


@op(legacy=Legacy("lstm_unit", c_prev="C_prev", out=["C", "H"]), infer=lambda x, c_prev: (c_prev, c_prev))
def lstm_unit(x: torch.Tensor, c_prev: torch.Tensor, *, forget_bias: float = 0.0) -> tuple[torch.Tensor, torch.Tensor]:
    i, f, o, candidate = x.chunk(4, 1)
    c = torch.addcmul((f + forget_bias).sigmoid() * c_prev, i.sigmoid(), candidate.tanh())
    return c, o.sigmoid() * c.tanh()


def stacked_lstm_shapes(input_size: int, width: int, layers: int, directions: int) -> list[tuple[int, ...]]:
    """How cuDNN lays out all parameters: the two matrices of each layer and direction, and then their two biases."""
    inputs = [size for size in [input_size] + [width * directions] * (layers - 1) for _ in range(directions)]
    return [*((4 * width, size) for each in inputs for size in (each, width)), *[(4 * width,)] * (2 * len(inputs))]


@op(
    legacy=Legacy("cudnn_lstm", out=["Out", "last_h", "last_c"], ignored=["Cache"], hints="input_size max_len"),
    effects=RANDOM,
)
def cudnn_lstm(
    input: torch.Tensor,
    init_h: torch.Tensor,
    init_c: torch.Tensor,
    w: torch.Tensor,
    *,
    hidden_size: int,
    num_layers: int = 1,
    is_bidirec: bool = False,
    dropout_prob: float = 0.0,
    is_test: bool = False,
    seed: int = -1,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """`input` is [time, batch, features]."""
    ways = 1 + is_bidirec
    shapes = stacked_lstm_shapes(input.shape[2], hidden_size, num_layers, ways)
    pieces = w.reshape(-1).split([torch.Size(shape).numel() for shape in shapes])
    pairs = [[pieces[i + j].view(shapes[i + j]) for j in (0, 1)] for i in range(0, len(shapes), 2)]
    cells = [[*matrices, *biases] for matrices, biases in zip(pairs, pairs[len(pairs) // 2 :], strict=False)]
    generator, states = randomness.generator(input.device, max(seed, 0)), []
    for layer, start in enumerate(zip(init_h.split(ways), init_c.split(ways), strict=True)):
        if layer and dropout_prob and not is_test:
            kept = torch.empty_like(input).bernoulli_(1 - dropout_prob, generator=generator)
            input = input * (kept / (1 - dropout_prob) if dropout_prob < 1 else kept)
        parameters = [each for cell in cells[layer * ways : (layer + 1) * ways] for each in cell]
        input, *last = torch.lstm(input, start, parameters, True, 1, 0.0, True, is_bidirec, False)
        states.append(last)
    last_h, last_c = (torch.cat(column) for column in zip(*states, strict=True))
    return input, last_h, last_c


@cudnn_lstm.infer
def _(input: Spec, init_h: Spec, init_c: Spec, w: Spec, *, hidden_size: int, is_bidirec: bool) -> tuple[Spec, ...]:
    return input.shaped((*input.shape[:2], hidden_size * (1 + is_bidirec))), init_h, init_c
