"""The recurrent cells that `fluid.dygraph` had from 2.0 to 2.4. `use_cudnn_impl` chooses the layout of the weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from paddle.fluid.contrib.layers.rnn_impl import suffixed
from paddle.fluid.dygraph.common import FluidLayer
from paddle.nn import functional
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.values.tensor import Tensor

__all__ = ["GRUCell", "LSTMCell"]

Activation = Callable[[Tensor], Tensor] | None


class _Cell(FluidLayer):
    def __init__(self, gate_activation: Activation, activation: Activation, is_cudnn: bool, dtype: DTypeLike) -> None:
        super().__init__(dtype)
        self._gate_activation, self._activation = gate_activation or functional.sigmoid, activation or paddle.tanh
        self._use_cudnn_impl = is_cudnn

    def _make_apart(self, width: int, input_size: int, hidden_size: int, param_attr: Any, bias_attr: Any) -> None:
        self._weight_ih = self._weight(suffixed(param_attr, "_weight_ih"), [width, input_size])
        self._weight_hh = self._weight(suffixed(param_attr, "_weight_hh"), [width, hidden_size])
        self._bias_ih = self._bias(suffixed(bias_attr, "_bias_ih"), [width])
        self._bias_hh = self._bias(suffixed(bias_attr, "_bias_hh"), [width])

    def _apart(self, input: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        from_input = functional.linear(input, self._weight_ih.t(), self._bias_ih)
        return from_input, functional.linear(hidden, self._weight_hh.t(), self._bias_hh)


def _together(input: Tensor, hidden: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return functional.linear(paddle.concat([input, hidden], 1), weight, bias)


class LSTMCell(_Cell):
    """One step of an LSTM, which gives the hidden state and the cell. cuDNN's layout has no `forget_bias`."""

    def __init__(
        self,
        hidden_size: int,
        input_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Activation = None,
        activation: Activation = None,
        forget_bias: float = 1.0,
        use_cudnn_impl: bool = True,
        dtype: DTypeLike = "float64",
    ) -> None:
        super().__init__(gate_activation, activation, use_cudnn_impl, dtype)
        self._forget_bias, width = forget_bias, 4 * hidden_size
        if use_cudnn_impl:
            self._make_apart(width, input_size, hidden_size, param_attr, bias_attr)
        else:  # The parameters have the names of two methods of the base.
            made = self._weight(param_attr, [input_size + hidden_size, width]), self._bias(bias_attr, [width])
            for name, parameter in zip(("_weight", "_bias"), made, strict=True):
                setattr(self, name, parameter)

    def forward(self, input: Tensor, pre_hidden: Tensor, pre_cell: Tensor) -> tuple[Tensor, Tensor]:
        if self._use_cudnn_impl:
            admit, forget, candidate, emit = paddle.split(paddle.add(*self._apart(input, pre_hidden)), 4, 1)
        else:
            gates = _together(input, pre_hidden, self._parameters["_weight"], self._parameters.get("_bias"))
            admit, candidate, forget, emit = paddle.split(gates, 4, 1)
            forget = forget + self._forget_bias
        gate = self._gate_activation
        # In the other layout Paddle applies a plain sigmoid and tanh to what is admitted.
        admitted = (
            gate(admit) * self._activation(candidate)
            if self._use_cudnn_impl
            else functional.sigmoid(admit) * paddle.tanh(candidate)
        )
        cell = gate(forget) * pre_cell + admitted
        return gate(emit) * self._activation(cell), cell


class GRUCell(_Cell):
    """One step of a GRU. cuDNN's layout applies the reset gate after the product with the weights, the other before."""

    def __init__(
        self,
        hidden_size: int,
        input_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Activation = None,
        activation: Activation = None,
        use_cudnn_impl: bool = True,
        dtype: DTypeLike = "float64",
    ) -> None:
        super().__init__(gate_activation, activation, use_cudnn_impl, dtype)
        if use_cudnn_impl:
            self._make_apart(3 * hidden_size, input_size, hidden_size, param_attr, bias_attr)
            return
        rows = input_size + hidden_size
        self._gate_weight = self._weight(suffixed(param_attr, "_gate"), [rows, 2 * hidden_size])
        self._candidate_weight = self._weight(suffixed(param_attr, "_candidate"), [rows, hidden_size])
        self._gate_bias = self._bias(suffixed(bias_attr, "_gate"), [2 * hidden_size])
        self._candidate_bias = self._bias(suffixed(bias_attr, "_candidate"), [hidden_size])

    def forward(self, input: Tensor, pre_hidden: Tensor) -> Tensor:
        if self._use_cudnn_impl:
            given, kept = (paddle.split(each, 3, 1) for each in self._apart(input, pre_hidden))
            reset, update = (self._gate_activation(given[index] + kept[index]) for index in range(2))
            candidate = given[2] + reset * kept[2]
        else:
            gates = self._gate_activation(_together(input, pre_hidden, self._gate_weight, self._gate_bias))
            reset, update = paddle.split(gates, 2, 1)
            candidate = _together(input, reset * pre_hidden, self._candidate_weight, self._candidate_bias)
        return update * pre_hidden + (1 - update) * self._activation(candidate)
