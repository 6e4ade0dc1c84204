"""Recurrences whose step the user builds in a block: over a padded batch, or over sequences with a LoD."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from paddle._core.checks import INT, TENSOR, Rule, instance, list_of, require
from paddle._core.fluid_calls import layer
from paddle.tensor.array import array_read, array_write, create_array
from paddlewheel.control import blocks
from paddlewheel.core import dtypes, overriding
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.replay import require_graph
from paddlewheel.ir import Block, Variable
from paddlewheel.ops.control import flow
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.math import elementwise
from paddlewheel.ops.sequence import loops
from paddlewheel.values.tensor import Tensor

_OPTIONAL = TENSOR | Rule("None", lambda value: value is None)
_TABLE = Rule("a rank table", lambda value: getattr(value, "type", None) is Kind.LOD_RANK_TABLE)
_SHAPE = instance("a list or None", list, tuple, type(None))


@layer(x=TENSOR, level=INT)
def lod_rank_table(x: Tensor, level: int = 0) -> Tensor:
    """The order of the sequences at a level of `x`, from the longest down."""
    return loops.lod_rank_table(x, level=level)


@layer(rank_table=_TABLE)
def max_sequence_len(rank_table: Tensor) -> Tensor:
    """The length of the table's first sequence."""
    return loops.max_sequence_len(rank_table)


@layer(x=TENSOR, table=_TABLE)
def lod_tensor_to_array(x: Tensor, table: Tensor) -> Tensor:
    """A tensor array whose item `t` has step `t` of each sequence that is long enough, in the table's order."""
    return loops.lod_tensor_to_array(x, table)


@layer(x=TENSOR, table=_TABLE)
def array_to_lod_tensor(x: Tensor, table: Tensor) -> Tensor:
    """Undo `lod_tensor_to_array`."""
    return loops.array_to_lod_tensor(x, table)


@layer(x=TENSOR, rank_table=_TABLE)
def reorder_lod_tensor_by_rank(x: Tensor, rank_table: Tensor) -> Tensor:
    """The outermost sequences of `x`, or its rows if it has no LoD, in the table's order."""
    return loops.reorder_lod_tensor_by_rank(x, rank_table)


@layer(x=TENSOR, i=TENSOR, table=_TABLE)
def shrink_memory(x: Tensor, i: Tensor, table: Tensor) -> Tensor:
    """The first items of `x`: one for each sequence of the table that is longer than `i`."""
    return loops.shrink_rnn_memory(x, i, table)


class _Recurrence:
    def __init__(self, name: str | None = None) -> None:
        require(instance("a string or None", str, type(None)), name, "name", type(self).__name__)
        require_graph()
        self._body: Block | None = None
        self._outer = mode.current_block()
        self._results: list[Any] | None = None
        self._updates: dict[str, Any] = {}  # By the name of a memory: its next value, or None while that is unknown.

    def _inside(self, method: str) -> Block:
        if self._body is None:
            raise InvalidArgument(f"{type(self).__name__}.{method} belongs inside the block of the step.")
        return self._body

    def _outside(self) -> contextlib.AbstractContextManager[Block]:
        """What is built meanwhile runs once, before the loop."""
        return self._outer.program.inside(self._outer)

    def _update(self, memory: Tensor, value: Tensor) -> None:
        self._inside("update_memory")
        require(list_of(TENSOR), [memory, value], "arguments", "update_memory")
        if memory.name not in self._updates:
            raise InvalidArgument(f"Only what memory() returned can be updated, but got {memory.name!r}.")
        self._updates[memory.name] = copies.assign(value)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The outputs over all steps: a list, or the only one."""
        if not self._results:
            raise InvalidArgument(f"A {type(self).__name__} can be called only after its block, which needs an output.")
        return self._results[0] if len(self._results) == 1 else list(self._results)


class StaticRNN(_Recurrence):
    """Runs what is built inside `with rnn.step():` on each slice of its inputs, which are [time, batch, ...]."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.seq_len: int | None = None
        self._inputs: list[Variable] = []
        self._initial: list[Tensor] = []
        self._outputs: list[Variable] = []

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        self._outer = outer = mode.current_block()
        with outer.program.inside() as body, overriding.attribute(self, "_body", body):
            yield
            states = [copies.assign(body.var(name)) if new is None else new for name, new in self._updates.items()]
        if not self._inputs:
            raise InvalidArgument("A StaticRNN needs a step_input, which sets the number of steps.")
        self._results = [
            Variable(outer, name=each.name, shape=[self.seq_len, *each.shape], dtype=each.dtype)
            for each in self._outputs
        ]
        attrs = {"sub_block": body, "has_states": bool(states), "reverse": False, "is_train": True}
        if states:
            attrs.update(ex_states=list(self._updates), states=[each.name for each in states])
        inputs = {"inputs": self._inputs, "initial_states": self._initial}
        outputs = {"outputs": self._results, "step_scopes": blocks.declare(outer, Kind.STEP_SCOPES)}
        outer.claim_outputs(outer.append_op("recurrent", inputs, outputs, attrs))

    def step_input(self, x: Tensor) -> Variable:
        """This step's slice of `x`."""
        body = self._inside("step_input")
        require(TENSOR, x, "x", "StaticRNN.step_input")
        if self.seq_len not in (None, -1) and x.shape[0] not in (-1, self.seq_len):
            raise InvalidArgument(f"All step inputs need {self.seq_len} steps, but {x.name!r} has {x.shape[0]}.")
        self.seq_len = max(self.seq_len or -1, x.shape[0])
        with self._outside():  # The slice takes the name of the whole, so a copy keeps `x` visible.
            self._inputs.append(copies.assign(x))
        return Variable(body, name=self._inputs[-1].name, shape=x.shape[1:], dtype=x.dtype)

    def memory(
        self,
        init: Tensor | None = None,
        shape: Sequence[int] | None = None,
        batch_ref: Tensor | None = None,
        init_value: float = 0.0,
        init_batch_dim_idx: int = 0,
        ref_batch_dim_idx: int = 1,
    ) -> Variable:
        """A state that starts as `init`, or as `init_value` in `shape` with the batch size of `batch_ref`.

        Where `batch_ref` is a step input, `ref_batch_dim_idx` is an axis of the whole input.
        """
        body = self._inside("memory")
        require(list_of(_OPTIONAL), [init, batch_ref], "init` and `batch_ref", "StaticRNN.memory")
        require(_SHAPE, shape, "shape", "StaticRNN.memory")
        with self._outside() as outer:
            if init is not None:
                start = copies.assign(init)
            elif shape is None or batch_ref is None:
                raise InvalidArgument("A memory needs `init`, or both `shape` and `batch_ref`.")
            else:
                start = constants.full_batch_size_like(
                    outer.var_recursive(batch_ref.name),
                    shape=shape,
                    value=init_value,
                    dtype=batch_ref.dtype,
                    input_dim_idx=ref_batch_dim_idx,
                    output_dim_idx=init_batch_dim_idx,
                )
        state = blocks.declare(body, prefix="static_rnn")
        state.set_spec(start.spec)
        self._initial.append(start)
        self._updates[state.name] = None
        return state

    def update_memory(self, mem: Tensor, var: Tensor) -> None:
        self._update(mem, var)

    def step_output(self, o: Tensor) -> None:
        self._inside("step_output")
        require(TENSOR, o, "o", "StaticRNN.step_output")
        self._outputs.append(copies.assign(o))

    def output(self, *outputs: Tensor) -> None:
        for each in outputs:
            self.step_output(each)


class DynamicRNN(_Recurrence):
    """Runs what is built inside `with rnn.block():` on each step of sequences with a LoD.

    A step has a row for each sequence that is still running, ordered from the longest sequence down.
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.lod_rank_table: Any = None
        self._carried: list[Tensor] = []
        self._arrays: list[Variable] = []

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        if self._results is not None or self._body is not None:
            raise InvalidArgument("The block of a DynamicRNN can be built only once.")
        self._outer = mode.current_block()
        self.step_idx = constants.full(shape=[1], value=0, dtype=dtypes.int64)
        self.cond = constants.full(shape=[1], value=False, dtype=dtypes.bool_)
        with blocks.loop(self.cond) as body, overriding.attribute(self, "_body", body):
            yield
            self._ranked("block")
            for carried, value in zip(self._carried, self._updates.values(), strict=True):
                if value is not None:
                    copies.assign(value, out=carried)
            elementwise.less_than(flow.increment(self.step_idx, out=self.step_idx), self.max_seq_len, out=self.cond)
        self._results = [array_to_lod_tensor(array, self.lod_rank_table) for array in self._arrays]

    def _ranked(self, method: str) -> Tensor:
        self._inside(method)
        if self.lod_rank_table is None:
            raise _TooEarly(f"DynamicRNN.{method} needs a step_input first, which sets the order of the sequences.")
        return self.lod_rank_table

    def step_input(self, x: Tensor, level: int = 0) -> Tensor:
        """This step's rows of `x`. All step inputs must have the same lengths at `level`."""
        self._inside("step_input")
        require(TENSOR, x, "x", "DynamicRNN.step_input")
        with self._outside():
            is_first = self.lod_rank_table is None
            if is_first:
                self.lod_rank_table = lod_rank_table(x, level)
                self.max_seq_len = max_sequence_len(self.lod_rank_table)
                elementwise.less_than(self.step_idx, self.max_seq_len, out=self.cond)
            steps = lod_tensor_to_array(x, self.lod_rank_table)
            if is_first:
                self._first_input = steps
        return array_read(steps, self.step_idx)

    def static_input(self, x: Tensor) -> Tensor:
        """The whole item of `x`, a row or a sequence, for each sequence that is still running."""
        require(TENSOR, x, "x", "DynamicRNN.static_input")
        table = self._ranked("static_input")
        with self._outside():
            ordered = reorder_lod_tensor_by_rank(x, table)
        return shrink_memory(ordered, self.step_idx, table)

    def memory(
        self,
        init: Tensor | None = None,
        shape: Sequence[int] | None = None,
        value: float = 0.0,
        need_reorder: bool = False,
        dtype: dtypes.DTypeLike = "float32",
    ) -> Tensor:
        """A state that starts as `init`, or as `value` in rows of `shape`.

        Set `need_reorder` if the rows of `init` are in the order of the batch.
        """
        require(_OPTIONAL, init, "init", "DynamicRNN.memory")
        require(_SHAPE, shape, "shape", "DynamicRNN.memory")
        table = self._ranked("memory")
        with self._outside():
            if init is not None:
                start = reorder_lod_tensor_by_rank(init, table) if need_reorder else copies.assign(init)
            elif shape is None:
                raise InvalidArgument("A memory needs `init` or `shape`.")
            else:
                first = array_read(self._first_input, 0)
                start = constants.full_batch_size_like(first, shape=[-1, *shape], value=value, dtype=dtype)
        state = shrink_memory(start, self.step_idx, table)
        self._carried.append(start)
        self._updates[state.name] = None
        return state

    def update_memory(self, ex_mem: Tensor, new_mem: Tensor) -> None:
        self._update(ex_mem, new_mem)

    def output(self, *outputs: Tensor) -> None:
        self._inside("output")
        require(list_of(TENSOR), outputs, "outputs", "DynamicRNN.output")
        for each in outputs:
            with self._outside():
                self._arrays.append(create_array(each.dtype))
            array_write(each, self.step_idx, self._arrays[-1])


class _TooEarly(InvalidArgument, RuntimeError):
    """Paddle raises ValueError for this from one method, and RuntimeError from another."""
