"""The RNN cells of 1.x, which make their parameters when they are first called, and the loop that runs one."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import paddle
from paddle._core.checks import FLOAT_TYPE, FLOATS, INDICES, INT, TENSOR, instance, list_of, require
from paddle._core.fluid_calls import layer
from paddle._core.param_attr import ParamAttr
from paddle._core.parameters import new_parameter
from paddle.fluid.layers.recurrent import StaticRNN
from paddle.nn.layer.rnn import Step, both_ways, run_cell, unrolled
from paddlewheel.core import dtypes, nests, unique_name
from paddlewheel.core.errors import Unimplemented
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.replay import choose_mode
from paddlewheel.ops.creation import constants
from paddlewheel.ops.nn import activation as activations
from paddlewheel.ops.sequence import arranging
from paddlewheel.values.tensor import Tensor

Activation = Callable[[Tensor], Tensor]


class _Shape:
    """Keeps a shape from being taken for a nest."""

    def __init__(self, sizes: Any) -> None:
        self.sizes = list(sizes) if sizes[0] == -1 else [-1, *sizes]


def _shapes(nest: Any) -> Any:
    if isinstance(nest, dict):
        return {key: _shapes(value) for key, value in nest.items()}
    require(instance("a list of sizes, or a nest of such", list, tuple), nest, "shape", "get_initial_states")
    if list_of(INT).accepts(nest):
        return _Shape(nest)
    return type(nest)(*map(_shapes, nest)) if hasattr(nest, "_fields") else type(nest)(map(_shapes, nest))


class RNNCell:
    """One step of a recurrence. A subclass defines `call(inputs, states)`, which returns outputs and new states."""

    def call(self, inputs: Any, states: Any, **kwargs: Any) -> Any:
        raise Unimplemented(f"{type(self).__name__} does not define `call`.")

    def __call__(self, inputs: Any, states: Any, **kwargs: Any) -> Any:
        return self.call(inputs, states, **kwargs)

    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Any = None,
        dtype: Any = "float32",
        init_value: float = 0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """States filled with `init_value`, in `shape` or else `state_shape`, for a batch like that of `batch_ref`."""
        like = nests.flatten(batch_ref)[0]
        require(TENSOR, like, "batch_ref", "get_initial_states")
        choose_mode(like)
        shapes = _shapes(self.state_shape if shape is None else shape)
        leaves, types = nests.flatten(shapes), nests.flatten(self.state_dtype if dtype is None else dtype)
        states = [
            constants.full_batch_size_like(
                like, shape=leaf.sizes, value=init_value, dtype=kind, input_dim_idx=batch_dim_idx
            )
            for leaf, kind in zip(leaves, types * len(leaves) if len(types) == 1 else types, strict=True)
        ]
        return nests.pack(shapes, states)

    @property
    def state_shape(self) -> Any:
        raise Unimplemented(f"{type(self).__name__} does not define `state_shape`.")

    @property
    def state_dtype(self) -> Any:
        return dtypes.default()


class _GatedCell(RNNCell):
    def __init__(
        self,
        hidden_size: int,
        attrs: tuple[Any, Any],
        functions: tuple[Activation | None, Activation | None],
        dtype: dtypes.DTypeLike,
        prefix: str,
    ) -> None:
        require(INT, hidden_size, "hidden_size", type(self).__name__)
        require(FLOAT_TYPE, dtype, "dtype", type(self).__name__)
        self.hidden_size, self._attrs, self._dtype = hidden_size, attrs, dtype
        self._gate, self._squash = functions[0] or activations.sigmoid, functions[1] or activations.tanh
        self._prefix = unique_name.generate(prefix)
        self._parameters: dict[str, tuple[Tensor, Tensor | None]] = {}

    def _project(self, inputs: Tensor, state: Tensor, gates: int, suffix: str = "") -> Tensor:
        """The layer that has this suffix, applied to the inputs beside the state."""
        require(list_of(FLOATS), [inputs, state], "inputs` and `states", type(self).__name__)
        choose_mode(inputs)
        if suffix not in self._parameters:
            weight_attr, bias_attr = (copy.copy(ParamAttr._to_attr(attr)) for attr in self._attrs)
            for attr in (weight_attr, bias_attr):
                if attr and attr.name:
                    attr.name += suffix
            shape = [inputs.shape[-1] + self.hidden_size, gates * self.hidden_size]
            self._parameters[suffix] = (
                new_parameter(self._prefix, weight_attr, shape, self._dtype),
                new_parameter(self._prefix, bias_attr, shape[1:], self._dtype, is_bias=True),
            )
        weight, bias = self._parameters[suffix]
        product = paddle.concat([inputs, state], 1) @ weight
        return product if bias is None else product + bias

    @property
    def state_dtype(self) -> Any:
        return self._dtype


class GRUCell(_GatedCell):
    """A GRU whose update gate weighs the previous state. The activations default to sigmoid and tanh."""

    def __init__(
        self,
        hidden_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Activation | None = None,
        activation: Activation | None = None,
        dtype: dtypes.DTypeLike = "float32",
        name: str = "GRUCell",
    ) -> None:
        functions = gate_activation, activation
        super().__init__(hidden_size, (param_attr, bias_attr), functions, dtype, f"{name}/BasicGRUUnit")

    def call(self, inputs: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        reset, update = self._gate(self._project(inputs, states, 2, "_gate")).split(2, 1)
        candidate = self._squash(self._project(inputs, reset * states, 1, "_candidate"))
        hidden = update * states + (1 - update) * candidate
        return hidden, hidden

    @property
    def state_shape(self) -> list[int]:
        return [self.hidden_size]


class LSTMCell(_GatedCell):
    """An LSTM whose states are the hidden state and then the cell. The activations default to sigmoid and tanh."""

    def __init__(
        self,
        hidden_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Activation | None = None,
        activation: Activation | None = None,
        forget_bias: float = 1.0,
        dtype: dtypes.DTypeLike = "float32",
        name: str = "LSTMCell",
    ) -> None:
        functions = gate_activation, activation
        super().__init__(hidden_size, (param_attr, bias_attr), functions, dtype, f"{name}/BasicLSTMUnit")
        self._forget_bias = forget_bias

    def call(self, inputs: Tensor, states: Any) -> tuple[Tensor, list[Tensor]]:  # type: ignore[override]
        require(list_of(FLOATS), states, "states", "LSTMCell")
        hidden, cell = states
        i, candidate, f, o = self._project(inputs, hidden, 4).split(4, 1)
        cell = cell * self._gate(f + self._forget_bias) + self._gate(i) * self._squash(candidate)
        hidden = self._squash(cell) * self._gate(o)
        return hidden, [hidden, cell]

    @property
    def state_shape(self) -> list[list[int]]:
        return [[self.hidden_size], [self.hidden_size]]


def _in_step_block(step: Step, sequences: Any, states: Any) -> tuple[Any, Any]:
    """As `unrolled`, with the loop that programs of 1.x have."""
    loop = StaticRNN()
    with loop.step():
        inputs, states = nests.map_leaves(loop.step_input, sequences), nests.map_leaves(loop.memory, states)
        results = step(inputs, states)
        nests.map_leaves(loop.update_memory, states, results[1])
        loop.output(*nests.flatten(results))
    outputs, states = nests.pack(results, nests.flatten(loop()))
    return outputs, nests.map_leaves(lambda each: each[-1], states)


@layer(sequence_length=INDICES, time_major=instance("a bool", bool), is_reverse=instance("a bool", bool))
def rnn(
    cell: Any,
    inputs: Any,
    initial_states: Any = None,
    sequence_length: Tensor | None = None,
    time_major: bool = False,
    is_reverse: bool = False,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """Run `cell` over a padded batch, and return all its outputs and its last states.

    Past a sequence's length its states stay as they are. Inputs and states may be nests.
    """
    require(list_of(FLOATS), nests.flatten(inputs), "inputs", "rnn")
    if initial_states is None:
        initial_states = cell.get_initial_states(inputs, dtype=None, batch_dim_idx=int(time_major))
    require(list_of(FLOATS), nests.flatten(initial_states), "initial_states", "rnn")
    inside = None
    if sequence_length is not None:
        axis = int(not time_major)
        steps = paddle.shape(nests.flatten(inputs)[0])[axis : axis + 1]
        inside = arranging.sequence_mask(sequence_length.reshape([-1]), maxlen=steps, dtype="bool").T
    scan = _in_step_block if mode.is_static() else unrolled
    return run_cell(lambda *given: cell(*given, **kwargs), inputs, initial_states, inside, time_major, is_reverse, scan)


def birnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    initial_states: Any = None,
    sequence_length: Tensor | None = None,
    time_major: bool = False,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """Run one cell forwards and one backwards. Outputs are joined along the last axis, and states paired."""
    return both_ways(rnn, (cell_fw, cell_bw), inputs, initial_states, sequence_length, time_major, **kwargs)
