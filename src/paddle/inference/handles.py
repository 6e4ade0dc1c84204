"""The tensors through which a predictor takes its inputs and gives its outputs."""

from __future__ import annotations

import copy
import threading
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from paddle.inference.enums import DataType
from paddlewheel.core import places
from paddlewheel.core.errors import PreconditionNotMet, WrongType
from paddlewheel.dispatch import eager
from paddlewheel.ir import Variable
from paddlewheel.values import tensor
from paddlewheel.values.convert import Array
from paddlewheel.values.handles import LoDTensor
from paddlewheel.values.nested import map_tensors


@dataclass(eq=False)
class _Content:
    """What a handle was given once: by a script, or by a run. It is `used` when a run or a script has taken it."""

    tensor: LoDTensor = field(default_factory=LoDTensor)
    shape: list[int] | None = None
    used: bool = False


class Tensor:
    """One input or output of one predictor. It stays valid from run to run.

    Threads that share it each find what they put in, or what their own run gave. A thread that has neither finds the
    latest content, so one thread may feed and another run.
    """

    def __init__(self, variable: Variable, place: places.Place) -> None:
        self._variable, self._place = variable, place
        self._latest = _Content()
        self._by_thread: weakref.WeakKeyDictionary[threading.Thread, _Content] = weakref.WeakKeyDictionary()

    def _content(self) -> _Content:
        own = self._by_thread.get(threading.current_thread())
        if own is None:
            return self._latest
        if own.used and own is not self._latest:
            raise PreconditionNotMet(
                f"Another thread has used {self.name()!r} since this one did, so it is not clear whose data is meant.",
                hint="Give each thread a predictor of its own with clone().",
            )
        return own

    def _take(self) -> tuple[LoDTensor, list[threading.Thread]]:
        """The content for this thread, and the threads that have handed it over by leaving it there."""
        content, givers = self._content(), []
        if not content.used and threading.current_thread() not in self._by_thread:
            threads = (each() for each in self._by_thread.keyrefs())
            givers = [each for each in threads if each is not None and self._by_thread.get(each) is content]
            for thread in givers:
                self._by_thread.pop(thread, None)
        content.used = True
        return content.tensor, givers

    def _renewed(self, others: Iterable[threading.Thread] = ()) -> _Content:
        """A content for this thread, and for `others`, that starts as the one before. Nobody else can be reading it."""
        thread = threading.current_thread()
        before = self._by_thread.get(thread, self._latest)
        content = self._latest = _Content(copy.copy(before.tensor), before.shape)
        for each in (thread, *others):
            self._by_thread[each] = content
        return content

    def _shown(self) -> _Content:
        return self._by_thread.get(threading.current_thread(), self._latest)

    def name(self) -> str:
        return self._variable.name

    def reshape(self, shape: Sequence[int]) -> None:
        """Announce the next input's shape. There is no need to: the array that is copied in decides."""
        self._renewed().shape = [int(size) for size in shape]

    def copy_from_cpu(self, data: Array) -> None:
        if not isinstance(data, np.ndarray):
            raise WrongType(f"The input {self.name()!r} takes a NumPy array, but got {type(data).__name__}.")
        content = self._renewed()
        content.tensor.set(data, self._place)
        content.shape = None

    def share_external_data(self, data: Any) -> None:
        """Use the memory of a tensor or `LoDTensor`, so that each run sees what it holds then."""
        if not isinstance(data, tensor.Tensor | LoDTensor):
            raise WrongType(f"The input {self.name()!r} can share a tensor or a LoDTensor, not {type(data).__name__}.")
        value = data.read() if isinstance(data, LoDTensor) else eager.unwrap(data.detach())
        content = self._renewed()
        content.tensor.write(map_tensors(lambda each: each.to(self._place.device), value))
        content.shape = None

    def copy_to_cpu(self) -> Array:
        held = self._take()[0]
        if not held._is_initialized():
            raise PreconditionNotMet(f"{self.name()!r} holds no data yet.", hint="Call the predictor's run() first.")
        return np.asarray(held)

    def shape(self) -> list[int]:
        content = self._shown()
        held = content.tensor
        return content.shape or (held.shape() if held._is_initialized() else list(self._variable.shape))

    def type(self) -> DataType:
        held = self._shown().tensor
        return DataType.of(held._dtype() if held._is_initialized() else self._variable.dtype)

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        self._renewed().tensor.set_lod(lod)

    def lod(self) -> list[list[int]]:
        return self._shown().tensor.lod()
