"""The methods that optimizers written for Paddle override and call. They update one parameter at a time."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from paddle.autograd import no_grad
from paddle.base.layer_helper import LayerHelper
from paddlewheel.core import dtypes
from paddlewheel.dispatch import op_types
from paddlewheel.ir import Block
from paddlewheel.values.tensor import Tensor

Pairs = list[tuple[Any, Any]]


class OneByOne:
    """A base of `Optimizer`. Unless a subclass overrides one of these steps, parameters are updated in batches."""

    _STEPS = ("_create_accumulators", "_append_optimize_op", "_create_param_lr", "_finish_update")
    _options: Mapping[str, Any] = {}  # Those of the group that is being updated.

    def _goes_one_by_one(self) -> bool:
        return any(getattr(type(self), name) is not getattr(OneByOne, name) for name in self._STEPS)

    def _update_one_by_one(self, pairs: Pairs, options: Mapping[str, Any]) -> None:
        self._options, block = options, op_types.block()
        with no_grad():
            self._create_accumulators(block, [param for param, _ in pairs])
            for pair in pairs:
                self._append_optimize_op(block, pair)
            self._finish_update(block, pairs)

    def _create_accumulators(self: Any, block: Block, parameters: Iterable[Tensor]) -> None:
        for param in parameters:
            self._state(param, self._options)

    def _create_param_lr(self: Any, param_and_grad: Any) -> Tensor:
        param = param_and_grad[0]
        return self._scaled_rate(rate_factor(param)).astype(self._master(param).dtype)  # type: ignore[no-any-return]

    def _append_optimize_op(self: Any, block: Block, param_and_grad: Any) -> Any:
        param, grad = param_and_grad
        state, rate = self._state(param, self._options), self._create_param_lr(param_and_grad)
        self._update_batch([param], [grad], rate, [state], self._options, self._variant(param, self._options), None)

    def _finish_update(self, block: Block, parameters_and_grads: Pairs) -> None:
        """Called after `_append_optimize_op` has seen each parameter."""

    def _is_dtype_fp16_or_bf16(self, dtype: Any) -> bool:
        return dtypes.as_dtype(dtype) in (dtypes.float16, dtypes.bfloat16)

    def _create_master_weight(self: Any, param: Tensor) -> Tensor:
        return self._master(param)  # type: ignore[no-any-return]

    @functools.cached_property
    def _already_create_accumulator(self) -> set[str]:
        return set()

    @functools.cached_property
    def helper(self) -> LayerHelper:
        return LayerHelper(type(self).__name__)


def rate_factor(param: Tensor) -> Any:
    settings = getattr(param, "optimize_attr", None)
    return settings.get("learning_rate", 1.0) if settings else 1.0
