import numpy as np
import pytest

import paddle

pytestmark = pytest.mark.usefixtures("instructions")


@pytest.mark.parametrize("rows", [1001, 3333])
@pytest.mark.parametrize("transposed", [False, True])
def test_derivatives_up_to_the_fourth_follow_the_formulas(transposed, rows):
    values = np.random.default_rng(0).standard_normal((rows, 21)).astype("float32")
    x = paddle.to_tensor(values, stop_gradient=False)
    t = np.tanh(values.astype("float64"))
    s = 1 - t * t

    found = x.t().tanh().t() if transposed else x.tanh()

    for wanted in (t, s, -2 * t * s, s * (6 * t * t - 2), s * t * (16 - 24 * t * t)):
        np.testing.assert_allclose(found.numpy(), wanted, rtol=0, atol=1e-5)
        (found,) = paddle.grad(found.sum(), x, create_graph=True)


def test_a_loss_of_second_derivatives_gives_the_gradients_of_float64():
    random = np.random.default_rng(1)
    arrays = [random.standard_normal(each) / 3 for each in ((3500, 2), (2, 20), (20, 20), (20, 1))]

    def gradients(dtype):
        x, *weights = (paddle.to_tensor(each, dtype, stop_gradient=False) for each in arrays)
        u = ((x @ weights[0]).tanh() @ weights[1]).tanh() @ weights[2]
        (slope,) = paddle.grad(u, x, create_graph=True)
        (bend,) = paddle.grad(slope[:, :1], x, create_graph=True)
        ((u * slope - bend) ** 2).mean().backward()
        return [each.grad.numpy() for each in weights]

    for got, wanted in zip(gradients("float32"), gradients("float64"), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-5 * np.abs(wanted).max())


def test_small_and_endless_values_keep_their_digits():
    values = np.resize(np.array([1e-30, -1e-6, 0.3, 50, np.inf, -np.inf, np.nan], "float32"), 20000)

    np.testing.assert_allclose(paddle.to_tensor(values).tanh().numpy(), np.tanh(values), rtol=5e-7)
