"""Optimizer updates, and the joint norm of gradients, each over any number of tensors in one call."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from paddlewheel.native import functions, rows, target, team
from paddlewheel.native.language import Floats, Int, Vector, Words, fma, lanes, loop
from paddlewheel.native.planning import Array, Executable, Kernel, Plan, Task

Tensors = Sequence[torch.Tensor]
Step = Callable[..., Sequence[Vector | None]]

_TASK = 1 << 15  # Elements.
_LEAST_ELEMENTS = 1 << 14  # Fewer are not worth compiling for.
_LEAST_SHARED = 1 << 19  # Fewer stay in one core's cache, where the next step finds them.
_MOST_TENSORS = 1 << 14
_LARGEST = torch.finfo(torch.float32).max
_TRAITS = operator.attrgetter("__class__", "dtype", "is_cpu", "layout")
_PLAIN = {(torch.Tensor, torch.float32, True, torch.strided)}


def _adam(
    rate: Vector,
    shrink: Vector,
    keep1: Vector,
    take1: Vector,
    keep2: Vector,
    take2: Vector,
    epsilon: Vector,
    corrects_epsilon: Vector,
    ahead: Vector,
    power1: Vector,
    power2: Vector,
) -> Step:
    # `1 - beta` comes as a number of its own, since float32 holds few of its digits in `beta`.
    correction = fma(power2 * ahead, take2, 1 - power2).sqrt()
    size = rate * correction / fma(power1 * ahead, take1, 1 - power1)
    floor = epsilon * fma(correction, corrects_epsilon, 1 - corrects_epsilon)

    def step(param: Vector, grad: Vector, mean: Vector, square: Vector) -> Sequence[Vector | None]:
        mean, square = fma(grad, take1, mean * keep1), fma(grad * take2, grad, square * keep2)
        finite = functions.clip(param, -_LARGEST, _LARGEST)  # An infinite parameter, as in a mask, stays so.
        return fma(finite, -shrink, param) - size * mean / (square.sqrt() + floor), None, mean, square

    return step


def _sgd(rate: Vector) -> Step:
    return lambda param, grad: (fma(grad, -rate, param), None)


def _momentum(rate: Vector, mu: Vector, decay: Vector, *, decays: bool, nesterov: bool) -> Step:
    def step(param: Vector, grad: Vector, speed: Vector) -> Sequence[Vector | None]:
        grad = fma(param, decay, grad) if decays else grad
        speed = fma(speed, mu, grad)
        return fma(fma(speed, mu, grad) if nesterov else speed, -rate, param), None, speed

    return step


@Kernel
def _update(task: Task, numbers: Floats, table: Words, *, form: Any) -> None:
    """A task's words are a count, the addresses of that many floats in each column, and those of single floats.

    The second column is the gradient, and the first of the `numbers` its factor.
    """
    rule, options, settings, columns, singles = form
    words = table + task.number * (1 + columns + singles)
    places = [task.locate(words[1 + index]) for index in range(columns + singles)]
    factor, *given = (each.broadcast() for each in (*(numbers + n for n in range(settings)), *places[columns:]))
    step = rule(*given, **dict(options))
    for offset, mask in lanes(words[0]):
        param, grad, *state = ((each + offset).load(mask) for each in places[:columns])
        for place, value in zip(places, step(param, grad * factor, *state), strict=False):
            if value is not None:
                (place + offset).store(value, mask)


@Kernel
def _advance(task: Task, numbers: Floats, count: Int, table: Words) -> None:
    for index in loop(0, count):
        power = task.locate(table[2 * index])
        power.store_one(fma(power.broadcast(), -(numbers + table[2 * index + 1]).broadcast(), power.broadcast()))


@Kernel
def _squares(task: Task, out: Floats, table: Words) -> None:
    x = task.locate(table[2 * task.number + 1])
    total = rows.total(table[2 * task.number], lambda offset, mask: (value := (x + offset).load(mask)) * value)
    (out + task.number).store_one(total)


def _sizes(columns: Sequence[Tensors], singles: Sequence[Tensors] = ()) -> tuple[int, ...] | None:
    """The size of each row's tensors, if our kernels take them."""
    sizes, tensors = tuple(map(torch.Tensor.numel, columns[0])), [*itertools.chain(*columns, *singles)]
    if not target.ENABLED or sum(sizes) < _LEAST_ELEMENTS or len(tensors) > _MOST_TENSORS:
        return None
    if set(map(_TRAITS, tensors)) != _PLAIN or not all(map(torch.Tensor.is_contiguous, tensors)):
        return None
    fit = tuple(map(torch.Tensor.numel, tensors)) == sizes * len(columns) + (1,) * (len(sizes) * len(singles))
    return sizes if fit and team.available() else None


def _table(plan: Plan, sizes: Sequence[int], columns: int, singles: int) -> tuple[list[list[int]], list[list[int]]]:
    """The words of each task, and the addresses in each column."""
    plan.threads = plan.threads if sum(sizes) >= _LEAST_SHARED else 1
    starts = [[_input(plan).address for _ in sizes] for _ in range(columns + singles)]
    return [
        [min(size - first, _TASK), *(each[row] + 4 * first * (n < columns) for n, each in enumerate(starts))]
        for row, size in enumerate(sizes)
        for first in range(0, size, _TASK)
    ], starts


def _input(plan: Plan) -> Array:
    return plan.inputs([torch.empty(1, dtype=torch.float32, device="cpu")])[0]


@functools.lru_cache(maxsize=256)
def _updating(sizes: tuple[int, ...], form: Any, decaying: tuple[int, ...], machine: Any, threads: int) -> Executable:
    plan, (*_, columns, singles) = Plan(careful=False), form
    plan.threads, numbers = threads, _input(plan).address
    tasks, starts = _table(plan, sizes, columns, singles)
    plan.launch(_update, len(tasks), {"form": form}, numbers=numbers, table=[*itertools.chain(*tasks)])
    if pairs := [(each, number) for column, number in zip(starts[columns:], decaying, strict=False) for each in column]:
        plan.launch(_advance, 1, numbers=numbers, count=len(pairs), table=[*itertools.chain(*pairs)])
    return plan.finish(1 + len(sizes) * (columns + singles), [])


def _overlap(tensors: Tensors, sizes: Sequence[int]) -> bool:
    starts = np.fromiter(map(torch.Tensor.data_ptr, tensors), np.int64, len(sizes))
    return bool((np.sort(starts + 4 * np.array(sizes))[:-1] > np.sort(starts)[1:]).any())


def _apply(
    rule: Callable[..., Step],
    numbers: Sequence[float],
    columns: Sequence[Tensors],
    singles: Sequence[Tensors] = (),
    decaying: tuple[int, ...] = (),
    **options: bool,
) -> bool:
    """Afterwards each column of `singles` loses the share that the number at its position in `decaying` gives."""
    if not all(each.is_sparse or each.is_contiguous() for each in columns[1]):
        columns = columns[0], [each if each.is_sparse else each.contiguous() for each in columns[1]], *columns[2:]
    if (sizes := _sizes(columns, singles)) is None:
        return False
    form = rule, tuple(options.items()), len(numbers), len(columns), len(singles)
    threads = torch.get_num_threads() if sum(sizes) >= _LEAST_SHARED else 1
    if threads > 1 and _overlap(columns[0], sizes):  # Parameters that share memory are updated in turn.
        threads = 1
    run = _updating(sizes, form, decaying, target.CURRENT, threads)
    with np.errstate(over="ignore"):
        run([torch.from_numpy(np.array(numbers, np.float32)), *itertools.chain(*columns, *singles)])
    torch.autograd.graph.increment_version([*itertools.chain(columns[0], *columns[2:], *singles)])
    return True


def adam_(
    columns: Sequence[Tensors],
    powers: Sequence[Tensors],
    factor: float,
    rate: float,
    decay: float,
    betas: tuple[float, float],
    epsilon: float,
    raw_epsilon: bool,
    advance: bool,
    ahead: bool,
) -> bool:
    """`columns` are the parameters, gradients and both moments. Like the others, it says whether it took them."""
    blends = betas[0], 1 - betas[0], betas[1], 1 - betas[1]
    numbers = factor, rate, rate * decay, *blends, epsilon, not raw_epsilon, ahead
    return _apply(_adam, numbers, columns, powers, (4, 6) if advance else ())


def sgd_(columns: Sequence[Tensors], factor: float, rate: float) -> bool:
    return _apply(_sgd, (factor, rate), columns)


def momentum_(columns: Sequence[Tensors], factor: float, rate: float, mu: float, decay: float, nesterov: bool) -> bool:
    return _apply(_momentum, (factor, rate, mu, decay), columns, decays=bool(decay), nesterov=nesterov)


@functools.lru_cache(maxsize=256)
def _squaring(sizes: tuple[int, ...], machine: Any) -> Executable:
    plan = Plan(careful=False)
    tasks, _ = _table(plan, sizes, 1, 0)
    out = plan.empty((len(tasks),))
    plan.launch(_squares, len(tasks), out=out.address, table=[*itertools.chain(*tasks)])
    return plan.finish(len(sizes), [out])


def sum_of_squares(tensors: Tensors) -> torch.Tensor | None:
    if (sizes := _sizes([tensors])) is None:
        return None
    parts = _squaring(sizes, (target.CURRENT, torch.get_num_threads()))(tensors)
    return None if parts is None else parts[0].sum()
