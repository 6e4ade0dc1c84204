import numpy as np
import pytest

import paddle
from paddle.nn import functional as F

pytestmark = pytest.mark.usefixtures("instructions")


def reference(x, grad, kernel, strides, pads):
    """For images with the channels last. NumPy's `argmax` takes the first of equal values, and NaN before all."""
    out, x_grad = np.zeros(grad.shape, "float32"), np.zeros(x.shape)
    image, channel = np.indices((x.shape[0], x.shape[3]))
    for i, j in np.ndindex(grad.shape[1:3]):
        top, left = i * strides[0] - pads[0], j * strides[1] - pads[1]
        window = x[:, max(top, 0) : top + kernel[0], max(left, 0) : left + kernel[1]]
        row, column = np.divmod(window.reshape(len(x), -1, x.shape[3]).argmax(1), window.shape[2])
        out[:, i, j] = window.max((1, 2))
        x_grad[image, row + max(top, 0), column + max(left, 0), channel] += grad[:, i, j]
    return out, x_grad


@pytest.mark.parametrize("create_graph", [False, True])
def test_each_gradient_goes_to_the_first_largest_value(create_graph, monkeypatch):
    monkeypatch.setattr("torch.max_pool2d", None)
    monkeypatch.setattr("paddlewheel.ops.nn.pool._MAX", None)
    random = np.random.default_rng(0)
    for channels in (2, 6, 16, 20, 41) * 3:
        kernel = random.integers(1, 6, 2)
        window = [each.tolist() for each in (kernel, random.integers(1, 4, 2), random.integers(0, kernel // 2 + 1))]
        x = random.integers(-3, 3, (2, *random.integers(5, 14, 2), channels)).astype("float32")
        x[0, 2, 3, 1], x[1, :4, :4, 0] = np.nan, -np.inf
        images = paddle.to_tensor(x, stop_gradient=False)
        out = F.max_pool2d(images, *window, data_format="NHWC")
        grad = random.integers(1, 9, out.shape).astype("float32")
        found = paddle.grad(out, images, paddle.to_tensor(grad), create_graph=create_graph)
        for got, wanted in zip((out, *found), reference(x, grad, *window), strict=True):
            np.testing.assert_array_equal(got.numpy(), wanted)


def test_a_program_gives_the_same(run):
    x = np.random.default_rng(1).integers(-3, 3, (2, 9, 8, 20)).astype("float32")
    result = run(lambda x: F.max_pool2d(x, 3, 2, 1, data_format="NHWC"), x=x, saved=False)
    out, x_grad = reference(x, np.ones(result.out.shape), (3, 3), (2, 2), (1, 1))
    np.testing.assert_array_equal(result.out, out)
    np.testing.assert_array_equal(result.grads["x"], x_grad)
