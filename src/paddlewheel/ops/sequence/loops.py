"""What loops and branches over a batch are made of: rank tables, dividing rows by a mask, and the `recurrent` op."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from paddlewheel.core import dtypes, places
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import detached_op, op
from paddlewheel.ops.rules import same
from paddlewheel.ops.sequence import lod
from paddlewheel.ops.sequence.lod import Steps, some_rows
from paddlewheel.schema import UNKNOWN, VIEW, Body, Legacy, Spec
from paddlewheel.values.convert import Array
from paddlewheel.values.nested import AnyValue, LoD, Ragged, TensorArray, split_lod


@dataclass(frozen=True)
class RankTable:
    """The sequences of one level of a LoD, from the longest down. `levels` are that level and those above it."""

    levels: LoD
    steps: Steps


def _ragged(value: Any) -> Ragged:
    return Ragged(*split_lod(value))


@detached_op(legacy="lod_rank_table", infer=lambda x: Spec((), dtypes.int64, 0, Kind.LOD_RANK_TABLE))
def lod_rank_table(x: Ragged, *, level: int = 0) -> RankTable:
    if not 0 <= level < len(lod.levels(x, "x")):
        raise InvalidArgument(f"`level` must be one of the input's {len(x.lod)} LoD levels, but it is {level}.")
    return RankTable(x.lod[: level + 1], lod.steps_at(x.lod[level]))


@detached_op(legacy="max_sequence_len", infer=lambda rank_table: Spec((1,), dtypes.int64))
def max_sequence_len(rank_table: RankTable) -> torch.Tensor:
    return torch.tensor([len(rank_table.steps.sizes)], device=places.device())


@op(legacy="lod_tensor_to_array", lod=False)
def lod_tensor_to_array(x: Ragged, rank_table: RankTable) -> TensorArray:
    """Item `t` holds step `t` of each sequence that is long enough, in the table's order."""
    steps, depth = rank_table.steps, len(rank_table.levels)
    if lod.levels(x, "x")[depth - 1 : depth] != rank_table.levels[-1:]:
        raise InvalidArgument(f"All step inputs need the offsets {rank_table.levels[-1]}, but one has {x.lod}.")
    if len(x.lod) == depth:
        return TensorArray(steps.by_time(x.data).split(steps.sizes))
    inner = Ragged(x.data, x.lod[depth:])
    return TensorArray(lod.take(inner, items) for items in np.split(steps.rows, np.cumsum(steps.sizes))[:-1])


@lod_tensor_to_array.infer
def _(x: Spec, rank_table: Spec) -> Spec:
    return Spec((UNKNOWN, *x.shape[1:]), x.dtype, max((x.lod_level or 0) - 1, 0), Kind.LOD_TENSOR_ARRAY)


@op(
    legacy="array_to_lod_tensor",
    infer=lambda x, rank_table: Spec((UNKNOWN, *x.shape[1:]), x.dtype, (x.lod_level or 0) + 1),
)
def array_to_lod_tensor(x: TensorArray, rank_table: RankTable) -> Ragged:
    steps, parts = rank_table.steps, [_ragged(item) for item in x]
    if not parts:
        raise InvalidArgument("There are no steps to join, since every sequence is empty.")
    if [lod.count_of(part) for part in parts] != steps.sizes:
        parts = [Ragged(part.data, ()) for part in parts]  # A LoD that dense ops passed along says nothing here.
    if (sizes := [lod.count_of(part) for part in parts]) != steps.sizes:
        raise InvalidArgument(f"The steps must have {steps.sizes} rows, one for each sequence, but have {sizes}.")
    found = lod.take(lod.joined(parts), steps.places)
    return Ragged(found.data, rank_table.levels + found.lod)


@op(legacy="reorder_lod_tensor_by_rank", infer=same, lod="x")
def reorder_lod_tensor_by_rank(x: Ragged, rank_table: RankTable) -> Ragged:
    order = rank_table.steps.order
    if lod.count_of(x) != len(order):
        raise InvalidArgument(f"The table ranks {len(order)} sequences, but the input has {lod.count_of(x)} items.")
    return lod.take(x, order)


@op(legacy=Legacy("shrink_rnn_memory", named="shrink_memory"), infer=some_rows, aliasing=VIEW, lod="x")
def shrink_rnn_memory(x: Ragged, i: torch.Tensor, rank_table: RankTable) -> Ragged:
    """Keep the items of the sequences that are still running at step `i`."""
    sizes, step = rank_table.steps.sizes, int(i.item())
    size = sizes[step] if step < len(sizes) else 0
    if lod.count_of(x) == size:
        return x
    return lod.take(x, np.arange(size)) if x.lod else Ragged(x.data[:size], ())


def _flags(mask: torch.Tensor, count: int) -> Array:
    if mask.numel() != count:
        raise InvalidArgument(f"The mask needs a flag for each of {count} items, but has the shape {list(mask.shape)}.")
    return lod.numbers(mask) != 0


@op(
    legacy=Legacy("split_lod_tensor", out=["OutTrue", "OutFalse"]),
    infer=lambda x, mask: (some_rows(x), some_rows(x)),
    lod="x",
)
def split_lod_tensor(x: Ragged, mask: torch.Tensor, *, level: int = 0) -> tuple[Ragged, Ragged]:
    items = Ragged(x.data, x.lod[level:])
    flags = _flags(mask, lod.count_of(items))
    return lod.take(items, np.flatnonzero(flags)), lod.take(items, np.flatnonzero(~flags))


@op(
    legacy=[Legacy("merge_lod_tensor"), Legacy("merge_lod_tensor_infer")],
    infer=lambda x, mask, in_true, in_false: some_rows(in_true),
    lod="in_true",
)
def merge_lod_tensor(x: Ragged, mask: torch.Tensor, in_true: AnyValue, in_false: AnyValue, *, level: int = 0) -> Ragged:
    """`x` gives the levels above `level`. A side that no flag chooses may have no value."""
    parts = [_ragged(part) for part in (in_true, in_false) if part is not None]
    both = lod.joined([part for part in parts if lod.count_of(part)] or parts[:1])
    found = lod.take(both, np.argsort(np.argsort(~_flags(mask, lod.count_of(both)), kind="stable")))
    return Ragged(found.data, x.lod[:level] + found.lod)


@op(legacy=Legacy("rnn_memory_helper", hints="dtype"), onnx="Identity", infer=same, aliasing=VIEW)
def rnn_memory_helper(x: torch.Tensor) -> torch.Tensor:
    return x


def steps_of(inputs: list[AnyValue]) -> list[tuple[torch.Tensor, ...]]:
    columns = [split_lod(each)[0].unbind() for each in inputs]
    if len(lengths := set(map(len, columns))) != 1 or 0 in lengths:
        raise InvalidArgument(f"The step inputs must have one length that is not 0, but have {sorted(lengths)}.")
    return list(zip(*columns, strict=True))


@op(
    legacy=Legacy(
        "recurrent", verbatim=True, out="outputs", unused=["step_scopes"], hints="ex_states states has_states is_train"
    ),
    aliasing=VIEW,
    lod=False,
)
def recurrent(
    parameters: list[AnyValue],
    inputs: list[AnyValue],
    initial_states: list[AnyValue],
    *,
    sub_block: Body,
    reverse: bool = False,
) -> list[AnyValue]:
    """Run the block on each slice of `inputs` along axis 0, and stack its outputs.

    Inside, the slices and outputs have the names of the whole. The block's last inputs and outputs are its states.
    """
    values, captured = [*parameters, *initial_states], len(parameters)
    sliced = [sub_block.inputs.index(name) for name in sub_block.slots["inputs"]]
    names = sub_block.outputs[: len(sub_block.outputs) - len(initial_states)]
    # An outer variable that the block writes is carried from step to step, and not stacked.
    carried = {i: sub_block.inputs.index(name) for i, name in enumerate(names) if name in sub_block.inputs}
    order, found = slice(None, None, -1 if reverse else 1), []
    for slices in steps_of(inputs)[order]:
        for position, value in zip(sliced, slices, strict=True):
            values[position] = value
        found.append(results := sub_block.run(*values))
        values[captured:] = results[len(names) :]
        for index, position in carried.items():
            values[position] = results[index]
    return [
        values[carried[index]] if index in carried else torch.stack([split_lod(row[index])[0] for row in found[order]])
        for index in range(len(names))
    ]
