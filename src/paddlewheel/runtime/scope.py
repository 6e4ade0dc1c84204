"""Where the values of persistable variables live between runs."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.ir import Variable
from paddlewheel.values.handles import LoDTensor, LoDTensorArray, SelectedRows, handle_of
from paddlewheel.values.nested import Rows, TensorArray
from paddlewheel.values.tensor import Tensor, overwrite


class Slot:
    """One variable of a scope. It takes the kind of the first handle that is asked of it."""

    __slots__ = ("handle", "name")

    def __init__(self, name: str) -> None:
        self.name = name
        self.handle: Any = None

    def _as(self, kind: type) -> Any:
        if self.handle is None:
            self.handle = kind()
        if not isinstance(self.handle, kind):
            raise InvalidArgument(
                f"The variable {self.name!r} holds a {type(self.handle).__name__}, not a {kind.__name__}."
            )
        return self.handle

    def get_tensor(self) -> LoDTensor:
        return self._as(LoDTensor)

    def get_lod_tensor_array(self) -> LoDTensorArray:
        return self._as(LoDTensorArray)

    get_dense_tensor_array = get_lod_tensor_array

    def get_selected_rows(self) -> SelectedRows:
        return self._as(SelectedRows)

    def set_int(self, number: int) -> None:
        self.handle = int(number)

    def get_int(self) -> int:
        return self._as(int)

    def is_int(self) -> bool:
        return isinstance(self.handle, int)

    def set_float(self, number: float) -> None:
        self.handle = float(number)

    def get_float(self) -> float:
        return self._as(float)

    def is_float(self) -> bool:
        return isinstance(self.handle, float)

    def read(self) -> Any:
        """The value as kernels see it, or None if there is none yet."""
        return None if self.handle is None else self.handle.read()

    def write(self, value: Any) -> None:
        """Store a value through the handle that is there, since users may be holding it."""
        kind = (
            LoDTensorArray if isinstance(value, TensorArray) else SelectedRows if isinstance(value, Rows) else LoDTensor
        )
        if type(self.handle) is kind:
            self.handle.write(value)
        else:
            self.handle = handle_of(value)


class Scope:
    """Variables by name. A scope made by `new_scope` also sees its parent's."""

    def __init__(self, parent: Scope | None = None) -> None:
        self.parent = parent
        self.slots: dict[str, Slot] = {}

    def var(self, name: str) -> Slot:
        """The variable of this scope with that name, made if need be."""
        if name not in self.slots:
            self.slots[name] = Slot(name)
        return self.slots[name]

    def find_var(self, name: str) -> Slot | None:
        found = self.slots.get(name)
        return found if found is not None or self.parent is None else self.parent.find_var(name)

    def read(self, name: str) -> Any:
        slot = self.find_var(name)
        return None if slot is None else slot.read()

    def write(self, name: str, value: Any) -> None:
        (self.find_var(name) or self.var(name)).write(value)

    def read_plain(self, names: Iterable[str], on_cpu: bool) -> list[Any] | None:
        """The values, if all are tensors of this very scope on the right device, without a LoD. A step's usual case."""
        slots = self.slots
        try:
            handles = [slots[name].handle for name in names]
            values = [each.data for each in handles if not each.offsets and each.data.is_cpu is on_cpu]
        except (KeyError, AttributeError):
            return None
        return values if len(values) == len(handles) else None

    def write_all(self, names: Iterable[str], values: Iterable[Any]) -> None:
        slots = self.slots
        for name, value in zip(names, values, strict=True):
            handle = slots[name].handle if name in slots else None
            if type(handle) is not LoDTensor or handle.data is not value:  # Most are updated in place.
                self.write(name, value)

    def new_scope(self) -> Scope:
        return Scope(self)

    def drop_kids(self) -> None:
        """A child scope is freed as soon as nothing refers to it, so there is never one to drop."""

    def erase(self, names: Iterable[str]) -> None:
        for name in names:
            self.slots.pop(name, None)

    def local_var_names(self) -> list[str]:
        return list(self.slots)

    def size(self) -> int:
        return len(self.slots)


class _Label(Scope):
    """What `scope_guard` makes of a string. Layers can be built under it, but it holds no values."""

    def __init__(self, text: str) -> None:
        self.parent, self.text = None, text

    def __getattr__(self, name: str) -> Any:
        raise WrongType(f"scope_guard needs a Scope to run a program in, but got {self.text!r}.", "Use name_scope.")


class _Thread(threading.local):
    scope: Scope | None = None


_current, _thread = Scope(), _Thread()


def global_scope() -> Scope:
    """The scope that executors use unless they are given one."""
    return _thread.scope or _current


def switch_scope(scope: Scope) -> Scope:
    global _current
    if not isinstance(scope, Scope):
        raise WrongType(f"Expected a Scope, but got {type(scope).__name__}.")
    previous = global_scope()
    if _thread.scope is None:
        _current = scope
    else:
        _thread.scope = scope
    return previous


@contextlib.contextmanager
def scope_guard(scope: Scope | str) -> Iterator[None]:
    """Make `scope` the global scope inside the block: for the process in the main thread, and else for this thread."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is not threading.main_thread():
            stack.callback(setattr, _thread, "scope", _thread.scope)
            _thread.scope = global_scope()
        stack.callback(switch_scope, switch_scope(_Label(scope) if isinstance(scope, str) else scope))
        yield


def value_of(x: Any) -> Any:
    """What the global scope holds for a variable. Anything else is its own value."""
    return global_scope().var(x.name).get_tensor()._filled().cpu() if isinstance(x, Variable) else x


def store(target: Tensor, value: Tensor, write: Callable[[Tensor, Tensor], Any] = overwrite) -> None:
    """Give `target` this value at once: a variable in the global scope, and an eager tensor by `write`."""
    if isinstance(target, Variable):
        global_scope().var(target.name).get_tensor().set(value.numpy())
    else:
        write(target, value)
