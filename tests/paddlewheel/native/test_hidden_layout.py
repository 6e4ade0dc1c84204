"""An eager convolution's result lies channels-last, which no script may be able to tell."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import paddle
from paddle.nn import functional as F

SHAPE = (2, 8, 5, 7)
VALUES = np.arange(np.prod(SHAPE), dtype="float32").reshape(SHAPE)
STRIDES = [280, 35, 7, 1]


@pytest.fixture
def image(instructions, answer_as):
    answer_as("3.3")

    def image(stop_gradient=True):
        out = F.conv2d(paddle.to_tensor(VALUES, stop_gradient=stop_gradient), paddle.eye(8).reshape([8, 8, 1, 1]))
        assert out._image is not None
        return out

    return image


def test_it_stays_so_through_a_network(image):
    x = image(stop_gradient=False)
    y = F.hardswish(paddle.nn.BatchNorm2D(8)(x)) * 2 + x
    y = y * F.sigmoid(F.adaptive_avg_pool2d(y, 1))
    y = paddle.concat([F.interpolate(F.max_pool2d(y, 3, 1, 1), scale_factor=2)] * 2, 1)
    assert (y.shape, y.ndim, y.size, y.dtype, y.stop_gradient) == ([2, 16, 10, 14], 4, 4480, paddle.float32, False)
    assert x._image is not None
    assert y._image is not None


def test_its_layout_reads_as_rows(image):
    assert image().is_contiguous()
    assert image().strides == STRIDES
    assert image().numpy().flags.c_contiguous
    assert np.from_dlpack(image()).flags.c_contiguous
    np.testing.assert_array_equal(image().as_strided([9], [2]).numpy(), VALUES.ravel()[:18:2])
    for twin in (copy.deepcopy(image()), pickle.loads(pickle.dumps(image()))):
        assert twin.strides == STRIDES
        np.testing.assert_array_equal(twin.numpy(), VALUES)


@pytest.mark.parametrize(
    "view", [lambda x: x.reshape([-1]), lambda x: x.view([2, -1]), lambda x: x.flatten(1), lambda x: x.detach()]
)
def test_a_write_through_a_view_reaches_it_and_later_ops(image, view):
    x = image()
    before = x + 1
    view(x).scale_(2)
    np.testing.assert_array_equal((x + 1).numpy(), 2 * VALUES + 1)
    np.testing.assert_array_equal(before.numpy(), VALUES + 1)


def test_it_keeps_its_place_among_the_gradients_when_it_moves(image):
    x, seen = image(stop_gradient=False), []
    loss = (x * x).sum()
    loss += x.reshape([-1]).sum()
    x.register_hook(lambda grad: seen.append(grad.strides))
    np.testing.assert_array_equal(paddle.grad(loss, x)[0].numpy(), 2 * VALUES + 1)
    assert seen == [STRIDES]


def test_a_write_after_it_was_used_is_still_noticed(image):
    x = image(stop_gradient=False)
    loss = (x * x).sum()
    x.scale_(2)
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()


def test_a_python_gradient_gets_rows(image):
    class Identity(paddle.autograd.PyLayer):
        @staticmethod
        def forward(context, x):
            return x * 1

        @staticmethod
        def backward(context, grad):
            seen.append(grad.strides)
            return grad

    seen = []
    F.conv2d(Identity.apply(image(stop_gradient=False)), paddle.ones([8, 8, 3, 3])).sum().backward()
    assert seen == [STRIDES]


def test_random_draws_do_not_depend_on_it(image):
    found = []
    for x in (image(), paddle.to_tensor(VALUES)):
        paddle.seed(1)
        found.append(paddle.bernoulli(x / VALUES.size).numpy())
    np.testing.assert_array_equal(*found)


def test_one_thread_may_move_it_while_another_computes(image):
    with ThreadPoolExecutor(2) as pool:
        for _ in range(50):
            x = image()
            for each in [pool.submit(lambda x: (x * 1).numpy(), x), pool.submit(x.numpy)]:
                np.testing.assert_array_equal(each.result(), VALUES)
