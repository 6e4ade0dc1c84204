"""Plans: the kernels to run for inputs of given shapes, with their arguments and their memory."""

from __future__ import annotations

import array
import ctypes
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from paddlewheel.native import jit, language, linking, memory, target, team
from paddlewheel.native.language import Floats, Int, Words
from paddlewheel.native.linking import LINE, SLOT

_MOST_SLOTS = 1 << 15
_CPU = torch.device("cpu")
CHANNELS_LAST = (0, 2, 3, 1)
# A kernel that may have lost a result to NaN or an overflow sets this word. The run is then repeated with `careful`.
DOUBT = SLOT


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


# `Array(*fields)` without a call of Python, for the loops that planning spends its time in.
array_of: Callable[[tuple[int, tuple[int, ...], tuple[int, ...]]], Array] = functools.partial(tuple.__new__, Array)


@functools.lru_cache(maxsize=4096)
def _packed_bytes(shape: tuple[int, ...], strides: tuple[int, ...]) -> int | None:
    order = sorted(range(len(shape)), key=strides.__getitem__, reverse=True)
    return 4 * math.prod(shape) if Array(0, shape, strides).is_packed(order) else None


class Task(NamedTuple):
    """What a kernel gets besides its arguments. `scratch` is the thread's own memory."""

    number: Int
    scratch: Floats
    bases: Words

    def locate(self, address: Int) -> Floats:
        return locate(self.bases, address)


def locate(bases: Words, address: Int) -> Floats:
    return Floats.at(bases[address // SLOT] + address % SLOT)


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
        self._words = array.array("q")
        self._parts: list[int] = []  # As `linking.link` takes them.
        self._sizes = [0, 0]  # In bytes, by slot.
        self._scratch, self._is_parallel, self._is_part = 0, False, False

    def _slot(self, size: int) -> int:
        slot = len(self._sizes)
        if slot == _MOST_SLOTS or size >= SLOT:
            raise Unsuited
        self._sizes.append(size)
        return slot * SLOT

    def inputs(self, tensors: Sequence[torch.Tensor]) -> list[Array]:
        first = len(self._sizes)
        found = [
            array_of((slot * SLOT, tuple(each.shape), each.stride()))
            for slot, each in enumerate(tensors, first)
            if each.dtype is torch.float32 and each.is_cpu and each.numel()
        ]
        if len(found) < len(tensors) or first + len(found) > _MOST_SLOTS:
            raise Unsuited
        self._sizes += [0] * len(found)
        return found

    def empty(self, shape: Sequence[int], order: Sequence[int] | None = None) -> Array:
        """`order` has the axes from the outermost in memory to the innermost. The memory is free after its last use."""
        strides, count = [0] * len(shape), 1
        for axis in reversed(order or range(len(shape))):
            strides[axis] = count
            count *= shape[axis]
        if shape and min(shape) < 1:
            raise Unsuited
        return array_of((self._slot(count * 4), tuple(shape), tuple(strides)))

    def is_whole(self, x: Array) -> bool:
        """Whether it has each element of one `empty` once."""
        return not x.address % SLOT and self._sizes[x.address // SLOT] == _packed_bytes(x.shape, x.strides)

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
        address = kernel.address(**constants) if constants else kernel.address()
        self._words.fromlist([address, tasks, len(words) + team.STEP_HEADER, *words])
        self.labels.append(self.label)
        if scratch * 4 > self._scratch:
            self._scratch = scratch * 4
        if tasks > 1:
            self._is_parallel = True

    def repeat(self, write: Callable[..., Any], arrays: Sequence[Array | None], *settings: Any) -> list[Any]:
        """`write(self, arrays, *settings)`, which gives a list and keeps no constants. It runs once for each layout."""
        if self._is_part:
            return list(write(self, arrays, *settings))
        layouts = tuple([each and each[1:] for each in arrays])
        part, made, results = _recorded(write, layouts, target.CURRENT, self.threads, self.careful, settings)
        sizes, words, own = self._sizes, self._words, (2 + len(arrays)) * SLOT
        first, shift, bases = len(words), len(sizes) * SLOT - own, [each.address if each else 0 for each in arrays]
        sizes += made
        if len(sizes) > _MOST_SLOTS:
            raise Unsuited
        words += part._words
        self._parts += (first, len(words), len(arrays), shift, *bases)
        self.labels += [self.label] * len(part.labels)
        if part._scratch > self._scratch:
            self._scratch = part._scratch
        self._is_parallel |= part._is_parallel
        return [
            each and array_of((each[0] + shift if each[0] >= own else _among(bases, each[0]), each[1], each[2]))
            for each in results
        ]

    def finish(self, inputs: int, outputs: Sequence[Array], later: Sequence[Array] = ()) -> Executable:
        """Each output is the whole of an `empty` of its own. So are the `later` inputs, which follow the others."""
        outside = [*range(2, 2 + inputs), *[each.address // SLOT for each in (*later, *outputs)]]
        table = array.array("q", team.header(len(self.labels), -(-self._scratch // LINE) * LINE)) + self._words
        linking.link(table, self._parts, self._sizes, outside)
        return Executable(table, outputs, self.threads if self._is_parallel else 1, self)


def _among(operands: Sequence[int], address: int) -> int:
    return address if address < 2 * SLOT else operands[address // SLOT - 2] + address % SLOT


@functools.lru_cache(maxsize=4096)
def _recorded(
    write: Callable[..., Any], layouts: Any, chosen: target.Target, threads: int, careful: bool, settings: Any
) -> tuple[Plan, list[int], Any]:
    """A plan of its own, the sizes of the slots that it made, and the results."""
    plan = Plan(careful)
    plan.threads, plan._is_part = threads, True
    plan._sizes += [0] * len(layouts)
    arrays = [each and array_of((slot * SLOT, each[0], each[1])) for slot, each in enumerate(layouts, 2)]
    results = write(plan, arrays, *settings)
    return plan, plan._sizes[2 + len(layouts) :], results


@functools.cache
def _callable(address: int, holds_interpreter: bool) -> Any:
    kind = ctypes.PYFUNCTYPE if holds_interpreter else ctypes.CFUNCTYPE
    return kind(ctypes.c_int64, *[ctypes.c_void_p] * 4)(address)


class Executable:
    """A finished plan. Any number of threads may run it at once."""

    def __init__(self, table: array.array[int], outputs: Sequence[Array], threads: int, plan: Plan) -> None:
        self.labels, self._kept = plan.labels, (table, plan.kept)
        self._table, self._outputs, self._threads = table.buffer_info()[0], [each[1:] for each in outputs], threads
        self._bytes = team.memory_needed(table, threads)
        # Getting the interpreter back from a busy thread takes far longer than a few single tasks do.
        is_brief = not plan._is_parallel and sum([math.prod(each.shape) for each in outputs]) < 1 << 16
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
            made = plan.finish(len(tensors), self._write(plan, *plan.inputs(tensors), **settings))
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
