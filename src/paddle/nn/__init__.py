"""Layers, their functional forms, initializers and helpers."""

from typing import TYPE_CHECKING

from paddle._core.importer import lazy as _lazy
from paddle.nn import functional, initializer, layer
from paddle.nn.layer import *
from paddlewheel.values.tensor import Parameter

Module, ModuleDict, ModuleList = Layer, LayerDict, LayerList

if TYPE_CHECKING:
    from paddle._editor.nn import *

__getattr__ = _lazy(
    __name__,
    {
        "paddle.nn.clip": "ClipGradByGlobalNorm ClipGradByNorm ClipGradByValue",
        "paddle.nn.decode": "BeamSearchDecoder dynamic_decode",
    },
)
