"""Results that are odd, or that changed between releases. The expected values were recorded on Paddle."""

import sys

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F

NAN, INF, LARGEST = np.nan, np.inf, float(np.finfo("float32").max)


def test_argmax_and_argmin_pass_over_nan(run, running_as):
    x = np.array([[1, NAN, 3, 0], [NAN, 1, 3, 2], [NAN] * 4, [-INF, NAN, INF, 0]], "float32")
    outs = run(lambda x: (x.argmax(1), x.argmin(1), x.argmax()), x=x).outs
    assert [out.tolist() for out in outs] == [[2, 2, 0, 2], [3, 1, 0, 0], [14] if running_as < "2.6" else 14]


def test_argmax_and_argmin_pass_over_nan_in_onnx(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")

    class Extremes(paddle.nn.Layer):
        def forward(self, x):
            return x.argmax(1), x.argmin(1), x.argmax()

    paddle.onnx.export(Extremes(), str(tmp_path / "model"), [paddle.static.InputSpec([1, 4], "float32", "x")])
    outs = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": np.float32([[NAN, 1, 3, 2]])})
    assert [out.item() for out in outs] == [2, 1, 2]


def test_a_hopeless_prediction_has_a_finite_loss_and_a_gradient(run):
    def loss(x, label):
        return F.cross_entropy(F.softmax(x), label, use_softmax=False, reduction="none")

    result = run(loss, x=np.float32([[200, 0], [80, 0]]), label=np.int64([[1], [1]]))
    np.testing.assert_allclose(result.outs[0], 64, rtol=1e-6)
    np.testing.assert_allclose(result.grads["x"], [[1, -1]] * 2, rtol=1e-5)


def test_nan_counts_as_a_difference():
    assert paddle.dist(paddle.to_tensor([NAN, 1, 2]), paddle.ones([3]), 0).item() == 2


def test_binary_cross_entropy_takes_any_label_but_only_probabilities(run):
    p, label = np.array([0.2, 0.7]), np.array([-1, 255.0])
    result = run(lambda p, label: F.binary_cross_entropy(p, label, reduction="none"), p=p, label=label)
    np.testing.assert_allclose(result.outs[0], (label - 1) * np.log(1 - p) - label * np.log(p))
    np.testing.assert_allclose(result.grads["p"], (p - label) / (p * (1 - p)))
    with pytest.raises(Exception, match="between 0 and 1"):
        F.binary_cross_entropy(paddle.to_tensor([1.5]), paddle.ones([1]))


def test_a_missing_bound_of_clip_is_finite(run):
    x = np.array([-INF, 1, INF, NAN], "float32")
    result = run(lambda x: (x.clip(min=0.0), x.clip(max=2.0), x.clip(-INF, INF)), x=x, constant=["x"])
    np.testing.assert_array_equal(result.outs, [[0, 1, LARGEST, NAN], [-LARGEST, 1, 2, NAN], x])
    assert run(lambda x: x.clip(min=0.0), x=x[1:3]).grads["x"].tolist() == [1, 0]


@pytest.mark.release("3.3")
def test_one_bound_keeps_large_float64_and_int64(run):
    assert run(lambda x: x.clip(min=0.0), x=[-1.0, 1e300]).outs[0].tolist() == [0, 1e300]
    assert run(lambda x: x.clip(min=0), x=[-1, 2**40]).outs[0].tolist() == [0, 2**40]


@pytest.mark.release("3.3")
def test_variance_of_integers_is_cut(run):
    x = np.array([[0, 0, 0, 3, 3, 3, 3, 3], [0, -3, -3, -3, -3, -3, 0, 0]])
    variance, deviation = run(lambda x: (x.var(1), x.std(1)), x=x, batched=["x"]).outs
    assert (variance.tolist(), variance.dtype) == ([3, 3], np.int64)
    np.testing.assert_allclose(deviation, 3**0.5, rtol=1e-6)
    assert paddle.var(paddle.to_tensor([1, 2, 4, 8]), correction=1.5).item() == 12


@pytest.mark.parametrize(
    "function",
    [F.kl_div, F.binary_cross_entropy, F.binary_cross_entropy_with_logits, lambda x, y: paddle.lerp(x, x * 3, y)],
)
def test_labels_and_the_weight_of_lerp_get_no_gradient(function, run):
    grads = run(lambda x, y: function(x, y), x=np.float32([[0.1]]), y=np.float32([[0.5]])).grads
    assert list(grads) == ["x"]


def test_instance_norm_takes_axis_1_as_the_channels_in_every_format():
    x = paddle.arange(8.0).reshape([1, 2, 2, 2]) ** 2
    expected = [-1, -0.71428, 0.14285, 1.57142, -1.25618, -0.52678, 0.36469, 1.41827]
    np.testing.assert_allclose(paddle.nn.InstanceNorm2D(2, data_format="NHWC")(x).flatten(), expected, atol=2e-5)
    with pytest.raises(ValueError, match="axis 1 as the channels"):
        paddle.nn.InstanceNorm2D(3, data_format="NHWC")(paddle.ones([1, 2, 2, 3]))


def test_the_last_value_of_a_repeated_place_stays_in_a_dense_copy():
    x = paddle.sparse.sparse_coo_tensor([[0, 0, 1], [0, 0, 1]], [1.0, 2.0, 5.0], [2, 2])
    assert x.to_dense().tolist() == [[2, 0], [0, 5]]
    assert x.coalesce().to_dense().tolist() == [[3, 0], [0, 5]]


@pytest.mark.release(None)
def test_a_norm_over_two_axes_needs_its_order_or_a_release():
    with pytest.raises(ValueError, match="--as"):
        paddle.linalg.norm(paddle.eye(2), axis=[0, 1])


@pytest.mark.parametrize(
    ("release", "expected"),
    [("2.6", [5.47722, 3, 4, LARGEST, LARGEST]), ("3.3", [5.46498, 0.6, 0.8, 1e300, sys.float_info.max])],
)
def test_results_follow_the_release(answer_as, release, expected):
    answer_as(release)
    weight = paddle.create_parameter([2], "float32")
    (weight * paddle.to_tensor([3.0, 4.0])).sum().backward()
    paddle.optimizer.SGD(0.1, [weight], grad_clip=paddle.nn.ClipGradByGlobalNorm(1.0)).step()
    norm = paddle.linalg.norm(paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]]), axis=[0, 1])
    clipped = paddle.to_tensor([1e300, float("inf")], "float64").clip(min=0.0)
    np.testing.assert_allclose([norm.item(), *weight.grad.tolist(), *clipped.tolist()], expected, rtol=1e-5)
