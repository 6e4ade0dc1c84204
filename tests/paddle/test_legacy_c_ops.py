"""Ops called by their type, with attributes by name, as projects for Paddle 2.0 to 2.3 call them."""

import numpy as np
import pytest

import paddle
from paddle import _C_ops, _legacy_C_ops

X = np.array([[1, 2, 6], [3, 8, 4]], "float32")


@pytest.fixture(params=[_C_ops, _legacy_C_ops], ids=["_C_ops", "_legacy_C_ops"])
def ops(request, answer_as):
    answer_as("2.4")
    return request.param


def tensor(data, dtype="float32"):
    return paddle.to_tensor(np.array(data, dtype))


def test_regions_are_pooled_with_gradients(ops):
    image, box, counts = tensor(np.arange(16).reshape(1, 1, 4, 4)), tensor([[0, 0, 2, 2]]), tensor([1], "int32")
    image.stop_gradient = False
    size = "pooled_height", 1, "pooled_width", 1, "spatial_scale", 1.0

    aligned = ops.roi_align(image, box, counts, *size, "sampling_ratio", 1, "aligned", False)
    pooled, _ = ops.roi_pool(image, box, counts, *size)
    aligned.backward()

    assert (aligned.item(), pooled.item()) == (5, 10)
    assert image.grad.numpy().ravel().tolist() == [0] * 5 + [1] + [0] * 10


def test_results_are_counted_among_the_tensors(ops):
    regions, levels = tensor([[0, 0, 64, 64], [0, 0, 8, 8]]), ("min_level", 2, "max_level", 3)

    parts, order, counts = ops.distribute_fpn_proposals(
        regions, tensor([2], "int32"), 2, 2, *levels, "refer_level", 3, "refer_scale", 64, "pixel_offset", False
    )

    assert [part.tolist() for part in parts] == [[[0, 0, 8, 8]], [[0, 0, 64, 64]]]
    assert (order.tolist(), [count.tolist() for count in counts]) == ([[1], [0]], [[1], [1]])
    assert [part.tolist() for part in ops.split(tensor(X), 2, "axis", 0, "num", 2)] == X[:, None].tolist()


def test_proposals_and_suppression(ops):
    boxes, scores = tensor([[[0, 0, 4, 4], [0, 0, 4, 3.9], [10, 10, 12, 12]]]), tensor([[[0.9, 0.8, 0.7]]])
    common = "background_label", -1, "score_threshold", 0.1, "nms_top_k", 10, "keep_top_k", 10, "normalized", True
    anchors, limits = boxes.reshape([1, 1, 3, 4]), ("pre_nms_topN", 9, "post_nms_topN", 9, "min_size", 0.1, "eta", 1.0)

    hard = ops.multiclass_nms3(boxes, scores, None, *common, "nms_threshold", 0.5, "nms_eta", 1.0)
    soft = ops.matrix_nms(boxes, scores, *common, "post_threshold", 0.5, "use_gaussian", False, "gaussian_sigma", 2.0)
    regions, _, count = ops.generate_proposals_v2(
        scores.reshape([1, 3, 1, 1]), paddle.zeros([1, 12, 1, 1]), tensor([[20, 20]]), anchors,
        paddle.ones_like(anchors), *limits, "nms_thresh", 0.5, "pixel_offset", False,
    )  # fmt: skip

    for rows, positions, counts in (hard, soft):
        assert (rows.shape, positions.tolist(), counts.tolist()) == ([2, 6], [[0], [2]], [2])
    assert (regions.tolist(), count.tolist()) == ([[0, 0, 4, 4], [10, 10, 12, 12]], [2])


@pytest.mark.parametrize("momentum_tensor", [[], [None]])
def test_batch_norm_updates_its_statistics(ops, momentum_tensor):
    mean, variance, inputs = paddle.zeros([3]), paddle.ones([3]), (tensor(X), paddle.ones([3]), paddle.zeros([3]))
    attributes = "momentum", 0.5, "epsilon", 1e-9, "is_test", False, "data_layout", "NCHW", "use_mkldnn", False

    out, *_ = ops.batch_norm(*inputs, mean, variance, *momentum_tensor, mean, variance, *attributes)

    np.testing.assert_allclose(out, (X - X.mean(0)) / X.std(0), atol=1e-5)
    np.testing.assert_allclose(mean, X.mean(0) / 2)
    with pytest.raises(NotImplementedError, match="MeanOut must be the same tensor"):
        ops.batch_norm(*inputs, mean, variance, *momentum_tensor, mean.clone(), variance, *attributes)


def test_a_given_result_is_filled(ops):
    out = paddle.zeros([2, 2])
    ops.matmul(tensor(X), tensor(X), out, "transpose_X", False, "transpose_Y", True, "alpha", 2.0)
    np.testing.assert_allclose(out, 2 * X @ X.T)


def test_c_ops_takes_both_kinds_of_call(answer_as):
    answer_as("2.4")
    by_name, by_position = _C_ops.argsort(tensor(X), "axis", 1, "descending", True), _C_ops.argsort(tensor(X), 1, True)
    assert by_name[1].tolist() == by_position[1].tolist() == [[2, 1, 0], [1, 2, 0]]
    assert _C_ops.cast(tensor(X), "int32").dtype == paddle.int32


def test_arguments_out_of_order_are_refused():
    with pytest.raises(ValueError, match=r"roi_align takes the tensors \['X', 'ROIs', 'RoisNum'\]"):
        _legacy_C_ops.roi_align(tensor(X), tensor(X), None, "pooled_height")


def test_an_entry_in_place_overwrites_its_tensor_and_keeps_the_gradient(ops):
    leaf = tensor(X)
    leaf.stop_gradient = False
    x = leaf - 3
    assert ops.relu_(x) is x and ops.sin_(x) is x
    assert ops.scale_(x, "scale", 2.0) is x and ops.reshape2_(x, None, "shape", [6])[0] is x
    x.sum().backward()
    np.testing.assert_allclose(x.numpy(), 2 * np.sin(np.maximum(X - 3, 0)).ravel(), rtol=1e-6)
    np.testing.assert_allclose(leaf.grad, 2 * np.cos(X - 3) * (X > 3), rtol=1e-6)


def test_todays_entries_in_place(answer_as):
    answer_as("2.6")
    x = tensor(X)
    _C_ops.relu_(_C_ops.scale_(_C_ops.add_(x, tensor(X)), 2.0, -9.0, True))
    assert x.tolist() == np.maximum(4 * X - 9, 0).tolist()
