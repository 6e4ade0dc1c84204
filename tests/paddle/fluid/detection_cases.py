"""Programs made of fluid's detection layers. Running this file under Paddle 1.8.5 records their results."""

from pathlib import Path

import numpy as np

import paddle.fluid as fluid
from paddle.fluid import layers as L

RECORDING = Path(__file__).with_name("detection_1.8.5.npz")
ANCHORS = [10, 13, 16, 30, 33, 23, 50, 60]


class Inputs:
    """Declares each input, and keeps what to feed it."""

    def __init__(self):
        self.random, self.feed, self.trained = np.random.RandomState(7), {}, []

    def given(self, values, dtype="float32", lod=(), trained=False):
        values, name = np.asarray(values, dtype), f"input{len(self.feed)}"
        variable = fluid.data(name, [-1, *values.shape[1:]] if lod else values.shape, dtype, len(lod))
        variable.stop_gradient = not trained
        self.trained += [variable] * trained
        self.feed[name] = fluid.create_lod_tensor(values, list(lod), fluid.CPUPlace()) if lod else values
        return variable

    def normal(self, *shape, **more):
        return self.given(self.random.randn(*shape) * 0.7, **more)

    def chances(self, *shape, **more):
        return self.given(self.random.rand(*shape), **more)

    def corners(self, *shape, size=1.0):
        start = self.random.rand(*shape, 2) * 0.5
        return np.concatenate([start, start + 0.1 + self.random.rand(*shape, 2) * 0.4], -1) * size

    def boxes(self, *shape, size=1.0, **more):
        return self.given(self.corners(*shape, size=size), **more)

    def features(self, channels=3):
        return self.normal(2, channels, 9, 7, trained=True)

    def rois(self, **more):
        boxes = [[1.2, 2.1, 9.3, 12.6], [-3, -4, 5.2, 4.1], [8.1, 3, 19, 25], [4, 4, 4.4, 4.2], [30, 30, 40, 40]]
        return self.given(boxes, lod=[[2, 3]], **more)

    def im_info(self):
        return self.given([[60, 50, 1.0], [48, 64, 1.25]])

    def truth(self):
        return self.boxes(5, size=45, lod=[[2, 3]])

    def per_object(self, values):
        return self.given(np.reshape(values, (-1, 1)), "int32", [[2, 3]])

    def quadrilaterals(self, count):
        square = np.array([0, 0, 1, 0, 1, 1, 0, 1]) * 6.0
        return square + self.random.rand(count, 8) * 2 + np.tile(self.random.rand(count, 2) * 6, 4)


def ssd_loss(d):
    predicted = d.normal(2, 30, 4, trained=True), d.normal(2, 30, 4, trained=True)
    return L.ssd_loss(
        *predicted, d.boxes(5, lod=[[2, 3]]), d.per_object([1, 2, 3, 1, 2]), d.boxes(30), d.given([[0.1] * 4] * 30)
    )


def yolo_loss(d):
    boxes = d.random.rand(2, 6, 4) * 0.8
    boxes[1, 4:] = 0
    x, labels = d.normal(2, 16, 4, 4, trained=True), d.given(d.random.randint(0, 3, (2, 6)), "int32")
    return L.yolov3_loss(x, d.given(boxes), labels, ANCHORS, [1, 2], 3, 0.4, 16, d.chances(2, 6), scale_x_y=1.1)


def proposals(d):
    anchors = L.anchor_generator(d.normal(2, 1, 4, 3), [16.0, 32.0], [0.5, 1.0], [1.0] * 4, [16.0, 16.0])
    return L.generate_proposals(
        d.chances(2, 4, 4, 3), d.normal(2, 16, 4, 3), d.im_info(), *anchors, 30, 8, 0.6, 6.0, 0.9
    )


def anchor_targets(layer, d, *labels, **settings):
    predicted = d.normal(2, 60, 4), d.normal(2, 60, settings.get("num_classes", 1))
    truth = d.truth(), *labels, d.per_object([0, 0, 0, 1, 0])
    return layer(*predicted, d.boxes(60, size=56), d.chances(60, 4), *truth, d.im_info(), **settings)


def proposal_labels(d, batch=8, **settings):
    truth = d.per_object([1, 2, 1, 2, 2]), d.per_object([0, 0, 0, 1, 0]), d.truth()
    rois = d.boxes(30, size=50, lod=[[14, 16]])
    return L.generate_proposal_labels(
        rois, *truth, d.im_info(), batch, 0.5, 0.4, 0.4, class_nums=3, use_random=False, **settings
    )


def slanted_mask_labels(d):
    """Each image has one object of two polygons, which cross themselves and leave the region."""
    outlines = d.given(d.random.rand(24 * 14, 2) * 48 - 8, lod=[[1] * 24, [2] * 24, [7] * 48])
    rois = d.given(d.corners(24, size=40), lod=[[1] * 24])
    classes, crowd, labels = (d.given([[value]] * 24, "int32", lod=[[1] * 24]) for value in (1, 0, 1))
    return L.generate_mask_labels(d.given([[32, 32, 1]] * 24), classes, crowd, outlines, rois, labels, 2, 14)


def mask_labels(d):
    frames = np.array([[0, 0, 16, 32], [16, 0, 32, 16], [0, 0, 8, 16], [8, 8, 24, 32], [24, 24, 32, 32]])
    points = frames[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2)
    outlines = d.given(points, lod=[[2, 3], [1] * 5, [4] * 5])
    rois = d.given([[0, 0, 32, 32], [16, 0, 32, 32], [0, 0, 4, 4], [0, 0, 32, 32], [2, 2, 9, 9]], lod=[[2, 3]])
    truth = d.per_object([1, 2, 1, 2, 1]), d.per_object([0] * 5), outlines
    return L.generate_mask_labels(d.given([[32, 32, 1]] * 2), *truth, rois, d.per_object([1, 2, 0, 2, 0]), 3, 4)


def mean_precision(d, version):
    truth = d.corners(6)
    labels = np.column_stack([[1, 2, 1, 1, 2, 2], [0, 0, 1, 0, 0, 0], truth])
    which = [0, 0, 1, 2, 3, 4, 4, 5]
    found = np.column_stack([[1, 1, 2, 1, 2, 2, 2, 1], d.random.rand(8), truth[which] + 0.01])
    found, labels = d.given(found, lod=[[4, 4]]), d.given(labels, lod=[[3, 3]])
    return L.detection.detection_map(
        found, labels, 3, overlap_threshold=0.5, evaluate_difficult=False, ap_version=version
    )


def deformable(d):
    inputs = d.features(4), d.normal(2, 24, 4, 4, trained=True), d.chances(2, 12, 4, 4, trained=True)
    weight = fluid.ParamAttr(
        initializer=fluid.initializer.NumpyArrayInitializer(d.random.randn(6, 2, 3, 2).astype("f"))
    )
    return L.deformable_conv(*inputs, 6, [3, 2], 2, 1, [2, 1], 2, 2, 1, weight)


def multi_box_head(d):
    maps = [d.normal(1, 2, size, size) for size in (3, 2, 1)]
    return L.multi_box_head(maps, d.normal(1, 3, 30, 30), 30, 3, [[2.0], [2.0, 3.0], [2.0]], 20, 90)[2:]


def by_level(d):
    levels, restore = L.distribute_fpn_proposals(d.boxes(12, size=500, lod=[[5, 7]]), 2, 3, 3, 170)
    return [*levels, restore]


CASES = {
    "prior_box": lambda d: L.prior_box(
        d.features(), d.normal(2, 3, 45, 42), [8.0, 12.0], [14.0, 20.0], [2.0, 1.0], flip=True
    ),
    "prior_box_squares_first": lambda d: L.prior_box(
        d.features(),
        d.normal(2, 3, 45, 42),
        [8.0],
        [14.0],
        [2.0],
        clip=True,
        steps=[4.0, 5.0],
        min_max_aspect_ratios_order=True,
    ),
    "density_prior_box": lambda d: L.density_prior_box(
        d.features(), d.normal(2, 3, 50, 49), [2, 1], [8.0, 16.0], [1.0, 2.0], flatten_to_2d=True
    ),
    "anchor_generator": lambda d: L.anchor_generator(d.features(), [32.0, 64.0], [0.5, 2.0], stride=[16.0, 8.0]),
    "multi_box_head": multi_box_head,
    "iou_similarity": lambda d: L.iou_similarity(d.truth(), d.boxes(4, size=40), False),
    "encode": lambda d: L.box_coder(d.boxes(3, size=40), d.chances(3, 4), d.truth(), box_normalized=False),
    "decode": lambda d: L.box_coder(
        d.boxes(3, size=9), [0.1, 0.1, 0.2, 0.2], d.normal(3, 5, 4), "decode_center_size", False, axis=1
    ),
    "box_clip": lambda d: L.box_clip(d.boxes(5, size=90, lod=[[2, 3]]), d.im_info()),
    "polygon_box_transform": lambda d: L.polygon_box_transform(d.normal(2, 4, 3, 2)),
    "box_decoder_and_assign": lambda d: L.box_decoder_and_assign(
        d.boxes(5, size=30), d.chances(4), d.normal(5, 12), d.chances(5, 3), 0.3
    ),
    "bipartite_match": lambda d: L.bipartite_match(d.chances(5, 7, lod=[[2, 3]]), "per_prediction", 0.6),
    "ssd_loss": ssd_loss,
    "sigmoid_focal_loss": lambda d: L.sigmoid_focal_loss(
        d.normal(4, 3, trained=True), d.given([[0], [1], [-1], [3]], "int32"), d.given([2], "int32")
    ),
    "multiclass_nms": lambda d: L.multiclass_nms(d.boxes(2, 40), d.chances(2, 4, 40), 0.2, 20, 15, 0.7, nms_eta=0.9),
    "multiclass_nms_of_own_boxes": lambda d: L.multiclass_nms(
        d.boxes(30, 3, size=20, lod=[[10, 20]]), d.chances(30, 3, lod=[[10, 20]]), 0.2, -1, 6, normalized=False
    ),
    "multiclass_nms_finding_nothing": lambda d: L.multiclass_nms(d.boxes(2, 5), d.chances(2, 3, 5), 2.0, 5, 5),
    "polygon_nms": lambda d: L.multiclass_nms(d.given([d.quadrilaterals(12)]), d.chances(1, 2, 12), 0.0, -1, -1),
    "locality_aware_nms": lambda d: L.locality_aware_nms(
        d.given([d.quadrilaterals(12)]), d.chances(1, 1, 12), 0.1, -1, 9
    ),
    "matrix_nms": lambda d: L.matrix_nms(d.boxes(2, 20), d.chances(2, 3, 20), 0.2, 0.3, 15, 12, return_index=True),
    "gaussian_matrix_nms": lambda d: L.matrix_nms(d.boxes(2, 20), d.chances(2, 3, 20), 0.2, 0.3, -1, -1, True),
    "detection_output": lambda d: L.detection_output(
        d.normal(2, 20, 4), d.normal(2, 20, 3), d.boxes(20), d.chances(20, 4), return_index=True
    ),
    "retinanet_detection_output": lambda d: L.retinanet_detection_output(
        [d.normal(2, n, 4) for n in (9, 4)],
        [d.chances(2, n, 3) for n in (9, 4)],
        [d.boxes(n, size=50) for n in (9, 4)],
        d.im_info(),
        0.4,
        10,
        8,
    ),
    "yolo_box": lambda d: L.yolo_box(
        d.normal(2, 28, 3, 3), d.given([[90, 120], [96, 96]], "int32"), ANCHORS, 2, 0.4, 32, scale_x_y=1.2
    ),
    "yolov3_loss": yolo_loss,
    "roi_pool": lambda d: L.roi_pool(d.features(), d.rois(), 3, 2, 0.5),
    "roi_align": lambda d: L.roi_align(d.features(), d.rois(), 3, 2, 0.5),
    "roi_align_with_fixed_samples": lambda d: L.roi_align(d.features(), d.rois(), 2, 2, 0.6, 2),
    "psroi_pool": lambda d: L.psroi_pool(d.features(12), d.rois(), 2, 0.5, 3, 2),
    "prroi_pool": lambda d: L.prroi_pool(d.normal(2, 2, 9, 7), d.rois(), 0.5, 3, 2),
    "deformable_roi_pooling": lambda d: L.deformable_roi_pooling(
        d.features(8), d.rois(), d.normal(5, 2, 2, 2), False, 0.5, [1, 1], 2, 2, None, 3, 0.2
    ),
    "roi_perspective_transform": lambda d: L.roi_perspective_transform(
        d.normal(2, 2, 12, 12), d.given(d.quadrilaterals(3), lod=[[1, 2]]), 4, 6
    ),
    "deformable_conv": deformable,
    "generate_proposals": proposals,
    "rpn_target_assign": lambda d: anchor_targets(
        L.rpn_target_assign,
        d,
        rpn_batch_size_per_im=12,
        rpn_positive_overlap=0.5,
        rpn_negative_overlap=0.4,
        use_random=False,
    ),
    "retinanet_target_assign": lambda d: anchor_targets(
        L.retinanet_target_assign, d, d.per_object([1, 2, 1, 2, 2]), num_classes=2
    ),
    "generate_proposal_labels": proposal_labels,
    "generate_cascade_labels": lambda d: proposal_labels(d, 32, is_cascade_rcnn=True, is_cls_agnostic=True),
    "generate_mask_labels": mask_labels,
    "generate_slanted_mask_labels": slanted_mask_labels,
    "distribute_fpn_proposals": by_level,
    "collect_fpn_proposals": lambda d: L.collect_fpn_proposals(
        [d.truth(), d.truth()], [d.chances(5, 1, lod=[[2, 3]]) for _ in "ab"], 2, 3, 6
    ),
    "detection_map": lambda d: mean_precision(d, "integral"),
    "detection_map_at_11_points": lambda d: mean_precision(d, "11point"),
}


def results(name):
    """Each output, its LoD if it has one, and the gradients of the first."""
    main, startup, inputs = fluid.Program(), fluid.Program(), Inputs()
    with fluid.program_guard(main, startup):
        outs = CASES[name](inputs)
        outs = list(outs) if isinstance(outs, (list, tuple)) else [outs]
        if inputs.trained and not outs[0].stop_gradient:
            outs += fluid.gradients(L.reduce_sum(L.sin(outs[0])), inputs.trained)
    executor, found = fluid.Executor(fluid.CPUPlace()), {}
    executor.run(startup)
    for index, value in enumerate(executor.run(main, inputs.feed, outs, return_numpy=False)):
        found[f"{name}.{index}"] = np.array(value)
        if value.lod():
            found[f"{name}.{index}.lod"] = np.array(value.lod())
    return found


if __name__ == "__main__":
    np.savez_compressed(RECORDING, **{key: value for name in CASES for key, value in results(name).items()})
