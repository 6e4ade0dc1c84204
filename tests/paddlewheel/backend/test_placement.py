"""Whole jobs on a GPU, or on the stand-in for one, give what they give on the CPU."""

import numpy as np
import pytest

import paddle
from paddle import nn, static
from paddle.nn import functional as F

pytestmark = pytest.mark.second_device

RANDOM = np.random.default_rng(0)
IMAGES, LABELS = RANDOM.normal(size=(4, 3, 8, 8)).astype("float32"), RANDOM.integers(0, 5, (4, 1))


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2D(3, 8, 3, bias_attr=False), nn.BatchNorm2D(8), nn.ReLU(), nn.MaxPool2D(2)
        )
        self.encoder, self.lstm, self.head = nn.TransformerEncoderLayer(8, 2, 16, 0.0), nn.LSTM(8, 6), nn.Linear(6, 5)

    def forward(self, x):
        rows = self.features(x).flatten(2).transpose([0, 2, 1]) + paddle.arange(8, dtype="float32") / 8
        return self.head(self.lstm(self.encoder(rows))[0][:, -1])


def start_value(parameter):
    return np.random.default_rng(list(parameter.shape)).uniform(-0.5, 0.5, parameter.shape).astype("float32")


def optimizer(parameters=None):
    rate, clip = paddle.optimizer.lr.StepDecay(0.1, 1), nn.ClipGradByGlobalNorm(1.0)
    return paddle.optimizer.Momentum(rate, parameters=parameters, weight_decay=0.01, grad_clip=clip)


def eager_losses(convert=lambda net: net):
    net, losses = Net(), []
    for parameter in net.parameters():
        parameter.set_value(start_value(parameter))
    updater, converted = optimizer(net.parameters()), convert(net)
    for x, y in [*paddle.io.DataLoader(list(zip(IMAGES, LABELS, strict=True)), batch_size=4)] * 3:
        loss = F.cross_entropy(converted(x), y)
        assert loss.place == paddle.ones([1]).place
        loss.backward()
        updater.step()
        updater.clear_grad()
        losses.append(loss.item())
    return losses


def program_losses():
    paddle.enable_static()
    with static.program_guard(static.Program(), static.Program()), static.scope_guard(static.Scope()):
        loss = F.cross_entropy(Net()(static.data("x", IMAGES.shape)), static.data("y", LABELS.shape, "int64"))
        optimizer().minimize(loss)
        executor, program = static.Executor(), static.default_main_program()
        executor.run(static.default_startup_program())
        program.set_state_dict({each.name: start_value(each) for each in program.all_parameters()})
        losses = [executor.run(program, {"x": IMAGES, "y": LABELS}, [loss])[0].item() for _ in range(3)]
    paddle.disable_static()
    return losses


def test_a_kernel_refuses_operands_on_two_devices():
    assert not paddle.ones([2]).place.is_cpu_place()
    with pytest.raises((AssertionError, RuntimeError, ValueError), match="two devices"):
        paddle.matmul(paddle.ones([2, 2]), paddle.ones([2, 2]).cpu())


@pytest.mark.parametrize("train", [eager_losses, lambda: eager_losses(paddle.jit.to_static), program_losses])
def test_training(train):
    got = train()
    paddle.set_device("cpu")
    np.testing.assert_allclose(got, train(), rtol=2e-3)


def test_what_is_saved_on_one_device_is_served_on_the_other(tmp_path):
    net = Net().eval()
    want = net(paddle.to_tensor(IMAGES)).numpy()
    paddle.jit.save(net, tmp_path / "model", [static.InputSpec(IMAGES.shape)])
    np.testing.assert_allclose(paddle.jit.load(tmp_path / "model")(paddle.to_tensor(IMAGES)), want, atol=1e-3)
    (got,) = paddle.inference.create_predictor(paddle.inference.Config(tmp_path)).run([IMAGES])
    assert got.place.is_cpu_place()
    np.testing.assert_allclose(got, want, atol=1e-3)
