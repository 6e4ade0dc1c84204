"""Whether `train` or `eval` was called last, on any layer. The eager functions of 1.x follow it."""

from __future__ import annotations

import contextlib
import threading

import paddle
from paddle._core import dialect
from paddlewheel.core import overriding
from paddlewheel.dispatch import mode


class _Thread(threading.local):
    training: bool | None = None  # Set inside a `dygraph.guard`, in a thread that is not the main one.


class _Guarded:
    __slots__ = ("training",)  # `to_static` guards on slots by their names, and so on the property below.


class _LastMode(_Guarded):
    def __init__(self) -> None:
        self._training, self._thread = True, _Thread()

    @property
    def training(self) -> bool:
        return self._training if self._thread.training is None else self._thread.training

    @training.setter
    def training(self, training: bool) -> None:
        if self._thread.training is None:
            self._training = training
        else:
            self._thread.training = training
        if dialect.current.eval_stops_gradients and not mode.is_static():
            paddle.set_grad_enabled(training)

    def restarted(self, for_process: bool) -> contextlib.AbstractContextManager[None]:
        """Start in training, and go back to the present mode afterwards."""
        owner, key = (self, "_training") if for_process else (self._thread, "training")
        return overriding.attribute(owner, key, True)


last_mode = _LastMode()
