"""Decoding one token at a time: a helper says how to choose it, and what the cell gets next."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import paddle
from paddle.nn.decode import Decoder, swap_time_and_batch
from paddlewheel.core import nests
from paddlewheel.core.errors import Unimplemented
from paddlewheel.dispatch.op_types import call
from paddlewheel.values.tensor import Tensor


class DecodeHelper:
    """What a `BasicDecoder` asks at each step."""

    def initialize(self) -> tuple[Any, Tensor]:
        """The first inputs, and which sequences are finished from the start."""
        raise Unimplemented(f"{type(self).__name__} does not define `initialize`.")

    def sample(self, time: Tensor, outputs: Any, states: Any) -> Tensor:
        """The ids that are chosen from the cell's outputs."""
        raise Unimplemented(f"{type(self).__name__} does not define `sample`.")

    def next_inputs(self, time: Tensor, outputs: Any, states: Any, sample_ids: Tensor) -> tuple[Tensor, Any, Any]:
        """Which sequences are finished, the next inputs and the next states."""
        raise Unimplemented(f"{type(self).__name__} does not define `next_inputs`.")


class TrainingHelper(DecodeHelper):
    """Feeds the cell the steps of `inputs`, whatever it predicts."""

    def __init__(self, inputs: Any, sequence_length: Tensor, time_major: bool = False) -> None:
        self.inputs, self.sequence_length, self.time_major = inputs, sequence_length, time_major
        steps = inputs if time_major else nests.map_leaves(swap_time_and_batch, inputs)
        # The last step asks for one more input, which nothing uses.
        self._steps = nests.map_leaves(lambda each: paddle.concat([each, each[:1]]), steps)

    def initialize(self) -> tuple[Any, Tensor]:
        return nests.map_leaves(lambda each: each[0], self._steps), self.sequence_length == 0

    def sample(self, time: Tensor, outputs: Any, states: Any) -> Tensor:
        return outputs.argmax(-1)

    def next_inputs(self, time: Tensor, outputs: Any, states: Any, sample_ids: Tensor) -> tuple[Tensor, Any, Any]:
        following = time + 1
        finished = self.sequence_length <= following.astype(self.sequence_length.dtype)
        return finished, nests.map_leaves(lambda each: each.gather(following).squeeze(0), self._steps), states


class GreedyEmbeddingHelper(DecodeHelper):
    """Feeds the cell the embedding of its best token, until that is `end_token`."""

    def __init__(self, embedding_fn: Callable[[Tensor], Any], start_tokens: Tensor, end_token: int) -> None:
        self.embedding_fn, self.start_tokens, self.end_token = embedding_fn, start_tokens, end_token

    def initialize(self) -> tuple[Any, Tensor]:
        finished = paddle.full(paddle.shape(self.start_tokens)[:1], False, "bool")
        return self.embedding_fn(self.start_tokens), finished

    def sample(self, time: Tensor, outputs: Any, states: Any) -> Tensor:
        return outputs.argmax(-1)

    def next_inputs(self, time: Tensor, outputs: Any, states: Any, sample_ids: Tensor) -> tuple[Tensor, Any, Any]:
        return sample_ids == self.end_token, self.embedding_fn(sample_ids), states


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Feeds the cell the embedding of a token that is drawn from the softmax of its outputs."""

    def __init__(
        self,
        embedding_fn: Callable[[Tensor], Any],
        start_tokens: Tensor,
        end_token: int,
        softmax_temperature: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding_fn, start_tokens, end_token)
        self.softmax_temperature, self.seed = softmax_temperature, seed

    def sample(self, time: Tensor, outputs: Any, states: Any) -> Tensor:
        logits = outputs if self.softmax_temperature is None else outputs / self.softmax_temperature
        chances = paddle.nn.functional.softmax(logits)
        return call("sampling_id", {"X": chances}, {"seed": self.seed or 0})["Out"]


class BasicDecoder(Decoder):
    """Runs `cell` on what `helper` feeds it. `output_fn` turns the cell's outputs into logits."""

    class OutputWrapper(NamedTuple):
        cell_outputs: Any
        sample_ids: Tensor

    def __init__(self, cell: Any, helper: DecodeHelper, output_fn: Callable[[Any], Any] | None = None) -> None:
        self.cell, self.helper, self.output_fn = cell, helper, output_fn

    def initialize(self, initial_cell_states: Any) -> tuple[Any, Any, Tensor]:
        inputs, finished = self.helper.initialize()
        return inputs, initial_cell_states, finished

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, Any, Any, Tensor]:
        outputs, states = self.cell(inputs, states, **kwargs)
        outputs = outputs if self.output_fn is None else self.output_fn(outputs)
        ids = self.helper.sample(time=time, outputs=outputs, states=states)
        finished, inputs, states = self.helper.next_inputs(time=time, outputs=outputs, states=states, sample_ids=ids)
        return self.OutputWrapper(outputs, ids), states, inputs, finished
