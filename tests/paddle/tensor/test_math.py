import numpy as np
import pytest

import paddle
from paddle import fluid


@pytest.mark.parametrize(
    "divide", [paddle.floor_divide, paddle.remainder, lambda x, y: x // 0, paddle.fluid.layers.elementwise_div]
)
def test_integer_division_by_zero_is_a_clear_error(divide):
    with pytest.raises(ValueError, match="Integer division by zero"):
        divide(paddle.to_tensor([1, 2]), paddle.to_tensor([1, 0]))


def test_the_gradient_of_a_product_is_right_at_a_zero(run):
    assert run(lambda x: x.prod(), x=[4.0, 0.0, -2.5]).grads["x"].tolist() == [0, -10, 0]


def test_fluid_gives_ties_the_gradients_of_its_own_generation():
    x = paddle.to_tensor([2.0, 2.0, 1.0], stop_gradient=False)
    layers = fluid.layers
    ends = layers.reduce_max(x), layers.clip(x, 1.0, 3.0), layers.elementwise_max(x, paddle.ones([3]))
    assert [paddle.grad(each, x)[0].tolist() for each in ends] == [[1, 1, 0]] * 3


def test_arguments_take_their_aliases_but_not_both_names():
    x, out = paddle.to_tensor([[1.0, 5.0]]), paddle.empty([0])

    assert paddle.argmax(input=x, dim=1).tolist() == [1]
    assert paddle.std(x, dim=1, unbiased=False, out=out) is out
    assert out.tolist() == [2]
    with pytest.raises(ValueError, match="both 'axis' and its alias 'dim'"):
        x.sum(axis=0, dim=1)


@pytest.mark.parametrize("axes", [1, [[0, 2], [1, 0]], [[], []]])
def test_tensordot_is_numpys(run, axes):
    x, y = np.random.randn(2, 3, 4), np.random.randn(4, 2)
    np.testing.assert_allclose(run(lambda x, y: paddle.tensordot(x, y, axes), x=x, y=y).out, np.tensordot(x, y, axes))


def test_a_number_on_an_edge_of_a_histogram_counts_in_the_bin_above(run):
    counts = run(lambda x: paddle.histogram(x, 100), x=np.array([-7, -1, 5])).out

    assert np.flatnonzero(counts).tolist() == [0, 50, 99]


def test_the_median_of_nothing_but_nan_sends_no_gradient(run):
    result = run(lambda x: paddle.nanmedian(x, 1), x=np.array([[np.nan, np.nan], [1, np.nan]]))

    assert result.grads["x"].tolist() == [[0, 0], [1, 0]]


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft", "hfft", "ihfft"])
def test_an_empty_batch_has_an_empty_spectrum(name):
    assert getattr(paddle.fft, name)(paddle.zeros([0, 4])).shape == list(getattr(np.fft, name)(np.zeros((0, 4))).shape)
