import numpy as np
import pytest

import paddle
from paddle.nn import functional as F
from paddlewheel.ops.math import summation

pytestmark = pytest.mark.usefixtures("instructions")
SHAPES = [
    ((20000, 2), 1),
    ((3, 700, 17), 2),
    ((2100, 16), 1),
    ((40, 1000), -1),
    ((2, 19, 31, 29), 1),
    ((2, 19, 31, 29), -3),
]


@pytest.fixture
def only_ours(monkeypatch):
    for name in ("softmax", "log_softmax"):
        monkeypatch.setattr(summation, name, lambda *_: pytest.fail("PyTorch's kernels ran"))


def with_axis_innermost(x, axis):
    leaf = paddle.to_tensor(np.moveaxis(x, axis, -1).copy(), stop_gradient=False)
    return paddle.moveaxis(leaf, -1, axis), lambda: np.moveaxis(leaf.grad.numpy(), -1, axis)


def shares_of(x, axis):
    grown = np.exp(x.astype("float64") - x.max(axis, keepdims=True))
    return grown / grown.sum(axis, keepdims=True)


def drawn(shape, axis):
    random = np.random.default_rng(0)
    x = 3 * random.standard_normal(shape).astype("float32")
    return random, x, random.integers(0, shape[axis], x.sum(axis, keepdims=True).shape)


@pytest.mark.parametrize(("shape", "axis"), [each for each in SHAPES if each[0][-1] != 1000])
def test_softmax_and_its_gradient_follow_the_formula(only_ours, shape, axis):
    random, x, _ = drawn(shape, axis)
    weights, shares = random.standard_normal(shape).astype("float32"), shares_of(x, axis)
    given, gradient = with_axis_innermost(x, axis)

    out = F.softmax(given, axis)
    out.backward(paddle.to_tensor(weights))

    np.testing.assert_allclose(out.numpy(), shares, rtol=1e-5)
    np.testing.assert_allclose(gradient(), shares * (weights - (weights * shares).sum(axis, keepdims=True)), atol=1e-6)


def test_no_share_is_zero_and_nan_stays_in_its_row(only_ours):
    x = np.zeros((3000, 2), "float32")
    x[0, 0], x[1, 0], x[2, 1] = -200, -np.inf, np.nan

    out = F.softmax(paddle.to_tensor(x)).numpy()

    np.testing.assert_allclose(out[:4], [[np.exp(-64), 1]] * 2 + [[np.nan] * 2, [0.5] * 2], rtol=1e-5)


@pytest.mark.parametrize("reduction", ["none", "mean"])
@pytest.mark.parametrize(("shape", "axis"), SHAPES)
def test_cross_entropy_and_its_gradient_follow_the_formula(only_ours, shape, axis, reduction):
    random, x, label = drawn(shape, axis)
    np.moveaxis(x, axis, -1)[..., 0].flat[:5] = -150  # Far below the least share of a softmax.
    label.flat[:3] = 0
    counted = random.random(label.shape) < 0.8
    counted.flat[:3] = True
    shares, chosen = shares_of(x, axis), np.zeros(shape)
    np.put_along_axis(chosen, label, 1, axis)
    losses = -np.log(np.take_along_axis(shares, label, axis)) * counted
    given, gradient = with_axis_innermost(x, axis)

    label = paddle.to_tensor(np.where(counted, label, 255 + shape[axis]))
    loss = F.cross_entropy(given, label, ignore_index=255 + shape[axis], reduction=reduction, axis=axis)
    loss.backward()

    count = counted.sum() if reduction == "mean" else 1
    np.testing.assert_allclose(loss.numpy(), losses if reduction == "none" else losses.sum() / count, 1e-5, 1e-6)
    np.testing.assert_allclose(gradient() * count, (shares - chosen) * counted, atol=1e-6)


def test_cross_entropy_of_images_in_rows_follows_the_formula():
    _, x, label = drawn((2, 5, 3, 4), 1)

    loss = F.cross_entropy(paddle.to_tensor(x), paddle.to_tensor(label), ignore_index=2, reduction="none", axis=1)

    wanted = -np.log(np.take_along_axis(shares_of(x, 1), label, 1)) * (label != 2)
    np.testing.assert_allclose(loss.numpy(), wanted, 1e-5, 1e-6)


def test_cross_entropy_has_a_second_derivative(only_ours):
    random, x, label = drawn((9000, 4), 1)
    weights, shares = random.standard_normal(x.shape).astype("float32"), shares_of(x, 1)
    given = paddle.to_tensor(x, stop_gradient=False)

    loss = F.cross_entropy(given, paddle.to_tensor(label), reduction="none")
    (first,) = paddle.grad(loss, given, create_graph=True)
    (second,) = paddle.grad(first, given, paddle.to_tensor(weights))

    np.testing.assert_allclose(second.numpy(), shares * (weights - (weights * shares).sum(1)[:, None]), atol=1e-6)


@pytest.mark.parametrize("wrong", [-1, 4])
@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_a_label_that_is_no_class_is_refused(wrong, reduction):
    _, x, label = drawn((9000, 4), 1)
    label[77] = wrong

    with pytest.raises(IndexError, match=f"{wrong} is out of bounds"):
        F.cross_entropy(paddle.to_tensor(x), paddle.to_tensor(label), reduction=reduction)
