"""Decoding a sequence step by step, eagerly or as a loop in a program."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import paddle
from paddle._core import dialect
from paddle.nn.layer.rnn import swap_time_and_batch
from paddle.static.nn.control_flow import while_loop
from paddle.tensor.array import array_write, create_array, tensor_array_to_tensor
from paddlewheel.capture.dependencies import PER_CALL
from paddlewheel.core import nests
from paddlewheel.core.errors import Unimplemented
from paddlewheel.dispatch import mode
from paddlewheel.ops.nn import activation
from paddlewheel.ops.sequence import beam_search
from paddlewheel.values.tensor import Tensor


def keep_where(flags: Tensor, chosen: Any, otherwise: Any) -> Any:
    """From two nests of tensors whose first axes are those of `flags`, the first where a flag is set."""

    def choose(first: Tensor, second: Tensor) -> Tensor:
        extra = list(range(flags.ndim, first.ndim))
        return paddle.where(flags.unsqueeze(extra) if extra else flags, first, second)

    return nests.map_leaves(choose, chosen, otherwise)


class Decoder:
    """What `dynamic_decode` runs."""

    def initialize(self, inits: Any) -> tuple[Any, Any, Tensor]:
        """The first inputs, the first states, and which sequences are finished from the start."""
        raise Unimplemented(f"{type(self).__name__} does not define `initialize`.")

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, Any, Any, Tensor]:
        """This step's outputs, the next states, the next inputs, and which sequences are finished."""
        raise Unimplemented(f"{type(self).__name__} does not define `step`.")

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Tensor) -> tuple[Any, Any]:
        """The results, from the outputs of all steps, with time as their first axis, and the last states."""
        return outputs, final_states

    @property
    def tracks_own_finished(self) -> bool:
        """Whether `step` alone says what is finished, as it must where it reorders the sequences."""
        return False


class BeamSearchDecoder(Decoder):
    """Keeps the `beam_size` likeliest continuations of each sequence. Its result is ids of [batch, time, beam].

    `cell` sees [batch * beam, ...]. `embedding_fn` and `output_fn`, which gives logits, see [batch, beam, ...].
    """

    class OutputWrapper(NamedTuple):
        scores: Tensor
        predicted_ids: Tensor
        parent_ids: Tensor

    class StateWrapper(NamedTuple):
        cell_states: Any
        log_probs: Tensor
        finished: Tensor
        lengths: Tensor

    kinf = 1e9

    def __init__(
        self,
        cell: Any,
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Callable[[Tensor], Any] | None = None,
        output_fn: Callable[[Any], Tensor] | None = None,
    ) -> None:
        self.cell, self.embedding_fn, self.output_fn = cell, embedding_fn, output_fn
        self.start_token, self.end_token, self.beam_size = start_token, end_token, beam_size
        vars(self)[PER_CALL] = ("batch_size", "vocab_size")

    @staticmethod
    def tile_beam_merge_with_batch(x: Tensor, beam_size: int) -> Tensor:
        """Repeat each row `beam_size` times, as whatever else the cell reads has to be."""
        return x.unsqueeze(1).tile([1, beam_size] + [1] * (x.ndim - 1)).flatten(0, 1)

    def _expand_to_beam_size(self, x: Tensor) -> Tensor:
        return x.unsqueeze(1).tile([1, self.beam_size] + [1] * (x.ndim - 1))

    def _merge_batch_beams(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1)

    def _split_batch_beams(self, x: Tensor) -> Tensor:
        sizes = [size if size >= 0 else paddle.shape(x)[axis : axis + 1] for axis, size in enumerate(x.shape) if axis]
        return x.reshape([-1, self.beam_size, *sizes])

    def _gather(self, x: Tensor, indices: Tensor, batch_size: Any = None) -> Tensor:
        """For each sequence of the batch, the beams of `x` that `indices` names."""
        rows = paddle.ones_like(indices).cumsum(0) - 1
        return x.gather_nd(paddle.stack([rows, indices], 2))

    def initialize(self, initial_cell_states: Any) -> tuple[Any, Any, Tensor]:
        like = nests.flatten(initial_cell_states)[0]
        self.batch_size = paddle.shape(like)[:1]
        shape = [like.shape[0] if like.shape[0] >= 0 else self.batch_size, self.beam_size]
        tokens, finished = paddle.full(shape, self.start_token, "int64"), paddle.full(shape, False, "bool")
        # All beams start alike, so only the first may be continued.
        dtype = like.dtype if like.dtype is paddle.float64 else paddle.float32
        log_probs = paddle.zeros(shape, dtype) - (paddle.arange(self.beam_size) > 0).astype(dtype) * self.kinf
        cell_states = nests.map_leaves(self._expand_to_beam_size, initial_cell_states)
        states = self.StateWrapper(cell_states, log_probs, finished, paddle.zeros(shape, "int64"))
        return self.embedding_fn(tokens) if self.embedding_fn else tokens, states, finished

    def _beam_search_step(self, time: Tensor, logits: Tensor, next_cell_states: Any, beam_state: Any) -> Any:
        self.vocab_size = logits.shape[-1]
        only_the_end = (paddle.arange(self.vocab_size) != self.end_token).astype(logits.dtype) * -self.kinf
        gains = paddle.where(beam_state.finished.unsqueeze(2), only_the_end, activation.log_softmax(logits))
        scores, best = (gains + beam_state.log_probs.unsqueeze(2)).flatten(1).topk(self.beam_size)
        parents, tokens = best // self.vocab_size, best % self.vocab_size
        cell_states, finished, lengths = nests.map_leaves(
            lambda each: self._gather(each, parents, self.batch_size),
            [next_cell_states, beam_state.finished, beam_state.lengths],
        )
        lengths = lengths + finished.logical_not().astype(lengths.dtype)
        state = self.StateWrapper(cell_states, scores, finished.logical_or(tokens == self.end_token), lengths)
        return self.OutputWrapper(scores, tokens, parents), state

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, Any, Any, Tensor]:
        merged = nests.map_leaves(self._merge_batch_beams, [inputs, states.cell_states])
        outputs, cell_states = nests.map_leaves(self._split_batch_beams, self.cell(*merged, **kwargs))
        logits = outputs if self.output_fn is None else self.output_fn(outputs)
        chosen, states = self._beam_search_step(time, logits, cell_states, states)
        tokens = chosen.predicted_ids
        return chosen, states, self.embedding_fn(tokens) if self.embedding_fn else tokens, states.finished

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Tensor) -> tuple[Any, Any]:
        return beam_search.gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states

    @property
    def tracks_own_finished(self) -> bool:
        """In 1.8 a beam's length, and whether it has ended, stay in their place when the beams are reordered."""
        return not dialect.current.beams_keep_places


def dynamic_decode(
    decoder: Decoder,
    inits: Any = None,
    max_step_num: int | Tensor | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Step `decoder` until every sequence is finished, or through step number `max_step_num`, counting from 0.

    Returns the outputs of all steps, the last states and optionally the lengths. With `impute_finished` a finished
    sequence keeps its states. `is_test` is a hint.
    """
    inputs, states, finished = decoder.initialize(inits)
    outer = mode.current_block()
    arrays: list[Any] = []
    structures: list[Any] = []

    def unfinished(time: Tensor, inputs: Any, states: Any, finished: Tensor, lengths: Tensor) -> Tensor:
        going = finished.all().logical_not().reshape([1]).logical_or(time == 0)
        return going if max_step_num is None else going.logical_and(time <= max_step_num)

    def advance(time: Tensor, inputs: Any, states: Any, finished: Tensor, lengths: Tensor) -> list[Any]:
        outputs, next_states, inputs, next_finished = decoder.step(time, inputs, states, **kwargs)
        if decoder.tracks_own_finished:
            lengths = getattr(next_states, "lengths", lengths)
        else:
            next_finished = next_finished.logical_or(finished)
            lengths = lengths + finished.logical_not().astype(lengths.dtype)
            next_states = keep_where(finished, states, next_states) if impute_finished else next_states
        if not structures:
            structures.append(outputs)
            with outer.program.inside(outer):
                arrays.extend(create_array(each.dtype) for each in nests.flatten(outputs))
        for array, each in zip(arrays, nests.flatten(outputs), strict=True):
            array_write(each, time, array)
        return [time + 1, inputs, next_states, next_finished, lengths]

    start = [paddle.zeros([1], "int64"), inputs, states, finished, paddle.zeros_like(finished, "int64")]
    # Before PIR a loop overwrites the variables that it is given.
    start = nests.map_leaves(lambda each: paddle.assign(each) if isinstance(each, Tensor) else each, start)
    _, _, states, _, lengths = while_loop(unfinished, advance, start, is_test)
    outputs = nests.pack(structures[0], (tensor_array_to_tensor(array, 0, use_stack=True)[0] for array in arrays))
    with contextlib.suppress(NotImplementedError):
        outputs, states = decoder.finalize(outputs, states, lengths)
    outputs = outputs if output_time_major else nests.map_leaves(swap_time_and_batch, outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)
