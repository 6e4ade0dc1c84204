"""Plans: the kernels to run for inputs of given shapes, with their arguments and their memory."""

from __future__ import annotations

import array
import ctypes
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from paddlewheel.native import jit, language, memory, target, team
from paddlewheel.native.language import Floats, Int, Words

# An address in a plan is a slot times this, plus an offset in bytes. Slot 0 starts at null, and slot 1 is the arena.
_SLOT = 1 << 48
_MOST_SLOTS = 1 << 15
_LINE = 64
_CPU = torch.device("cpu")
CHANNELS_LAST = (0, 2, 3, 1)
# A kernel that may have lost a result to NaN or an overflow sets this word. The run is then repeated with `careful`.
DOUBT = _SLOT


class Unsuited(Exception):
    """Our own kernels do not take these inputs. PyTorch's give the result, or the error."""


class Array(NamedTuple):
    """float32 values that a plan reads or makes. The address counts bytes, and the strides elements."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @staticmethod
    def of(constant: torch.Tensor) -> Array:
        """The caller keeps the tensor alive."""
        return Array(constant.data_ptr(), tuple(constant.shape), constant.stride())

    def pitch(self, axes: Sequence[int]) -> int | None:
        """The one stride with which to go through these axes, outermost first, if there is one. 0 for one element."""
        pitch, count = 0, 1
        for axis in reversed(axes):
            if (size := self.shape[axis]) != 1:
                if count == 1:
                    pitch = self.strides[axis]
                elif self.strides[axis] != pitch * count:
                    return None
                count *= size
        return pitch

    def is_packed(self, axes: Sequence[int]) -> bool:
        """Whether these axes, outermost first, lie in memory without gaps."""
        return self.pitch(axes) == 1 or all(self.shape[axis] == 1 for axis in axes)


class Task(NamedTuple):
    """What a kernel gets besides its arguments. `scratch` is the thread's own memory."""

    number: Int
    scratch: Floats
    bases: Words

    def locate(self, address: Int) -> Floats:
        return locate(self.bases, address)


def locate(bases: Words, address: Int) -> Floats:
    return Floats.at(bases[address // _SLOT] + address % _SLOT)


class Kernel(jit.Routine):
    """A step of a plan, called once for each task.

    Its first parameter is the `Task`. The others are given to `Plan.launch` by name, a `Floats` as an address. If the
    last one is `Words`, it is given as a list.
    """

    def __init__(self, body: Callable[..., None]) -> None:
        super().__init__(body)
        self.kinds = list(self.parameters.values())[1:]
        self.in_order = operator.itemgetter(*list(self.parameters)[1:])

    def source(self, **constants: Any) -> str:
        def write(number: Int, scratch: Int, bases: Int, given: Int) -> None:
            task, words = Task(number, Floats.at(scratch), Words.at(bases)), Words.at(given)
            arguments = [
                words + index if kind == "Words" else words[index] if kind == "Int" else task.locate(words[index])
                for index, kind in enumerate(self.kinds)
            ]
            self.body(task, *arguments, **constants)

        return language.source(write, 4)


class Plan:
    """A list of steps in the making. `label` names those that follow in a profile."""

    def __init__(self, careful: bool) -> None:
        self.careful, self.threads, self.label = careful, torch.get_num_threads(), ""
        self.labels: list[str] = []
        self.kept: list[Any] = []  # What owns the constants that the steps read.
        self._words: list[int] = []
        self._starts: list[int] = []
        self._sizes = [0, 0]  # In bytes, by slot.
        self._scratch, self._is_parallel = 0, False

    def _slot(self, size: int) -> int:
        if len(self._sizes) == _MOST_SLOTS or size >= _SLOT:
            raise Unsuited
        self._sizes.append(size)
        return (len(self._sizes) - 1) * _SLOT

    def input(self, tensor: torch.Tensor) -> Array:
        if not (tensor.dtype is torch.float32 and tensor.is_cpu and tensor.numel()):
            raise Unsuited
        return Array(self._slot(0), tuple(tensor.shape), tensor.stride())

    def empty(self, shape: Sequence[int], order: Sequence[int] | None = None) -> Array:
        """`order` has the axes from the outermost in memory to the innermost. The memory is free after its last use."""
        strides, count = [0] * len(shape), 1
        for axis in reversed(order or range(len(shape))):
            strides[axis] = count
            count *= shape[axis]
        if min(shape, default=1) < 1:
            raise Unsuited
        return Array(self._slot(count * 4), tuple(shape), tuple(strides))

    def is_whole(self, x: Array) -> bool:
        """Whether it has each element of one `empty` once."""
        slot, offset = divmod(x.address, _SLOT)
        order = sorted(range(len(x.shape)), key=x.strides.__getitem__, reverse=True)
        return not offset and self._sizes[slot] == 4 * math.prod(x.shape) and x.is_packed(order)

    def largest(self) -> int:
        """The elements of the largest `empty`."""
        return max(self._sizes) // 4

    def launch(
        self, kernel: Kernel, tasks: int, constants: dict[str, Any] | None = None, /, scratch: int = 0, **arguments: Any
    ) -> None:
        """Add a step, in which each thread has `scratch` floats of its own."""
        words = kernel.in_order(arguments)
        if kernel.kinds[-1] == "Words":
            words = (*words[:-1], *words[-1])
        self._starts.append(len(self._words))
        self._words += (kernel.address(**constants or {}), tasks, len(words) + team.STEP_HEADER, *words)
        self.labels.append(self.label)
        self._scratch, self._is_parallel = max(self._scratch, scratch * 4), self._is_parallel or tasks > 1

    def repeat(self, write: Callable[..., Sequence[Array | None]], *arrays: Array | None, **settings: Any) -> list[Any]:
        """`write(self, *arrays, **settings)`, which must keep no constants. Its steps are recorded for each layout."""
        layouts = tuple([each and each[1:] for each in arrays])
        part, moves, results = _recorded(
            write, layouts, (target.CURRENT, self.threads, self.careful), *settings.items()
        )
        first, sizes, words = len(self._words), self._sizes, self._words
        made = part._sizes[2 + len(arrays) :]
        if len(sizes) + len(made) > _MOST_SLOTS:
            raise Unsuited
        bases = [
            0,
            _SLOT,
            *[each and each.address for each in arrays],
            *range(len(sizes) * _SLOT, (len(sizes) + len(made)) * _SLOT, _SLOT),
        ]
        sizes += made
        words += part._words
        for position, slot, offset in moves:
            words[first + position] = bases[slot] + offset
        self._starts += [first + each for each in part._starts]
        self.labels += [self.label] * len(part._starts)
        self._scratch, self._is_parallel = max(self._scratch, part._scratch), self._is_parallel or part._is_parallel
        return [each and Array(bases[each[0] // _SLOT] + each[0] % _SLOT, each[1], each[2]) for each in results]

    def finish(self, inputs: int, outputs: Sequence[Array], later: Sequence[Array] = ()) -> Executable:
        """Each output is the whole of an `empty` of its own. So are the `later` inputs, which follow the others."""
        words = np.array(self._words, np.int64)
        places = np.flatnonzero(words >= 2 * _SLOT)
        slots, steps = words[places] // _SLOT, np.searchsorted(self._starts, places, "right")
        uses = list(zip(slots.tolist(), steps.tolist(), strict=True))
        outside = [*range(2, 2 + inputs), *(each.address // _SLOT for each in (*later, *outputs))]
        first = dict(reversed(uses))
        for slot in outside:
            first.pop(slot, None)
        offsets, arena = _pack(self._sizes, first, dict(uses))
        moved = [_SLOT + offset for offset in offsets]
        for number, slot in enumerate(outside, 2):
            moved[slot] = number * _SLOT
        words[places] += np.array(moved, np.int64)[slots] - slots * _SLOT
        header = team.header(len(self._starts), arena, -(-self._scratch // _LINE) * _LINE)
        return Executable(np.concatenate([header, words]), outputs, self.threads if self._is_parallel else 1, self)


@functools.lru_cache(maxsize=4096)
def _recorded(write: Callable[..., Any], layouts: Any, machine: Any, *settings: Any) -> tuple[Plan, list[Any], Any]:
    """A plan of its own, the position, slot and offset of each address in it, and the results."""
    plan = Plan(careful=machine[2])
    plan.threads, slots = machine[1], [plan._slot(0) for _ in layouts]
    results = write(
        plan, *[each and Array(slot, *each) for slot, each in zip(slots, layouts, strict=True)], **dict(settings)
    )
    return plan, [(at, *divmod(word, _SLOT)) for at, word in enumerate(plan._words) if word >= 2 * _SLOT], results


def _pack(sizes: Sequence[int], first: dict[int, int], last: dict[int, int]) -> tuple[list[int], int]:
    """Give each slot the lowest offset that is free from its first step to its last. Also returns the arena's size."""
    offsets, total = [0] * len(sizes), _LINE
    live: list[tuple[int, int, int]] = []  # Start, end and last step, in the order of memory.
    for slot in sorted(first, key=first.__getitem__):
        size, start, step = -(-sizes[slot] // _LINE) * _LINE, _LINE, first[slot]
        live = [each for each in live if each[2] >= step]
        position = 0
        while position < len(live) and live[position][0] < start + size:
            start = live[position][1]
            position += 1
        live.insert(position, (start, start + size, last[slot]))
        offsets[slot], total = start, max(total, start + size)
    return offsets, total


@functools.cache
def _callable(address: int, holds_interpreter: bool) -> Any:
    kind = ctypes.PYFUNCTYPE if holds_interpreter else ctypes.CFUNCTYPE
    return kind(ctypes.c_int64, *[ctypes.c_void_p] * 4)(address)


class Executable:
    """A finished plan. Any number of threads may run it at once."""

    def __init__(self, table: np.ndarray, outputs: Sequence[Array], threads: int, plan: Plan) -> None:
        self.labels, self._kept = plan.labels, (table, plan.kept)
        self._table, self._outputs, self._threads = table.ctypes.data, [each[1:] for each in outputs], threads
        self._bytes = team.memory_needed(table[: team.HEADER].tolist(), threads)
        # Getting the interpreter back from a busy thread takes far longer than a few single tasks do.
        is_brief = not plan._is_parallel and sum(math.prod(each.shape) for each in outputs) < 1 << 16
        self._start = _callable(team.start.address(), is_brief)

    def __call__(self, tensors: Sequence[torch.Tensor], ticks: int = 0) -> list[torch.Tensor] | None:
        """The outputs, or None if a kernel has doubts."""
        outputs = [torch.empty_strided(*each, dtype=torch.float32, device=_CPU) for each in self._outputs]
        arena = memory.borrow(self._bytes)
        bases = array.array("q", [0, arena[0], *map(torch.Tensor.data_ptr, (*tensors, *outputs))])
        status = self._start(self._table, bases.buffer_info()[0], self._threads, ticks)
        memory.give_back(arena)
        return None if status else outputs


class Planned:
    """A function of tensors, made of one that takes a plan and an `Array` for each, and returns a list of `Array`.

    A plan is made for each new combination of shapes, layouts and settings. A call gives None where planning raises
    `Unsuited`. The tensors must be plain dense ones, and no gradient is recorded.
    """

    def __init__(self, write: Callable[..., Sequence[Array]], plans: int = 128) -> None:
        self._write, self._most, self._plans = write, plans, dict[Any, Executable | None]()

    def executable(self, tensors: Sequence[torch.Tensor], careful: bool, **settings: Any) -> Executable | None:
        layouts = [(each.shape, each.stride(), each.dtype, each.is_cpu) for each in tensors]
        key = (careful, target.CURRENT, torch.get_num_threads(), *layouts, *settings.items())
        try:
            return self._plans[key]
        except KeyError:
            plan = Plan(careful)
        try:
            made = plan.finish(len(tensors), self._write(plan, *[plan.input(each) for each in tensors], **settings))
        except Unsuited:
            made = None
        if len(self._plans) >= self._most:
            self._plans = {}
        self._plans[key] = made
        return made

    def __call__(self, *tensors: torch.Tensor, **settings: Any) -> list[torch.Tensor] | None:
        run = self.executable(tensors, False, **settings)
        if run is not None and (outputs := run(tensors)) is not None:
            return outputs
        run = run and self.executable(tensors, True, **settings)
        return None if run is None else run(tensors)
