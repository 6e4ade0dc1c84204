"""A quick check that the installation computes."""

from __future__ import annotations

import numpy as np

import paddle
from paddlewheel import __version__
from paddlewheel.core import unique_name
from paddlewheel.core.errors import PreconditionNotMet
from paddlewheel.dispatch import mode


def run_check() -> None:
    """Differentiate a small product on the current device, eagerly and in a program, and check both results."""
    values = np.array([[1.0, 2.0], [3.0, 4.0]], "float32")
    expected = np.ones((2, 2)) @ values.T + values.T @ np.ones((2, 2))
    with mode.eager(), paddle.enable_grad():
        x = paddle.to_tensor(values, stop_gradient=False)
        eagerly = paddle.grad(x @ x, x)[0].numpy()
    program = paddle.static.Program()
    with mode.building(program, paddle.static.Program()), unique_name.guard():
        x = paddle.static.data("x", [2, 2], "float32")
        x.stop_gradient = False
        fetches = paddle.static.gradients(x @ x, x)
    (in_program,) = paddle.static.Executor().run(program, {"x": values}, fetches)
    if not (np.allclose(eagerly, expected) and np.allclose(in_program, expected)):
        raise PreconditionNotMet(f"Expected the gradient {expected}, but got {eagerly} and {in_program}.")
    print(f"Paddlewheel {__version__} works on {paddle.get_device()}, answering as Paddle {paddle.__version__}.")
