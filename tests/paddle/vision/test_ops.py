import numpy as np
import pytest
from PIL import Image

import paddle
from paddle import fluid
from paddle.vision import ops

BOXES = np.array([[0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30], [0, 0, 9, 9]], "float32")
SCORES = np.array([0.6, 0.9, 0.3, 0.8], "float32")


def test_nms_keeps_the_best_of_overlapping_boxes_in_each_category(run):
    def suppress(boxes, scores, kinds):
        return ops.nms(boxes), ops.nms(boxes, 0.3, scores), ops.nms(boxes, 0.3, scores, kinds, [0, 1], top_k=2)

    result = run(suppress, boxes=BOXES, scores=SCORES, kinds=np.array([0, 0, 0, 1]))

    assert [each.tolist() for each in result.outs] == [[0, 2], [1, 2], [1, 3]]


def test_roi_align_of_a_ramp_is_the_ramp_at_each_bins_centre(run):
    ramp = np.stack([np.add.outer(10 * np.arange(8), np.arange(8)) + 100 * image for image in (0, 1)])
    boxes = np.array([[1, 1, 5, 3], [2, 1, 4, 7]], "float32")

    result = run(
        lambda x, boxes, counts: ops.roi_align(x, boxes, counts, (1, 2)),
        x=ramp[:, None].astype("float32"),
        boxes=boxes,
        counts=np.array([1, 1], "int32"),
        constant=["boxes"],
    )

    np.testing.assert_allclose(result.out[:, 0, 0], [[16.5, 18.5], [137, 138]], rtol=1e-6)
    np.testing.assert_allclose(result.grads["x"].sum((1, 2, 3)), [2, 2], rtol=1e-6)


def test_box_counts_that_do_not_add_up_are_refused():
    with pytest.raises(ValueError, match="add up to 3, but there are 4 boxes"):
        ops.roi_pool(paddle.ones([1, 1, 4, 4]), paddle.to_tensor(BOXES), paddle.to_tensor([3]), 2)


def test_deformable_convolution_without_offsets_is_a_convolution():
    layer, x = ops.DeformConv2D(4, 6, 3, stride=2, padding=1, groups=2), paddle.randn([2, 4, 7, 5])

    found = layer(x, paddle.zeros([2, 18, 4, 3]))

    np.testing.assert_allclose(found, paddle.nn.functional.conv2d(x, layer.weight, layer.bias, 2, 1, 1, 2), atol=1e-5)


def test_a_jpeg_file_is_decoded_with_its_channels_first(tmp_path):
    Image.new("RGB", (6, 4), (200, 100, 50)).save(tmp_path / "flat.jpg", quality=100)
    data = ops.read_file(tmp_path / "flat.jpg")

    np.testing.assert_allclose(ops.decode_jpeg(data).numpy()[:, 2, 3], [200, 100, 50], atol=2)
    assert ops.decode_jpeg(data, "gray").shape == [1, 4, 6]
    with pytest.raises(ValueError, match="not a whole JPEG"):
        ops.decode_jpeg(data[:40])


def test_mean_average_precision_accumulates_until_reset():
    found, label, box = (fluid.data(name, [-1, width], lod_level=1) for name, width in (("d", 6), ("l", 1), ("b", 4)))
    metric, executor = fluid.metrics.DetectionMAP(found, label, box, class_num=2), fluid.Executor()
    executor.run(fluid.default_startup_program())

    def step(detection):
        rows = {"d": [detection], "l": [[1]], "b": [[0, 0, 0.5, 0.5]]}
        feed = {k: fluid.create_lod_tensor(np.array(v, "float32"), [[1]], fluid.CPUPlace()) for k, v in rows.items()}
        return [each.item() for each in executor.run(feed=feed, fetch_list=metric.get_map_var())]

    hit, miss = [1, 0.5, 0, 0, 0.5, 0.5], [1, 0.9, 0.6, 0.6, 1, 1]
    assert [step(hit), step(miss)] == [[1, 1], [0, 0.25]]
    metric.reset(executor)
    assert step(hit) == [1, 1]


def test_nms_of_many_boxes_is_the_greedy_choice():
    random = np.random.default_rng(0)
    corners = random.uniform(0, 30, (150, 2))
    boxes, kept = np.hstack([corners, corners + random.uniform(4, 12, (150, 2))]), []
    for index, box in enumerate(boxes):
        others = boxes[kept]
        shared = (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(0).prod(1)
        if (shared / (np.prod(box[2:] - box[:2]) + (others[:, 2:] - others[:, :2]).prod(1) - shared) <= 0.3).all():
            kept.append(index)
    assert ops.nms(paddle.to_tensor(boxes), 0.3).tolist() == kept
