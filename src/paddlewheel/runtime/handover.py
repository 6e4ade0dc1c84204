"""Handing a model to ONNX Runtime, for a predictor that asks for that."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from paddlewheel.compiler.rewriting import Pass
from paddlewheel.core import places
from paddlewheel.core.errors import KernelError, Unimplemented
from paddlewheel.formats.model import Model
from paddlewheel.runtime import exact_in_onnxruntime
from paddlewheel.runtime.predictor import CompiledModel, Server
from paddlewheel.values.convert import to_numpy


class _HandedOver(Server):
    """Our own engine still serves a forked child, inputs of other sizes, and whatever else ONNX Runtime refuses.

    It also takes inputs that are empty, NaN or huge, since ONNX Runtime's relu and pooling lose NaN.
    """

    def __init__(self, model: Model, other: Server, passes: Sequence[Pass], threads: int | None) -> None:
        super().__init__(model, places.CPUPlace())
        self._other, self._process = other, os.getpid()
        self._own = functools.cache(functools.partial(CompiledModel, model, self.place, passes, threads))

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        if os.getpid() == self._process and all(map(_is_ordinary, feeds.values())):
            try:
                return self._other.run(feeds)
            except KernelError:
                pass
        return self._own().run(feeds)


def _is_ordinary(feed: Any) -> bool:
    if not isinstance(feed, torch.Tensor) or not feed.numel():
        return False
    # NumPy looks on one thread. PyTorch would wake its own, which then spin while ONNX Runtime wants the cores.
    values = to_numpy(feed, copy=False)
    return bool(values.min() > -exact_in_onnxruntime.LARGEST and values.max() < exact_in_onnxruntime.LARGEST)


def to_onnxruntime(model: Model, passes: Sequence[Pass], threads: int | None) -> Server:
    """A server for the model. Raises `Unimplemented`, with the reason, if only our own engine can serve it."""
    from paddlewheel.runtime.onnx_server import OnnxModel  # ONNX is optional.

    try:
        if (reason := exact_in_onnxruntime.objection(model)) is None:
            return _HandedOver(model, OnnxModel(model, threads), passes, threads)
    except Exception as error:  # Such as protobuf's own, for more than 2 GB of weights.
        reason = f"{type(error).__name__}: {error}"
    raise Unimplemented(reason)
