"""Recurrent cells. Weights are [gates · hidden, input]; the gates are i, f, g, o in an LSTM and r, z, c in a GRU."""

from __future__ import annotations

from typing import Any

import paddle
from paddle._core.checks import one_of
from paddle._core.param_attr import ParamAttr
from paddle._core.signatures import formerly
from paddle.nn._arguments import size_of, tensor
from paddle.nn.initializer import Constant, Uniform
from paddle.nn.layer.layers import Layer
from paddlewheel.core import nests
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.linalg import matmul
from paddlewheel.ops.nn import rnn
from paddlewheel.ops.nn.activation import relu, tanh
from paddlewheel.values.tensor import Tensor


class RNNCellBase(Layer):
    """One step of a recurrence: `forward(inputs, states)` gives the outputs and the new states."""

    def get_initial_states(
        self, batch_ref: Any, shape: Any = None, dtype: Any = None, init_value: float = 0.0, batch_dim_idx: int = 0
    ) -> Any:
        """Constant states for the batch of `batch_ref`. `shape`, by default `state_shape`, is a nest of shapes."""
        reference = tensor(nests.flatten(batch_ref)[0], "batch_ref")
        batch = size_of(reference, batch_dim_idx)
        if dtype is None:
            dtype = getattr(self, "state_dtype", reference.dtype if reference.dtype.is_inexact else None)

        def filled(sizes: Any, kind: Any) -> Any:
            if isinstance(sizes, dict):
                return {key: filled(each, kind[key] if isinstance(kind, dict) else kind) for key, each in sizes.items()}
            if all(isinstance(size, int) for size in sizes):
                return paddle.full(
                    [batch, *sizes[list(sizes[:1]) == [-1] :]], init_value, kind or paddle.get_default_dtype()
                )
            kinds = kind if isinstance(kind, list | tuple) else [kind] * len(sizes)
            return type(sizes)(map(filled, sizes, kinds))

        return filled(self.state_shape if shape is None else shape, dtype)


def _fits_one_kernel(x: Tensor, *states: Tensor) -> bool:
    """The kernels take matrices of one type with equally many rows, and Paddle anything that broadcasts."""
    rows = x.shape[:-1]
    return len(rows) == 1 and all(each.shape[:-1] == rows and each.dtype is x.dtype for each in states)


class _Cell(RNNCellBase):
    def __init__(
        self, gates: int, input_size: int, hidden_size: int, attrs: tuple[Any, ...], proj_size: int = 0
    ) -> None:
        super().__init__()
        if not 0 <= proj_size < hidden_size:
            raise InvalidArgument(f"`hidden_size` must be positive and above `proj_size`, but it is {hidden_size}.")
        self.input_size, self.hidden_size, self.proj_size = input_size, hidden_size, proj_size
        start, rows = Uniform(-(hidden_size**-0.5), hidden_size**-0.5), gates * hidden_size

        def make(attr: Any, *shape: int) -> Any:
            if attr is False:  # The fused op and Paddle's checkpoints need a constant in its place.
                attr = ParamAttr(initializer=Constant(len(shape) - 1.0), trainable=False)
            return self.create_parameter(shape, attr, None, len(shape) == 1, start)

        self.weight_ih = make(attrs[0], rows, input_size)
        self.weight_hh = make(attrs[1], rows, proj_size or hidden_size)
        self.bias_ih, self.bias_hh = make(attrs[2], rows), make(attrs[3], rows)
        if proj_size:
            self.weight_ho = make(None, hidden_size, proj_size)

    @property
    def state_shape(self) -> Any:
        return (self.hidden_size,)

    def _weights(self) -> tuple[Tensor, ...]:
        return self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh

    def extra_repr(self) -> str:
        activation = getattr(self, "activation", "tanh")
        return f"{self.input_size}, {self.hidden_size}" + f", activation={activation}" * (activation != "tanh")


class SimpleRNNCell(_Cell):
    """`h = activation(W_ih x + b_ih + W_hh h + b_hh)`, with "tanh" or "relu"."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(1, input_size, hidden_size, (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr))
        self.activation = one_of(activation, ("tanh", "relu"), "activation")

    def forward(self, inputs: Tensor, states: Tensor | None = None) -> tuple[Tensor, Tensor]:
        from_input, from_state = rnn.projections(
            inputs, self.get_initial_states(inputs) if states is None else states, *self._weights()
        )
        hidden = (tanh if self.activation == "tanh" else relu)(from_input + from_state)
        return hidden, hidden


class LSTMCell(_Cell):
    """A long short-term memory, whose states are `(h, c)`. With `proj_size`, `h` is projected to that size."""

    @formerly(
        "self input_size hidden_size weight_ih_attr weight_hh_attr bias_ih_attr bias_hh_attr name",
        lambda *args: not isinstance(args[7], int),
    )
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        super().__init__(
            4, input_size, hidden_size, (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr), proj_size or 0
        )

    @property
    def state_shape(self) -> Any:
        return (self.proj_size or self.hidden_size,), (self.hidden_size,)

    def forward(self, inputs: Tensor, states: Any = None) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        hidden, memory = self.get_initial_states(inputs) if states is None else states
        step = rnn.lstm_cell if not self.proj_size and _fits_one_kernel(inputs, hidden, memory) else rnn.lstm_step
        hidden, memory = step(inputs, hidden, memory, *self._weights())
        hidden = matmul.matmul(hidden, self.weight_ho) if self.proj_size else hidden
        return hidden, (hidden, memory)


class GRUCell(_Cell):
    """A gated recurrent unit. The reset gate applies after the state's projection."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(3, input_size, hidden_size, (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr))

    def forward(self, inputs: Tensor, states: Tensor | None = None) -> tuple[Tensor, Tensor]:
        hidden = self.get_initial_states(inputs) if states is None else states
        hidden = (rnn.gru_cell if _fits_one_kernel(inputs, hidden) else rnn.gru_step)(inputs, hidden, *self._weights())
        return hidden, hidden
