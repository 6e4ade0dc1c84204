import numpy as np
import pytest

import paddle
from paddle import static

# Each step subtracts 1 from a weight that starts at 0.
STEPS = 7
WEIGHTS = -np.arange(1.0, STEPS + 1)
DECAYS = 0.5 ** np.arange(STEPS)[::-1]
AVERAGES = {
    # Windows close after steps 3 and 6, so steps 4 to 7 count.
    "window": (lambda params: paddle.incubate.ModelAverage(1.0, params, 3, 3), WEIGHTS[3:].mean()),
    "moving": (lambda params: static.ExponentialMovingAverage(0.5, parameters=params), WEIGHTS @ DECAYS / DECAYS.sum()),
}


def new_weight():
    return paddle.create_parameter([1], "float32", default_initializer=paddle.nn.initializer.Constant(0))


@pytest.mark.parametrize("kind", AVERAGES)
def test_the_average_stands_in_eagerly(kind):
    weight = new_weight()
    optimizer, average = paddle.optimizer.SGD(1.0, [weight]), AVERAGES[kind][0]([weight])
    for _ in range(STEPS):
        weight.sum().backward()
        optimizer.step()
        (average.step if kind == "window" else average.update)()
        optimizer.clear_grad()
    with average.apply():
        assert weight.item() == pytest.approx(AVERAGES[kind][1])
    assert weight.item() == -STEPS


@pytest.mark.parametrize("kind", AVERAGES)
def test_the_average_stands_in_for_a_program(kind, static_mode):
    weight = new_weight()
    paddle.optimizer.SGD(1.0).minimize(weight.sum())
    average = AVERAGES[kind][0](None)
    if kind == "moving":
        average.update()
    executor = static.Executor()
    executor.run(static.default_startup_program())
    held = static.global_scope().var(weight.name).get_tensor()
    with average.apply(executor):
        assert float(held) == 0
    for _ in range(STEPS):
        executor.run()
    with average.apply(executor, need_restore=False):
        pass
    assert float(held) == pytest.approx(AVERAGES[kind][1])
    average.restore(executor)
    assert float(held) == -STEPS
