"""Having `import torch` give `paddle`, so that code written for PyTorch runs on Paddle's API.

The engine runs on the real PyTorch, so `sys.modules` is left alone: only `import` statements are redirected, and not
those of PyTorch itself or of this package.
"""

from __future__ import annotations

import builtins
import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from paddle._core.checks import one_of

__all__ = ["disable_torch_proxy", "enable_torch_proxy", "extend_torch_proxy_blocked_modules", "use_torch_proxy_guard"]

Modules = str | Iterable[str] | None

_NEED_THE_REAL_ONE = ("torch", "torchgen", "functorch", "triton", "safetensors.torch", "paddle", "paddlewheel")


@dataclass
class _Proxy:
    everywhere: bool = False
    scope: frozenset[str] = frozenset()
    blocked: set[str] = field(default_factory=lambda: set(_NEED_THE_REAL_ONE))
    underlying: Any = None  # The `__import__` that was in place before.

    def __call__(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if not level and name.partition(".")[0] == "torch" and self._serves((globals or {}).get("__name__")):
            name = "paddle" + name.removeprefix("torch")
        return self.underlying(name, globals, locals, fromlist, level)

    def _serves(self, importer: str | None) -> bool:
        def within(packages: Iterable[str]) -> bool:
            return any(f"{importer}.".startswith(f"{each}.") for each in packages)

        return importer is not None and (self.everywhere or within(self.scope)) and not within(self.blocked)


_PROXY = _Proxy()


def _names(modules: Modules) -> frozenset[str]:
    return frozenset([modules] if isinstance(modules, str) else modules or ())


def enable_torch_proxy(
    *, scope: Modules = None, blocked_modules: Modules = None, backend: str = "torch", silent: bool = False
) -> None:
    """Redirect `import torch` in the packages of `scope`, or everywhere, but not in `blocked_modules`.

    Nothing is printed, whatever `silent` says.
    """
    one_of(backend, ["torch"], "backend")
    _PROXY.everywhere |= scope is None
    _PROXY.scope |= _names(scope)
    _PROXY.blocked |= _names(blocked_modules)
    if _PROXY.underlying is None:
        _PROXY.underlying, builtins.__import__ = builtins.__import__, _PROXY


def disable_torch_proxy() -> None:
    """Have `import torch` give PyTorch again. Modules keep what they have imported already."""
    _PROXY.everywhere, _PROXY.scope = False, frozenset()


def extend_torch_proxy_blocked_modules(modules: Iterable[str]) -> None:
    """Give these packages the real PyTorch."""
    _PROXY.blocked |= _names(modules)


@contextlib.contextmanager
def use_torch_proxy_guard(*, enable: bool = True, scope: Modules = None, silent: bool = False) -> Iterator[None]:
    """Switch the redirection on or off inside the block."""
    before = _PROXY.everywhere, _PROXY.scope
    disable_torch_proxy()
    if enable:
        enable_torch_proxy(scope=scope, silent=silent)
    try:
        yield
    finally:
        _PROXY.everywhere, _PROXY.scope = before


enable_compat, disable_compat, use_compat_guard = enable_torch_proxy, disable_torch_proxy, use_torch_proxy_guard
