"""Running a table of steps on PyTorch's OpenMP threads, with no Python in between.

A step is a kernel and a number of tasks. Each thread starts on its own share of them, so that it meets the same part of
an image in each layer, and then helps the others. Results do not depend on which thread runs a task, or on how many
there are.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch.overrides import has_torch_function_unary

from paddlewheel.native import jit, target
from paddlewheel.native.language import Int, Words, as_long_as, cycles, either, least, loop, most, pause, variable, when

# A table starts with these words. Each step then has its kernel, its number of tasks, its length, and its arguments.
STEPS, ARENA_BYTES, SCRATCH_BYTES, _WORKER, _PARALLEL, _THREAD_NUMBER, _YIELD, HEADER = range(8)
STEP_HEADER = 3
_SERVICES = ("GOMP_parallel", "omp_get_thread_num", "sched_yield")
_CLAIMS = 24  # About how many times a thread takes tasks in one step.
_SPINS = 256  # After these, a thread that waits offers its core to the one that it waits for.


@functools.cache
def _services() -> list[int] | None:
    process, kernels = ctypes.CDLL(None), ctypes.CDLL(torch._C.__file__)  # The latter reaches what PyTorch links.
    found: list[Any] = [getattr(kernels if "omp" in name.lower() else process, name, None) for name in _SERVICES]
    return None if None in found else [ctypes.cast(each, ctypes.c_void_p).value or 0 for each in found]


def available() -> bool:
    """Whether our own kernels can run here."""
    return target.ENABLED and _services() is not None and jit.works()


def takes(x: torch.Tensor) -> bool:
    """Whether they can, and can read this tensor. They cannot while a capture watches what PyTorch's functions read."""
    is_plain = type(x) is torch.Tensor and not has_torch_function_unary(x) and x.layout is torch.strided
    is_stored = is_plain and x.dtype is torch.float32 and x.is_cpu and not x.is_neg() and x.data_ptr() != 0
    return is_stored and x.numel() > 0 and available()


def header(steps: int, scratch_bytes: int) -> list[int]:
    """Linking enters the size of the arena."""
    return [steps, 0, scratch_bytes, _work.address(), *(_services() or ())]


@jit.Routine
def _work(shared: Words) -> None:
    table, bases, counters, ticks = (Words.at(shared[index]) for index in range(4))
    threads, pitch, scratches = shared[4], shared[5], shared[6]
    me = variable(Int.of(0))
    with when(threads > 1):
        me.set(table[_THREAD_NUMBER]() & 0xFFFFFFFF)
    scratch, step = scratches + me * table[SCRATCH_BYTES], variable(table + HEADER)
    for number in loop(0, table[STEPS]):
        kernel, tasks, arguments = step[0], step[1], step + STEP_HEADER
        for alone in either(threads.equals(1)):
            if alone:
                for task in loop(0, tasks):
                    kernel(task, scratch, bases, arguments)
                continue
            grain, done = most(tasks // (threads * _CLAIMS), 1), counters + (threads * pitch + number)
            for turn in loop(me, me + threads):
                owner, finished = turn % threads, variable(Int.of(0))
                first, last = ((tasks * (owner + end) + threads - 1) // threads for end in (0, 1))
                taken = counters + (owner * pitch + number)
                with as_long_as(lambda: taken.atomic_load() < last - first):
                    start = first + taken.atomic_add(grain)
                    for task in loop(start, least(start + grain, last)):
                        kernel(task, scratch, bases, arguments)
                        finished += 1
                with when(finished > 0):
                    done.atomic_add(finished)
            spins = variable(Int.of(0))
            with as_long_as(lambda: done.atomic_load() < tasks):
                pause()
                spins += 1
                with when(spins > _SPINS):
                    table[_YIELD]()
        with when((ticks.address > 0) & me.equals(0)):
            ticks[number + 1] = cycles()
        step += step[2]


def memory_needed(table: Sequence[int], threads: int) -> int:
    """In bytes: the arena, each thread's scratch memory, and the counters."""
    return table[ARENA_BYTES] + threads * table[SCRATCH_BYTES] + (threads + 1) * (table[STEPS] + 7) * 8


@jit.Routine
def start(table: Words, bases: Words, threads: Int, ticks: Words) -> Int:
    """`bases[1]` is the memory. Returns its first word, which starts as 0.

    Unless `ticks` is null, it gets the clock at the start and after each step.
    """
    arena, shared = Words.at(bases[1]), Words.local(7)
    pitch = (table[STEPS] + 7) & -8  # Each thread counts in cache lines of its own.
    scratches = arena.address + table[ARENA_BYTES]
    counters, arena[0] = Words.at(scratches + threads * table[SCRATCH_BYTES]), 0
    words: list[Any] = [table, bases, counters, ticks, threads, pitch, scratches]
    for index, each in enumerate(words):
        shared[index] = each
    with when(ticks.address > 0):
        ticks[0] = cycles()
    for alone in either(threads.equals(1)):
        if alone:
            table[_WORKER](shared)
            continue
        for word in loop(0, (threads + 1) * pitch):
            counters[word] = 0
        table[_PARALLEL](table[_WORKER], shared, threads, 0)
    return arena[0]
