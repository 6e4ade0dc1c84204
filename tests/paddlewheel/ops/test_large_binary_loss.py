import numpy as np
import pytest

import paddle
from paddle.nn import functional as F


def drawn():
    random = np.random.default_rng(0)
    x, label = random.random(10000, "float32"), random.uniform(-0.5, 1.5, 10000).astype("float32")
    x[:6], label[:6] = [0, 0, 1, 1, 1e-9, 1e-30], [0, 1, 0, 1, 0, 1]
    return x, label


def test_the_loss_and_its_gradient_follow_the_formula():
    values, label = drawn()
    x, wide = paddle.to_tensor(values, stop_gradient=False), values.astype("float64")

    loss = F.binary_cross_entropy(x, paddle.to_tensor(label), reduction="none")
    loss.backward()

    with np.errstate(divide="ignore"):
        wanted = -label * np.log(wide).clip(-100) - (1 - label) * np.log1p(-wide).clip(-100)
    np.testing.assert_allclose(loss.numpy()[:6], wanted[:6], 1e-6)
    np.testing.assert_allclose(loss.numpy(), wanted, 1e-6, 1e-6)
    np.testing.assert_allclose(x.grad.numpy(), (wide - label) / (wide * (1 - wide)).clip(1e-12), 1e-6)


@pytest.mark.parametrize("wrong", [-0.1, 1.1, np.nan])
def test_a_value_that_is_no_probability_is_refused(wrong):
    values, label = drawn()
    values[9000] = wrong

    with pytest.raises(ValueError, match="between 0 and 1"):
        F.binary_cross_entropy(paddle.to_tensor(values), paddle.to_tensor(label))
