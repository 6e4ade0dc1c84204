"""Handing networks of many small convolutions to ONNX Runtime, where it is installed.

PyTorch spends some 50 µs on setting up each call of oneDNN, which is a third of such a network's time.
"""

from __future__ import annotations

import functools
import importlib.util
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from paddlewheel.compiler.rewriting import Pass
from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import KernelError, Unimplemented
from paddlewheel.formats.model import Model
from paddlewheel.runtime import exact_in_onnxruntime
from paddlewheel.runtime.predictor import CompiledModel, Server
from paddlewheel.values.convert import to_numpy

_LEAST_CONVOLUTIONS = 16
_MOST_PRODUCTS = 16e6  # In the average convolution, for one image.


def _has_small_convolutions(model: Model) -> bool:
    """It is known only of a model whose images have a fixed size."""
    block, products = model.program.global_block(), []
    for operation in block.operations:
        if operation.type in ("conv2d", "depthwise_conv2d"):
            out, weight = block.var(operation.output("Output")[0]), block.var(operation.input("Filter")[0])
            if min(out.shape[1:], default=-1) < 0 or out.dtype is not dtypes.float32:
                return False
            products.append(math.prod(out.shape[1:]) * math.prod(weight.shape[1:]))
    return len(products) >= _LEAST_CONVOLUTIONS and sum(products) <= _MOST_PRODUCTS * len(products)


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


def if_faster(model: Model, passes: Sequence[Pass], threads: int | None) -> Server | None:
    """A server for the model, unless our own engine is the better one or the only one."""
    try:
        installed = all(map(importlib.util.find_spec, ("onnx", "onnxruntime")))
        return to_onnxruntime(model, passes, threads) if installed and _has_small_convolutions(model) else None
    except Exception:  # A broken installation can raise anything.
        return None
