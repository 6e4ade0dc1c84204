"""Choosing, for a stretch of code, whether programs show the face of PIR or that of the old IR.

There is one `Program` class behind both, so a guard only switches the dialect. A program that `fluid` has added to
keeps its own.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from paddle._core import dialect
from paddlewheel.dispatch import mode
from paddlewheel.ir import Program
from paddlewheel.runtime.scope import Scope, scope_guard


class _Guard:
    _pir: bool
    _static: bool | None = True

    def __enter__(self) -> None:
        self._restore = contextlib.ExitStack()
        counts = dialect.current.functions_count or dialect.current.shows_pir  # The old IR of 3.x is that of 2.6.
        chosen = replace(dialect.current.for_ir(self._pir), functions_count=counts)
        self._restore.enter_context(dialect.switched(chosen))
        if self._static:
            self._restore.enter_context(mode.switched(True))

    def __exit__(self, *_: object) -> None:
        self._restore.close()


class IrGuard(_Guard):
    """Static mode with PIR. Both are restored afterwards."""

    _pir = True


class OldIrGuard(_Guard):
    """Static mode with the old IR. Both are restored afterwards."""

    _pir = False


class DygraphPirGuard(_Guard):
    """PIR, in whichever mode is on."""

    _pir, _static = True, None


class DygraphOldIrGuard(_Guard):
    """The old IR, in whichever mode is on."""

    _pir, _static = False, None


def _under(*guards: type[_Guard]) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    def decorate(func: Callable[..., Any]) -> Callable[..., None]:
        @functools.wraps(func)
        def each_way(*args: Any, **kwargs: Any) -> None:
            for guard in guards:
                with guard(), mode.program_guard(Program(), Program()), scope_guard(Scope()):
                    func(*args, **kwargs)

        return each_way

    return decorate


test_with_pir_api = _under(DygraphOldIrGuard, IrGuard)
test_with_old_ir_only = _under(OldIrGuard)
test_with_dygraph_pir = _under(DygraphOldIrGuard, DygraphPirGuard)
