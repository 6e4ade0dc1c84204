"""What a 1.x script computes before its first `data` call belongs to its program."""

import numpy as np
import pytest

import paddle
from paddle import fluid


@pytest.mark.parametrize(
    ("compute", "formula"),
    [
        (lambda step: 1.0 / step, lambda n: 1 / n),
        (lambda step: -step * step + 2, lambda n: 2 - n * n),
        (lambda step: paddle.exp(step) ** 0.5, lambda n: np.exp(n / 2)),
        (lambda step: step.astype("float64"), lambda n: n),
        (lambda step: step[0:1], lambda n: n),
        (lambda step: step.reshape([1, 1]).sum(0), lambda n: n),
        (lambda step: fluid.layers.cast(step > 1.5, "float32"), lambda n: n > 1),
    ],
)
def test_operators_and_methods_follow_the_state_of_each_run(compute, formula):
    step = fluid.layers.create_global_var([1], 0.0, "float32", persistable=True)
    fluid.layers.increment(step)
    value = compute(step)
    out = fluid.data("x", [1]) * fluid.layers.cast(value, "float32")
    executor = fluid.Executor()
    executor.run(fluid.default_startup_program())
    found = [executor.run(feed={"x": np.ones(1, "float32")}, fetch_list=[out])[0].item() for _ in range(3)]
    np.testing.assert_allclose(found, [formula(n) for n in (1, 2, 3)], rtol=1e-6)


def test_a_result_of_too_many_calls_is_refused_and_not_frozen():
    noise = fluid.layers.uniform_random([1])
    for _ in range(300):
        fluid.layers.zeros([1], "float32")
    with pytest.raises(ValueError, match=r"--as 1\.8"):
        fluid.data("x", [1]) * noise


def test_what_is_computed_from_such_a_result_is_refused_too():
    noise = fluid.layers.uniform_random([1])
    for _ in range(300):
        fluid.layers.zeros([1], "float32")
    scaled = noise * 2 + 1
    with pytest.raises(ValueError, match=r"--as 1\.8"):
        fluid.data("x", [1]) * scaled
