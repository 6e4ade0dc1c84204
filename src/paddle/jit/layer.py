"""A saved model as Paddle's C++ runtime offers it: one function for each method, for inference only."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.jit import translated_layer
from paddlewheel.core import places
from paddlewheel.values.tensor import Tensor


class Function:
    def __init__(self, model: translated_layer.TranslatedLayer, name: str, place: places.Place) -> None:
        self._model, self._name, self._place = model, name, place

    def __call__(self, *args: Any) -> list[Tensor]:
        """The outputs, in a list even if there is one."""
        with paddle.no_grad(), places.on(self._place):
            outputs = self._model._run(self._name, *args)
        return list(outputs) if isinstance(outputs, list | tuple) else [outputs]


class Layer:
    def __init__(self) -> None:
        self.functions: dict[str, Function] = {}

    def load(self, load_path: str, place: Any) -> None:
        """Make each method that `jit.save` wrote under the prefix `load_path` an attribute."""
        with places.on(chosen := places.as_place(place)):
            model = translated_layer.load(load_path)
        self.functions = {name: Function(model, name, chosen) for name in model._methods}
        vars(self).update(self.functions)
