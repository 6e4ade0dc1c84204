import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.nn import initializer as init


def drawn(initializer, shape):
    return paddle.create_parameter(shape, "float32", default_initializer=initializer).numpy()


@pytest.mark.parametrize(
    ("initializer", "variance"),
    [
        (init.Normal(0, 3), 9),
        (init.Uniform(-3, 3), 3),
        (init.TruncatedNormal(0, 2, -4, 4), 4 * 0.7737),
        (init.XavierNormal(), 2 / (270 + 540)),
        (init.XavierUniform(gain=2), 8 / (270 + 540)),
        (init.KaimingNormal(), 2 / 270),
        (init.KaimingUniform(mode="fan_out"), 2 / 540),
        (init.KaimingNormal(negative_slope=1, nonlinearity="leaky_relu"), 1 / 270),
    ],
)
def test_the_variance_follows_the_formula(initializer, variance):
    assert drawn(initializer, [60, 30, 3, 3]).var() == pytest.approx(variance, rel=0.04)


def test_a_truncated_normal_ends_at_two_in_paddle_3_and_at_two_deviations_before(running_as):
    for initializer, low, high in [
        (init.TruncatedNormal(1, 5), -2, 2) if running_as == "3.3" else (init.TruncatedNormal(1, 0.5), 0, 2),
        (paddle.fluid.initializer.TruncatedNormal(10, 0.5), 9, 11),
    ]:
        values = drawn(initializer, [5000])
        assert low <= values.min() < low + 0.05 and high - 0.05 < values.max() <= high


@pytest.mark.parametrize("shape", [[3, 8], [8, 3]])
def test_an_orthogonal_matrix_has_equal_singular_values(shape):
    np.testing.assert_allclose(np.linalg.svd(drawn(init.Orthogonal(2.0), shape))[1], 2, rtol=1e-5)


def test_dirac_makes_a_convolution_the_identity():
    x = paddle.randn([1, 4, 5, 5])
    layer = nn.Conv2D(4, 4, 3, padding=1, groups=2, weight_attr=init.Dirac(2))
    np.testing.assert_allclose(layer(x).numpy(), x.numpy(), atol=1e-6)


def test_a_lazy_parameter_is_filled_on_first_use():
    with paddle.LazyGuard():
        huge, layer = nn.Linear(10**6, 10**6), nn.Linear(2, 1, init.Constant(3.0))
    assert huge.weight.shape == [10**6, 10**6] and not layer.weight._is_initialized()
    layer(paddle.ones([1, 2])).backward()
    assert (layer.weight.tolist(), layer.weight.grad.tolist()) == ([[3], [3]], [[1], [1]])


def test_a_normalized_weight_starts_at_its_initial_value(static_mode):
    start = np.array([[3, 0], [4, 2]], "float32")
    weight = paddle.create_parameter([2, 2], "float32", attr=paddle.WeightNormParamAttr(1, "w", init.Assign(start)))
    executor = paddle.static.Executor()
    executor.run(paddle.static.default_startup_program())
    value, lengths = executor.run(fetch_list=[weight, "w_g"])
    np.testing.assert_allclose(value, start, rtol=1e-6)
    np.testing.assert_allclose(lengths, [[5, 2]])


def test_the_function_forms_fill_a_tensor_that_exists():
    weight = nn.Linear(200, 50).weight
    assert nn.init.kaiming_normal_(weight).numpy().var() == pytest.approx(2 / 200, rel=0.05)
    nn.init.eye_(weight)
    np.testing.assert_array_equal(weight.numpy(), np.eye(200, 50))


def test_eager_parameters_each_restart_from_the_seed_of_the_default_program():
    assert nn.Linear(2, 2).weight.tolist() != nn.Linear(2, 2).weight.tolist()
    paddle.static.default_main_program().random_seed = 5
    assert nn.Linear(2, 2).weight.tolist() == nn.Linear(2, 2).weight.tolist()


def test_an_initializer_can_stand_for_the_settings_of_a_parameter():
    assert paddle.create_parameter([1], "float32", attr=paddle.nn.initializer.Assign([0.5])).item() == 0.5
