"""Paddle's private entries for ops. Those that take what a public function takes are that function."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.nn import functional

_SAME = {
    paddle: """abs acos add add_n asin atan bmm cast ceil clip concat cos divide dot equal erf exp flatten floor gather
        gather_nd greater_equal greater_than less_equal less_than log log1p logical_and logical_not logical_or matmul
        maximum mean minimum multiply not_equal pow reciprocal reshape rsqrt scale sign sin sqrt square squeeze stack
        subtract tanh tile transpose tril triu unsqueeze where""",
    functional: "elu gelu leaky_relu log_softmax relu relu6 sigmoid silu softmax softplus",
}


def argsort(x: Any, axis: int, descending: bool, stable: bool = False) -> tuple[Any, Any]:
    order = paddle.argsort(x, axis, descending)
    return paddle.take_along_axis(x, order, axis), order


def __getattr__(name: str) -> Any:
    for namespace, names in _SAME.items():
        if name in names.split():
            return getattr(namespace, name)
    raise AttributeError(f"Paddlewheel has no private entry for the op {name!r}. Call its public function.")
