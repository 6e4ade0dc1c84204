"""`fluid.layers` without parameters, against NumPy and against numbers recorded from Paddle 1.8.5."""

import numpy as np
import pytest
import xxhash
from hypothesis import given, strategies as st

import paddle
from paddle import fluid
from paddle.fluid import layers

rng = np.random.RandomState(0)
X, Y = rng.randn(2, 4, 6).astype("float32")
IMAGES = rng.randn(2, 4, 4, 6).astype("float32")
LABELS = np.array([[1], [0], [5], [2]])
SIGNS = np.sign(X[:, :1])


def softplus(x):
    return np.logaddexp(0, x)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def picked(x):
    return np.take_along_axis(x, LABELS, 1)


def smooth(d, sigma):
    return np.where(abs(d) < sigma**-2, (sigma * d) ** 2 / 2, abs(d) - 0.5 / sigma**2)


PAIRS = {
    "add_at_axis": (lambda x, y: layers.elementwise_add(x, y[:, 0], axis=0, act="relu"), np.maximum(X + Y[:, :1], 0)),
    "matmul": (lambda x, y: layers.matmul(x, y, transpose_y=True, alpha=2.0), 2 * X @ Y.T),
    "cos_sim": (layers.cos_sim, ((X * Y).sum(1) / np.linalg.norm(X, axis=1) / np.linalg.norm(Y, axis=1))[:, None]),
    "dot": (layers.dot, (X * Y).sum(1, keepdims=True)),
    "smooth_l1": (lambda x, y: layers.smooth_l1(x, y, sigma=2.0), smooth(X - Y, 2).sum(1, keepdims=True)),
    "mse_loss": (layers.mse_loss, [((X - Y) ** 2).mean()]),
    "rank_loss": (lambda x, y: layers.rank_loss(layers.ones_like(x), x, y), softplus(Y - X)),
    "margin_rank": (lambda x, y: layers.margin_rank_loss(layers.ones_like(x), x, y), np.maximum(0.1 - X + Y, 0)),
    "pad_like": (
        lambda x, y: layers.pad_constant_like(x, y[:2, :3], 7),
        np.pad(Y[:2, :3], [(0, 2), (0, 3)], constant_values=7),
    ),
    "partial_sum": (lambda x, y: fluid.contrib.layers.partial_sum([x, y], -3, 2), (X + Y)[:, 3:5]),
    "fused": (lambda x, y: fluid.contrib.fused_elemwise_activation(x, y, ["elementwise_mul", "tanh"]), X * np.tanh(Y)),
}


@pytest.mark.parametrize("name", PAIRS)
def test_functions_of_two_tensors(run, name):
    function, want = PAIRS[name]
    np.testing.assert_allclose(run(lambda x, y: function(x, y), x=X, y=Y).out, want, rtol=1e-4, atol=1e-6)


SINGLES = {
    "mean": (layers.mean, [IMAGES.mean()]),
    "reduce_sum": (layers.reduce_sum, [IMAGES.sum()]),
    "reduce_max": (lambda x: layers.reduce_max(x, [1, -1], keep_dim=True), IMAGES.max((1, 3), keepdims=True)),
    "leaky_relu": (layers.leaky_relu, np.maximum(IMAGES, 0.02 * IMAGES)),
    "soft_relu": (lambda x: layers.soft_relu(x, 1.0), softplus(IMAGES.clip(-1, 1))),
    "l2_normalize": (lambda x: layers.l2_normalize(x, 1), IMAGES / np.linalg.norm(IMAGES, axis=1, keepdims=True)),
    "flatten": (lambda x: layers.flatten(x, 2), IMAGES.reshape(8, 24)),
    "expand": (lambda x: layers.expand(x, [1, 2, 1, 3]), np.tile(IMAGES, [1, 2, 1, 3])),
    "pad2d": (
        lambda x: layers.pad2d(x, [1, 0, 2, 1], "reflect"),
        np.pad(IMAGES, [(0, 0), (0, 0), (1, 0), (2, 1)], "reflect"),
    ),
    "shuffle_channel": (lambda x: layers.shuffle_channel(x, 2), IMAGES[:, [0, 2, 1, 3]]),
    "pool2d": (lambda x: layers.pool2d(x, 2, "avg", 2), IMAGES.reshape(2, 4, 2, 2, 3, 2).mean((3, 5))),
    "nearest": (lambda x: layers.resize_nearest(x, scale=2, align_corners=False), IMAGES.repeat(2, 2).repeat(2, 3)),
    "fsp": (lambda x: layers.fsp_matrix(x, x), np.einsum("nahw,nbhw->nab", IMAGES, IMAGES) / 24),
    "batch_like": (lambda x: layers.fill_constant_batch_size_like(x, [3, 9], "int64", 4, 0, 1), np.full((3, 2), 4)),
    "glu": (lambda x: fluid.nets.glu(x, 1), IMAGES[:, :2] / (1 + np.exp(-IMAGES[:, 2:]))),
}


@pytest.mark.parametrize("name", SINGLES)
def test_functions_of_a_batch_of_images(run, name):
    function, want = SINGLES[name]
    got = run(lambda x: function(x), x=IMAGES, batched=["x"]).out
    assert got.shape == np.shape(want)
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-6)


LABELLED = {
    "cross_entropy": (lambda x, label: layers.cross_entropy(layers.softmax(x), label), -np.log(picked(softmax(X)))),
    "bpr_loss": (layers.bpr_loss, (softplus(X - picked(X)).sum(1, keepdims=True) - np.log(2)) / 5),
    "dice_loss": (lambda x, label: layers.dice_loss(layers.softmax(x), label, 0), [1 - picked(softmax(X)).mean()]),
    "accuracy": (lambda x, label: layers.accuracy(x, label, k=3), [((picked(X) < X).sum(1) < 3).mean()]),
    "one_hot": (lambda x, label: layers.one_hot(label, 6), np.eye(6)[LABELS[:, 0]]),
}


@pytest.mark.parametrize("name", LABELLED)
def test_functions_of_scores_and_labels(run, name):
    function, want = LABELLED[name]
    got = run(lambda x, label: function(x, label), x=X, label=LABELS).out
    assert got.shape == np.shape(want)
    np.testing.assert_allclose(got, want, rtol=1e-4)


RECORDED = {
    "lrn": (lambda x: layers.lrn(x, 3, 1.0, 0.5), np.arange(4).reshape(1, 4, 1, 1), [0, 0.390795, 0.420448, 0.66195]),
    "space_to_depth": (
        lambda x: layers.space_to_depth(x, 2)[:, :6],
        np.arange(32).reshape(1, 4, 2, 4),
        [0, 8, 1, 9, 2, 10, 3, 11, 16, 24, 17, 25],
    ),
    "position": (
        lambda x: layers.add_position_encoding(x, 1, 1)[:, 1],
        np.zeros((1, 2, 6)),
        [0.841471, 0.00999983, 0.0001, 0.540302, 0.99995, 1],
    ),
    "teacher": (
        lambda x: layers.teacher_student_sigmoid_loss(layers.full_like(x, 0.7), x),
        np.array([[-2], [-1], [0.3], [1.3]]),
        [1.103186, 0.403186, 1.996372, 1.296372],
    ),
}


@pytest.mark.parametrize("name", RECORDED)
def test_results_recorded_from_paddle(run, name):
    function, x, want = RECORDED[name]
    np.testing.assert_allclose(run(function, x=x.astype("float32")).out.ravel(), want, rtol=1e-5)


def test_unique_keeps_the_order_of_appearance(run):
    values, index, counts = run(layers.unique_with_counts, x=np.array([5, 2, 5, 9, 2, 5])).outs
    assert (values.tolist(), index.tolist(), counts.tolist()) == ([5, 2, 9], [0, 1, 0, 2, 1, 0], [3, 2, 1])


def test_mean_iou_leaves_out_classes_that_never_occur(run):
    iou, wrong, right = run(
        lambda x, y: layers.mean_iou(x, y, 4), x=np.array([0, 0, 1, 2]), y=np.array([0, 1, 1, 2])
    ).outs
    assert (wrong.tolist(), right.tolist()) == ([1, 1, 0, 0], [1, 1, 1, 0])
    np.testing.assert_allclose(iou, [(0.5 + 0.5 + 1) / 3])


def test_random_crop_cuts_each_sample_at_its_own_place():
    grid = np.arange(100, dtype="float32").reshape(10, 10)
    crops = layers.random_crop(paddle.to_tensor(np.tile(grid, (20, 1, 1))), [3, 4]).numpy()
    np.testing.assert_array_equal(crops - crops[:, :1, :1], np.tile(grid[:3, :4], (20, 1, 1)))
    assert len(set(crops[:, 0, 0])) > 5


def test_sampling_id_follows_the_probabilities():
    drawn = layers.sampling_id(paddle.to_tensor(np.tile(np.float32([0.2, 0, 0.8]), (4000, 1))), dtype="int64").numpy()
    np.testing.assert_allclose(np.bincount(drawn) / 4000, [0.2, 0, 0.8], atol=0.03)


def test_sampled_softmax_corrects_given_samples_by_their_probability():
    samples, chances = np.c_[LABELS, np.tile([3, 4], (4, 1))], rng.uniform(0.1, 0.5, (4, 3)).astype("float32")
    given_samples = {
        "customized_samples": paddle.to_tensor(samples),
        "customized_probabilities": paddle.to_tensor(chances),
    }
    got = layers.sampled_softmax_with_cross_entropy(
        paddle.to_tensor(X), paddle.to_tensor(LABELS), 2, use_customized_samples=True, **given_samples
    )
    want = -np.log(softmax(np.take_along_axis(X, samples, 1) - np.log(chances))[:, :1])
    np.testing.assert_allclose(got.numpy(), want, rtol=1e-5)


@given(st.lists(st.integers(0, 2), min_size=4, max_size=4), st.sampled_from(["NCHW", "NHWC"]))
def test_pad2d_declares_the_shape_that_numpy_pads_to(paddings, data_format):
    pairs = [(0, 0), paddings[:2], paddings[2:]]
    pairs.insert(1 if data_format == "NCHW" else 3, (0, 0))
    with fluid.program_guard(fluid.Program()):
        out = layers.pad2d(fluid.data("x", [None, 4, 4, 6]), paddings, data_format=data_format)
    assert out.shape == (-1, *np.pad(IMAGES, pairs).shape[1:])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: layers.relu(np.ones(3)), TypeError, "`x` of relu must be a tensor of floats, but got ndarray"),
        (lambda x: layers.mean(layers.cast(x, "int32")), TypeError, "but got a tensor of int32"),
        (lambda x: layers.pool2d(x, 2, "sum"), ValueError, "`pool_type` must be one of"),
        (lambda x: layers.conv2d(x, 4, 3, padding=[[1, 0], [0, 0], [0, 0], [0, 0]]), ValueError, "batch and channel"),
        (lambda x: layers.fc(layers.transpose(x, [1, 0, 2, 3]), 2), ValueError, "known sizes from axis 1"),
    ],
)
def test_a_wrong_argument_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call(fluid.data("x", [None, 4, 8, 8]))


def test_adaptive_pooling_gives_the_position_of_each_maximum(run):
    largest, where = run(lambda x: layers.adaptive_pool2d(x, 1, require_index=True), x=IMAGES).outs
    planes = IMAGES.reshape(2, 4, -1)
    np.testing.assert_array_equal(np.stack([largest, where])[..., 0, 0], [planes.max(2), planes.argmax(2)])


def test_hash_is_xxh64_of_each_row(run):
    ids = np.int32([[1, 2], [3, 4]])
    want = [[[xxhash.xxh64_intdigest(row.tobytes(), seed) % 1000] for seed in range(3)] for row in ids]
    assert run(lambda x: layers.hash(x, 1000, 3), x=ids).out.tolist() == want


def test_an_eager_call_names_the_argument_that_is_no_tensor():
    with pytest.raises(TypeError, match="`x` of unique_with_counts must be a tensor"):
        layers.unique([10])


def test_counts_of_regions_may_stand_where_2_x_takes_them():
    images = paddle.arange(2.0).reshape([2, 1, 1, 1]).expand([2, 1, 4, 4])
    regions, counts = paddle.to_tensor([[0.0, 0, 2, 2]] * 3), paddle.to_tensor([1, 2], "int32")
    assert layers.roi_align(images, regions, 1, 1, 1.0, -1, counts).numpy().ravel().tolist() == [0, 1, 1]
