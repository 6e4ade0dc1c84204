"""Running cells over sequences, and the stacks that run on one fused kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from paddle._core.checks import one_of
from paddle._core.signatures import formerly
from paddle.nn._arguments import size_of, with_rank
from paddle.nn.functional.dropping import dropout as drop
from paddle.nn.layer.cells import GRUCell, LSTMCell, RNNCellBase, SimpleRNNCell
from paddle.nn.layer.container import LayerList
from paddle.nn.layer.layers import Layer
from paddle.tensor.array import array_write, create_array, tensor_array_to_tensor
from paddlewheel.core import nests
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.nn import rnn as ops
from paddlewheel.values.tensor import Tensor

__all__ = ["GRU", "LSTM", "RNN", "BiRNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCellBase", "SimpleRNN", "SimpleRNNCell"]

Step = Callable[[Any, Any], tuple[Any, Any]]
_CELL_PARAMETERS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def swap_time_and_batch(x: Tensor) -> Tensor:
    return x.transpose([1, 0, *range(2, x.ndim)])


def _looped(step: Step, sequences: Any, states: Any) -> tuple[Any, Any]:
    """Run `step` along a first axis whose size only the running program knows."""
    made: list[Any] = []
    block = nests.flatten(sequences)[0].block.program.current_block()

    def body(time: Tensor, states: Any) -> list[Any]:
        outputs, states = step(nests.map_leaves(lambda x: x.gather(time).squeeze(0), sequences), states)
        with block.program.inside(block):
            made.append(nests.map_leaves(lambda x: create_array(x.dtype), outputs))
        nests.map_leaves(lambda x, array: array_write(x, time, array), outputs, made[0])
        return [time + 1, states]

    steps = size_of(nests.flatten(sequences)[0], 0).astype("int64")
    _, states = paddle.static.nn.while_loop(lambda time, _: time < steps, body, [paddle.zeros([1], "int64"), states])
    return nests.map_leaves(lambda array: tensor_array_to_tensor(array, 0, True)[0], made[0]), states


def unrolled(step: Step, sequences: Any, states: Any) -> tuple[Any, Any]:
    """Run `step` along a first axis of known size. Gives its outputs, stacked, and its last states."""
    collected = []
    for now in zip(*(x.unbind(0) for x in nests.flatten(sequences)), strict=True):
        found, states = step(nests.pack(sequences, now), states)
        collected.append(found)
    return nests.map_leaves(lambda *steps: paddle.stack(list(steps)), *collected), states


def run_cell(
    cell: Step, inputs: Any, states: Any, inside: Tensor | None, time_major: bool, is_reverse: bool, scan: Any
) -> tuple[Any, Any]:
    """The loop over a cell. `inside` marks, as [time, batch], the steps that count. `scan` works as `unrolled` does."""
    sequences = [inputs if time_major else nests.map_leaves(swap_time_and_batch, inputs)]
    sequences += [] if inside is None else [inside]

    def step(now: list[Any], before: Any) -> tuple[Any, Any]:
        old = nests.flatten(before)
        outputs, after = cell(now[0], nests.pack(before, old))  # A cell may change the list that it is given.
        if inside is None:
            return outputs, after
        pairs = zip(nests.flatten(after), old, strict=True)
        kept = [paddle.where(now[1].reshape([-1, *[1] * (new.ndim - 1)]), new, state) for new, state in pairs]
        return outputs, nests.pack(after, kept)

    def turned(nest: Any) -> Any:
        return nests.map_leaves(lambda x: x.flip([0]), nest) if is_reverse else nest

    outputs, states = scan(step, turned(sequences), states)
    return turned(outputs) if time_major else nests.map_leaves(swap_time_and_batch, turned(outputs)), states


def both_ways(run: Any, cells: Any, inputs: Any, states: Any, /, *settings: Any, **kwargs: Any) -> tuple[Any, Any]:
    """Call `run`, which works as `rnn` does, for each direction, and join the results."""
    first, second = (None, None) if states is None else states
    forward, first = run(cells[0], inputs, first, *settings, **kwargs)
    backward, second = run(cells[1], inputs, second, *settings, True, **kwargs)
    return nests.map_leaves(lambda *both: paddle.concat(list(both), -1), forward, backward), (first, second)


def rnn(
    cell: Any,
    inputs: Any,
    initial_states: Any = None,
    sequence_length: Tensor | None = None,
    time_major: bool = False,
    is_reverse: bool = False,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """Call `cell` at each step, and give all outputs and the last states. Past its length, a sequence's states stay."""
    states = (
        cell.get_initial_states(inputs, batch_dim_idx=int(time_major)) if initial_states is None else initial_states
    )
    first, inside = nests.flatten(inputs)[0], None
    if sequence_length is not None:
        steps = paddle.arange(size_of(first, int(not time_major)), dtype=sequence_length.dtype)
        inside = steps.unsqueeze(1) < sequence_length
    scan = _looped if first.shape[int(not time_major)] < 0 else unrolled
    return run_cell(lambda *given: cell(*given, **kwargs), inputs, states, inside, time_major, is_reverse, scan)


def birnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    initial_states: Any = None,
    sequence_length: Tensor | None = None,
    time_major: bool = False,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """`rnn` in both directions. The outputs are joined on the last axis, and the states are a pair."""
    return both_ways(rnn, (cell_fw, cell_bw), inputs, initial_states, sequence_length, time_major, **kwargs)


class RNN(Layer):
    """Runs a cell over [batch, time, ...], or over [time, batch, ...] if `time_major`."""

    def __init__(self, cell: Any, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Tensor | None = None, **kwargs: Any
    ) -> tuple[Any, Any]:
        return rnn(self.cell, inputs, initial_states, sequence_length, self.time_major, self.is_reverse, **kwargs)


class BiRNN(Layer):
    """Runs one cell forwards and one backwards."""

    def __init__(self, cell_fw: Any, cell_bw: Any, time_major: bool = False) -> None:
        super().__init__()
        self.cell_fw, self.cell_bw, self.time_major = cell_fw, cell_bw, time_major

    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Tensor | None = None, **kwargs: Any
    ) -> tuple[Any, Any]:
        return birnn(self.cell_fw, self.cell_bw, inputs, initial_states, sequence_length, self.time_major, **kwargs)


def split_states(states: Any, bidirectional: bool = False, state_components: int = 1) -> list[Any]:
    """From stacked states to those of each layer, which are pairs if `bidirectional`."""
    cells = states.unbind(0) if state_components == 1 else list(zip(*(each.unbind(0) for each in states), strict=True))
    return list(zip(cells[::2], cells[1::2], strict=True)) if bidirectional else cells


def concat_states(states: Any, bidirectional: bool = False, state_components: int = 1) -> Any:
    """The inverse of `split_states`."""
    leaves = nests.flatten(states)
    stacked = tuple(paddle.stack(leaves[part::state_components]) for part in range(state_components))
    return stacked if state_components > 1 else stacked[0]


class RNNBase(LayerList):
    """Layers of cells, with dropout between them. States are [layers · directions, batch, hidden].

    As in Paddle's checkpoints, each parameter has two names: `weight_ih_l0` and `0.cell.weight_ih`.
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
    ) -> None:
        super().__init__()
        self.mode = one_of(mode, ("LSTM", "GRU", "RNN_TANH", "RNN_RELU"), "mode")
        if num_layers < 1:
            raise InvalidArgument(f"`num_layers` must be positive, but it is {num_layers}.")
        self.num_directions = 1 + (
            one_of(direction, ("forward", "bidirect", "bidirectional"), "direction") != "forward"
        )
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.proj_size = proj_size
        self.num_layers = num_layers
        self.dropout, self.time_major = dropout, time_major
        self.state_components, self.could_use_cudnn = 1 + (mode == "LSTM"), not proj_size
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr

        def make_cell(size: int) -> Layer:
            if mode == "LSTM":
                return LSTMCell(size, hidden_size, *attrs, proj_size=proj_size)
            if mode == "GRU":
                return GRUCell(size, hidden_size, *attrs)
            return SimpleRNNCell(size, hidden_size, mode[4:].lower(), *attrs)

        for number in range(num_layers):
            size = self.num_directions * (proj_size or hidden_size) if number else input_size
            cells = [make_cell(size) for _ in range(self.num_directions)]
            self.append(RNN(cells[0], False, time_major) if len(cells) == 1 else BiRNN(cells[0], cells[1], time_major))
            for cell, suffix in zip(cells, ("", "_reverse"), strict=False):
                for name in _CELL_PARAMETERS:
                    setattr(self, f"{name}_l{number}{suffix}", getattr(cell, name))
        suffixes = [f"_l{n}{side}" for n in range(num_layers) for side in ("", "_reverse")[: self.num_directions]]
        self._fused_order = [
            name + suffix
            for names in (_CELL_PARAMETERS[:2], _CELL_PARAMETERS[2:])
            for suffix in suffixes
            for name in names
        ]

    def flatten_parameters(self) -> None:
        """A hint about memory that the kernels here do not need."""

    def forward(
        self, inputs: Tensor, initial_states: Any = None, sequence_length: Tensor | None = None
    ) -> tuple[Tensor, Any]:
        with_rank(inputs, (3,), "inputs")
        if initial_states is None:
            batch = size_of(inputs, int(self.time_major))
            widths = (self.proj_size or self.hidden_size, self.hidden_size)
            shapes = [
                [self.num_layers * self.num_directions, batch, width] for width in widths[: self.state_components]
            ]
            initial_states = [paddle.zeros(shape, inputs.dtype) for shape in shapes]
        states = nests.flatten(initial_states)
        if not self.could_use_cudnn:
            return self._cell_by_cell(inputs, states, sequence_length)
        outputs, states = ops.rnn(
            inputs if self.time_major else swap_time_and_batch(inputs),
            states,
            [getattr(self, name) for name in self._fused_order],
            sequence_length,
            mode=self.mode,
            input_size=self.input_size,
            hidden_size=self.hidden_size,
            num_layers=self.num_layers,
            is_bidirec=self.num_directions == 2,
            dropout_prob=self.dropout,
            is_test=not self.training,
        )
        return outputs if self.time_major else swap_time_and_batch(outputs), tuple(states) if len(
            states
        ) > 1 else states[0]

    def _cell_by_cell(self, x: Tensor, states: list[Tensor], lengths: Tensor | None) -> tuple[Tensor, Any]:
        form = self.num_directions == 2, self.state_components
        each = split_states(states if len(states) > 1 else states[0], *form)
        for number, layer in enumerate(self):
            x, each[number] = layer(
                drop(x, self.dropout, training=self.training) if number else x, each[number], lengths
            )
        if lengths is not None:
            inside = paddle.nn.functional.sequence_mask(lengths, size_of(x, 1 - self.time_major), x.dtype).unsqueeze(-1)
            x = x * (swap_time_and_batch(inside) if self.time_major else inside)
        return x, concat_states(each, *form)

    def extra_repr(self) -> str:
        settings = [
            ("num_layers", self.num_layers, 1),
            ("time_major", self.time_major, False),
            ("dropout", self.dropout, 0),
        ]
        return f"{self.input_size}, {self.hidden_size}" + "".join(
            f", {key}={value}" for key, value, default in settings if value != default
        )


class SimpleRNN(RNNBase):
    """A stack of `SimpleRNNCell`s."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        mode = "RNN_" + one_of(activation, ("tanh", "relu"), "activation").upper()
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(mode, input_size, hidden_size, num_layers, direction, time_major, dropout, *attrs)
        self.activation = activation


class LSTM(RNNBase):
    """A stack of `LSTMCell`s. Its states are `(h, c)`."""

    @formerly(
        """self input_size hidden_size num_layers direction time_major dropout weight_ih_attr weight_hh_attr
        bias_ih_attr bias_hh_attr name""",
        lambda *args: not isinstance(args[11], int),
    )
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(
            "LSTM", input_size, hidden_size, num_layers, direction, time_major, dropout, *attrs, proj_size or 0
        )


class GRU(RNNBase):
    """A stack of `GRUCell`s."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("GRU", input_size, hidden_size, num_layers, direction, time_major, dropout, *attrs)
