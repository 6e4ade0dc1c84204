import itertools

import numpy as np
import pytest

import paddle
from paddle.nn import functional as F
from paddlewheel.ops.nn import conv

pytestmark = pytest.mark.usefixtures("instructions")


@pytest.fixture
def only_ours(monkeypatch):
    monkeypatch.setattr(conv, "_by_pytorch", lambda *_: pytest.fail("PyTorch's kernels ran"))


def reference(x, weight, grad, strides, dilations, pads, groups):
    """The result, and the gradients of the input and the filter, tap by tap in float64."""
    (top, bottom), (left, right) = pads
    padded = np.pad(x.astype("float64"), [(0, 0), (0, 0), (top, bottom), (left, right)])
    out, padded_grad, weight_grad = np.zeros(grad.shape), np.zeros(padded.shape), np.zeros(weight.shape)
    grad, weight = grad.astype("float64"), weight.astype("float64")
    for i, j in np.ndindex(weight.shape[2:]):
        ends = zip((i * dilations[0], j * dilations[1]), grad.shape[2:], strides, strict=True)
        window = (..., *(slice(start, start + (size - 1) * step + 1, step) for start, size, step in ends))
        if groups > 1:
            out += padded[window] * weight[:, 0, i, j, None, None]
            padded_grad[window] += grad * weight[:, 0, i, j, None, None]
            weight_grad[:, 0, i, j] = (grad * padded[window]).sum((0, 2, 3))
        else:
            out += np.moveaxis(np.tensordot(weight[..., i, j], padded[window], (1, 1)), 0, 1)
            padded_grad[window] += np.moveaxis(np.tensordot(weight[..., i, j], grad, (0, 1)), 0, 1)
            weight_grad[..., i, j] = np.tensordot(grad, padded[window], ((0, 2, 3), (0, 2, 3)))
    return out, padded_grad[..., top : top + x.shape[2], left : left + x.shape[3]], weight_grad


def assert_close(got, wanted, tolerance=1e-5):
    np.testing.assert_allclose(got.numpy(), wanted, rtol=0, atol=tolerance * np.abs(wanted).max())


def check(random, shape, outputs, kernel, strides=(1, 1), dilations=(1, 1), pads=((0, 0), (0, 0)), groups=1):
    sizes = [(shape[2 + i] + sum(pads[i]) - (kernel[i] - 1) * dilations[i] - 1) // strides[i] + 1 for i in (0, 1)]
    shapes = shape, (outputs, shape[1] // groups, *kernel), (outputs,), (shape[0], outputs, *sizes)
    arrays = [random.standard_normal(each).astype("float32") for each in shapes]
    x, weight, bias, grad = (paddle.to_tensor(each, stop_gradient=False) for each in arrays)
    out, x_grad, weight_grad = reference(arrays[0], arrays[1], arrays[3], strides, dilations, pads, groups)
    window = {"stride": strides, "dilation": dilations, "padding": [*pads[0], *pads[1]], "groups": groups}

    result = F.conv2d(x, weight, bias, **window)
    found = paddle.grad(result, [x, weight, bias], grad)
    wanted = out + arrays[2][:, None, None], x_grad, weight_grad, arrays[3].sum((0, 2, 3), "float64")
    for pair in zip((result, *found), wanted, strict=True):
        assert_close(*pair)

    # The transposed convolution goes the other way with the same filter.
    shift = paddle.to_tensor(random.standard_normal(shape[1]).astype("float32"))
    result = F.conv2d_transpose(grad, weight, shift, output_size=shape[2:], **window)
    found = paddle.grad(result, [grad, weight], x)
    for pair in zip((result, *found), (x_grad + shift.numpy()[:, None, None], out, weight_grad), strict=True):
        assert_close(*pair)


def random_window(random, kernel, strides, dilations):
    pads = tuple(tuple(random.integers(0, each + 1, 2).tolist()) for each in kernel)
    least = [max((kernel[i] - 1) * dilations[i] + 1 - sum(pads[i]), 1) for i in (0, 1)]
    sizes = [each + int(random.integers(0, random.choice([2, 8, 30]))) for each in least]
    return sizes, {"kernel": kernel, "strides": strides, "dilations": dilations, "pads": pads}


@pytest.mark.usefixtures("only_ours")
def test_dense_layers_with_any_window_equal_the_formula(monkeypatch):
    monkeypatch.setattr(conv.native_conv, "_LEAST_PRODUCTS", 0)
    random = np.random.default_rng(0)
    for _ in range(60):
        kernel, strides, dilations = (tuple(random.integers(1, top, 2).tolist()) for top in (5, 4, 3))
        sizes, window = random_window(random, kernel, strides, dilations)
        channels, outputs = random.choice([1, 3, 8, 17, 40, 70], 2).tolist()
        check(random, (int(random.integers(1, 4)), channels, *sizes), outputs, **window)


@pytest.mark.usefixtures("only_ours")
def test_depthwise_layers_equal_the_formula(monkeypatch):
    monkeypatch.setattr(conv.native_conv, "_LEAST_PRODUCTS", 0)
    random = np.random.default_rng(1)
    for (size, stride, dilation), channels in itertools.product(
        [(1, 1, 1), (1, 2, 1), (3, 1, 1), (3, 2, 1), (5, 1, 1), (5, 2, 1), (2, 1, 2)], (2, 16, 43, 200)
    ):
        kernel, strides = (int(random.choice([size, 3])), size), (int(random.integers(1, 3)), stride)
        sizes, window = random_window(random, kernel, strides, (dilation, dilation))
        check(random, (2, channels, *sizes), channels, groups=channels, **window)


@pytest.mark.usefixtures("only_ours")
@pytest.mark.parametrize(
    ("shape", "outputs", "kernel", "stride"),
    [
        ((2, 40, 19, 22), 36, 3, 1),  # Winograd's way.
        ((5, 70, 18, 13), 100, 3, 1),
        ((19, 6, 14, 14), 40, 5, 1),  # The gradient of the input comes in patches.
        ((3, 200, 1, 1), 150, 3, 1),  # One tap meets the image.
        ((2, 130, 5, 5), 530, 1, 1),
        ((2, 24, 7, 60), 20, 3, 2),
        ((2, 20, 9, 9), 48, 1, 2),
        ((2, 3, 40, 40), 16, 7, 2),
        ((3, 3, 21, 29), 13, 3, 2),
        ((2, 1, 12, 11), 20, 5, 1),
    ],
)
def test_usual_layers_equal_the_formula(shape, outputs, kernel, stride):
    pads = ((kernel // 2,) * 2,) * 2
    check(np.random.default_rng(2), shape, outputs, (kernel, kernel), (stride, stride), pads=pads)


@pytest.mark.usefixtures("only_ours")
@pytest.mark.parametrize("groups", [1, 2])
def test_a_filters_gradient_over_a_blank_page_keeps_its_digits(groups):
    weight, bias = paddle.ones([2, 2 // groups, 1, 3]), paddle.zeros([2])
    weight.stop_gradient = bias.stop_gradient = False
    out = F.conv2d(paddle.full([2, 2, 500, 1002], 0.7), weight, bias, groups=groups)
    weight_grad, bias_grad = paddle.grad(out, [weight, bias], paddle.full_like(out, 0.1))
    assert_close(weight_grad, np.full(weight.shape, 0.07e6))
    assert_close(bias_grad, np.full(2, 0.1e6))


@pytest.mark.usefixtures("only_ours")
def test_nan_reaches_only_the_windows_that_hold_it():
    x = np.ones((2, 32, 20, 20), "float32")
    x[1, 5, 9, 10] = np.nan
    wanted = np.zeros(x.shape, bool)
    wanted[1, :, 8:11, 9:12] = True
    out = F.conv2d(paddle.to_tensor(x), paddle.ones([32, 32, 3, 3]), padding=1)
    np.testing.assert_array_equal(np.isnan(out.numpy()), wanted)


def test_second_derivatives_equal_those_in_float64():
    def penalty_gradients(dtype):
        random = np.random.default_rng(3)
        shapes = (2, 8, 6, 6), (8, 8, 3, 3), (8,), (8,)
        inputs = [paddle.to_tensor(random.standard_normal(each), dtype, stop_gradient=False) for each in shapes]
        x, weight, bias, scale = inputs
        running = paddle.zeros([8], dtype), paddle.ones([8], dtype)
        hidden = F.batch_norm(F.conv2d(x, weight, padding=1), *running, scale, bias, training=True)
        out = F.conv2d(hidden.tanh(), weight, bias, stride=2)  # Its input was computed from its own filter.
        slopes = paddle.grad((out * out).mean(), [x, weight], create_graph=True)
        return paddle.grad(sum((each * each).sum() for each in slopes), inputs)

    for got, wanted in zip(penalty_gradients("float32"), penalty_gradients("float64"), strict=True):
        assert_close(got, wanted.numpy(), 1e-4)


def test_a_filter_that_got_another_shape_meanwhile_is_an_error():
    layer = paddle.nn.Conv2D(8, 8, 3)
    out = layer(paddle.ones([2, 8, 9, 9]))
    layer.weight.data = paddle.ones([2, 3, 3, 3])
    with pytest.raises((RuntimeError, ValueError), match="channels"):
        out.sum().backward()
