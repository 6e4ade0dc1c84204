"""int8 and bfloat16 stay close to the float32 layer, and do differ from it."""

import numpy as np
import pytest
import torch

import paddle
from paddle import inference, nn
from paddle.nn import functional as F

pytestmark = pytest.mark.skipif(not torch.cpu._is_avx2_supported(), reason="both modes need oneDNN on x86")


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.convs = nn.LayerList([nn.Conv2D(32, 32, 3, padding=1) for _ in range(4)])
        self.dense = nn.Linear(32 * 4, 128)

    def forward(self, x):
        first, second, third, fourth = self.convs
        y = first(x)
        y = F.relu(third(F.relu(second(y))) + y)
        y = fourth(y) + y
        return y, F.gelu(self.dense(F.adaptive_avg_pool2d(y, 2).flatten(1)))


@pytest.fixture
def net(tmp_path):
    paddle.seed(3)
    net = Net().eval()
    paddle.jit.save(net, tmp_path / "model", [paddle.static.InputSpec([None, 32, None, None])])
    return net


def errors(config, net, x):
    pairs = zip(inference.create_predictor(config).run([x]), net(x), strict=True)
    found = [(got.numpy(), want.numpy()) for got, want in pairs]
    assert all(got.dtype == np.float32 for got, _ in found)
    return [np.linalg.norm(got - want) / np.linalg.norm(want) for got, want in found]


@pytest.mark.parametrize("offset", [0, 5, -5])
@pytest.mark.parametrize("size", [2, 9])
def test_int8(net, tmp_path, offset, size):
    config = inference.Config(tmp_path)
    config.enable_mkldnn_int8()
    assert config.mkldnn_int8_enabled()
    assert all(1e-3 < error < 0.05 for error in errors(config, net, paddle.randn([2, 32, size, size]) + offset))


def test_int8_of_zeros_and_of_nan(net, tmp_path):
    config = inference.Config(tmp_path)
    config.enable_mkldnn_int8()
    predictor = inference.create_predictor(config)
    assert not predictor.run([paddle.zeros([1, 32, 4, 4])])[0].numpy().any()  # The biases start as zeros.
    with pytest.raises(ValueError, match="finite inputs"):
        predictor.run([paddle.full([1, 32, 4, 4], np.nan)])


def test_int8_for_dense_layers_only(net, tmp_path):
    config = inference.Config(tmp_path)
    config.enable_mkldnn_int8({"fc"})
    images, scores = errors(config, net, paddle.randn([2, 32, 6, 6]))
    assert images < 1e-5 and 1e-3 < scores < 0.05


class StandIn:
    """Runs one of oneDNN's kernels on bfloat16 by way of float32, and is as strict about types."""

    def __init__(self, packet, overload):
        self.packet, self.overload = packet, overload

    def __getattr__(self, overload):
        if overload == "_op":
            raise AttributeError(overload)
        return StandIn(self.packet, overload)

    def __call__(self, *args):
        types = {each.dtype for each in args if isinstance(each, torch.Tensor) and not each.is_mkldnn}
        assert len(types) == 1
        widened = (each.float() if isinstance(each, torch.Tensor) and not each.is_mkldnn else each for each in args)
        out = getattr(self.packet, self.overload)(*widened)
        return out if out.is_mkldnn else out.to(*types)


@pytest.fixture
def bfloat16(monkeypatch):
    if not torch.cpu._is_avx512_bf16_supported():
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
        for name in ("_convolution_pointwise", "_convolution_pointwise_", "_linear_pointwise"):
            monkeypatch.setattr(torch.ops.mkldnn, name, StandIn(getattr(torch.ops.mkldnn, name), "default"))
        for name in ("_reorder_convolution_weight", "_reorder_linear_weight"):
            monkeypatch.setattr(torch.ops.mkldnn, name, StandIn(getattr(torch.ops.mkldnn, name), "default"))


def test_bfloat16(net, tmp_path, bfloat16):
    config = inference.Config(tmp_path)
    config.enable_mkldnn_bfloat16()
    assert all(1e-4 < error < 0.02 for error in errors(config, net, paddle.randn([2, 32, 6, 6])))


class Attending(nn.Layer):
    """The keys are a result too, and so must stay float32. The first query has no key left."""

    def __init__(self):
        super().__init__()
        self.attention = nn.MultiHeadAttention(128, 2)

    def forward(self, x):
        lowest = paddle.full_like(x[:, None, :, :1] + x[:, None, None, :, 0], np.finfo("float32").min)
        out, cache = self.attention(x, attn_mask=paddle.triu(lowest), cache=self.attention.gen_cache(x, x, STATIC))
        return out, cache.k


STATIC = nn.MultiHeadAttention.StaticCache


@pytest.mark.parametrize("length", [7, 520])
def test_attention_in_bfloat16(tmp_path, bfloat16, length):
    net = Attending().eval()
    paddle.jit.save(net, tmp_path / "model", [paddle.static.InputSpec([None, None, 128])])
    config = inference.Config(tmp_path)
    config.enable_mkldnn_bfloat16()
    assert all(1e-4 < error < 0.02 for error in errors(config, net, paddle.randn([2, length, 128])))


def test_a_processor_without_bfloat16_keeps_float32(net, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    config = inference.Config(tmp_path)
    with pytest.warns(UserWarning, match="no faster in bfloat16"):
        config.enable_mkldnn_bfloat16()
    assert max(errors(config, net, paddle.randn([2, 32, 6, 6]))) < 1e-5
