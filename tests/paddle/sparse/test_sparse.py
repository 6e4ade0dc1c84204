import copy

import numpy as np
import pytest

import paddle
from paddle import sparse

LAYOUTS = {
    "coo": lambda a: paddle.to_tensor(a).to_sparse_coo(a.ndim),
    "csr": lambda a: paddle.to_tensor(a).to_sparse_csr(),
}


def thinned(*shape):
    return np.random.randn(*shape) * (np.random.rand(*shape) < 0.5)


@pytest.mark.parametrize("make", LAYOUTS.values(), ids=LAYOUTS)
def test_sparse_functions_give_what_numpy_gives_for_the_dense_form(make):
    a, b, c = thinned(2, 3, 4), thinned(2, 3, 4), thinned(2, 4, 5)
    x, y = make(a), make(b)
    for found, expected in (
        (sparse.sin(x) - y * 2, np.sin(a) - b * 2),
        (x * y, a * b),
        (sparse.matmul(x, paddle.to_tensor(c)), a @ c),
        (sparse.matmul(x, make(c)), a @ c),
        (sparse.masked_matmul(paddle.to_tensor(a @ c), paddle.to_tensor(c).mT, y), a @ c @ c.swapaxes(1, 2) * (b != 0)),
        (sparse.transpose(x, [0, 2, 1]), a.transpose(0, 2, 1)),
        (sparse.reshape(x, [-1, 6]), a.reshape(-1, 6)),
        (sparse.slice(x, [2], [1], [-1]), a[..., 1:-1]),
        (sparse.sum(x, -1, keepdim=True), a.sum(-1, keepdims=True)),
    ):
        np.testing.assert_allclose(found.to_dense(), expected, atol=1e-12)


def test_compressed_rows_keep_their_parts_and_pass_gradients():
    x = sparse.sparse_csr_tensor([0, 2, 2, 3], [0, 2, 1], [1.0, 1.0, 5.0], stop_gradient=False)

    sparse.mv(x, paddle.to_tensor([10.0, 20.0, 30.0])).sum().backward()

    assert (x.shape, x.crows().tolist(), x.grad.values().tolist()) == ([3, 3], [0, 2, 2, 3], [10, 30, 20])
    assert sparse.nn.functional.softmax(x).values().tolist() == [0.5, 0.5, 1]


def test_bad_sparse_input_is_refused():
    with pytest.raises(ValueError, match=r"need \[3, 2\]"):
        sparse.sparse_coo_tensor([[2], [1]], [1.0], [2, 2])
    with pytest.raises(TypeError, match="to_dense"):
        paddle.exp(sparse.sparse_coo_tensor([[0]], [1.0]))


def test_sparse_convolutions_agree_with_the_dense_one_at_their_sites():
    volume = paddle.to_tensor(thinned(2, 4, 5, 3, 1) * np.random.randn(2))
    weight, functional = paddle.randn([3, 3, 3, 2, 4], "float64"), sparse.nn.functional

    def dense(stride):
        return paddle.nn.functional.conv3d(
            volume, weight.transpose([4, 3, 0, 1, 2]), None, stride, 1, data_format="NDHWC"
        )

    x, occupied = volume.to_sparse_coo(4), (volume != 0).any(-1, True)
    np.testing.assert_allclose(functional.conv3d(x, weight, None, 2, 1).to_dense(), dense(2), atol=1e-12)
    np.testing.assert_allclose(functional.subm_conv3d(x, weight).to_dense(), dense(1) * occupied, atol=1e-12)


def test_copies_of_a_sparse_tensor_are_apart_from_it():
    x = paddle.to_tensor([[0.0, 2.0]]).to_sparse_coo(2)
    copies = [copy.deepcopy(x), paddle.ones([1, 2]).to_sparse_coo(2).copy_(x)]

    x.values().zero_()

    assert [(each.size, each.to_dense().tolist()) for each in copies] == [(2, [[0, 2]])] * 2


def test_a_sum_over_the_only_sparse_axis_keeps_it():
    x = paddle.to_tensor([[-2.0, 0.0], [1.0, 2.0]]).to_sparse_coo(1)

    assert [paddle.sparse.sum(x, axis).to_dense().tolist() for axis in (0, 1, None)] == [[[-1, 2]], [-2, 3], [1]]
