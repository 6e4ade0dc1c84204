import zlib

import numpy as np
import pytest

import paddle
from paddle.vision import models

# The image's side; then, from Paddle 3.3.1, the number of saved tensors and the first values of each output.
RECORDED = {
    "LeNet": (28, 10, [-12.053, -5.9647, -2.8505]),
    "resnet18": (32, 102, [-0.49151, -1.7003, 18.084]),
    "mobilenet_v1": (32, 137, [-0.0075867, 0.15294, 0.0041559]),
    "mobilenet_v2": (32, 262, [-1.906, -2.4249, -1.1535]),
    "mobilenet_v3_small": (32, 210, [-0.11038, 0.23188, -0.14006]),
    "densenet121": (32, 606, [0.28893, -0.99998, 0.45973]),
    "squeezenet1_1": (64, 52, [0.35613, 0.0, 0.56271]),
    "shufflenet_v2_x0_33": (32, 282, [0.65357, 1.7911, -0.12678]),
    "inception_v3": (75, 472, [0.025686, -0.14147, -0.018181]),
    "googlenet": (224, 69, [59.558, 48.009, -21.635, 9.7514, 3.1365, -14.053, 17.047, -49.008, 66.497]),
    "vgg11": (32, 16, [1.9294, 1.9294, 1.9294]),
}


def drawn(key, shape):
    """Weights that depend on their key, so that a layer with another name gives another result."""
    noise = np.random.default_rng(zlib.crc32(key.encode())).random(shape, "float32") - 0.5
    if len(shape) == 1:
        return noise * 0.2 + key.endswith(("weight", "variance"))
    return noise * np.float32((24 / (np.prod(shape[1:]) if len(shape) > 2 else shape[0])) ** 0.5)


@pytest.mark.parametrize("name", RECORDED)
def test_paddles_weights_give_paddles_outputs(name):
    side, count, expected = RECORDED[name]
    model = getattr(models, name)(num_classes=0 if name == "vgg11" else 3)
    model.eval()
    assert len(model.state_dict()) == count
    model.set_state_dict({key: drawn(key, tuple(value.shape)) for key, value in model.state_dict().items()})
    image = np.random.RandomState(0).randn(1, 1 if name == "LeNet" else 3, side, side).astype("float32")
    outputs = model(paddle.to_tensor(image))
    got = [each.numpy().ravel()[:3] for each in (outputs if isinstance(outputs, tuple) else [outputs])]
    np.testing.assert_allclose(np.concatenate(got), expected, rtol=1e-3, atol=1e-4)


def test_weights_that_were_never_published_are_refused():
    with pytest.raises(ValueError, match=r"No weights are published for mobilenetv2_0\.25"):
        models.mobilenet_v2(True, 0.25)


def test_outputs_of_inner_layers_come_back_by_name():
    model = paddle.nn.Sequential(paddle.nn.ReLU(), paddle.nn.Hardtanh(), paddle.nn.Linear(5, 5))
    getter = paddle.vision.models._utils.IntermediateLayerGetter(model, {"0": "positive", "1": "small"})
    found = getter(paddle.to_tensor([-1.0, 2.0]))
    assert {name: value.tolist() for name, value in found.items()} == {"positive": [0, 2], "small": [0, 1]}


def test_a_basic_block_keeps_its_shapes_whatever_the_groups():
    block = paddle.vision.models.resnet.BasicBlock(4, 4, groups=2, base_width=8)
    assert [list(each.shape) for each in block.parameters() if each.ndim > 1] == [[4, 4, 3, 3]] * 2
