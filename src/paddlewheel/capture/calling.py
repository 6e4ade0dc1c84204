"""Calling a program as a function: on eager tensors under autograd, or by adding its operations to another program."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from paddlewheel.backend import recording
from paddlewheel.capture.guards import address
from paddlewheel.capture.scalars import store
from paddlewheel.capture.training import TrainingStep
from paddlewheel.compiler import Options, Plan, compile_program
from paddlewheel.compiler.codegen import located
from paddlewheel.compiler.halves import can_halve
from paddlewheel.core import unique_name
from paddlewheel.core.forking import BARRED
from paddlewheel.dispatch import eager, mode
from paddlewheel.dispatch.building import as_variable
from paddlewheel.ir import Block, Program, Variable, pairing
from paddlewheel.ir.block import MARKERS, is_gradient_type
from paddlewheel.values.nested import map_tensors
from paddlewheel.values.tensor import Tensor, overwrite, wrap


class ProgramFunction:
    """`state` has the tensor for each persistable variable. They are read on each call, and updated by it."""

    def __init__(
        self, program: Program, feeds: Sequence[str], fetches: Sequence[str], state: Mapping[str, Tensor]
    ) -> None:
        self.program, self.feeds, self.fetches, self.state = program, list(feeds), list(fetches), state
        written = {name for operation in program.all_operations() for name in operation.writes()}
        self._changed = [name for name in feeds if name in written]
        self._differentiates = any(is_gradient_type(operation.type) for operation in program.all_operations())
        self._written_state = {id(tensor) for name, tensor in state.items() if name in written}
        self._plans: dict[tuple[bool, ...], Plan] = {}
        self._written, self._can_halve = written, not self._changed and can_halve(program)
        self._steps: dict[tuple[bool, ...], TrainingStep | None] = {}

    def keeps_writes(self, inputs: Sequence[Tensor]) -> bool:
        """Whether what the program writes reaches all that it would eagerly, where tensors can share memory."""
        if not self._changed:
            return self._written_state.isdisjoint(map(id, inputs))
        written = [each for name, each in zip(self.feeds, inputs, strict=True) if name in self._changed]
        addresses = [address(each._torch) for each in {id(t): t for t in (*inputs, *self.state.values())}.values()]
        return all(each.stop_gradient and addresses.count(address(each._torch)) == 1 for each in written)

    def __call__(self, inputs: Sequence[Tensor]) -> list[Any]:
        if mode.is_static():
            return self._inline(inputs)
        with BARRED.lock:
            return self._run(inputs)

    def _run(self, inputs: Sequence[Tensor]) -> list[Any]:
        variables = self.program.global_block().vars
        values = [
            map_tensors(torch.Tensor.detach, value) if variables[name].stops_gradient else value
            for name, value in zip(self.feeds, map(eager.unwrap, inputs), strict=True)
        ]
        plan = self._plan(tuple(not isinstance(value, torch.Tensor) for value in values))
        loads = {name: self.state[name]._torch for name in plan.loads}
        taped = self._differentiates and not torch.is_grad_enabled()
        try:
            if (step := self._step(plan, given := [*values, *loads.values()])) is not None:
                return list(map(wrap, step(given)))
            with torch.enable_grad() if taped else contextlib.nullcontext():
                results = plan.function(*values, *loads.values())
        except eager.KERNEL_FAILURES as error:
            raise located(error) from None
        for name, value in zip(plan.stores, results[len(plan.shared) :], strict=True):
            if value is not loads.get(name):
                overwrite(self.state[name], wrap(value))
        outputs = [
            eager.rewrap(map_tensors(torch.clone, value) if shared or taped else value)
            for value, shared in zip(results, plan.shared, strict=False)
        ]
        for name, new in zip(self._changed, outputs[len(self.fetches) :], strict=True):
            target = inputs[self.feeds.index(name)]
            if target._torch.shape == new._torch.shape and target.dtype is new.dtype and target.stop_gradient:
                target._torch.copy_(new._torch)
            else:
                target._torch = new._torch
        return outputs[: len(self.fetches)]

    def _step(self, plan: Plan, given: Sequence[Any]) -> TrainingStep | None:
        """What runs this call with a compiled gradient, if it needs one and can have it."""
        if not (self._can_halve and torch.is_grad_enabled()) or recording.hooks_saved_tensors():
            return None
        if set(map(type, given)) != {torch.Tensor}:
            return None
        needs = tuple([each.requires_grad for each in given])
        if needs not in self._steps:
            names, self._steps[needs] = [*plan.feeds, *plan.loads], None
            wanted = [position for position, need in enumerate(needs) if need]
            # A gradient for what the program overwrites, and state that is replaced unread, are left to autograd.
            if wanted and self._written.isdisjoint(names[each] for each in wanted) and {*plan.stores} <= {*plan.loads}:
                count = len(self.fetches)
                self._steps[needs] = TrainingStep(
                    self.program, names, self.fetches, wanted, lambda inputs: plan.function(*inputs)[:count]
                )
        step = self._steps[needs]
        return step if step is not None and step.serves else None

    def _plan(self, ragged: tuple[bool, ...]) -> Plan:
        if ragged not in self._plans:
            feeds, fetches = dict(zip(self.feeds, ragged, strict=True)), [*self.fetches, *self._changed]
            self._plans[ragged] = compile_program(self.program, feeds, fetches, Options(differentiable=True))
        return self._plans[ragged]

    def _inline(self, inputs: Sequence[Tensor]) -> list[Variable]:
        target, prefix = mode.current_block(), unique_name.generate("call")
        while any(variable.name.startswith(prefix + "/") for variable in target.program.list_vars()):
            prefix = unique_name.generate("call")
        source = self.program.global_block()
        names = {variable.name: f"{prefix}/{variable.name}" for variable in self.program.list_vars()}
        shared = {name: _state_variable(tensor) for name, tensor in self.state.items() if name in source.vars}
        names.update({name: variable.name for name, variable in shared.items()})

        def copy(block: Block, into: Block) -> None:
            for name, variable in block.vars.items():
                if name not in shared and not variable.persistable:
                    twin = variable.copy_to(Block(into.program, -1))
                    twin.name, twin.is_data, twin.need_check_feed = names[name], False, False
                    twin.copy_to(into)
            if block is source:
                for name, given in zip(self.feeds, inputs, strict=True):
                    into.vars[names[name]].stops_gradient = None
                    store(as_variable(given), into.vars[names[name]])
            for operation in block.operations:
                if operation.type in MARKERS:
                    continue
                blocks = {}
                if operation.sub_block is not None:
                    with into.program.inside() as blocks[operation.sub_block]:
                        copy(operation.sub_block, blocks[operation.sub_block])
                new = operation.copy_to(into, blocks)
                new.attributes.pop(pairing.ID, None)
                mentioned = {*new.reads(), *new.writes()} & names.keys()
                for step in (
                    {name: "\0" + name for name in mentioned},
                    {"\0" + name: names[name] for name in mentioned},
                ):
                    for old, renamed in step.items():
                        new._rename_input(old, renamed)
                        new._rename_output(old, renamed)
                into.operations.append(new)
                into.claim_outputs(new)

        copy(source, target)
        return [target.var_recursive(names[name]) for name in self.fetches]


def _state_variable(tensor: Tensor) -> Variable:
    return as_variable(tensor if mode.is_capturing() else wrap(tensor._torch.detach()))
