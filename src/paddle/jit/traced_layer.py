"""`TracedLayer`, the way to export an eager layer in Paddle 1.x."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from paddle._core import dialect
from paddle.jit.dy2static.concrete_program import ConcreteProgram
from paddle.jit.dy2static.program_translator import StaticFunction
from paddle.nn import Layer
from paddle.static.input_spec import InputSpec
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.formats.model import write_model
from paddlewheel.ir import Program
from paddlewheel.values.tensor import Tensor


class TracedLayer:
    """A layer's program, captured on example inputs whose first axis may then vary. `TracedLayer.trace` makes one."""

    def __init__(self, concrete: ConcreteProgram) -> None:
        self._concrete = concrete

    @property
    def program(self) -> Program:
        return self._concrete.main_program

    @staticmethod
    def trace(layer: Layer, inputs: Tensor | Sequence[Tensor]) -> tuple[Any, TracedLayer]:
        """The layer's result on `inputs`, and the traced layer."""
        examples: list[Any] = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        if not isinstance(layer, Layer) or not all(isinstance(each, Tensor) for each in examples):
            raise WrongType(f"trace takes a layer and tensors, but got {type(layer).__name__} and {inputs!r}.")
        result = layer(*examples)
        specs = [
            InputSpec([-1, *each.shape[1:]][: each.ndim], each.dtype, f"feed_{index}")
            for index, each in enumerate(examples)
        ]
        return result, TracedLayer(StaticFunction(layer.__call__).concrete_program_specify_input_spec(specs))

    def set_strategy(self, build_strategy: Any = None, exec_strategy: Any = None) -> None:
        """Strategies only tune Paddle's executor, and change no result."""

    def __call__(self, inputs: Sequence[Tensor] | dict[str, Tensor]) -> list[Any]:
        """The outputs as arrays."""
        concrete = self._concrete
        given = [inputs[each.name] for each in concrete.feeds] if isinstance(inputs, dict) else list(inputs)
        if len(given) != len(concrete.feeds):
            raise InvalidArgument(f"The traced layer takes {len(concrete.feeds)} inputs, but got {len(given)}.")
        return [
            each.numpy()
            for each in concrete._run([each if isinstance(each, Tensor) else Tensor(each) for each in given])
        ]

    def save_inference_model(
        self,
        path: Any = None,
        feed: Sequence[int] | None = None,
        fetch: Sequence[int] | None = None,
        *,
        dirname: Any = None,
        clip_extra: bool = True,
    ) -> None:
        """Save the inputs and outputs at these positions: into a folder in 1.x and for `dirname`, else by prefix."""
        if dirname is None and not dialect.current.traces_to_folder and not os.path.isdir(path):
            write_model(self._concrete.as_model(feed, fetch), path)
        else:
            self._concrete.save_folder(dirname or path, feed, fetch)
