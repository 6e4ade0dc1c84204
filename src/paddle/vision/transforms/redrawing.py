"""Random transforms in a program, where each run has to draw anew."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import paddle
from paddlewheel.core import unique_name
from paddlewheel.dispatch import mode
from paddlewheel.values.tensor import Tensor


def on_each_run(transform: Callable[[Tensor, int], Tensor], img: Tensor, size: Sequence[int]) -> Tensor:
    """Have the program call `transform` with the image and a fresh seed. The result has this height and width."""

    def forward(image: Any, seed: Any) -> Any:
        with mode.eager():
            return transform(paddle.to_tensor(np.array(image)), np.array(seed).item()).numpy()

    def backward(image: Any, seed: Any, _: Any, grad: Any) -> Any:
        with mode.eager(), paddle.enable_grad():
            source = paddle.to_tensor(np.array(image), stop_gradient=False)
            result = transform(source.clone(), np.array(seed).item())
            return paddle.grad(result, source, paddle.to_tensor(np.array(grad)))[0].numpy(), None

    name, shape = unique_name.generate("random_transform.tmp"), [*img.shape[:-2], *size]
    out = mode.current_block().create_var(name, shape=shape, dtype=img.dtype, stop_gradient=img.stop_gradient)
    paddle.static.py_func(forward, [img, paddle.randint(0, 2**31, [1])], out, backward)
    return out
