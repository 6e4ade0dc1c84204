"""Running a function once on variables, to get its program."""

from __future__ import annotations

import contextvars
import functools
import types
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np
import torch

from paddlewheel.capture import aliases, guards, lists, nests
from paddlewheel.capture.dependencies import PER_CALL, Change, Dependencies
from paddlewheel.capture.errors import (
    Abandoned,
    CaptureError,
    ChangesState,
    LostWrite,
    SourceEdited,
    Unrepeatable,
    users_line,
)
from paddlewheel.capture.observing import Observer
from paddlewheel.capture.scalars import is_literal, store
from paddlewheel.capture.snapshot import CONTAINERS, MISSING, SCALARS, Snapshot, same
from paddlewheel.core import unique_name
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import NoValue
from paddlewheel.dispatch import mode
from paddlewheel.ir import ParameterVariable, Program, Variable
from paddlewheel.ir.binding import flatten
from paddlewheel.ops.creation import copies
from paddlewheel.schema import Op
from paddlewheel.values.tensor import Parameter, Tensor

_current: contextvars.ContextVar[Session | None] = contextvars.ContextVar("capture", default=None)


def current() -> Session | None:
    return _current.get()


def refuse(error: CaptureError) -> None:
    if session := current():
        session.refuse(error)


def require_whole_graph(what: str) -> None:
    """Give up on something that a program can only approximate, unless a program is what was asked for."""
    refuse(CaptureError(what))


def local_snapshot(scope: Any) -> Snapshot:
    """What a branch or a loop can change. If any change of outer state ends the capture, that is left out."""
    session = current()
    return Snapshot(scope, beyond=session.found.seen if session and session.for_calls else ())


class _Never(int):
    """A dropout's `training` that the source spells as False, so that no mode of a layer can switch it on."""


NEVER = _Never(0)


class Session:
    """One capture.

    With `whole`, a program is the aim, and a tensor may stand in for its own value. With `for_calls`, the program is to
    run in the function's place, so a function that it could not repeat is refused, and what that changed is put back.
    Otherwise the reasons are kept in `objections`. With `exporting`, gradients that only Python can compute are marked.
    """

    def __init__(self, whole: bool, for_calls: bool = False, exporting: bool = False) -> None:
        self.whole, self.for_calls, self.exporting, self.program = whole, for_calls, exporting, Program()
        self.state: dict[str, Tensor] = {}  # The eager tensors that the program reads or writes, by variable name.
        self.found, self.views = Dependencies(self.refuse), aliases.Views()
        self.unbound: dict[str, str] = {}
        self.absent_labels: set[str] = set()  # The attributes that the function did not find on its arguments.
        self.objections: list[CaptureError] = []
        self.kept_changes: list[Change] = []
        self._adopted: dict[int, Variable] = {}
        self._refusal: CaptureError | None = None
        self._is_unwinding = False

    def free_name(self, name: str) -> str:
        candidate, number = name, 0
        while any(candidate in block.vars for block in self.program.blocks):
            number += 1
            candidate = f"{name}_{number}"
        return candidate

    def adopt(self, tensor: Tensor) -> Variable:
        if id(tensor) not in self._adopted:
            block, name = self.program.global_block(), self.free_name(tensor.name)
            variable: Variable
            if isinstance(tensor, Parameter):
                variable = ParameterVariable(block, tensor.shape, tensor.dtype, name)
            else:
                variable = Variable(block, name=name, shape=tensor.shape, dtype=tensor.dtype, persistable=True)
            variable.stops_gradient, variable.inherits_stop = None, tensor.stop_gradient
            self._adopted[id(tensor)], self.state[name] = variable, tensor
        return self._adopted[id(tensor)]

    def refuse(self, error: CaptureError, at_once: bool = True) -> None:
        """Give up for this reason if it rules out the kind of program that is wanted."""
        if isinstance(error, Unrepeatable) and not self.for_calls:
            self.objections.append(error)
        elif not self.whole or isinstance(error, Unrepeatable | SourceEdited):
            self._refusal = self._refusal or error
            if at_once and not self._is_unwinding:
                self.abandon(error)

    def abandon(self, error: CaptureError) -> NoReturn:
        self._refusal, self._is_unwinding = self._refusal or error, True
        raise Abandoned

    def changing(self, thing: Any) -> None:
        """Called before the function changes a container or an array. It is stopped before it changes an outer one."""
        for each in (thing, thing.base) if isinstance(thing, np.ndarray) else (thing,):
            self.found.written[id(each)] = each
            if self.for_calls and id(each) in self.found.seen and isinstance(each, (*CONTAINERS, np.ndarray)):
                self.refuse(ChangesState(f"It changes a {type(each).__name__} that outlives the call."))

    def assigning(self, thing: Any, name: str, value: Any) -> None:
        """Called before the function sets an attribute, or deletes it."""
        self.found.read([name])
        self.found.written[id(thing)] = thing
        if isinstance(thing, Variable):
            if name == "stop_gradient" and bool(value) != thing.stop_gradient:
                if value and any(thing.name in each.reads() for each in self.program.all_operations()):
                    self.refuse(Unrepeatable("It sets stop_gradient on a tensor that it has computed with."))
                elif thing.is_data:
                    self.refuse(CaptureError("It sets stop_gradient on an argument."))
        elif self.for_calls and (id(thing) in self.found.seen or isinstance(thing, types.ModuleType)):
            is_scratch = name in getattr(thing, PER_CALL, ())
            if not is_scratch and not same(getattr(thing, name, MISSING), value):
                self.refuse(ChangesState(f"It sets `{name}` of a {type(thing).__name__} that outlives the call."))

    def reading_label(self, tensor: Tensor, name: str) -> None:
        """Called before the function looks for an attribute that a script may have given to a tensor."""
        if not isinstance(tensor, Variable):
            if id(tensor) in self.found.seen:
                self.found.read_entry(vars(tensor), name)
        elif tensor.is_data and name not in vars(tensor):
            self.absent_labels.add(name)

    def _writing_memory(self, address: int) -> None:
        if any(guards.address(each._torch) == address for each in self.found.tensors()):
            self.refuse(ChangesState("It sets the value of a tensor that outlives the call."))

    def run(self, function: Callable[..., Any], args: Any, kwargs: Any, roots: Any, settings: Mapping[str, Any]) -> Any:
        """The function's result, with variables in it.

        `roots` lead to the Python state that it depends on, as does each of `settings` if code uses its name.
        """
        token, self._outer = _current.set(self), guards.settings()
        self._records = torch.is_grad_enabled()
        reads, observer = guards.ValueReads(self._writing_memory), Observer(self.found, self.refuse, self.changing)
        try:
            self.found.add(roots, args, kwargs)
            for name, setting in settings.items():
                self.found.offer(name, setting)
            with (
                mode.building(self.program, Program(), self.adopt),
                unique_name.in_this_thread(),
                torch.set_grad_enabled(self._records),
                mode.intercepting(functools.partial(observer.unwatched, self._adding)),
            ):
                with reads, observer.watching():
                    result = function(*args, **kwargs)
                result = self._finished(result)
            if self._refusal is not None:
                raise self._refusal
        except BaseException as error:
            for change in [each for each in self.found.changes() if self._is_own(each)]:
                change.undo()
            if (explained := self._explained(error)) is not None:
                raise explained.with_traceback(error.__traceback__) from None
            raise
        finally:
            _current.reset(token)
        if not self.exporting:
            self.is_current = guards.Guard(self.found, self.state.values(), reads.addresses, self._outer)
        return result

    def _adding(self, proceed: Callable[..., Any], op: Op, inputs: dict[str, Any], attrs: dict[str, Any]) -> Any:
        if self.whole:
            inputs = {key: each if key in op.writes else self.views.refreshed(each) for key, each in inputs.items()}
        result = proceed(op, inputs, attrs)
        operands = [self._adopted.get(id(each), each) for each in flatten(inputs.values()) if each is not None]
        self.views.note(op, operands, attrs, result)
        unfixed = [each for each in operands if not is_literal(each)]
        is_number = bool(unfixed) and all(getattr(each, "is_number", False) for each in unfixed)
        for each in nests.leaves(result):
            if isinstance(each, Variable) and not each.persistable:
                is_single = not each.ndim or (each.spec.shape == (1,) and not each.block.program.dialect.zero_d)
                each.is_number = each.is_number or (is_number and is_single)
                if torch.is_grad_enabled() and not self._records:
                    self.refuse(CaptureError("It records gradients inside a no_grad block."))
                elif not torch.is_grad_enabled() and self._records:
                    each.stop_gradient = True
                elif not (self._records or self.whole):
                    each.inherits_stop = True
        return result

    def _finished(self, result: Any) -> Any:
        result = nests.map_leaves(self._result, result)
        if self.program.current_block_idx:
            raise CaptureError("An exception was raised and caught across a branch or loop on a tensor.")
        if guards.settings() != self._outer:
            self.refuse(ChangesState("It changes the default type, the device or the grad mode."))
        result = self._settle(result)
        self._check_state()
        self._check_writes(result)
        return result

    def _result(self, leaf: Any) -> Any:
        leaf = lists.array_if_dynamic(leaf)
        if not isinstance(leaf, (Tensor, DType, np.generic, *SCALARS)):
            self.refuse(Unrepeatable(f"The result holds a {type(leaf).__name__}, which each call should make anew."))
        elif isinstance(leaf, Variable) and leaf.is_number:
            self.refuse(CaptureError("The result holds a Python number that a tensor decides."))
        return self.views.refreshed(leaf) if self.whole else leaf

    def _is_own(self, change: Change) -> bool:
        return self.found.is_own(change) or self._has_variables(change.new)

    def _has_variables(self, value: Any) -> bool:
        reached = Snapshot(value, beyond=self.found.seen).seen.values()
        return any(isinstance(each, Variable | lists.Head) for each in reached)

    def _new_tensors(self) -> dict[str, Tensor]:
        """The state that the function made itself."""
        known = {guards.address(each._torch) for each in self.found.tensors()}
        unseen = {name: each for name, each in self.state.items() if id(each) not in self.found.seen}
        return {name: each for name, each in unseen.items() if guards.address(each._torch) not in known}

    def _settle(self, result: Any) -> Any:
        """Deal with what the function did to Python's state. No variable may stay behind in it."""
        changes = []
        for change in list(self.found.changes()):
            if change.is_scratch:
                change.undo()
                continue
            is_own = self._is_own(change)
            if self.for_calls:
                self.refuse(ChangesState(f"{'It' if is_own else 'Another thread'} changes `{change.label}`."))
            changes += [change] * is_own
        holding = [each for each in changes if self._has_variables(each.new)]
        # A flag that says a cache is filled must go with the cache, but a layer that built itself stays built.
        builds = any(isinstance(each, Parameter) for each in self._new_tensors().values())
        undone = holding if builds or not holding else changes
        self.kept_changes = [each for each in changes if each not in undone]
        for change in undone:
            change.undo()
        for change in self.kept_changes:
            self.found.watch(change.slot)
        self.objections += [ChangesState(f"It changes `{each.label}`.") for each in changes]
        rebound = {id(each.old): each.new for each in holding if id(each.old) in self._adopted}
        rebound = {key: new for key, new in rebound.items() if isinstance(new, Variable)}
        result = nests.map_leaves(lambda leaf: copies.assign(leaf) if self._is_among(leaf, rebound) else leaf, result)
        for key, new in rebound.items():
            store(new, self._adopted[key])
        return result

    def _is_among(self, leaf: Any, tensors: Mapping[int, Any]) -> bool:
        return id(leaf) in tensors or any(leaf is self._adopted[key] for key in tensors)

    def _check_state(self) -> None:
        written = {name for operation in self.program.all_operations() for name in operation.writes()}
        new = self._new_tensors()
        if any(isinstance(each, Parameter) for each in new.values()):
            self.refuse(CaptureError("It makes parameters, which each call would make anew."))
        if any(name in written and not isinstance(each, Parameter) for name, each in new.items()):
            self.refuse(CaptureError("It writes to a tensor that each call would make anew."))
        block = self.program.global_block()
        if any(block.vars[name].inherits_stop != each.stop_gradient for name, each in self.state.items()):
            self.refuse(Unrepeatable("It sets stop_gradient on a tensor that outlives the call."))
        addresses = {name: guards.address(each._torch) for name, each in self.state.items()}
        for name in written & addresses.keys():
            if addresses[name] and list(addresses.values()).count(addresses[name]) > 1:
                self.abandon(LostWrite(f"It writes to `{name}`, and uses another tensor over the same memory."))

    def _check_writes(self, result: Any) -> None:
        block = self.program.global_block()
        for operation in self.program.all_operations():
            if not any(operation.reads()):  # A constant has no gradient to stop, and may yet be written in place.
                for name in operation.writes():
                    operation.block.var_recursive(name).stops_gradient = None
        leaves = (self._adopted.get(id(leaf), leaf) for leaf in nests.leaves(result))
        visible = [leaf.name for leaf in leaves if isinstance(leaf, Variable)]
        visible += [name for name, each in block.vars.items() if each.persistable or (each.is_data and self.for_calls)]
        if (write := aliases.lost_write(block, visible)) is not None:
            self.abandon(
                LostWrite(
                    f"In a program, other views of a tensor do not see what {write.describe()} writes in place.",
                    hint="Write to the tensor itself, as in `y[0, 1] = v`, or clone() the view.",
                )
            )

    def _explained(self, error: BaseException) -> CaptureError | None:
        cause = self._refusal if self._refusal and isinstance(error, Exception | Abandoned) else error
        names = [name for name in self.unbound if isinstance(cause, NameError) and f"'{name}'" in str(cause)]
        if names:
            reason = f"`{names[0]}` depends on a tensor's value, and {self.unbound[names[0]]}."
        elif isinstance(cause, CaptureError | NoValue):
            reason = str(cause)
        else:
            return None
        return (type(cause) if isinstance(cause, Unrepeatable) else CaptureError)(f"At {users_line(error)}: {reason}")


def exports(x: Tensor) -> bool:
    """Whether `x` is a float of a model that is being saved, which keeps each dropout for when it is trained again."""
    session = current() if isinstance(x, Variable) and x.dtype.is_floating_point else None
    return session is not None and session.exporting
