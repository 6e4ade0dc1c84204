"""Running a function once on variables, to get its program."""

from __future__ import annotations

import contextvars
import warnings
from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.capture import aliases, lists, nests
from paddlewheel.capture.errors import CaptureError, NeedsAutograd, users_line
from paddlewheel.capture.scalars import store
from paddlewheel.capture.snapshot import SCALARS, Contents, Slot, Snapshot
from paddlewheel.core import unique_name
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import NoValue
from paddlewheel.dispatch import mode
from paddlewheel.ir import ParameterVariable, Program, Variable
from paddlewheel.schema import Op
from paddlewheel.values.tensor import Parameter, Tensor

PER_CALL = "_per_call"  # The attribute in which an object names those that each call sets before it reads them.

_current: contextvars.ContextVar[Session | None] = contextvars.ContextVar("capture", default=None)


def current() -> Session | None:
    return _current.get()


def note_unbound(name: str, reason: str) -> None:
    if session := current():
        session.unbound[name] = reason


def require_whole_graph(what: str) -> None:
    """Give up on something that a program can only approximate, unless a program is what was asked for."""
    session = current()
    if session is not None and not session.whole:
        raise CaptureError(what)


def _stop_where_disabled(proceed: Callable[..., Any], op: Op, inputs: Any, attrs: Any) -> Any:
    result = proceed(op, inputs, attrs)
    if not torch.is_grad_enabled():
        for each in nests.leaves(result):
            if isinstance(each, Variable) and not each.persistable:
                each.stop_gradient = True
    return result


class _ValueReads(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Notes the memory of each eager tensor whose numbers Python takes, since those become fixed in the program."""

    def __init__(self) -> None:
        super().__init__()
        self.addresses: set[int] = set()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__name__", None) in ("item", "tolist", "numpy", "contiguous") and not args[0].is_meta:
            self.addresses.add(args[0].untyped_storage().data_ptr())
        return function(*args, **(kwargs or {}))


class Session:
    """With `whole`, the program is the aim, and what it cannot repeat (a Python side effect) happens just once.

    Without it, such a function is refused, and everything that it changed is put back. With `exporting`, gradients
    that only Python can compute are left out.
    """

    def __init__(self, whole: bool, exporting: bool = False) -> None:
        self.whole, self.exporting, self.program = whole, exporting, Program()
        self.state: dict[str, Tensor] = {}  # The eager tensors that the program reads or writes, by variable name.
        self.snapshot = Snapshot()
        self.unbound: dict[str, str] = {}
        self._adopted: dict[int, Variable] = {}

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

    def run(self, function: Callable[..., Any], args: Any, kwargs: Any, roots: Any) -> Any:
        """The function's result, with variables in it. `roots` lead to the Python state that it depends on."""
        self.snapshot.add(roots, args, kwargs)
        token = _current.set(self)
        try:
            with mode.building(self.program, Program(), self.adopt), unique_name.guard(), torch.enable_grad():
                with mode.intercepting(_stop_where_disabled), _ValueReads() as reads:
                    result = nests.map_leaves(self._result, function(*args, **kwargs))
                if self.program.current_block_idx:
                    raise CaptureError("An exception was raised and caught across a branch or loop on a tensor.")
                for slot, value in self.snapshot.changes().items():
                    self._side_effect(slot, value)
                self._check_writes(result)
        except BaseException as error:
            self.snapshot.rewind()
            if (explained := self._explained(error)) is not None:
                raise explained.with_traceback(error.__traceback__) from None
            raise
        finally:
            _current.reset(token)
        dense = (each for each in self.snapshot.tensors() if each._torch.layout is torch.strided)
        read = [each for each in dense if each._torch.untyped_storage().data_ptr() in reads.addresses]
        self._fixed = [(each, each._torch.detach().clone()) for each in read]
        self._holds, self._forms = self.snapshot.checker(), self._current_forms()
        return result

    def _current_forms(self) -> list[Any]:
        return [(each._torch.dtype, each._torch.shape) for each in self.state.values()]

    def is_current(self) -> bool:
        """Whether the layers, tensors and other Python state that the capture saw are still as they were."""
        unchanged = all(torch.equal(each._torch, value) for each, value in self._fixed)
        return unchanged and self._holds() and self._current_forms() == self._forms

    def _check_writes(self, result: Any) -> None:
        block = self.program.global_block()
        for operation in self.program.all_operations():
            if not any(operation.reads()):  # A constant has no gradient to stop, and may yet be written in place.
                for name in operation.writes():
                    operation.block.var_recursive(name).stops_gradient = None
        returned = [leaf.name for leaf in nests.leaves(result) if isinstance(leaf, Variable)]
        outside = [name for name, variable in block.vars.items() if variable.is_data or variable.persistable]
        if (write := aliases.lost_write(block, [*returned, *outside])) is not None:
            problem = f"In a program, other views of a tensor do not see what {write.describe()} writes in place."
            require_whole_graph(problem)
            warnings.warn(problem, stacklevel=2)

    def _explained(self, error: BaseException) -> CaptureError | None:
        names = [name for name in self.unbound if isinstance(error, NameError) and f"'{name}'" in str(error)]
        if names:
            reason = f"`{names[0]}` depends on a tensor's value, and {self.unbound[names[0]]}."
        elif isinstance(error, CaptureError | NoValue):
            reason = str(error)
        else:
            return None
        return (NeedsAutograd if isinstance(error, NeedsAutograd) else CaptureError)(
            f"At {users_line(error)}: {reason}"
        )

    def _result(self, leaf: Any) -> Any:
        if lists.is_dynamic(leaf):
            return lists.as_array(leaf)
        if not isinstance(leaf, (Tensor, DType, *SCALARS)):
            require_whole_graph(f"The result holds a {type(leaf).__name__}, which each call should make anew.")
        return leaf

    def _side_effect(self, slot: Slot, value: Any) -> None:
        """Keep what the function did to a slot, except that no variable may stay behind in it."""
        before = self.snapshot.before[slot]
        if isinstance(slot, Contents) and slot.keyed:
            changed = [key for key in before | value if before.get(key) is not value.get(key)]
            lasting = [key for key in changed if key not in before.get(PER_CALL, ())]
            if lasting or not changed:
                require_whole_graph(f"It changes `{slot.label}.{next(iter(lasting), '')}`, which is Python's state.")
            for key in changed:
                if _has_variables(new := value.get(key)):
                    if isinstance(new, Variable) and id(before.get(key)) in self._adopted:
                        store(new, self._adopted[id(before[key])])
                    value[key] = before.get(key)
        else:
            require_whole_graph(f"It changes `{slot.label}`, which is Python's state.")
            value = before if _has_variables(value) else value
        slot.set(value)
        self.snapshot.watch(slot)


def _has_variables(value: Any) -> bool:
    return any(isinstance(leaf, Variable) or lists.is_dynamic(leaf) for leaf in nests.leaves(value))
