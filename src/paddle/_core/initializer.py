"""What all initializers share, and the two that parameters get by default."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from paddlewheel.core.errors import of_type
from paddlewheel.dispatch import mode
from paddlewheel.ir import Block, Variable
from paddlewheel.ops.creation import constants, random
from paddlewheel.values.tensor import Tensor, overwrite


class Initializer:
    """Fills a tensor, at once or by adding an operation to a block. A subclass defines `_make`."""

    _seed = 0

    def __call__(self, param: Tensor, block: Block | None = None) -> Any:
        return self.forward(param, block)

    def forward(self, param: Tensor, block: Block | None = None) -> Any:
        of_type(param, Tensor, "a tensor or a variable", "param")
        if not isinstance(param, Variable):
            with mode.eager():
                overwrite(param, self._make(tuple(param.shape), param.dtype, self._eager_seed(), None))
            return None
        block = block or mode.current_block()
        with mode.building(block.program), block.program.inside(block):
            # Each initializer restarts from the program's seed, as in 1.x.
            self._make(tuple(param.shape), param.dtype, self._seed or block.program.random_seed, param)
        return block.operations[-1]

    def _eager_seed(self) -> int:
        """The default programs' seed holds in eager mode too, and each parameter restarts from it."""
        return self._seed or mode.startup_program().random_seed or mode.main_program().random_seed

    def _compute_fans(self, var: Any) -> tuple[int, int]:
        """Projects wrap this to give an initializer a gain."""
        return fans(var.shape)

    def _make(self, shape: tuple[int, ...], dtype: Any, seed: int, out: Tensor | None) -> Tensor:
        """Call ops that compute the values. The last one is given `out`."""
        raise NotImplementedError(f"{type(self).__name__} must define `forward`.")


def fans(shape: Sequence[int]) -> tuple[int, int]:
    """How many inputs and outputs a weight connects. A matrix is [in, out], and a filter [out, in, ...]."""
    if len(shape) < 3:
        return (shape[0], shape[-1]) if shape else (1, 1)
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


class Constant(Initializer):
    """Fill with one value."""

    def __init__(self, value: float = 0.0) -> None:
        self._value = value

    def _make(self, shape: tuple[int, ...], dtype: Any, seed: int, out: Tensor | None) -> Tensor:
        return constants.full(shape=shape, value=self._value, dtype=dtype, out=out)


class XavierUniform(Initializer):
    """Draw uniformly, with the variance `gain² · 2 / (fan_in + fan_out)`."""

    def __init__(
        self, fan_in: float | None = None, fan_out: float | None = None, gain: float = 1.0, name: str | None = None
    ) -> None:
        self._fan_in, self._fan_out, self._gain = fan_in, fan_out, gain

    def _deviation(self, shape: Sequence[int]) -> float:
        fan_in, fan_out = self._compute_fans(SimpleNamespace(shape=shape))
        total = (fan_in if self._fan_in is None else self._fan_in) + (
            fan_out if self._fan_out is None else self._fan_out
        )
        return self._gain * math.sqrt(2 / total) if total else 0.0

    def _make(self, shape: tuple[int, ...], dtype: Any, seed: int, out: Tensor | None) -> Tensor:
        limit = math.sqrt(3) * self._deviation(shape)
        return random.uniform(shape=shape, min=-limit, max=limit, seed=seed, dtype=dtype, out=out)


_defaults: dict[bool, Initializer | None] = {False: None, True: None}


def set_global_initializer(weight_init: Initializer | None, bias_init: Initializer | None = None) -> None:
    """Use these for each parameter made from now on whose `ParamAttr` has no initializer. None restores the default."""
    if not all(isinstance(each, Initializer | None) for each in (weight_init, bias_init)):
        raise TypeError(f"Expected initializers or None, but got {weight_init!r} and {bias_init!r}.")
    _defaults.update({False: weight_init, True: bias_init})


def global_initializer(is_bias: bool) -> Initializer | None:
    return _defaults[is_bias]
