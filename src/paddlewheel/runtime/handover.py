"""Handing networks of many small convolutions to ONNX Runtime, where it is installed.

PyTorch spends some 50 µs on setting up each call of oneDNN, which is a third of such a network's time.
"""

from __future__ import annotations

import functools
import importlib.util
import math
import os
from collections.abc import Mapping
from typing import Any

from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import KernelError, Unimplemented
from paddlewheel.formats.model import Model
from paddlewheel.runtime.predictor import CompiledModel, Server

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


def _is_plain(model: Model) -> bool:
    """Whether it is one straight function of dense inputs, with no state."""
    block = model.program.global_block()
    others = (operation for operation in block.operations if not operation.type.endswith("batch_norm"))
    stateless = not any(name in model.parameters for operation in others for name in operation.writes())
    return stateless and len(model.program.blocks) == 1 and not any(block.var(n).lod_level for n in model.feed_names)


class _HandedOver(Server):
    """Our own engine still serves a forked child, inputs of other sizes, and whatever else ONNX Runtime refuses."""

    def __init__(self, model: Model, other: Server, threads: int | None) -> None:
        super().__init__(model, places.CPUPlace())
        self._other, self._process = other, os.getpid()
        self._own = functools.cache(functools.partial(CompiledModel, model, self.place, threads=threads))

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        if os.getpid() == self._process:
            try:
                return self._other.run(feeds)
            except KernelError:
                pass
        return self._own().run(feeds)


def to_onnxruntime(model: Model, threads: int | None) -> Server | None:
    """A server for the model, unless our own engine is the better one or the only one."""
    installed = all(map(importlib.util.find_spec, ("onnx", "onnxruntime")))
    if not (installed and _has_small_convolutions(model) and _is_plain(model)):
        return None
    try:
        from paddlewheel.runtime.onnx_server import OnnxModel

        return _HandedOver(model, OnnxModel(model, threads), threads)
    except (ImportError, Unimplemented):
        return None
