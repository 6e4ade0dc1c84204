"""Operators and writes whose results changed between releases.

The values for 1.8, 2.6 and 3.3 are those of Paddle 1.8.5, 2.6.2 and 3.3.1.
"""

import numpy as np
import pytest

import paddle
from paddle import fluid


def f(*values):
    return fluid.dygraph.to_variable(np.array(values, "float32"))


def i(*values):
    return fluid.dygraph.to_variable(np.array(values, "int64"))


RECORDED = {
    "bool(f(-1))": {"1.8": False, "2.6": False, "3.3": False},
    "bool(f(np.nan))": {"2.6": False, "3.3": False},
    "i(-7, 7) // i(2, -2)": {"1.8": [-3, -3], "2.6": [-4, -4], "3.3": [-4, -4]},
    "i(-7, 7) % 2": {"1.8": [-1, 1], "2.6": [1, 1], "3.3": [1, 1]},
    "layers.elementwise_floordiv(i(-7, 7), i(2, -2))": {"1.8": [-3, -3]},
    "layers.elementwise_mod(i(-7, 7), i(2, -2))": {"1.8": [-1, 1]},
    "layers.equal(f(1e-9), f(0))": {"1.8": [True]},
    "i(5, 6) / 2.5": {"1.8": [2, 3]},
    "i(1, 2) < 1.5": {"1.8": [False, False], "2.6": [True, False], "3.3": [True, False]},
    "i(1, 2) * f(0.5, 0.5)": {"2.6": [0, 0]},
    "i(1, 2) * np.float32(2.5)": {"2.6": [2, 4], "3.3": [2, 4]},
    "f(0, 1e-9) == f(5e-9, 0)": {"1.8": [True, True], "2.6": [True, True], "3.3": [False, False]},
    "f(0, np.inf, np.nan) != f(5e-9, np.inf, np.nan)": {"2.6": [False, False, True], "3.3": [True, False, True]},
    "f(0, 1, 2, 3)[3:-1:-1]": {"2.6": [3, 2, 1, 0], "3.3": []},
    "f(0, 1, 2, 3)[3:-5:-1]": {"2.6": [3, 2, 1], "3.3": [3, 2, 1, 0]},
    "paddle.strided_slice(f(0, 1, 2, 3), [0], [3], [-1], [-1])": {"2.6": [3, 2, 1, 0], "3.3": []},
    "[x := f(1), x.to('float64')][0].element_size()": {"2.6": 8, "3.3": 4},
}


@pytest.mark.real_device
@pytest.mark.parametrize("release", ["1.8", "2.6", "3.3"])
def test_eager_results_are_those_of_the_release(answer_as, release):
    answer_as(release)
    paddle.disable_static()
    expected = {text: values[release] for text, values in RECORDED.items() if release in values}
    names = {**globals(), "layers": fluid.layers}
    assert {text: np.asarray(eval(text, names)).tolist() for text in expected} == expected


@pytest.mark.release("3.3")
def test_an_integer_tensor_times_a_float_tensor_asks_for_a_release():
    with pytest.raises(TypeError, match=r"(?s)int64 and float32.*--as 2\.6"):
        paddle.to_tensor([1, 2]) * paddle.to_tensor([0.5, 0.5])


@pytest.mark.release("1.8", "3.3")
def test_a_fluid_program_computes_as_1_8():
    feed = {"n": np.array([-7, 7]), "loss": np.array([[1], [2]], "float32"), "weight": np.array([1, 0], "float32")}
    n, loss, weight = fluid.data("n", [2], "int64"), fluid.data("loss", [None, 1]), fluid.data("weight", [None])
    fetches = [n // 2, n % 2, n / 2, n[1:-1:-1], loss * weight, weight * 1e-9 == 0]
    found = [each.tolist() for each in fluid.Executor().run(feed=feed, fetch_list=fetches)]
    assert found == [[-3, 3], [-1, 1], [-3, 3], [7, -7], [[1], [0]], [True, True]]


def test_a_program_keeps_item_assignment_and_gives_a_new_variable_for_an_in_place_function(static_mode):
    y = paddle.static.data("x", [2]) * 2
    y[0] = 9.0
    with pytest.warns(UserWarning, match="scale_"):
        scaled = y.scale_(2.0)
    found = paddle.static.Executor().run(feed={"x": np.ones(2, "float32")}, fetch_list=[y, scaled])
    assert [each.tolist() for each in found] == [[9, 2], [18, 4]]
