"""A stack of scopes for each thread."""

from __future__ import annotations

import threading
from collections.abc import Callable

from paddlewheel.runtime.scope import Scope, Slot


class _Stack(threading.local):
    def __init__(self) -> None:
        self.scopes = [Scope()]


_stack = _Stack()


def get_cur_scope() -> Scope:
    return _stack.scopes[-1]


def enter_local_scope() -> None:
    _stack.scopes.append(get_cur_scope().new_scope())


def leave_local_scope() -> None:
    _stack.scopes.pop()


def var(name: str) -> Slot:
    return get_cur_scope().var(name)


def find_var(name: str) -> Slot | None:
    return get_cur_scope().find_var(name)


def scoped_function(func: Callable[[], object]) -> None:
    """Call `func` in a new scope."""
    enter_local_scope()
    try:
        func()
    finally:
        leave_local_scope()
