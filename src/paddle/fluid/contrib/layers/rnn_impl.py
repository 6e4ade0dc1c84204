"""Stacked GRUs and LSTMs of padded batches, and their cells as layers."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

from paddle._core.checks import FLOATS
from paddle._core.fluid_calls import layer
from paddle.fluid import layers
from paddle.nn.layer import state
from paddle.nn.layer.layers import Layer
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.nests import as_list
from paddlewheel.values.tensor import Tensor

__all__ = ["BasicGRUUnit", "BasicLSTMUnit", "basic_gru", "basic_lstm"]

Activation = Callable[[Tensor], Tensor] | None


class _Unit(Layer):
    """A cell of `fluid.layers` as a layer. Its parameters appear, under these names, at the first call."""

    _names: Sequence[str]

    def __init__(self, cell: Any, dtype: DTypeLike) -> None:
        super().__init__(dtype=dtype)
        self._cell, self._full_name = cell, cell._prefix
        # For subclasses, which spell the size as Paddle does.
        self._hiden_size, (self._param_attr, self._bias_attr) = cell.hidden_size, cell._attrs
        self._gate_activation, self._activation = cell._gate, cell._squash
        if not hasattr(type(self), "_build_once"):
            state.hold_for(self)

    def _step(self, input: Tensor, states: Any) -> Any:
        is_first = not self._cell._parameters
        result = self._cell(input, states)[1]
        if is_first:
            weights, biases = zip(*self._cell._parameters.values(), strict=True)
            for name, parameter in zip(self._names, (*weights, *biases), strict=True):
                setattr(self, name, parameter)
            if state.is_waiting(self) and (held := state.release(self)):
                made = {name: self._parameters[name] for name in self._parameters if name not in self._names}
                self.set_state_dict(made | held, include_sublayers=False)
                return self._cell(input, states)[1]
        return result


class BasicGRUUnit(_Unit):
    """One step of a GRU."""

    _names = ("_gate_weight", "_candidate_weight", "_gate_bias", "_candidate_bias")

    def __init__(
        self,
        name_scope: str,
        hidden_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Activation = None,
        activation: Activation = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        cell = layers.GRUCell(hidden_size, param_attr, bias_attr, gate_activation, activation, dtype, name_scope)
        super().__init__(cell, dtype)

    def forward(self, input: Tensor, pre_hidden: Tensor) -> Tensor:
        return self._step(input, pre_hidden)


class BasicLSTMUnit(_Unit):
    """One step of an LSTM."""

    _names = ("_weight", "_bias")

    def __init__(
        self,
        name_scope: str,
        hidden_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Activation = None,
        activation: Activation = None,
        forget_bias: float = 1.0,
        dtype: DTypeLike = "float32",
    ) -> None:
        functions = gate_activation, activation
        super().__init__(
            layers.LSTMCell(hidden_size, param_attr, bias_attr, *functions, forget_bias, dtype, name_scope), dtype
        )

    def forward(self, input: Tensor, pre_hidden: Tensor, pre_cell: Tensor) -> tuple[Tensor, Tensor]:
        return tuple(self._step(input, [pre_hidden, pre_cell]))


def suffixed(attr: Any, suffix: str) -> Any:
    if getattr(attr, "name", None):
        attr = copy.copy(attr)
        attr.name += suffix
    return attr


def _held(outputs: Tensor, last: Tensor, lengths: Tensor, time_axis: int) -> Tensor:
    steps = layers.shape(outputs)[time_axis]
    inside = layers.sequence_mask(layers.reshape(lengths, [-1]), steps, outputs.dtype)
    inside = layers.unsqueeze(inside if time_axis else layers.transpose(inside, [1, 0]), [2])
    return outputs * inside + (1 - inside) * layers.unsqueeze(last, [time_axis])


def _stacked(
    make_cell: Callable[[Any, Any, str], Any],
    x: Tensor,
    starts: Sequence[Tensor | None],
    sizes: tuple[int, int, int],
    attrs: tuple[Any, Any, str],
    lengths: Tensor | None,
    dropout: float,
    batch_first: bool,
) -> tuple[Tensor, ...]:
    """Each direction runs through all layers on its own. The last states are ordered by layer, then by direction."""
    depth, directions, width = sizes
    starts = [None if each is None else layers.reshape(each, [depth, directions, -1, width]) for each in starts]
    outputs, last = [], {}
    for direction, (short, stem) in enumerate([("fw", "_layers"), ("bw", "_reverse_layers")][:directions]):
        flow = x
        for index in range(depth):
            weight_attr = suffixed(attrs[0], f"_{short}_w_{index}")
            bias_attr = suffixed(attrs[1], f"_{short}_b_{index}")
            cell = make_cell(weight_attr, bias_attr, f"{attrs[2]}{stem}_{index}")
            states = [
                layers.fill_constant_batch_size_like(x, [-1, width], x.dtype, 0, int(not batch_first))
                if each is None
                else each[index, direction]
                for each in starts
            ]
            given = states if len(states) > 1 else states[0]
            flow, final = layers.rnn(cell, flow, given, lengths, not batch_first, bool(direction))
            last[index, direction] = as_list(final)
            if lengths is not None:  # On padding the output is the state that waits there.
                waiting = states[0] if direction else as_list(final)[0]
                flow = _held(flow, waiting, lengths, int(batch_first))
            flow = layers.dropout(flow, dropout, dropout_implementation=_DROPOUT[len(states)]) if dropout else flow
        outputs.append(flow)
    return layers.concat(outputs, 2), *map(layers.stack, zip(*(last[key] for key in sorted(last)), strict=True))


_DROPOUT = {1: "downgrade_in_infer", 2: "upscale_in_train"}  # By the number of states: 1.x's GRU and LSTM differ.


@layer(input=FLOATS)
def basic_gru(
    input: Tensor,
    init_hidden: Tensor | None,
    hidden_size: int,
    num_layers: int = 1,
    sequence_length: Tensor | None = None,
    dropout_prob: float = 0.0,
    bidirectional: bool = False,
    batch_first: bool = True,
    param_attr: Any = None,
    bias_attr: Any = None,
    gate_activation: Activation = None,
    activation: Activation = None,
    dtype: DTypeLike = "float32",
    name: str = "basic_gru",
) -> tuple[Tensor, ...]:
    """The outputs of a stack of GRUs, and the last state of each."""

    def cell(weight: Any, bias: Any, scope: str) -> Any:
        return layers.GRUCell(hidden_size, weight, bias, gate_activation, activation, dtype, scope)

    sizes, attrs = (num_layers, 1 + bidirectional, hidden_size), (param_attr, bias_attr, name)
    return _stacked(cell, input, [init_hidden], sizes, attrs, sequence_length, dropout_prob, batch_first)


@layer(input=FLOATS)
def basic_lstm(
    input: Tensor,
    init_hidden: Tensor | None,
    init_cell: Tensor | None,
    hidden_size: int,
    num_layers: int = 1,
    sequence_length: Tensor | None = None,
    dropout_prob: float = 0.0,
    bidirectional: bool = False,
    batch_first: bool = True,
    param_attr: Any = None,
    bias_attr: Any = None,
    gate_activation: Activation = None,
    activation: Activation = None,
    forget_bias: float = 1.0,
    dtype: DTypeLike = "float32",
    name: str = "basic_lstm",
) -> tuple[Tensor, ...]:
    """The outputs of a stack of LSTMs, and the last hidden state and cell of each."""

    def cell(weight: Any, bias: Any, scope: str) -> Any:
        return layers.LSTMCell(hidden_size, weight, bias, gate_activation, activation, forget_bias, dtype, scope)

    sizes, attrs = (num_layers, 1 + bidirectional, hidden_size), (param_attr, bias_attr, name)
    return _stacked(cell, input, [init_hidden, init_cell], sizes, attrs, sequence_length, dropout_prob, batch_first)
