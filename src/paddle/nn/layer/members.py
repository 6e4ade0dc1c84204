"""The tables in which a layer keeps its parameters, sublayers, buffers and hooks."""

from __future__ import annotations

import itertools
import weakref
from collections import OrderedDict
from typing import Any


class Members(OrderedDict[str, Any]):
    """A layer's parameters, sublayers or buffers by name.

    Each is also kept in the layer's `__dict__`, so that `self.weight` costs what any attribute does. Model libraries
    edit these tables directly, which is why the table, not the layer, keeps the two in step.
    """

    def __init__(self, items: Any = (), owner: Any = None) -> None:
        self._owner = None if owner is None else weakref.ref(owner)
        super().__init__(items)

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, value)
        owner = self._owner and self._owner()
        # A LayerDict's key "items" must not hide the method.
        if owner is not None and isinstance(name, str) and (name in vars(owner) or not hasattr(type(owner), name)):
            vars(owner)[name] = value

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        owner = self._owner and self._owner()
        if owner is not None:
            vars(owner).pop(name, None)

    def pop(self, name: str, *default: Any) -> Any:  # type: ignore[override]
        if name not in self:
            return super().pop(name, *default)
        value = self[name]
        del self[name]
        return value

    def popitem(self, last: bool = True) -> tuple[str, Any]:
        if not self:
            raise KeyError("There is no member left.")
        name = next(reversed(self) if last else iter(self))
        return name, self.pop(name)

    def clear(self) -> None:
        for name in list(self):
            del self[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return OrderedDict, (list(self.items()),)


class HookRemoveHelper:
    """What registering a hook returns."""

    _numbers = itertools.count()

    def __init__(self, hooks: OrderedDict[int, Any]) -> None:
        self._hooks_ref = weakref.ref(hooks)
        self._hook_id = next(self._numbers)

    def remove(self) -> None:
        """Unregister the hook."""
        (self._hooks_ref() or OrderedDict()).pop(self._hook_id, None)


def add_hook(hooks: OrderedDict[int, Any], hook: Any, first: bool = False) -> HookRemoveHelper:
    helper = HookRemoveHelper(hooks)
    while helper._hook_id in hooks:  # An unpickled layer has numbers from another process.
        helper = HookRemoveHelper(hooks)
    hooks[helper._hook_id] = hook
    hooks.move_to_end(helper._hook_id, last=not first)
    return helper
