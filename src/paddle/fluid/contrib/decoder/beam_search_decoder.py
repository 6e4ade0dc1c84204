"""One description of a recurrent step, run over known targets or in a beam search."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from paddle._core.checks import TENSOR, instance, require
from paddle.fluid import layers
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument, one_of
from paddlewheel.dispatch import mode
from paddlewheel.values.tensor import Tensor

__all__ = ["BeamSearchDecoder", "InitState", "StateCell", "TrainingDecoder"]


class InitState:
    """A first state: `init`, or else `value` in `shape` with the batch size of `init_boot`.

    Set `need_reorder` if its rows are in the order of the batch.
    """

    def __init__(
        self,
        init: Tensor | None = None,
        shape: list[int] | None = None,
        value: float = 0.0,
        init_boot: Tensor | None = None,
        need_reorder: bool = False,
        dtype: DTypeLike = "float32",
    ) -> None:
        if init is None:
            if init_boot is None or shape is None:
                raise InvalidArgument("An InitState needs `init`, or both `shape` and `init_boot`.")
            init = layers.fill_constant_batch_size_like(init_boot, shape, dtype, value)
        self.value, self.need_reorder = init, need_reorder


class StateCell:
    """Named inputs and states, and the function, given to `state_updater`, that computes the next states."""

    def __init__(
        self, inputs: Mapping[str, Any], states: Mapping[str, InitState], out_state: str, name: str | None = None
    ) -> None:
        if not all(isinstance(each, InitState) for each in states.values()):
            raise InvalidArgument(f"Each of `states` must be an InitState, but they are {dict(states)}.")
        self._inputs, self._initial, self._out_state = (
            dict(inputs),
            dict(states),
            one_of(out_state, states, "out_state"),
        )
        self._decoder: _Decoder | None = None
        self._updater: Callable[[StateCell], Any] | None = None
        self._memories: dict[str, Tensor] = {}
        self._current: dict[str, Tensor] = {}

    def _states(self) -> dict[str, Tensor]:
        """Memories are made on first use, since they need the decoder's step input."""
        if self._decoder is None:
            raise InvalidArgument("The states of a StateCell exist only inside the block of a decoder.")
        if not self._memories:
            self._memories = {name: self._decoder._memory(first) for name, first in self._initial.items()}
            self._current = dict(self._memories)
        return self._current

    def get_state(self, state_name: str) -> Tensor:
        return self._states()[one_of(state_name, self._initial, "state_name")]

    def set_state(self, state_name: str, state_value: Tensor) -> None:
        self._states()[one_of(state_name, self._initial, "state_name")] = state_value

    def out_state(self) -> Tensor:
        return self.get_state(self._out_state)

    def get_input(self, input_name: str) -> Tensor:
        if self._inputs[one_of(input_name, self._inputs, "input_name")] is None:
            raise InvalidArgument(f"The input {input_name!r} has no value. Give it to compute_state.")
        return self._inputs[input_name]

    def state_updater(self, updater: Callable[[StateCell], Any]) -> Callable[[StateCell], Any]:
        """Decorates the function that reads this cell's inputs and states, and sets the states."""
        self._updater = updater
        return updater

    def compute_state(self, inputs: Mapping[str, Tensor]) -> None:
        if self._updater is None:
            raise InvalidArgument("This StateCell has no function yet. Decorate one with its state_updater.")
        self._inputs.update({one_of(name, self._inputs, "inputs"): value for name, value in inputs.items()})
        self._updater(self)

    def update_states(self) -> None:
        """Carry the states over to the next step."""
        for name, state in self._states().items():
            assert self._decoder is not None
            self._decoder._update(self._memories[name], state)


class _Decoder:
    def __init__(self, state_cell: StateCell) -> None:
        require(instance("a StateCell", StateCell), state_cell, "state_cell", type(self).__name__)
        self.state_cell, self._built = state_cell, False

    @contextlib.contextmanager
    def _stepping(self) -> Iterator[None]:
        if self._built or self.state_cell._decoder is not None:
            raise InvalidArgument("The block of a decoder can be built only once, and not inside another of its cell.")
        self.state_cell._decoder, self.state_cell._memories = self, {}
        try:
            yield
        finally:
            self.state_cell._decoder, self._built = None, True

    def _memory(self, first: InitState) -> Tensor:
        raise NotImplementedError

    def _update(self, memory: Tensor, value: Tensor) -> None:
        raise NotImplementedError


class TrainingDecoder(_Decoder):
    """Runs what is built inside `with decoder.block():` on each step of the target sequences, as a `DynamicRNN`."""

    def __init__(self, state_cell: StateCell, name: str | None = None) -> None:
        super().__init__(state_cell)
        self.dynamic_rnn = layers.DynamicRNN(name)

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        with self._stepping(), self.dynamic_rnn.block():
            yield

    def step_input(self, x: Tensor) -> Tensor:
        return self.dynamic_rnn.step_input(x)

    def static_input(self, x: Tensor) -> Tensor:
        return self.dynamic_rnn.static_input(x)

    def output(self, *outputs: Tensor) -> None:
        self.dynamic_rnn.output(*outputs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.dynamic_rnn()

    def _memory(self, first: InitState) -> Tensor:
        return self.dynamic_rnn.memory(first.value, need_reorder=first.need_reorder)

    def _update(self, memory: Tensor, value: Tensor) -> None:
        self.dynamic_rnn.update_memory(memory, value)


class BeamSearchDecoder(_Decoder):
    """A beam search of up to `max_len` steps. `decode` builds the usual step, and a call gives ids and scores."""

    def __init__(
        self,
        state_cell: StateCell,
        init_ids: Tensor,
        init_scores: Tensor,
        target_dict_dim: int,
        word_dim: int,
        input_var_dict: Mapping[str, Tensor] = {},
        topk_size: int = 50,
        sparse_emb: bool = True,
        max_len: int = 100,
        beam_size: int = 1,
        end_id: int = 1,
        name: str | None = None,
    ) -> None:
        super().__init__(state_cell)
        self._start, self._given = (init_ids, init_scores), dict(input_var_dict)
        self._table_size, self._sparse = [target_dict_dim, word_dim], sparse_emb
        self._topk_size, self._beam_size, self._end_id = topk_size, beam_size, end_id
        self._step, self._limit = layers.zeros([1], "int64"), layers.fill_constant([1], "int64", max_len)
        self._goes_on = layers.less_than(self._step, self._limit)
        self._outer = mode.current_block()
        self._arrays: dict[str, Tensor] = {}  # By the name of the value that was read from each.
        self._next: list[tuple[Tensor, Tensor]] = []
        self._results: dict[str, Tensor] = {}

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        with self._stepping(), layers.While(self._goes_on).block():
            yield
            with layers.Switch() as switch, switch.case(self._goes_on):
                layers.increment(self._step)
                for array, value in self._next:
                    layers.array_write(value, self._step, array)
                layers.less_than(self._step, self._limit, cond=self._goes_on)

    def early_stop(self) -> None:
        """End the search, without the results of this step."""
        layers.fill_constant([1], "bool", False, out=self._goes_on)

    def read_array(self, init: Tensor, is_ids: bool = False, is_scores: bool = False) -> Tensor:
        """This step's value of something that starts as `init`. One such value is the ids, and one the scores."""
        require(TENSOR, init, "init", "read_array")
        if self.state_cell._decoder is not self or (is_ids and is_scores):
            raise InvalidArgument("read_array belongs inside the decoder's block, and reads ids or scores, not both.")
        with self._outer.program.inside(self._outer):
            array = layers.array_write(init, layers.zeros([1], "int64"))
        if is_ids or is_scores:
            self._results["ids" if is_ids else "scores"] = array
        value = layers.array_read(array, self._step)
        self._arrays[value.name] = array
        return value

    def update_array(self, array: Tensor, value: Tensor) -> None:
        """Set the next value of `array`, which `read_array` returned."""
        if getattr(array, "name", None) not in self._arrays:
            raise InvalidArgument(f"Only what read_array returned can be updated, but got {array!r}.")
        self._next.append((self._arrays[array.name], value))

    def _memory(self, first: InitState) -> Tensor:
        return self.read_array(first.value)

    _update = update_array  # type: ignore[assignment]

    def decode(self) -> None:
        """Build the step: embed the last words, advance the cell, and keep the best that a softmax layer proposes."""
        cell = self.state_cell
        with self.block():
            ids, scores = self.read_array(self._start[0], is_ids=True), self.read_array(self._start[1], is_scores=True)
            words = layers.embedding(ids, self._table_size, self._sparse)
            given = {name: self.read_array(value) for name, value in self._given.items()}
            per_beam = {name: layers.sequence_expand(value, scores) for name, value in given.items()}
            for name in cell._initial:
                cell.set_state(name, layers.sequence_expand(cell.get_state(name), scores))
            cell.compute_state({**dict.fromkeys(cell._inputs, words), **per_beam})
            chances = layers.fc(layers.lod_reset(cell.out_state(), scores), self._table_size[0], act="softmax")
            best, candidates = layers.topk(chances, self._topk_size)
            totals = layers.elementwise_add(layers.log(best), layers.reshape(scores, [-1]), axis=0)
            chosen = layers.beam_search(ids, scores, candidates, totals, self._beam_size, self._end_id)
            with layers.Switch() as switch, switch.case(layers.is_empty(chosen[0])):
                self.early_stop()
            cell.update_states()
            for old, new in zip([ids, scores, *given.values()], [*chosen, *per_beam.values()], strict=True):
                self.update_array(old, new)

    def __call__(self) -> tuple[Tensor, Tensor]:
        if not self._built or len(self._results) < 2:
            raise InvalidArgument("A BeamSearchDecoder can be called only after its block, which reads ids and scores.")
        return layers.beam_search_decode(self._results["ids"], self._results["scores"], self._beam_size, self._end_id)
