"""Members of sparse tensors, and the layers on them, against recordings of Paddle 3.3.1."""

import copy

from recording import Cases, wave

import paddle
from paddle import sparse

cases = Cases(__file__, "3.3")


def coo(x, axes=2):
    return paddle.nn.functional.relu(x).detach().to_sparse_coo(axes)


def described(x):
    return (
        x.shape,
        x.ndim,
        str(x.dtype),
        str(x.place),
        x.nnz(),
        x.is_dense(),
        x.is_sparse(),
        x.is_sparse_coo(),
        x.is_sparse_csr(),
    )


cases.add(
    members=lambda x: [
        described(coo(x)),
        described(coo(x).to_sparse_csr()),
        coo(x).sparse_dim(),
        coo(x, 1).dense_dim(),
        coo(x).size,
    ],
    copies=lambda x: [
        each.to_dense() for each in (sparse.cast(coo(x), None, "float64"), coo(x).to_sparse_csr().to_sparse_coo(2))
    ],
    operators=lambda x, y: [
        each.to_dense()
        for each in (sparse.add(coo(x), coo(y)), sparse.subtract(coo(x), coo(y)), sparse.multiply(coo(x), coo(y)))
    ],
    same_shape=lambda x, v: [sparse.is_same_shape(coo(x), x), sparse.is_same_shape(coo(x), v)],
    mask_as=lambda x, y: sparse.mask_as(y.detach(), coo(x)).to_dense(),
    pooling=lambda volume: sparse.nn.MaxPool3D(2)(coo(volume, 4)).to_dense(),
    activations=lambda x: [
        each(coo(x * 9)).to_dense() for each in (sparse.nn.ReLU(), sparse.nn.ReLU6(), sparse.nn.LeakyReLU(0.1))
    ],
    softmax=lambda x: sparse.nn.Softmax()(coo(x).to_sparse_csr()).to_dense(),
    products=lambda x: [sparse.reshape(coo(x), [2, 6]).to_dense(), sparse.transpose(coo(x), [1, 0]).to_dense()],
    elementwise=lambda x: [
        each.to_dense()
        for each in (
            sparse.pow(coo(x), 2),
            sparse.cast(coo(x), "int32", "float64"),
            sparse.isnan(coo(x)),
            sparse.neg(coo(x)),
        )
    ],
    coalesced=lambda: (lambda x: [x.is_coalesced(), x.coalesce().values(), x.coalesce().indices()])(
        sparse.sparse_coo_tensor([[1, 0, 1]], [1.0, 2.0, 3.0])
    ),
    text=lambda ints: str(ints.to_sparse_coo(2)).split(),
    deep_copy=lambda x: copy.deepcopy(coo(x)).to_dense(),
)


@cases()
def gradient(x):
    held = coo(x)
    held.stop_gradient = False
    sparse.square(held).backward()
    return held.grad.to_dense().numpy()


def weighted(layer):
    for each in layer.parameters():
        if each.trainable:
            each.set_value(wave(*each.shape))
    return layer


cases.add(
    columns=lambda x: [coo(x).to_sparse_csr().cols(), sparse.coalesce(coo(x)).values()],
    quotient=lambda p, x: sparse.divide(coo(p), coo(x.abs())).to_dense(),
    batch_norm=lambda volume: weighted(sparse.nn.BatchNorm(4))(coo(volume, 4)).to_dense().numpy(),
    convolution=lambda volume: weighted(sparse.nn.Conv3D(4, 1, 2))(coo(volume, 4)).to_dense().numpy(),
    submanifold=lambda volume: weighted(sparse.nn.SubmConv3D(4, 1, 3, padding=1))(coo(volume, 4)).to_dense().numpy(),
)


test_as_recorded = cases.test()
