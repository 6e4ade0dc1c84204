import numpy as np
import pytest

import paddle
from paddle import static
from paddle.nn import functional as F
from paddlewheel.ops.nn import batch_norm

pytestmark = pytest.mark.usefixtures("instructions")
AXES = (0, 2, 3)


@pytest.fixture
def only_ours(monkeypatch):
    monkeypatch.setattr(batch_norm, "_batch_kernel_drifts", lambda *_: pytest.fail("PyTorch's kernels ran"))


def reference(x, scale, bias, running, grad, training, residual=0.0, slope=1.0):
    """The result, the new running statistics, and the gradients of the input, scale, bias and residual."""
    x, (scale, bias, *running) = x.astype("float64"), (each[:, None, None] for each in (scale, bias, *running))
    statistics = [x.mean(AXES, keepdims=True), x.var(AXES, keepdims=True)] if training else running
    inverse = (statistics[1] + 1e-5) ** -0.5
    unit = (x - statistics[0]) * inverse
    out = unit * scale + bias + residual
    gate = np.where(out > 0, 1, slope)
    grad = grad * gate
    level, tilt = (each.mean(AXES, keepdims=True) * training for each in (grad, grad * unit))
    moved = [(0.9 * old + 0.1 * new).ravel() for old, new in zip(running, statistics, strict=True)]
    x_grad = (grad - level - unit * tilt) * inverse * scale
    return [out * gate, *moved, x_grad, (grad * unit).sum(AXES), grad.sum(AXES), grad]


def channels_last(x):
    return paddle.assign(x.transpose([0, 2, 3, 1])).transpose([0, 3, 1, 2])


def assert_close(got, wanted, tolerance=1e-5):
    np.testing.assert_allclose(np.asarray(got), wanted, rtol=0, atol=tolerance * np.abs(wanted).max())


def drawn(random, shape):
    shapes = shape, shape, *[shape[1:2]] * 4
    x, grad, scale, bias, mean, variance = (random.standard_normal(each).astype("float32") for each in shapes)
    return x, scale, bias, (mean, np.abs(variance) + 0.1), grad


def run_eagerly(x, scale, bias, running, grad, training):
    inputs = [paddle.to_tensor(each, stop_gradient=False) for each in (x, scale, bias)]
    running = [paddle.to_tensor(each) for each in running]
    out = F.batch_norm(channels_last(inputs[0]), *running, *inputs[1:], training=training)
    return out, *running, *paddle.grad(out, inputs, paddle.to_tensor(grad))


@pytest.mark.usefixtures("only_ours")
@pytest.mark.parametrize("training", [True, False])
def test_any_shape_equals_the_formula(training, answer_as):
    answer_as("3.3")
    random = np.random.default_rng(0)
    for channels in (2, 7, 16, 24, 129, 300):
        arrays = drawn(random, (3, channels, *random.integers(2, 20, 2).tolist()))
        for pair in zip(run_eagerly(*arrays, training), reference(*arrays, training), strict=False):
            assert_close(*pair)


@pytest.mark.usefixtures("only_ours")
def test_a_million_pixels_far_from_zero_keep_their_digits(answer_as):
    answer_as("3.3")
    x, scale, bias, running, grad = drawn(np.random.default_rng(1), (1, 2, 1000, 1000))
    arrays = x + np.float32(1000), scale, bias, running, np.float32(0.1) + x + grad
    for pair in zip(run_eagerly(*arrays, True), reference(*arrays, True), strict=False):
        assert_close(*pair, tolerance=1e-4)  # The mean itself is a float32.


def test_nan_spoils_only_its_channel(answer_as):
    answer_as("3.3")
    arrays = drawn(np.random.default_rng(2), (2, 20, 9, 9))
    arrays[0][1, 17, 4, 4] = np.nan
    for got, wanted in zip(run_eagerly(*arrays, True), reference(*arrays, True), strict=False):
        np.testing.assert_array_equal(np.isnan(got.numpy()), np.isnan(wanted))


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("slope", [0.0, 0.1])
@pytest.mark.parametrize("residual_batch", [0, 1, 3], ids=["alone", "broadcast", "residual"])
def test_a_program_joins_the_activation_and_the_residual(training, slope, residual_batch, weight, monkeypatch):
    random = np.random.default_rng(3)
    x, scale, bias, running, grad = drawn(random, (3, 20, 7, 9))
    residual = random.standard_normal((residual_batch or 1, 20, 7, 9)).astype("float32") * bool(residual_batch)
    if residual_batch != 1:  # Neither the activation nor its gradient may run on its own.
        monkeypatch.setattr("torch.Tensor.relu", None)
        monkeypatch.setattr("torch.Tensor.relu_", None)
        monkeypatch.setattr("torch.nn.functional.leaky_relu", None)
    paddle.enable_static()
    with static.program_guard(static.Program(), static.Program()):
        images, other = static.data("x", [None, 7, 9, 20]), static.data("residual", [None, 20, 7, 9])
        parameters, kept = [weight(scale), weight(bias)], [weight(each) for each in running]
        images.stop_gradient = other.stop_gradient = False
        kept[0].stop_gradient = kept[1].stop_gradient = True
        out = F.batch_norm(images.transpose([0, 3, 1, 2]), *kept, *parameters, training=training)
        out = other + out if residual_batch else out
        out = F.leaky_relu(out, slope) if slope else F.relu(out)
        grads = static.gradients(
            (out * paddle.assign(grad)).sum(), [images, *parameters, other][: 3 + bool(residual_batch)]
        )
        executor = static.Executor(paddle.CPUPlace())
        executor.run(static.default_startup_program())
        feed = {"x": np.ascontiguousarray(x.transpose(0, 2, 3, 1)), "residual": residual}
        found = executor.run(feed=feed, fetch_list=[out, *kept, *grads])
    paddle.disable_static()

    wanted = reference(x, scale, bias, running, grad, training, residual, slope)
    wanted[3], wanted[6] = wanted[3].transpose(0, 2, 3, 1), wanted[6].reshape(-1, *residual.shape).sum(0)
    for pair in zip(found, wanted, strict=False):
        assert_close(*pair)
