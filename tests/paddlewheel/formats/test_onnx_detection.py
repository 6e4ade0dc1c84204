"""Detection ops in ONNX Runtime, on batches of crowded random boxes, against eager mode.

tests/paddle/fluid/test_detection_layers.py holds eager mode to recordings of Paddle.
"""

import numpy as np
import pytest

import paddle
from paddle.static import InputSpec
from paddle.vision import ops
from paddlewheel.ops.detection import nms, proposals, roi

onnxruntime = pytest.importorskip("onnxruntime")


def boxes_of(rng, *shape):
    """A few are inverted."""
    corners = rng.uniform(0, 40, (*shape, 2))
    return np.concatenate(
        [corners, corners + rng.uniform(8, 30, (*shape, 2)) * rng.choice([1] * 9 + [-1], (*shape, 2))], -1
    )


def assert_converts(function, samples, folder, opset):
    samples = [[each.astype("float32" if each.dtype.kind == "f" else "int32") for each in sample] for sample in samples]
    columns = (zip(*(each.shape for each in column), strict=True) for column in zip(*samples, strict=True))
    shapes = [[sizes[0] if len(set(sizes)) == 1 else None for sizes in column] for column in columns]
    specs = [
        InputSpec(shape, each.dtype.name, f"x{at}")
        for at, (shape, each) in enumerate(zip(shapes, samples[0], strict=True))
    ]
    paddle.onnx.export(function, folder / "model", specs, opset, enable_onnx_checker=False)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    for sample in samples:
        found = session.run(None, {f"x{at}": each for at, each in enumerate(sample)})
        for got, want in zip(found, paddle.utils.flatten(function(*map(paddle.to_tensor, sample))), strict=True):
            np.testing.assert_allclose(got, want.numpy(), rtol=1e-4, atol=1e-4, strict=True)


def scored(rng):
    """Scores are tied, and the last batch has no box above any threshold."""
    sizes = [(1, 30, 1), (3, 57, 1), (2, 4, 1), (2, 9, 0.01)]
    return [(boxes_of(rng, n, count), rng.random((n, 3, count)).round(2) * top) for n, count, top in sizes]


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize(
    "settings",
    [
        {"nms_top_k": 20, "keep_top_k": 12, "background_label": -1},
        {"nms_top_k": -1, "keep_top_k": -1, "normalized": False, "nms_threshold": 0.4},
        {"nms_top_k": 40, "keep_top_k": 30, "nms_threshold": 0.8, "nms_eta": 0.9, "background_label": 2},
    ],
)
@pytest.mark.parametrize("shared", [True, False])
def test_multiclass_nms(shared, settings, opset, tmp_path):
    def function(boxes, scores, counts=None):
        return nms.multiclass_nms(boxes, scores, counts, score_threshold=0.2, **settings)

    rng = np.random.default_rng(0)
    counts = [np.array(each) for each in ([25], [20, 0, 41], [0, 0])]
    own = [(boxes_of(rng, each.sum(), 3), rng.random((each.sum(), 3)).round(2), each) for each in counts]
    assert_converts(function, scored(rng) if shared else own, tmp_path, opset)


def test_the_oldest_nms_marks_that_nothing_was_found(tmp_path):
    def function(boxes, scores):
        return paddle.fluid.layers.multiclass_nms(boxes, scores, 0.2, 20, 10)

    assert_converts(function, scored(np.random.default_rng(0)), tmp_path, 11)


@pytest.mark.parametrize("gaussian", [False, True])
def test_matrix_nms(gaussian, tmp_path):
    def function(boxes, scores):
        return ops.matrix_nms(boxes, scores, 0.2, 0.3, 25, 20, gaussian, normalized=gaussian, return_index=True)

    assert_converts(function, scored(np.random.default_rng(0)), tmp_path, 11)


def test_plain_nms(tmp_path):
    rng = np.random.default_rng(0)
    assert_converts(lambda boxes: ops.nms(boxes, 0.3), [[boxes_of(rng, n)] for n in (50, 1, 0)], tmp_path, 11)


def test_retinanet_output(tmp_path):
    def function(deltas, scores, anchors, info):
        levels = [deltas, deltas * 0.5], [scores, scores * 0.9], [anchors, anchors + 3]
        settings = {"score_threshold": 0.3, "nms_top_k": 20, "keep_top_k": 15, "nms_threshold": 0.3, "nms_eta": 1.0}
        return nms.retinanet_detection_output(*levels, info, **settings)

    rng = np.random.default_rng(0)
    samples = [
        (
            rng.normal(0, 0.2, (n, count, 4)),
            rng.random((n, count, 3)),
            boxes_of(rng, count),
            np.tile([90.0, 80, 1.5], (n, 1)),
        )
        for n, count in ((1, 30), (3, 17))
    ]
    assert_converts(function, samples, tmp_path, 11)


@pytest.mark.parametrize("by_lod", [False, True])
def test_proposals_through_a_pyramid(by_lod, tmp_path):
    """The second image is too small for any proposal."""

    def function(scores, deltas, sizes):
        anchors = paddle.fluid.layers.anchor_generator(scores, [16.0, 40.0], [1.0], stride=[8.0, 8.0])
        rois, chances, counts = ops.generate_proposals(
            scores, deltas, sizes, *anchors, 40, 12, 0.5, 4, return_rois_num=True
        )
        rois, counts = proposals.collect_fpn_proposals(
            [rois], [chances], None if by_lod else [counts], post_nms_top_n=20
        )
        levels, order, tallies = proposals.distribute_fpn_proposals(
            rois, None if by_lod else counts, min_level=2, max_level=5, refer_level=3, refer_scale=20
        )
        tallies = [None] * 4 if by_lod else tallies
        bins = {"pooled_height": 2, "pooled_width": 3, "spatial_scale": 0.125}
        pooled = [roi.roi_align(deltas, level, tally, **bins) for level, tally in zip(levels, tallies, strict=True)]
        return rois, counts, order, levels, pooled, roi.roi_pool(deltas, rois, None if by_lod else counts, **bins)[0]

    rng = np.random.default_rng(0)
    samples = [
        (rng.random((n, 2, *size)), rng.normal(0, 1, (n, 8, *size)), np.array([[50.0, 60], [2, 2], [40, 40]])[:n])
        for n, size in ((1, (6, 7)), (3, (5, 4)))
    ]
    assert_converts(function, samples, tmp_path, 11)


def test_aligned_regions_need_opset_16(tmp_path):
    specs = [InputSpec([1, 1, 4, 4]), InputSpec([None, 4]), InputSpec([1], "int32")]
    with pytest.raises(NotImplementedError, match=r"(?s)roi_align.*`aligned` needs opset 16"):
        paddle.onnx.export(lambda *inputs: ops.roi_align(*inputs, 2), tmp_path / "model", specs, 15)


def test_regions_of_a_batch_need_their_counts(tmp_path):
    specs = [InputSpec([None, 1, 4, 4], name="x"), InputSpec([None, 4], name="rois")]
    paddle.onnx.export(lambda x, rois: roi.roi_align(x, rois), tmp_path / "model", specs, enable_onnx_checker=False)
    feed = {"x": np.ones((2, 1, 4, 4), "float32"), "rois": np.ones((3, 4), "float32")}
    with pytest.raises(Exception, match="out of data bounds"):
        onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, feed)
