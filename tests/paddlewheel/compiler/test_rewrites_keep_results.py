"""Where a rewrite that is right in algebra would be wrong in floats. Expected values are NumPy's, step by step."""

import numpy as np
import pytest

import paddle
from paddle import inference, nn
from paddle.nn import functional as F


def predictor(function, shape, folder, onnx=False):
    paddle.jit.save(function, folder / "model", [paddle.static.InputSpec(shape)])
    config = inference.Config(folder)
    if onnx:
        pytest.importorskip("onnxruntime")
        config.enable_onnxruntime()
    return inference.create_predictor(config)


def identity_convolution():
    layer = nn.Conv2D(2, 2, 1)
    layer.weight.set_value(np.eye(2, dtype="float32").reshape(2, 2, 1, 1))
    return layer


@pytest.mark.parametrize("onnx", [False, True])
@pytest.mark.parametrize("where", ["alone", "before a layer", "after a layer"])
@pytest.mark.parametrize(
    "formula",
    [
        lambda x: (1 - x + 1e-8) * 1e8,
        lambda x: x + 1e8 - 1e8,
        lambda x: (x - 1) * 1e6,
        lambda x: x * 1e-30 * 1e-30 * 1e30 * 1e30,
        lambda x: x * 2**-100 * 2.0**100 * 2.0**100 * 2**-100,
    ],
)
def test_constants_keep_their_order(tmp_path, formula, where, onnx, recwarn):
    layer, x = identity_convolution(), np.array([1, 1 + 2**-23, 3, -5], "float32").reshape(1, 2, 2, 1)
    function = {
        "alone": formula,
        "before a layer": lambda x: layer(formula(x)),
        "after a layer": lambda x: formula(layer(x)),
    }[where]
    (got,) = predictor(function, [None, 2, 2, 1], tmp_path, onnx).run([x])
    slack = 0.1 if where == "after a layer" and formula(np.float32(0)) == -1e6 else 0  # A layer rounds its own sum.
    np.testing.assert_allclose(got.numpy(), formula(x), rtol=1e-6, atol=slack)


def test_a_large_shift_does_not_swallow_a_bias(tmp_path):
    layer, x = identity_convolution(), np.full((1, 2, 1, 1), 0.3, "float32")
    layer.bias.set_value(np.full(2, 0.3, "float32"))
    (got,) = predictor(lambda x: layer(x) + 1e7, [1, 2, 1, 1], tmp_path).run([x])
    np.testing.assert_array_equal(got.numpy(), x + x + np.float32(1e7))


@pytest.mark.parametrize(
    "activation", [nn.ReLU, nn.ReLU6, nn.Hardtanh, nn.Hardswish, nn.LeakyReLU, nn.GELU, nn.Silu, nn.Tanh, nn.Sigmoid]
)
@pytest.mark.parametrize(
    ("layer", "shape"), [(lambda: nn.Conv2D(2, 2, 3, padding=1), [2, 2, 2, 2]), (lambda: nn.Linear(128, 128), [2, 128])]
)
def test_a_fused_activation_keeps_nan(tmp_path, activation, layer, shape):
    net, x = nn.Sequential(layer(), activation(), layer(), activation()), np.ones(shape, "float32")
    x.flat[0] = np.nan
    (got,) = predictor(net, shape, tmp_path).run([x])
    assert got[0].isnan().all()
    np.testing.assert_allclose(got[1].numpy(), net(paddle.ones(shape))[1].numpy(), atol=1e-5)


def test_nan_that_arises_between_layers_is_kept(tmp_path):
    first, second = identity_convolution(), identity_convolution()
    served = predictor(lambda x: F.relu(second((F.relu(first(x)) - 1).sqrt())), [1, 2, 1, 2], tmp_path)
    (got,) = served.run([np.array([0, 5, 0, 10], "float32").reshape(1, 2, 1, 2)])
    np.testing.assert_array_equal(got.numpy().ravel(), [np.nan, 2, np.nan, 3])


def test_a_batch_norm_saved_to_use_the_batch_does_so(tmp_path):
    served = predictor(nn.BatchNorm1D(2, use_global_stats=False).eval(), [None, 2], tmp_path)
    for x in ([[1, 2], [3, 4]], [[10, -8], [30, 0]]):
        np.testing.assert_allclose(served.run([np.array(x, "float32")])[0].numpy(), [[-1, -1], [1, 1]], atol=1e-4)
