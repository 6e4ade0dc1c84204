"""Running a program once: find or compile its plan, read the scope, call, and write back."""

from __future__ import annotations

import contextlib
import difflib
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from paddlewheel.compiler import Options, Plan, compile_program
from paddlewheel.compiler.codegen import located
from paddlewheel.core import interrupts, places, randomness
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import KernelError, NotFound, PreconditionNotMet
from paddlewheel.core.forking import BARRED
from paddlewheel.dispatch.eager import KERNEL_FAILURES
from paddlewheel.ir import Program
from paddlewheel.runtime import feeding
from paddlewheel.runtime.scope import Scope
from paddlewheel.values.nested import Ragged, TensorArray, map_tensors, split_lod

_UNGUARDED = contextlib.nullcontext()


class Runner:
    """Runs programs on one place. Plans are kept with their program, so runners share them."""

    def __init__(self, place: places.Place) -> None:
        self.place, self._on_cpu = place, place.is_cpu_place()
        self._seeded: weakref.WeakSet[Program] = weakref.WeakSet()

    def run(
        self,
        program: Program,
        feed: Mapping[str, Any],
        fetches: Sequence[str],
        scope: Scope,
        options: Options | None = None,
    ) -> list[Any]:
        """The fetched values, which share memory with nothing. Feeds that the program does not declare are ignored."""
        variables = program.blocks[0].vars
        values: dict[str, Any] = {}
        for name, given in feed.items():
            if (variable := variables.get(name)) is not None:
                value = feeding.as_value(variable, given, self.place.device)
                if variable.persistable:
                    scope.write(name, map_tensors(torch.clone, value))
                if not variable.persistable or type(value) is Ragged:  # A plan expects LoDs only where it is fed them.
                    values[name] = value
        return self._call(program, self.plan(program, values, fetches, options), values.values(), scope, feed)

    def run_on_places(
        self,
        program: Program,
        feeds: Sequence[Mapping[str, Any]],
        fetches: Sequence[str],
        scope: Scope,
        options: Options,
    ) -> list[list[Any]]:
        """Run data parallel, with one feed for each place. Returns, for each fetch, each place's value."""
        if len(feeds) == 1:
            return [[value] for value in self.run(program, feeds[0], fetches, scope, replace(options, places=1))]
        variables = program.blocks[0].vars
        names = [name for name in feeds[0] if name in variables]
        if any(name not in feed for feed in feeds for name in names):
            raise KernelError(f"Each place must be fed {names}, but they got {[list(feed) for feed in feeds]}.")
        values = [feeding.as_value(variables[name], feed[name], self.place.device) for feed in feeds for name in names]
        for name, value in zip(names, values, strict=False):
            if variables[name].persistable:
                scope.write(name, map_tensors(torch.clone, value))
        plan = self.plan(program, dict(zip(names, values, strict=False)), fetches, replace(options, places=len(feeds)))
        results = self._call(program, plan, values, scope, feeds[0])
        return [results[index :: len(fetches)] for index in range(len(fetches))]

    def _call(
        self, program: Program, plan: Plan, values: Iterable[Any], scope: Scope, feed: Iterable[str]
    ) -> list[Any]:
        if places.device() != self.place.device or not torch.is_grad_enabled():
            with places.on(self.place), torch.enable_grad():  # Tapes need autograd; nothing else is recorded.
                return self._call(program, plan, values, scope, feed)
        state = scope.read_plain(plan.loads, self._on_cpu) or self._state(plan, program, scope, feed)
        if plan.is_random and program.random_seed:
            self.seed_once(program)
        with BARRED.lock, interrupts.Held() if plan.stores else _UNGUARDED:
            try:
                results = plan.function(*values, *state)
            except KERNEL_FAILURES as error:
                raise located(error) from None
            scope.write_all(plan.stores, results[len(plan.shared) :])
        return [
            map_tensors(_copy, value) if shared else value for value, shared in zip(results, plan.shared, strict=False)
        ]

    def seed_once(self, program: Program) -> None:
        """A program's own seed starts the random stream on its first run."""
        if program.random_seed and program not in self._seeded:
            self._seeded.add(program)
            randomness.seed(program.random_seed)

    def plan(
        self, program: Program, values: Mapping[str, Any], fetches: Sequence[str], options: Options | None
    ) -> Plan:
        ragged = [type(value) is Ragged or type(value) is TensorArray for value in values.values()]
        key = (*values, *ragged, None, *fetches, options, self.place.device)
        plan: Plan | None = program.compiled.get(key)
        if plan is None:
            for name in fetches:
                if name not in program.global_block().vars:
                    hint = _nearest(name, program.global_block().vars)
                    raise NotFound(
                        f"Cannot fetch {name!r}: the program has no such variable outside its branches and loops.", hint
                    )
            with BARRED.lock, places.on(self.place):  # Constants are computed now.
                plan = compile_program(program, dict(zip(values, ragged, strict=True)), fetches, options)
            program.compiled[key] = plan
        return plan

    def _state(self, plan: Plan, program: Program, scope: Scope, feed: Iterable[str]) -> list[Any]:
        state = []
        for name in plan.loads:
            value = scope.read(name)
            if type(value) is not torch.Tensor:
                variable = program.global_block().find(name)
                if value is None and variable is not None and variable.type is Kind.LOD_TENSOR_ARRAY:
                    value = TensorArray()
                if value is None:
                    raise _missing(name, program, feed)
                if variable is not None and not variable.lod_level and variable.persistable:
                    value = split_lod(value)[0]
            elif value.is_cpu != self._on_cpu:
                value = value.to(self.place.device)
                scope.write(name, value)
            state.append(value)
        return state


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def _nearest(name: str, known: Iterable[str]) -> str | None:
    close = difflib.get_close_matches(name, list(known), 1)
    return f"Is {close[0]!r} meant?" if close else None


def _missing(name: str, program: Program, feed: Iterable[str]) -> Exception:
    variables = program.global_block().vars
    if name in variables and variables[name].persistable:
        return PreconditionNotMet(
            f"The variable {name!r} has no value in this scope.",
            hint="Run the startup program first, or load the model's parameters.",
        )
    unknown = [key for key in feed if key not in variables]
    return NotFound(
        f"The program needs a feed for {name!r}, but the feed has {sorted(feed) or 'nothing'}.",
        hint=f"The program has no variable named {' or '.join(map(repr, unknown))}." if unknown else None,
    )
