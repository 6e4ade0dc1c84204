"""The programs that train inside a loop: noticing them as they run, and giving their variables back after a restart."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Mapping
from typing import Any

from paddlewheel.checkpoint.store import ProgramState
from paddlewheel.formats import migration, variables
from paddlewheel.formats.source import BadFile
from paddlewheel.formats.streams import Stored
from paddlewheel.ir import Program
from paddlewheel.runtime.scope import Scope
from paddlewheel.values.nested import split_lod


class Programs:
    """A variable is restored once, by name, so programs that share it can run in any order.

    `registered` has the variable names of each pair of executor and training program, under Paddle's key for it.
    """

    def __init__(self, scope: Scope, saved: Mapping[str, ProgramState], origin: str | None, prefix: str = "") -> None:
        self.registered = {key: (state.scope, sorted(state.values)) for key, state in saved.items() if state.values}
        self._scopes, self._origin, self._prefix = [scope], origin, prefix
        self._executors: list[Any] = []
        self._seen: weakref.WeakKeyDictionary[Program, set[int]] = weakref.WeakKeyDictionary()
        self._unnamed = {key: state for key, state in saved.items() if state.unnamed}
        self._waiting = {(state.scope, name): value for state in saved.values() for name, value in state.values.items()}
        self._known = set(self._waiting)
        self._take_former_names(0, None)
        for number, name in list(self._waiting):
            # What has a value already is restored at once, since the script may look at it before any run.
            value, saved_value = split_lod(scope.read(name))[0], split_lod(self._waiting[number, name])[0]
            if number == 0 and all(
                getattr(value, key, 0) == getattr(saved_value, key, 1) for key in ("shape", "dtype")
            ):
                scope.write(name, self._waiting.pop((number, name)))

    def replaced_by(self, saved: Mapping[str, ProgramState], origin: str) -> Programs:
        """The same scopes, with the values of a later checkpoint."""
        later = Programs(self._scopes[0], saved, origin, self._prefix)
        later._scopes, later._executors = self._scopes, self._executors
        return later

    def before_run(self, executor: Any, program: Program, scope: Scope) -> bool:
        """Returns whether the program is new to the loop."""
        if scope not in self._scopes:
            self._scopes.append(scope)
        number, seen = self._scopes.index(scope), self._seen.setdefault(program, set())
        if number in seen:
            return False
        self._take_former_names(number, program)
        stored = variables.stored_variables(program)
        if stored and any(operation.is_training_only for operation in program.global_block().operations):
            self._register(executor, number, stored)
        for variable in stored:
            if (number, variable.name) in self._waiting:
                value = variables.fitted(
                    variable, self._waiting[number, variable.name], f"The checkpoint {self._origin}"
                )
                scope.write(variable.name, value)
                del self._waiting[number, variable.name]
        seen.add(number)
        return True

    def _take_former_names(self, number: int, program: Program | None) -> None:
        """Rename what Paddlewheel 0.1 saved for a scope, unless some of it has been restored by those names."""
        values = {name: value for (scope, name), value in self._waiting.items() if scope == number}
        untouched = len(values) == sum(scope == number for scope, _ in self._known)
        if untouched and (renamed := migration.state_by_present_names(values, program)) is not values:
            self._waiting = {key: value for key, value in self._waiting.items() if key[0] != number}
            self._waiting.update({(number, name): value for name, value in renamed.items()})
            self._known = {key for key in self._known if key[0] != number} | self._waiting.keys()
            names = {id(value): name for name, value in renamed.items()}
            for key, (scope, former) in self.registered.items():
                if scope == number:
                    self.registered[key] = scope, sorted(names.get(id(values[name]), name) for name in former)

    def _register(self, executor: Any, number: int, stored: list[Any]) -> None:
        names = [variable.name for variable in stored]
        if (number, names) in self.registered.values():
            return
        if executor not in self._executors:
            self._executors.append(executor)
        key = next((key for key, state in self._unnamed.items() if len(state.unnamed) == len(names)), "")
        if key:
            for name, value in zip(names, self._unnamed.pop(key).unnamed, strict=True):
                if (number, name) not in self._known:
                    self._known.add((number, name))
                    self._waiting[number, name] = value
        elif self._unnamed:
            raise BadFile(f"The checkpoint {self._origin} has no program with {len(names)} variables, as this one has.")
        else:
            start, count = f"{self._prefix}__auto_checkpoint_executor___{self._executors.index(executor)}", 0
            while (key := f"{start}___auto_checkpoint_program___{count}") in self.registered:
                count += 1
        if self._origin and (absent := [name for name in names if (number, name) not in self._known]):
            message = f"The checkpoint {self._origin} has no value for {variables.listed(absent)}; they start afresh."
            warnings.warn(message, stacklevel=2)
        self.registered[key] = number, names

    def _value(self, number: int, name: str) -> Stored | None:
        waiting = self._waiting.get((number, name))
        return self._scopes[number].read(name) if waiting is None else waiting  # type: ignore[no-any-return]

    def states(self) -> dict[str, ProgramState]:
        """Also those of programs that have not run since the restart."""
        found = dict(self._unnamed)
        for key, (number, names) in self.registered.items():
            values = {name: value for name in names if (value := self._value(number, name)) is not None}
            found[key] = ProgramState(values, number)
        return found
