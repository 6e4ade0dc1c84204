import os

import numpy as np
import pytest

import paddle
from paddle import inference, nn, static
from paddle.inference import PlaceType, PrecisionType

X = np.random.default_rng(0).normal(size=(2, 8, 6, 6)).astype("float32")


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv2D(8, 16, 3), nn.BatchNorm2D(16), nn.Linear(16, 4)

    def forward(self, x):
        y = self.head(nn.functional.relu(self.norm(self.conv(x))).mean([2, 3]))
        return static.nn.cond(x.mean() < 9, lambda: y.exp(), lambda: y), y


@pytest.fixture
def want(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paddle.seed(0)
    net = Net()
    net.eval()
    paddle.jit.save(net, "m/net", [static.InputSpec([None, 8, 6, 6], name="x")])
    return [each.numpy() for each in net(paddle.to_tensor(X))]


def mixed(*options, files=("h/net.pdmodel", "h/net.pdiparams"), x=X, **more):
    inference.convert_to_mixed_precision("m/net.pdmodel", "m/net.pdiparams", *files, *options, **more)
    predictor, types = inference.create_predictor(inference.Config(*files)), {}
    outputs = [each.numpy() for each in predictor.run([paddle.to_tensor(x)])]
    predictor.register_output_hook(lambda kind, name, value: types.update({kind: value.dtype}))
    predictor.run([paddle.to_tensor(x)])
    return outputs, types


@pytest.mark.parametrize(
    ("precision", "half"), [(PrecisionType.Half, paddle.float16), (PrecisionType.Bfloat16, paddle.bfloat16)]
)
def test_layers_compute_in_half_precision(want, precision, half):
    outputs, types = mixed(precision, PlaceType.GPU)
    assert [types[kind] for kind in ("conv2d", "relu", "matmul_v2", "exp")] == [half, half, half, paddle.float32]
    assert os.path.getsize("h/net.pdiparams") < 0.6 * os.path.getsize("m/net.pdiparams")
    assert outputs[0].dtype == outputs[1].dtype == np.float32
    np.testing.assert_allclose(outputs, want, rtol=0.03, atol=0.02)


def test_lists_and_the_types_of_inputs_and_outputs(want):
    options = {"white_list": {"reduce_mean"}, "files": ("a/model", "b/params"), "x": X.astype("float16")}
    outputs, types = mixed(PrecisionType.Half, PlaceType.GPU, False, {"conv2d"}, **options)
    assert (types["conv2d"], types["reduce_mean"]) == (paddle.float32, paddle.float16)
    assert outputs[0].dtype == outputs[1].dtype == np.float16
    np.testing.assert_allclose(outputs, want, rtol=0.01, atol=0.01)


def test_json(want):
    outputs, _ = mixed(PrecisionType.Half, PlaceType.GPU, files=("h/net.json", "h/net.pdiparams"))
    np.testing.assert_allclose(outputs, want, rtol=0.01, atol=0.01)


@pytest.mark.parametrize("options", [(PrecisionType.Half, PlaceType.CPU), (PrecisionType.Float32, PlaceType.GPU)])
def test_what_paddle_refuses(want, options):
    with pytest.raises(ValueError, match="must be"):
        mixed(*options)
    assert not os.path.exists("h")
