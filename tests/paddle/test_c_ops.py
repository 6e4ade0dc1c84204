"""`paddle._C_ops`, whose arguments and results come in another order than those of the public functions."""

import numpy as np

import paddle
from paddle import _C_ops

X = np.array([[1, 2, 6], [3, 8, 4]], "float32")
BOXES = paddle.to_tensor([[[0.0, 0, 4, 4], [0, 0, 4, 3.9], [10, 10, 12, 12]]])
SCORES = paddle.to_tensor([[[0.9, 0.8, 0.7]]])


def standardized(axis):
    return (X - X.mean(axis, keepdims=True)) / X.std(axis, keepdims=True)


def test_normalizing():
    x, ones, zeros, mean = paddle.to_tensor(X), paddle.ones([3]), paddle.zeros([3]), paddle.zeros([3])

    out, *_ = _C_ops.batch_norm(x, mean, paddle.ones([3]), ones, zeros, False, 0.5, 1e-9, "NCHW", False, False)

    np.testing.assert_allclose(out, standardized(0), atol=1e-5)
    np.testing.assert_allclose(mean, X.mean(0) / 2)
    np.testing.assert_allclose(_C_ops.layer_norm(x, ones, zeros, 1e-9, 1), standardized(1), atol=1e-5)


def test_causal_attention_without_keys_averages_the_values_so_far():
    value = paddle.to_tensor(X).reshape([1, 2, 1, 3])

    out, *_ = _C_ops.flash_attn(value, value * 0, value, None, None, 0.0, True, False, True, "")

    np.testing.assert_allclose(out.reshape([2, 3]), [X[0], X.mean(0)])


def test_suppression_gives_rows_then_positions_then_counts():
    hard = _C_ops.multiclass_nms3(BOXES, SCORES, None, 0.1, 10, 10, 0.5, True, 1.0, -1)
    soft = _C_ops.matrix_nms(BOXES, SCORES, 0.1, 10, 10, 0.5, False, 2.0, -1, True)

    for rows, positions, counts in (hard, soft):
        assert (rows.shape, positions.tolist(), counts.tolist()) == ([2, 6], [[0], [2]], [2])


def test_boxes():
    regions = paddle.to_tensor([[0.0, 0, 64, 64], [0, 0, 8, 8]])

    levels, counts, order = _C_ops.distribute_fpn_proposals(regions, paddle.to_tensor([2], "int32"), 2, 3, 3, 64, False)
    anchors, _ = _C_ops.anchor_generator(paddle.ones([1, 1, 1, 1]), [16.0], [1.0], [1.0] * 4, [16.0, 16.0], 0.5)
    offsets = _C_ops.box_coder(regions[:1], None, regions[:1] + 32, "encode_center_size", True, 0, [0.5] * 4)

    assert [level.tolist() for level in levels] == [[[0, 0, 8, 8]], [[0, 0, 64, 64]]]
    assert ([each.tolist() for each in counts], order.tolist()) == ([[1], [1]], [[1], [0]])
    assert (anchors.flatten().tolist(), offsets.flatten().tolist()) == ([0, 0, 15, 15], [1, 1, 0, 0])
