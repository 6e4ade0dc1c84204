"""The predictor's passes must leave a network's results as the eager layer gives them."""

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

import paddle
from paddle import inference, nn
from paddle.nn import functional as F
from paddlewheel.native import target, team

WIDTH = 4
ACTIVATIONS = [
    F.relu, F.relu6, F.hardswish, F.hardsigmoid, F.swish, F.silu, F.sigmoid, F.tanh, F.gelu, F.hardtanh,
    lambda x: F.gelu(x, True), lambda x: F.leaky_relu(x, 0.3),
]  # fmt: skip


@pytest.fixture(autouse=True, params=["our kernels", "PyTorch's"])
def kernels(request, monkeypatch):
    monkeypatch.setattr(target, "ENABLED", target.ENABLED and request.param == "our kernels")


def noise(*shape):
    return paddle.uniform(shape, min=0.5, max=1.5)


class Step(nn.Layer):
    """Each sees the value before it and the one before that, so values are reused."""

    def __init__(self, kind, variant):
        super().__init__()
        self.kind, self.variant = kind, variant
        groups = [1, 2, WIDTH][variant % 3]
        size, padding = [(1, 0), (3, 1), (3, "SAME"), (2, [0, 1, 1, 0])][variant // 3]
        self.conv = nn.Conv2D(WIDTH, WIDTH, size, padding=padding, groups=groups, bias_attr=bool(variant % 2) and None)
        self.transposed = nn.Conv2DTranspose(WIDTH, WIDTH, 3, padding=1, groups=groups)
        self.norm = nn.BatchNorm2D(WIDTH)
        for tensor in (*self.norm.state_dict().values(), self.transposed.bias):
            tensor.set_value(noise(WIDTH))
        self.constant = noise(*[(1,), (WIDTH, 1, 1), (1, WIDTH, 1, 1)][variant % 3])

    def forward(self, x, earlier):
        return {
            "conv": lambda: self.conv(x),
            "transposed": lambda: self.transposed(x),
            "norm": lambda: self.norm(x),
            "activation": lambda: ACTIVATIONS[self.variant](x),
            "factor": lambda: self.constant * x,
            "shift": lambda: x + self.constant,
            "scale": lambda: paddle.scale(x, 0.5, 0.25, bias_after_scale=bool(self.variant % 2)),
            "dropout": lambda: F.dropout(x, 0.25, training=False, mode="downscale_in_infer"),
            "residual": lambda: F.relu(self.conv(x) + earlier) if self.variant % 2 else earlier + self.conv(x),
            "broadcast": lambda: self.conv(x) + self.conv(earlier.mean([2, 3], keepdim=True)),
        }[self.kind]()


class Chain(nn.Layer):
    def __init__(self, steps, shown):
        super().__init__()
        self.steps, self.shown = nn.LayerList([Step(*step) for step in steps]), shown

    def forward(self, x):
        values = [x, x]
        for step in self.steps:
            values.append(step(values[-1], values[-2]))
        return values[-1], values[self.shown % len(values)]


def served(layer, shape, folder):
    paddle.jit.save(layer.eval(), folder / "model", [paddle.static.InputSpec(shape)])
    return inference.create_predictor(inference.Config(folder))


def assert_serves(predictor, layer, x):
    before, want = x.numpy(), layer(x)
    for got, each in zip(predictor.run([x]), want if isinstance(want, tuple) else [want], strict=True):
        assert (got.numpy().shape, got.numpy().dtype) == (each.numpy().shape, each.numpy().dtype)
        np.testing.assert_allclose(got.numpy(), each.numpy(), rtol=1e-4, atol=1e-4)
    np.testing.assert_array_equal(x.numpy(), before)


KINDS = "conv conv conv transposed norm activation activation factor shift scale dropout residual residual broadcast"
STEPS = st.lists(st.tuples(st.sampled_from(KINDS.split()), st.integers(0, 11)), min_size=3, max_size=9)


@given(STEPS, st.integers(0, 10))
def test_any_chain_of_layers(tmp_path, steps, shown):
    chain = Chain(steps, shown)
    predictor = served(chain, [None, WIDTH, None, None], tmp_path)
    for shape in ([2, WIDTH, 5, 7], [1, WIDTH, 1, 1], [2, WIDTH, 5, 7]):
        assert_serves(predictor, chain, paddle.randn(shape))


def test_each_activation_after_a_convolution(tmp_path):
    for variant in range(len(ACTIVATIONS)):
        chain = Chain([("conv", 1), ("activation", variant)], 0)
        assert_serves(served(chain, [1, WIDTH, 3, 3], tmp_path), chain, paddle.randn([1, WIDTH, 3, 3]) * 8)


def test_batch_norm_and_activation_leave_one_kernel(tmp_path, capsys):
    chain = Chain([("conv", 3), ("norm", 0), ("factor", 1), ("activation", 2)], -1)
    paddle.jit.save(chain, tmp_path / "model", [paddle.static.InputSpec([None, WIDTH, None, None])])
    config = inference.Config(tmp_path)
    config.enable_profile()
    inference.create_predictor(config).run([paddle.randn([1, WIDTH, 6, 6])])
    (kernel,) = [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]]
    expected = "convolution+hardswish" if team.available() else "packed_convolution"
    assert kernel == expected or not torch.backends.mkldnn.is_available()


def test_dense_layers_and_attention(tmp_path):
    net = nn.Sequential(nn.TransformerEncoderLayer(64, 2, 256, activation="gelu"), nn.Linear(64, 3))
    predictor = served(net, [None, None, 64], tmp_path)
    for shape in ([2, 5, 64], [1, 1, 64]):
        assert_serves(predictor, net, paddle.randn(shape))


def test_a_model_of_fixed_size_takes_other_sizes_and_numbers_of_threads(tmp_path):
    images = nn.Sequential(nn.Conv2D(64, 96, 3, groups=2), nn.ReLU(), nn.Conv2D(96, 256, 1))
    rows = nn.Sequential(nn.Linear(128, 160), nn.GELU(), nn.Linear(160, 128))
    for net, shapes in (
        (images, [[1, 64, 7, 7], [3, 64, 20, 9], [1, 64, 3, 3]]),
        (rows, [[4, 40, 128], [1, 1, 128], [0, 3, 128]]),
    ):
        served(net, shapes[0], tmp_path)
        for threads in (1, 2):
            config = inference.Config(tmp_path)
            config.set_cpu_math_library_num_threads(threads)
            predictor = inference.create_predictor(config)
            for shape in shapes * 2:
                assert_serves(predictor, net, paddle.randn(shape))


def test_float64_and_a_process_without_onednn(tmp_path, monkeypatch):
    net = nn.Sequential(nn.Conv2D(2, 3, 3), nn.BatchNorm2D(3), nn.ReLU())
    x = paddle.randn([1, 2, 9, 9])
    with monkeypatch.context() as patch:
        patch.setattr(torch.backends.mkldnn, "enabled", False)
        assert_serves(served(net, x.shape, tmp_path), net, x)
    x = x.astype("float64")
    paddle.jit.save(net.to(dtype="float64"), tmp_path / "model", [x])
    assert_serves(inference.create_predictor(inference.Config(tmp_path)), net, x)
