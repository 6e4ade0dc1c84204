"""The hot ops against NumPy. `run` also holds their shape rules and explicit gradients to the eager results."""

import itertools

import numpy as np
import pytest
from hypothesis import example, given, strategies as st

import paddle
import paddle.nn.functional as F


def normal(*shape):
    return np.random.RandomState(sum(shape)).randn(*shape).astype("float32")


def windows(x, size, stride, padding, fill=0.0):
    padded = np.pad(x, [(0, 0), (0, 0), padding[:2], padding[2:]], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]


def weighted(out):
    return out, paddle.sin(out)


PADDINGS = st.lists(st.integers(0, 2), min_size=4, max_size=4)


@given(
    side=st.integers(3, 6), size=st.integers(1, 3), stride=st.integers(1, 2), padding=PADDINGS, last=st.booleans(),
    channels=st.sampled_from([2, 64]),
)  # fmt: skip
@example(side=3, size=1, stride=2, padding=[0, 1, 0, 1], last=False, channels=2)
def test_convolution(run, side, size, stride, padding, last, channels):
    x, w, b = normal(2, channels, side, side), normal(channels, channels, size, size) / channels, normal(channels)
    order, layout = ((0, 2, 3, 1), "NHWC") if last else ((0, 1, 2, 3), "NCHW")

    result = run(
        lambda x, w, b: weighted(F.conv2d(x, w, b, stride, padding, data_format=layout) / 8),
        x=x.transpose(order), w=w, b=b, batched=["x"],
    )  # fmt: skip

    want = np.einsum("nchwij,ocij->nohw", windows(x, size, stride, padding), w) + b[:, None, None]
    np.testing.assert_allclose(result.outs[0] * 8, want.transpose(order), atol=1e-4)


@pytest.mark.parametrize(("padding", "width"), [([1, 1, 1, 1], 1), ([1, 2, 3, 1], 4)])
def test_a_strided_pointwise_convolution_with_padding(run, monkeypatch, padding, width):
    monkeypatch.setattr("paddlewheel.native.target.ENABLED", False)
    x, w = normal(2, 25, width, 33), normal(33, 33, 1, 1) / 33
    result = run(lambda x, w: weighted(F.conv2d(x, w, None, 2, padding, 2, data_format="NHWC") / 8), x=x, w=w)
    padded = np.pad(x, [(0, 0), padding[:2], padding[2:], (0, 0)])
    np.testing.assert_allclose(result.outs[0] * 8, padded[:, ::2, ::2] @ w[..., 0, 0].T, atol=1e-5)


@given(stride=st.integers(1, 3), padding=st.lists(st.integers(0, 1), min_size=4, max_size=4))
def test_transposed_convolution_is_the_gradient_of_convolution(run, stride, padding):
    x, w = normal(1, 2, 3, 3), normal(2, 1, 3, 3)

    result = run(lambda x, w: weighted(F.conv2d_transpose(x, w, None, stride, padding)), x=x, w=w)

    full = np.zeros((2 * stride + 3,) * 2)
    for channel, row, column in np.ndindex(2, 3, 3):
        full[row * stride :, column * stride :][:3, :3] += x[0, channel, row, column] * w[channel, 0]
    want = full[padding[0] : len(full) - padding[1], padding[2] : len(full) - padding[3]]
    np.testing.assert_allclose(result.outs[0][0, 0], want, atol=1e-5)


@given(stride=st.integers(1, 3), padding=PADDINGS, kind=st.sampled_from(["max", "exclusive", "inclusive"]))
def test_pooling(run, stride, padding, kind):
    x = normal(2, 8, 5, 6)

    def pool(x):
        if kind == "max":
            return weighted(F.max_pool2d(x, 3, stride, padding))
        return weighted(F.avg_pool2d(x, 3, stride, padding, exclusive=kind == "exclusive"))

    top, bottom, left, right = padding if kind == "inclusive" else [0] * 4
    counted = [top, min(top, bottom), left, min(left, right)]  # Paddle counts no more after the input than before.
    zeros = np.pad(x, [(0, 0), (0, 0), counted[:2], counted[2:]])
    patches = windows(zeros, 3, stride, np.subtract(padding, counted), np.nan)
    want = (np.nanmax if kind == "max" else np.nanmean)(patches, (-2, -1))
    np.testing.assert_allclose(run(pool, x=x, batched=["x"]).outs[0], want, atol=1e-6)


def test_a_pooling_window_may_overhang_a_small_image(run):
    x = normal(1, 1, 1, 4)
    result = run(lambda x: F.max_pool2d(x, 2, 2), x=x)
    np.testing.assert_array_equal(result.out.ravel(), x.reshape(2, 2).max(1))


SHAPES = [(3,), (3, 3), (2, 3, 3), (2, 1, 3, 3)]


@pytest.mark.parametrize(("left", "right"), list(itertools.product(SHAPES, SHAPES)))
@pytest.mark.parametrize("turned", [(False, False), (True, False), (False, True), (True, True)])
def test_matmul(run, left, right, turned):
    x, y = normal(*left), normal(*right) + 1

    result = run(lambda x, y: weighted(paddle.matmul(x, y, *turned)), x=x, y=y)

    a, b = (
        each.swapaxes(-1, -2) if turn and each.ndim > 1 else each for each, turn in zip((x, y), turned, strict=True)
    )
    np.testing.assert_allclose(result.outs[0], a @ b, atol=1e-5)


@pytest.mark.parametrize("turned", list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize("rows", [(256,), (4, 64), (1003,)])
def test_large_products_and_their_gradients(run, rows, turned):
    """On some processors, products of this size go to another library than small ones."""
    x, y = normal(*rows, 272) / 16, normal(272, 288) / 16
    flip_x, flip_y = (lambda a, flag=flag: np.swapaxes(a, -1, -2).copy() if flag else a for flag in turned)

    result = run(lambda x, y: paddle.sin(paddle.matmul(x, y, *turned)) / 16, x=flip_x(x), y=flip_y(y))

    slope = np.cos(x @ y) / 16
    np.testing.assert_allclose(result.out, np.sin(x @ y) / 16, atol=1e-5)
    np.testing.assert_allclose(result.grads["x"], flip_x(slope @ y.T), atol=1e-4)
    np.testing.assert_allclose(result.grads["y"], flip_y(x.reshape(-1, 272).T @ slope.reshape(-1, 288)), atol=1e-4)


@pytest.mark.parametrize("rows", [(256,), (4, 64)])
def test_a_large_dense_layer_can_be_changed_in_place_and_differentiated_twice(rows):
    x, w, b = normal(*rows, 272) / 16, normal(272, 288) / 16, normal(288)
    tensors = [paddle.to_tensor(each, stop_gradient=False) for each in (x, w, b)]

    out = F.linear(*tensors).scale_(2.0)
    x_grad, b_grad = paddle.grad(out.square().sum() / 8, tensors[::2], create_graph=True)
    (w_grad,) = paddle.grad(x_grad.sum(), tensors[1])

    x, plain = x.reshape(-1, 272), (x @ w + b).reshape(-1, 288)
    np.testing.assert_allclose(x_grad.numpy().reshape(x.shape), plain @ w.T, atol=1e-4)
    np.testing.assert_allclose(b_grad.numpy(), plain.sum(0), rtol=1e-4, atol=1e-3)
    np.testing.assert_allclose(w_grad.numpy(), np.outer(x.sum(0), w.sum(0)) + plain.sum(0), rtol=1e-4, atol=1e-3)


@given(shape=st.lists(st.integers(1, 4), min_size=2, max_size=4), data=st.data())
def test_reshape_copies_zeros_and_infers_the_rest(run, shape, data):
    copied = data.draw(st.integers(1, len(shape) - 1))
    x = normal(*shape)
    result = run(lambda x: paddle.reshape(x, [0] * copied + [-1]), x=x, batched=["x"])
    np.testing.assert_array_equal(result.out, x.reshape(*shape[:copied], -1))


def test_cross_entropy_ignores_marked_labels(run):
    logits, label = normal(3, 4), np.array([[1], [-100], [3]])

    result = run(lambda logits, label: F.softmax_with_cross_entropy(logits, label), logits=logits, label=label)

    want = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    np.testing.assert_allclose(result.out.ravel(), [-np.log(want[0, 1]), 0, -np.log(want[2, 3])], rtol=1e-5)
    want[[0, 2], [1, 3]] -= 1
    np.testing.assert_allclose(result.grads["logits"], want * [[1], [0], [1]], atol=1e-6)


def test_attention_has_a_second_derivative():
    layer, x = paddle.nn.MultiHeadAttention(4, 2), paddle.to_tensor(normal(1, 3, 4), stop_gradient=False)

    def slope(x):
        return paddle.grad(paddle.sin(layer(x)), x, create_graph=True)[0].sum()

    (curvature,) = paddle.grad(slope(x), x)
    assert float(curvature.sum()) == pytest.approx(float(slope(x + 0.01) - slope(x - 0.01)) / 0.02, rel=0.02)


def test_attention_has_the_plain_gradient_where_a_mask_hides_every_key():
    rng = np.random.default_rng(0)
    query, key, value = (paddle.to_tensor(rng.normal(size=(1, 3, 2, 4)), "float32", stop_gradient=False) for _ in "qkv")
    mask = paddle.full([1, 1, 3, 3], -1e9)
    paddle.nn.functional.scaled_dot_product_attention(query, key, value, mask).sum().backward()
    np.testing.assert_allclose(value.grad, np.ones(value.shape), rtol=1e-5)  # Three queries, with a third each.


@pytest.mark.parametrize("p", [0.001, 0.1, 0.5, 0.995, 1.0])
@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_dropout_drops_at_its_rate_in_each_of_the_places_that_share_a_draw(p, dtype):
    paddle.seed(5)
    out = paddle.nn.functional.dropout(paddle.ones([100_001, 4], dtype), p).astype("float64").numpy()
    np.testing.assert_allclose((out == 0).mean(0), p, atol=5 * np.sqrt(p * (1 - p) / len(out)))
    np.testing.assert_allclose(out[out != 0] * (1 - p), 1, rtol=1e-2)


def test_the_exponential_of_matrices_whose_leading_axes_are_transposed():
    logs = normal(3, 2, 4)
    x = paddle.to_tensor(logs[..., None] * np.eye(4, dtype=logs.dtype)).transpose([1, 0, 2, 3])
    want = np.exp(logs.transpose(1, 0, 2))[..., None] * np.eye(4)
    np.testing.assert_allclose(paddle.linalg.matrix_exp(x).numpy(), want, rtol=1e-4)
