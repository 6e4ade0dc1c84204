"""Gradient rules on inputs that their cases lack. The `run` fixture holds each program to eager autograd."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle.fluid import layers
from paddle.vision import ops
from paddlewheel.compiler import gradients


@pytest.fixture
def untaped(run, monkeypatch):
    """Runs a function whose result gets uneven seeds, and gives the gradient of `x`."""
    tape, names = gradients._tape, []
    monkeypatch.setattr(gradients, "_tape", lambda graph, node: names.append(node.op.name) or tape(graph, node))

    def untaped(function, **arrays):
        constant = [name for name in arrays if name != "x"]
        result = run(lambda **inputs: paddle.tanh(function(**inputs) * 0.01), constant=constant, saved=False, **arrays)
        assert not names
        return result.grads["x"]

    return untaped


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def normal(random, *shape):
    return random.normal(size=shape).astype("float32")


@pytest.mark.parametrize("seed", range(60))
def test_resizing(untaped, seed):
    random = np.random.default_rng(seed)
    mode, dims = [("nearest", 2), ("nearest", 3), ("linear", 1), ("bilinear", 2), ("trilinear", 3), ("bicubic", 2)][
        seed % 6
    ]
    settings = {"data_format": [["NCW", "NWC"], ["NCHW", "NHWC"], ["NCDHW", "NDHWC"]][dims - 1][random.integers(2)]}
    if mode != "nearest":
        settings |= {"align_corners": bool(random.integers(3) == 0), "align_mode": int(random.integers(2))}
    if random.integers(2):
        settings["size"] = random.choice([1, 3, 4, 8], dims).tolist()
    else:
        settings["scale_factor"] = random.choice([0.4, 1.1, 1.5, 2.0, 2.1], dims).tolist()

    x = 50 * normal(random, 2, *random.integers(3, 6, dims + 1))

    assert untaped(lambda x: F.interpolate(x, mode=mode, **settings), x=x).any()


@pytest.mark.parametrize("resize", [layers.resize_nearest, layers.resize_bilinear])
def test_resizing_a_large_image_to_a_size_in_a_tensor(untaped, rng, resize):
    x, size = 50 * normal(rng, 2, 8, 16, 20), np.array([33, 40], "int32")

    assert untaped(lambda x, size: resize(x, out_shape=size), x=x, size=size).all()


@pytest.mark.parametrize("counts", [(2, 3), (0, 5)])
def test_regions_of_several_images_and_sizes(untaped, rng, counts):
    boxes = np.array([[0, 0, 9, 7], [1, 2, 2, 3], [-3, 1, 5, 12], [4, 4, 4, 4], [0.5, 1, 8, 3]], "float32")

    grad = untaped(
        lambda x, boxes, counts: ops.roi_align(x, boxes, counts, (2, 3)),
        x=50 * normal(rng, 2, 3, 8, 10),
        boxes=boxes,
        counts=np.array(counts, "int32"),
    )

    assert grad.any((1, 2, 3)).tolist() == [count > 0 for count in counts]


@pytest.mark.parametrize("count", [0, 3])
def test_yolo_loss_with_padding_and_boxes_that_share_a_cell(untaped, rng, count):
    boxes = np.zeros((2, 5, 4), "float32")
    boxes[1, :count] = np.array([[0.5, 0.5, 0.2, 0.3], [0.55, 0.52, 0.22, 0.28], [0.1, 0.9, 0.6, 0.5]])[:count]

    grad = untaped(
        lambda x, boxes, labels: ops.yolo_loss(x, boxes, labels, [20, 30, 60, 50], [0, 1], 3, 0.3, 32),
        x=normal(rng, 2, 16, 3, 3),
        boxes=boxes,
        labels=rng.integers(0, 3, (2, 5)).astype("int32"),
    )

    assert np.count_nonzero(grad[:, ::8]) == min(count, 2)


@pytest.mark.parametrize("by_times", [False, True])
def test_ctc_with_a_short_sequence_and_one_that_cannot_be_aligned(untaped, rng, by_times):
    grad = untaped(
        lambda x, labels, steps, counts: 10 * F.ctc_loss(x, labels, steps, counts, 0, "none", by_times),
        x=normal(rng, 5, 3, 4),
        labels=np.array([[1, 2, 2], [3, 0, 0], [1, 1, 1]], "int32"),
        steps=np.array([5, 2, 4]),
        counts=np.array([3, 1, 3]),
    )

    assert grad.any(2).sum(0).tolist() == [5, 2, 0]


@pytest.mark.parametrize(
    "function",
    [
        F.hardswish,
        F.hardsigmoid,
        lambda x: layers.hard_swish(x, 4.0, 5.0, 2.0),
        lambda x: F.adaptive_avg_pool2d(x, 1),
        lambda x: F.adaptive_avg_pool2d(x, 1, "NHWC") * x,
        lambda x: layers.smooth_l1(x, paddle.ones_like(x), sigma=0.7),
        lambda x: F.log_loss(F.sigmoid(x.reshape([-1, 1]) * 0.3), paddle.full([120, 1], 0.25)),
    ],
)
def test_on_both_sides_of_each_bend(untaped, function):
    x = np.arange(-60, 60, dtype="float32").reshape(2, 3, 4, 5) / 8

    assert untaped(function, x=x).any()
