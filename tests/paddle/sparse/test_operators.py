import numpy as np

import paddle
from paddle import sparse

X, Y = np.float32([[0, 2], [4, 0]]), np.float32([[0, 8], [2, 0]])


def coo(array):
    return paddle.to_tensor(array).to_sparse_coo(2)


def test_operators_work_on_the_stored_elements():
    assert (coo(X) + coo(Y)).to_dense().tolist() == (X + Y).tolist()
    assert (coo(X) / 2).to_dense().tolist() == (X / 2).tolist()
    assert coo(X).astype("float64").values().dtype == paddle.float64


def test_a_product_is_added_to_a_dense_matrix():
    out = sparse.addmm(paddle.to_tensor(Y), coo(X), paddle.to_tensor(Y), beta=2.0, alpha=3.0)
    assert out.tolist() == (2 * Y + 3 * X @ Y).tolist()
