"""Evaluation mode for one thread, so that an export does not disturb another thread that trains the same layer."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any


class _Thread(threading.local):
    modes: dict[int, Any] | None = None  # By the id of the layer.


_thread = _Thread()


class TrainingFlag:
    """A layer's `training`, which stays in its `__dict__`."""

    def __get__(self, layer: Any, kind: type | None = None) -> Any:
        if _thread.modes is not None and id(layer) in _thread.modes:
            return _thread.modes[id(layer)]
        try:
            return layer.__dict__["training"]
        except KeyError:
            raise AttributeError("training") from None
        except AttributeError:  # Asked of the class.
            return self

    def __set__(self, layer: Any, training: bool) -> None:
        if _thread.modes is not None and id(layer) in _thread.modes:
            _thread.modes[id(layer)] = training
        else:
            layer.__dict__["training"] = training


@contextlib.contextmanager
def evaluating(layers: Sequence[Any]) -> Iterator[None]:
    """For layers that are in training. One whose class has a `training` of its own is switched for all threads."""
    before = _thread.modes
    _thread.modes = {**(before or {}), **dict.fromkeys(map(id, layers), False)}
    others = [each for each in layers if not isinstance(type(each).training, TrainingFlag)]
    for each in others:
        each.training = False
    try:
        yield
    finally:
        for each in others:
            each.training = True
        _thread.modes = before
