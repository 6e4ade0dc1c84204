import numpy as np
import pytest

import paddle
from paddle.nn import functional as F

pytestmark = pytest.mark.usefixtures("instructions")


def weights(size, out, corners):
    places = np.linspace(0, size - 1, out) if corners else (np.arange(out) + 0.5) * size / out - 0.5
    return np.maximum(1 - np.abs(places.clip(0, size - 1)[:, None] - np.arange(size)), 0)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("corners", [False, True])
def test_the_gradient_of_bilinear_resizing_is_its_transpose(layout, corners):
    random = np.random.default_rng(0)
    order = (0, 1, 2, 3) if layout == "NCHW" else (0, 2, 3, 1)
    for sizes, create_graph in [((1, 1), False), ((6, 7), False), ((50, 9), False), ((33, 70), False), ((6, 7), True)]:
        x = paddle.to_tensor(np.zeros((2, 19, *sizes), "float32").transpose(order), stop_gradient=False)
        grad = random.standard_normal((2, 19, 33, 21)).astype("float32")
        out = F.interpolate(x, [33, 21], mode="bilinear", align_corners=corners, data_format=layout)
        (found,) = paddle.grad(out, x, paddle.to_tensor(grad.transpose(order)), create_graph=create_graph)
        wanted = weights(sizes[0], 33, corners).T @ grad @ weights(sizes[1], 21, corners)
        np.testing.assert_allclose(found.numpy(), wanted.transpose(order), rtol=0, atol=1e-5 * np.abs(wanted).max())
