"""The expected numbers of whole networks are recordings of Paddle 3.3.1."""

import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.nn import quant
from paddle.quantization import PTQ, QAT, QuantConfig, observers, quanters

X = [[[[1.0, -2.0], [0.37, 3.0]]]]


def network():
    linear = nn.Linear(2, 2, nn.initializer.Assign([[0.3, -0.7], [0.11, 0.9]]))
    return nn.Sequential(nn.Conv2D(1, 1, 1, weight_attr=nn.initializer.Constant(0.5)), nn.ReLU(), linear)


def close(got, want):
    np.testing.assert_allclose(got.numpy().ravel(), want, atol=1e-5)


def test_training_with_simulated_quantization():
    quanter, x = quanters.FakeQuanterWithAbsMaxObserver(), paddle.to_tensor(X)
    model = QAT(QuantConfig(quanter, quanter)).quantize(network())
    close(model(x), [0.149009, -0.350171, 0.167044, 0.780819])
    out = model(2 * x)
    close(out, [0.299246, -0.700673, 0.234838, 0.735822])
    close(model.state_dict()["0.activation_quanter._scale"], 3.509225)
    out.sum().backward()
    assert model[0].weight.grad.item() != 0


def test_a_calibrated_network_has_integer_weights_and_can_be_exported(tmp_path):
    method, x = PTQ(QuantConfig(observers.AbsmaxObserver(), observers.AbsmaxObserver())), paddle.to_tensor(X)
    model = method.quantize(network().eval())
    with pytest.raises(RuntimeError, match="has seen no data"):
        method.convert(model)
    model(2 * x)
    converted = method.convert(model)
    close(converted[2].weight, [42, -99, 16, 127])
    paddle.jit.save(converted, str(tmp_path / "net"), [x])
    for each in (converted, paddle.jit.load(str(tmp_path / "net"))):
        close(each(x), [0.147647, -0.348025, 0.227664, 1.228049])


def test_a_setting_for_one_layer_leaves_the_others_alone():
    model, config = network(), QuantConfig(None, None)
    config.add_layer_config(model[2], weight=quanters.FakeQuanterWithAbsMaxObserver())
    assert [type(each).__name__ for each in QAT(config).quantize(model)] == ["Conv2D", "ReLU", "QuantedLinear"]


@pytest.mark.parametrize(
    ("kinds", "want"),
    [
        (("abs_max", "abs_max"), [0.06763, -2.503137, 0.45265, 2.434838]),
        (("channel_wise_abs_max", "moving_average_abs_max"), [0.078114, -2.506758, 0.339412, 1.586567]),
    ],
)
def test_a_layer_with_scales_of_its_own(kinds, want):
    close(quant.quant_layers.QuantizedLinear(network()[2], 8, 8, 0.9, *kinds)(paddle.to_tensor(X)), want)


@pytest.mark.parametrize(("bits", "group", "rows"), [(8, -1, 6), (4, -1, 3), (4, 64, 3)])
def test_a_stored_weight_is_within_half_a_step(bits, group, rows):
    weight = paddle.randn([128, 6])
    integers, step = quant.weight_quantize(weight, f"weight_only_int{bits}", group_size=group)
    restored = quant.weight_only_linear(paddle.eye(128), integers, None, step, f"int{bits}", group_size=group)
    assert (integers.shape, integers.dtype) == ([rows, 128], paddle.int8)
    assert 0 < (restored - weight).abs().max() <= weight.abs().max() / (2**bits - 2) + 1e-6


def test_the_interface_of_paddle_2_exports_what_it_trained(tmp_path):
    method, model, x = paddle.quantization.ImperativeQuantAware(), network(), paddle.to_tensor(X)
    model[0].skip_quant = True
    method.quantize(model)(x)
    assert [type(each).__name__ for each in model] == ["Conv2D", "ReLU", "QuantizedLinear"]
    method.save_quantized_model(model, str(tmp_path / "net"), [x])
    close(paddle.jit.load(str(tmp_path / "net"))(x), model.eval()(x).numpy().ravel())
