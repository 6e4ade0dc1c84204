"""`FLAGS_check_nan_inf` stops at the operation that makes a NaN or an infinity."""

import numpy as np
import pytest

import paddle
from paddle import static

pytestmark = pytest.mark.real_device


@pytest.fixture(autouse=True)
def checking():
    paddle.set_flags({"FLAGS_check_nan_inf": True})
    yield
    paddle.set_flags({"FLAGS_check_nan_inf": False, "FLAGS_check_nan_inf_level": 0})


def test_an_eager_gradient_is_checked():
    root = paddle.to_tensor([0.0], stop_gradient=False).sqrt()
    with pytest.raises(RuntimeError, match="gradient of sqrt"):
        root.backward()


def test_a_program_is_checked_while_the_flag_is_set(static_mode):
    x = static.data("x", [1])
    out = static.nn.cond(x < 1, lambda: paddle.exp(paddle.log(x)), lambda: x + 0)
    zero, executor = {"x": np.zeros(1, "float32")}, static.Executor()
    assert executor.run(feed={"x": np.full(1, 3, "float32")}, fetch_list=[out])[0].tolist() == [3]
    with pytest.raises(RuntimeError, match="result of log"):
        executor.run(feed=zero, fetch_list=[out])
    paddle.set_flags({"FLAGS_check_nan_inf_level": 1})
    with pytest.warns(RuntimeWarning, match="log"):
        executor.run(feed=zero, fetch_list=[out])
    paddle.set_flags({"FLAGS_check_nan_inf": False})
    assert executor.run(feed=zero, fetch_list=[out])[0].tolist() == [0]


def test_an_infinite_gradient_stops_a_program_before_its_update(static_mode):
    weight = static.create_parameter([1], "float32", default_initializer=paddle.nn.initializer.Constant(1.0))
    paddle.optimizer.SGD(0.5).minimize(paddle.sqrt(weight * static.data("x", [1])).sum())
    executor = static.Executor()
    executor.run(static.default_startup_program())
    with pytest.raises(RuntimeError, match="gradient of sqrt"):
        executor.run(feed={"x": np.zeros(1, "float32")})
    assert executor.run(feed={"x": np.ones(1, "float32")}, fetch_list=[weight])[0].tolist() == [0.75]
