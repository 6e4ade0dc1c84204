"""`TracedLayer`, the way to export an eager layer in Paddle 1.x."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from paddle._release import RELEASE
from paddle.jit.dy2static.concrete_program import ConcreteProgram
from paddle.jit.dy2static.program_translator import StaticFunction
from paddle.nn import Layer
from paddle.static.input_spec import InputSpec
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.dispatch import eager
from paddlewheel.formats import atomic, export, program_desc, variables
from paddlewheel.formats.model import Model, write_model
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
        examples = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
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
        concrete = self._concrete
        feeds, fetches = (
            [each[index].name for index in (range(len(each)) if chosen is None else chosen)]
            for each, chosen in ((concrete.feeds, feed), (concrete.outputs, fetch))
        )
        program = export.inference_program(concrete.main_program, feeds, fetches, scale_outputs=True)
        model = Model.of(program, lambda name: eager.unwrap(concrete.session.state[name].detach()))
        if dirname is None and not RELEASE.starts_static and not os.path.isdir(path):
            write_model(model, path)
            return
        with atomic.saving(dirname or path) as transaction:
            transaction.write("__model__", program_desc.dumps(program, program_desc.FLUID_VERSION))
            variables.stage(transaction, model.parameters, None)
