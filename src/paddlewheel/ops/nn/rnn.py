"""Recurrent layers on PyTorch's fused kernels: a whole stack, or one step of a cell."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from paddlewheel.core import dtypes, randomness
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.dispatch import op
from paddlewheel.ir import Edge, Graph
from paddlewheel.ops.linalg.matmul import matmul
from paddlewheel.ops.math import arithmetic
from paddlewheel.ops.nn import lstm_scan
from paddlewheel.ops.nn.activation import sigmoid, tanh
from paddlewheel.ops.rules import agreed, check_rank
from paddlewheel.ops.shape.joining import split
from paddlewheel.schema import RANDOM, Legacy, Pir, Spec

_KERNELS = {"LSTM": torch.lstm, "GRU": torch.gru, "RNN_TANH": torch.rnn_tanh, "RNN_RELU": torch.rnn_relu}


@op(
    legacy=Legacy("rnn", out=("Out", "State"), unused=["Reserve", "DropoutState"], hints="seed"),
    pir=Pir(
        operands="input pre_state weight_list sequence_length -",
        results="Out DropoutState State* Reserve",
        extra={"seed": 0},
        types={"DropoutState": dtypes.uint8, "Reserve": dtypes.uint8},
    ),
    effects=RANDOM,
    lod=False,
)
def rnn(
    input: torch.Tensor,
    pre_state: list[torch.Tensor],
    weight_list: list[torch.Tensor],
    sequence_length: torch.Tensor | None,
    *,
    mode: str,
    input_size: int,
    hidden_size: int,
    num_layers: int = 1,
    is_bidirec: bool = False,
    dropout_prob: float = 0.0,
    is_test: bool = False,
) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """Of time-major input. `weight_list` has the two weights of each layer and direction, and then all the biases.

    Past a sequence's length the output is zero and the state stays.
    """
    expected = (num_layers * (1 + is_bidirec), *input.shape[1:2], hidden_size)
    if input.ndim != 3 or input.shape[2] != input_size or any(state.shape != expected for state in pre_state):
        raise InvalidArgument(f"Expected input [time, batch, {input_size}] and states {list(expected)}.")
    half = len(weight_list) // 2
    weights = [weight_list[start + i + j] for i in range(0, half, 2) for start in (0, half) for j in (0, 1)]
    dropout = 0.0 if is_test or num_layers == 1 else dropout_prob
    # The kernels keep what their gradients need only in training.
    settings = (weights, True, num_layers, dropout, bool(dropout) or torch.is_grad_enabled(), is_bidirec)
    with randomness.as_default(input.device) if dropout else contextlib.nullcontext():
        if mode == "LSTM" and lstm_scan.suits(input, pre_state, weights, sequence_length, num_layers):
            return lstm_scan.stack(input, pre_state, weights, sequence_length, num_layers, dropout)
        if sequence_length is None:
            out, *states = _KERNELS[mode](input, pre_state if mode == "LSTM" else pre_state[0], *settings, False)
            return out, states
        lengths = sequence_length.flatten().clamp(max=len(input))
        packed = pack_padded_sequence(input, lengths.clamp(min=1).cpu(), enforce_sorted=False)
        first = [state.index_select(1, packed.sorted_indices) for state in pre_state]
        rows, *states = _KERNELS[mode](
            packed.data, packed.batch_sizes, first if mode == "LSTM" else first[0], *settings
        )
    out = pad_packed_sequence(PackedSequence(rows, *packed[1:]), total_length=len(input))[0]
    started = (lengths > 0)[:, None]
    states = [state.index_select(1, packed.unsorted_indices) for state in states]
    return out * started, [torch.where(started, *pair) for pair in zip(states, pre_state, strict=True)]


@rnn.infer
def _(
    input: Spec, pre_state: list[Spec], *others: object, input_size: int, hidden_size: int, is_bidirec: bool
) -> tuple[Spec, list[Spec]]:
    check_rank(input.shape, 3)
    agreed(input.shape[2], input_size, "The input's last size and `input_size`")
    states = [state.shaped((state.shape[0], input.shape[1], hidden_size)) for state in pre_state]
    return input.shaped((*input.shape[:2], hidden_size * (1 + is_bidirec))), states


# For each cell: ONNX's operator, where each of its gates is among Paddle's, and its settings.
_ONNX_CELLS: dict[str, tuple[str, list[int], dict[str, Any]]] = {
    "LSTM": ("LSTM", [0, 3, 1, 2], {}),
    "GRU": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    "RNN_TANH": ("RNN", [0], {}),
    "RNN_RELU": ("RNN", [0], {}),
}


@rnn.onnx(ignores="input_size")
def _(
    g: Graph,
    x: Any,
    states: list[Edge],
    weights: list[Edge],
    lengths: Edge | None,
    *,
    mode: str,
    hidden_size: int,
    num_layers: int,
    is_bidirec: bool,
    dropout_prob: float,
    is_test: bool,
) -> Any:
    if dropout_prob and num_layers > 1 and not is_test:
        raise Unimplemented("It drops at random between its layers, also in evaluation.")
    (type_, gates, settings), ways = _ONNX_CELLS[mode], 1 + is_bidirec
    settings = {**settings, "hidden_size": hidden_size, "direction": "bidirectional" if is_bidirec else "forward"}
    if mode == "RNN_RELU":
        settings["activations"] = ["Relu"] * ways
    rows = g.vector([gate * hidden_size + row for gate in gates for row in range(hidden_size)])
    count, finals = 2 * ways * num_layers, []

    def stacked(items: Sequence[Edge]) -> Any:
        return g.Concat(*(g.Unsqueeze(g.Gather(each, rows), g.vector([0])) for each in items), axis=0)

    if lengths is not None:  # ONNX takes no length beyond the last step.
        lengths = g.Cast(g.Min(g.cast(lengths, dtypes.int64), g.Shape(x, end=1)), to=dtypes.int32)
    for layer in range(num_layers):
        own, biases = (part[2 * ways * layer :][: 2 * ways] for part in (weights[:count], weights[count:]))
        bias = g.Concat(stacked(biases[::2]), stacked(biases[1::2]), axis=1) if biases else None
        first = [g.Slice(state, g.vector([ways * layer]), g.vector([ways * layer + ways])) for state in states]
        inputs = x, stacked(own[::2]), stacked(own[1::2]), bias, lengths, *first
        out, *last = g.node(type_, *inputs, outputs=1 + len(states), **settings)
        x = g.reshaped(g.Transpose(out, perm=[0, 2, 1, 3]), [0, 0, -1])
        finals.append(last)
    return x, [g.Concat(*column, axis=0) for column in zip(*finals, strict=True)]


@op()
def lstm_cell(
    x: torch.Tensor,
    hidden: torch.Tensor,
    memory: torch.Tensor,
    weight_ih: torch.Tensor,
    weight_hh: torch.Tensor,
    bias_ih: torch.Tensor,
    bias_hh: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.lstm_cell(x, (hidden, memory), weight_ih, weight_hh, bias_ih, bias_hh)


@op()
def gru_cell(
    x: torch.Tensor,
    hidden: torch.Tensor,
    weight_ih: torch.Tensor,
    weight_hh: torch.Tensor,
    bias_ih: torch.Tensor,
    bias_hh: torch.Tensor,
) -> torch.Tensor:
    return torch.gru_cell(x, hidden, weight_ih, weight_hh, bias_ih, bias_hh)


# Paddle's cells are written with operators, whose results are all named `tmp`.
_add, _subtract, _multiply = (
    functools.partial(each, name="tmp") for each in (arithmetic.add, arithmetic.subtract, arithmetic.multiply)
)


def projections(x: Any, hidden: Any, *weights: Any) -> tuple[Any, Any]:
    weight_ih, weight_hh, bias_ih, bias_hh = weights
    from_input = _add(matmul(x, weight_ih, transpose_y=True), bias_ih)
    return from_input, _add(matmul(hidden, weight_hh, transpose_y=True), bias_hh)


@lstm_cell.decompose
def lstm_step(x: Any, hidden: Any, memory: Any, *weights: Any) -> tuple[Any, Any]:
    """Unlike the kernels, the steps take anything that broadcasts."""
    gates = _add(*projections(x, hidden, *weights))
    write, keep, content, read = split(gates, num=4, axis=gates.ndim - 1)
    memory = _add(_multiply(sigmoid(keep), memory), _multiply(sigmoid(write), tanh(content)))
    return _multiply(sigmoid(read), tanh(memory)), memory


@gru_cell.decompose
def gru_step(x: Any, hidden: Any, *weights: Any) -> Any:
    new, old = (split(each, num=3, axis=each.ndim - 1) for each in projections(x, hidden, *weights))
    candidate = tanh(_add(new[2], _multiply(sigmoid(_add(new[0], old[0])), old[2])))
    return _add(candidate, _multiply(_subtract(hidden, candidate), sigmoid(_add(new[1], old[1]))))
