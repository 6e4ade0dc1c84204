"""When a program computes its gradients: after another update, or from values that it computes again."""

import numpy as np
import pytest

import paddle
from paddle import fluid, nn, static
from paddle.distributed import fleet

pytestmark = pytest.mark.usefixtures("static_mode")

X, FIRST, SECOND = np.random.RandomState(0).randn(3, 3, 3).astype("float32")


def weight(start):
    return paddle.create_parameter(start.shape, "float32", default_initializer=nn.initializer.Assign(start))


def after_one_run(*fetched):
    executor = static.Executor()
    executor.run(static.default_startup_program())
    return executor.run(feed={"x": X}, fetch_list=list(fetched))


@pytest.mark.parametrize(
    "product", [paddle.matmul, nn.functional.linear, lambda x, w: paddle.einsum("ij,jk->ik", x, w)]
)
def test_a_second_minimize_sees_the_new_weights_and_the_old_activations(product):
    generator, critic = weight(FIRST), weight(SECOND)
    score = product(product(static.data("x", [3, 3]), generator), critic).tanh().sum()
    paddle.optimizer.SGD(1.0).minimize(score, parameters=[critic])
    paddle.optimizer.SGD(1.0).minimize(-score, parameters=[generator])
    slope = 1 - np.tanh(X @ FIRST @ SECOND) ** 2
    updated = SECOND - (X @ FIRST).T @ slope
    expected = [FIRST + X.T @ slope @ updated.T, updated]
    np.testing.assert_allclose(after_one_run(generator, critic), expected, atol=1e-4)


def by_wrapper(kept):
    optimizer = fluid.optimizer.RecomputeOptimizer(paddle.optimizer.SGD(1.0))
    optimizer._set_checkpoints([kept])
    return optimizer


def by_strategy(kept):
    strategy = fleet.DistributedStrategy()
    strategy.recompute, strategy.recompute_configs = True, {"checkpoints": [kept.name]}
    return fleet.distributed_optimizer(paddle.optimizer.SGD(1.0), strategy)


@pytest.mark.parametrize("make", [by_wrapper, by_strategy])
def test_what_lies_before_a_checkpoint_is_computed_again_but_for_random_draws(make):
    first = weight(FIRST)
    dropped = nn.functional.dropout(paddle.matmul(static.data("x", [3, 3]), first).sin(), 0.5)
    kept = dropped * 3
    make(kept).minimize(kept.sum())
    types = [each.type for each in static.default_main_program().global_block().ops]
    assert (types.count("sin"), types.count("dropout")) == (2, 1)
    found, mask = after_one_run(first, dropped)
    np.testing.assert_allclose(found, FIRST - X.T @ (6 * (mask != 0) * np.cos(X @ FIRST)), atol=1e-4)


@pytest.mark.release(None)
@pytest.mark.parametrize("release, expected", [(None, [-1, 1]), ("3.3", [1, 1]), ("2.6", [1, 1])])
def test_optimizers_that_share_one_loss_get_its_derivative_unless_a_release_is_chosen(answer_as, release, expected):
    """[1, 1] is what Paddle 1.8.5, 2.6.2 and 3.3.1 give."""
    if release:
        answer_as(release)
    paddle.enable_static()
    constant = paddle.nn.initializer.Constant
    weights = [paddle.create_parameter([1], "float32", default_initializer=constant(each)) for each in (2.0, 3.0)]
    loss = (paddle.static.data("x", [1]) * weights[0] * weights[1]).sum()
    for weight in reversed(weights):
        paddle.optimizer.SGD(1.0).minimize(loss, parameters=[weight])
    executor = paddle.static.Executor()
    executor.run(paddle.static.default_startup_program())
    executor.run(feed={"x": np.ones(1, "float32")})
    assert [np.array(each.get_value()).item() for each in weights] == expected
