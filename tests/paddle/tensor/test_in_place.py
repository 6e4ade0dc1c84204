import numpy as np
import pytest

import paddle


@pytest.mark.filterwarnings("ignore:In static graph mode")
def test_in_place_functions_are_differentiated_like_the_plain_ones(run):
    def chain(x, w):
        return (x * 2).sin_().multiply_(w)

    x, w = np.array([0.3, 1.0]), np.array([2.0, -1.0])
    result = run(chain, x=x, w=w)

    np.testing.assert_allclose(result.grads["x"], 2 * np.cos(2 * x) * w)
    np.testing.assert_allclose(result.grads["w"], np.sin(2 * x))


@pytest.mark.release("2.6", "3.3")
def test_an_in_place_function_writes_through_a_view():
    x = paddle.zeros([2, 2])
    x[0].add_(paddle.ones([2])).scale_(3.0)
    assert x.tolist() == [[3, 3], [0, 0]]


def test_an_in_place_function_refuses_a_trained_leaf_and_a_new_shape():
    with pytest.raises(ValueError, match="no_grad"):
        paddle.to_tensor([1.0], stop_gradient=False).exp_()
    with pytest.raises(ValueError, match=r"from \[1\] to \[3\]"):
        paddle.ones([1]).add_(paddle.ones([3]))


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_a_retained_gradient_is_that_of_the_value_before_a_change_in_place(dtype):
    y = paddle.to_tensor([[1, 2], [3, 4]], dtype, stop_gradient=False) * 2
    y.retain_grads()

    y.fill_diagonal_(0).sum().backward()

    assert y.grad.tolist() == [[0, 1], [1, 0]]


def test_every_change_in_place_is_counted_even_if_it_changes_the_type_or_the_shape():
    x = paddle.ones([2, 2])

    assert [change().inplace_version for change in (x.exp_, lambda: x.cast_("int32"), x.cumsum_)] == [1, 2, 3]


@pytest.mark.parametrize("first_row", [lambda w: w[0], lambda w: w.unbind()[0], lambda w: (w * 1).unbind()[0]])
def test_any_view_that_needs_gradients_can_be_changed_in_place(first_row):
    weight = paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]], stop_gradient=False)
    row = first_row(weight)

    row[0] = 7
    row.scale_(3).sum().backward()

    assert (row.tolist(), weight.grad.tolist()) == ([21, 6], [[0, 3], [0, 0]])
