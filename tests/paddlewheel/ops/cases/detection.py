"""tests/paddle/fluid/test_detection_layers.py holds these to recordings of Paddle."""

import io
from pathlib import Path

import numpy as np
from op_cases import case, floats, ints, lod, real, sigmoid, unit
from PIL import Image

BOXES = floats([[0, 0, 3, 3], [1, 0, 4, 3], [2, 2, 7, 6], [0, 4, 2, 7]])
SCORES = floats([[[0.9, 0.8, 0.3, 0.6], [0.2, 0.7, 0.5, 0.4], [0.35, 0.1, 0.65, 0.85]]])
INFO, MAP, PICTURE, VARIANCES = floats([[8, 8, 1]]), real(1, 4, 5, 5), real(1, 1, 10, 10), [0.1, 0.1, 0.2, 0.2]
ROIS, TRUTH = lod(BOXES, [4]), lod(BOXES[[0, 2]] + floats([0, 0, 0.5, 0]), [2])
CLASSES, CROWDS = lod(ints([[1], [2]]), [2]), lod(ints([[0], [0]]), [2])


def first(count):
    """For a spelling that has no slots for the later results."""
    return lambda op, *inputs, **attrs: op(*inputs, **attrs)[:count]


case("iou_similarity", BOXES[:1], BOXES[1:2], box_normalized=False, want=[[0.6]])
case("box_coder", BOXES, unit(4, 4), BOXES[:2])
case("box_coder", BOXES, None, real(4, 2, 4), code_type="decode_center_size", box_normalized=False, axis=1,
     variance=VARIANCES)
case("box_clip", lod(2 * BOXES - 1, [4]), INFO, want=lambda boxes, _: boxes.clip(0, 7))
case("box_clip", 2 * BOXES[None] - 1, INFO, want=lambda boxes, _: boxes.clip(0, 7))
case("polygon_box_transform", real(1, 2, 1, 2), want=lambda x: [[[[0, 4]], [[0, 0]]]] - x)
case("box_decoder_and_assign", BOXES[:2], unit(4), real(2, 12), unit(2, 3), box_clip=0.1)
case("detection_map", lod(np.hstack([floats([[0, 0.9], [0, 0.8], [1, 0.7], [2, 0.6]]), BOXES / 8]), [4]),
     lod(np.hstack([floats([[0, 0], [1, 0], [0, 1]]), BOXES[1:] / 8]), [3]), class_num=3,
     overlap_threshold=0.3, evaluate_difficult=False)
FOUND = lod(floats([[1, 0.9, 0, 0, 0.4, 0.4]]), [1]), lod(floats([[1, 0, 0, 0.4, 0.4], [1, 0.5, 0.5, 1, 1]]), [2])
case("detection_map", *FOUND, class_num=2, ap_type="11point", want=[6 / 11])
case("detection_map", *FOUND, class_num=2, background_label=1, want=[0])
case("read_file", filename=__file__, want=np.frombuffer(Path(__file__).read_bytes(), "uint8"))
Image.new("RGB", (3, 2), "white").save(jpeg := io.BytesIO(), "JPEG")
case("decode_jpeg", np.frombuffer(jpeg.getvalue(), "uint8"), mode="gray", want=np.full((1, 2, 3), 255))

case("bipartite_match", floats([[0.9, 0.4, 0.1]]), match_type="per_prediction", dist_threshold=0.3,
     want=([[0, 0, -1]], [[0.9, 0.4, 0]]))
case("target_assign", lod(floats([[[5]], [[6]]]), [2]), ints([[1, -1]]), mismatch_value=9,
     want=([[[6], [9]]], [[[1], [0]]]))
MINING = SCORES[0, :1], None, ints([[0, -1, -1, -1]]), floats([[0.9, 0.4, 0.1, 0.1]])
case("mine_hard_examples", *MINING, neg_pos_ratio=2.0, neg_dist_threshold=0.3, want=[[2], [3]])
case("mine_hard_examples", *MINING, sample_size=3, mining_type="hard_example", want=[[1], [3]])
case("sigmoid_focal_loss", real(2, 1), ints([[1], [1]]), ints([2]), gamma=3.0, alpha=0.4,
     want=lambda x, *_: -0.4 * sigmoid(-x) ** 3 * np.log(sigmoid(x)) / 2)

LIMITS = {"score_threshold": 0.25, "nms_top_k": 3, "keep_top_k": 5}
NMS = "multiclass_nms locality_aware_nms"
APART = BOXES[[0, 2, 1]][None], floats([[[0.9, 0.8, 0.7]]])  # The first and the last overlap by 0.5, or 0.6 in pixels.
case(NMS, BOXES[None], SCORES, **LIMITS, background_label=1)
case(NMS, *APART, **LIMITS, background_label=-1, nms_threshold=0.55)
case(NMS, *APART, **LIMITS, background_label=-1, nms_threshold=0.55, normalized=False)
case(NMS, *APART, **LIMITS, background_label=-1, nms_threshold=0.55, nms_eta=0.8)
case("multiclass_nms", BOXES[None], SCORES, **LIMITS, version=2, idle="version", via=first(2))
case("matrix_nms", BOXES[None], SCORES, **LIMITS, post_threshold=0.62, use_gaussian=True, gaussian_sigma=1.0,
     background_label=1, normalized=False)
case("nms", BOXES, iou_threshold=0.4, want=[0, 2, 3])
case("nms", BOXES[:3], iou_threshold=0.4, want=[0, 2])
case("retinanet_detection_output", [real(1, 4, 4)], [unit(1, 4, 2)], [BOXES], INFO, **LIMITS, nms_threshold=0.3,
     nms_eta=1.0)

GRID = {"variances": VARIANCES, "clip": False, "step_w": 3.0, "step_h": 4.0, "offset": 0.25}
case("prior_box", MAP, PICTURE, min_sizes=[2.0], max_sizes=[4.0], aspect_ratios=[2.0], flip=False, **GRID,
     min_max_aspect_ratios_order=True)
case("density_prior_box", MAP, PICTURE, densities=[2], fixed_sizes=[4.0], fixed_ratios=[2.0], flatten_to_2d=True,
     **GRID)
case("anchor_generator", MAP, anchor_sizes=[4.0], aspect_ratios=[0.5, 2.0], variances=VARIANCES, stride=[4.0, 8.0],
     offset=0.25)

PROPOSING = {"pre_nms_top_n": 4, "post_nms_top_n": 3, "nms_thresh": 0.7, "min_size": 1.0, "eta": 1.0}
ANCHORS = BOXES.reshape(2, 2, 1, 4), unit(2, 2, 1, 4)
case("generate_proposals", unit(1, 1, 2, 2), unit(1, 4, 2, 2), INFO[:, :2], *ANCHORS, **PROPOSING, pixel_offset=False,
     via=first(3))
case("generate_proposals", unit(1, 1, 2, 2), unit(1, 4, 2, 2), floats([[8, 8, 2]]), *ANCHORS,
     **{**PROPOSING, "min_size": 3.0}, scaled=True)
case("distribute_fpn_proposals", BOXES, ints([4]), min_level=2, max_level=3, refer_level=3, refer_scale=4,
     pixel_offset=False,
     want=(BOXES[[0, 1, 3]], BOXES[2:3], [[0], [1], [3], [2]]))
case("distribute_fpn_proposals", BOXES[:3], None, min_level=2, max_level=4, refer_level=3, refer_scale=4)
case("collect_fpn_proposals", [BOXES[:2], BOXES[2:]], [floats([[1], [4]]), floats([[3], [2]])], [ints([2])] * 2,
     post_nms_top_n=2, want=(BOXES[1:3], [2]))

BINS = {"pooled_height": 2, "pooled_width": 3, "spatial_scale": 0.5}
case("roi_pool roi_align prroi_pool", MAP, BOXES, ints([4]), **BINS)
case("roi_pool", MAP, lod(BOXES[:1], [1]), want=lambda x, _: x[..., :4, :4].max((2, 3), keepdims=True))
case("roi_align", MAP, BOXES, ints([4]), **BINS, sampling_ratio=2, aligned=True)
case("psroi_pool", real(1, 12, 5, 5), BOXES, ints([4]), **BINS, output_channels=2)

case("rpn_target_assign", BOXES, TRUTH, CROWDS, INFO, rpn_straddle_thresh=0.0, rpn_batch_size_per_im=3,
     rpn_positive_overlap=0.5, rpn_negative_overlap=0.2, rpn_fg_fraction=0.7, use_random=False)
for overlaps in ({"rpn_positive_overlap": 0.8}, {"rpn_positive_overlap": 0.8, "rpn_negative_overlap": 0.75}):
    case("rpn_target_assign", BOXES, TRUTH, CROWDS, INFO, rpn_straddle_thresh=0.0, use_random=False, **overlaps)
case("retinanet_target_assign", BOXES, TRUTH, CLASSES, CROWDS, INFO, positive_overlap=0.8, negative_overlap=0.75)
for kind in ({"use_random": False}, {"is_cascade_rcnn": True, "is_cls_agnostic": True}):
    case("generate_proposal_labels", ROIS, CLASSES, CROWDS, TRUTH, INFO, batch_size_per_im=4, fg_fraction=0.5,
         fg_thresh=0.5, bg_thresh_hi=0.5, bg_thresh_lo=0.0, bbox_reg_weights=VARIANCES, class_nums=3, **kind)
TRIANGLES = lod(floats([[0, 0], [3, 0], [3, 3], [2, 2], [7, 2], [7, 6]]), [2], [1, 1], [3, 3])
case("generate_mask_labels", INFO, CLASSES, CROWDS, TRIANGLES, ROIS, lod(ints([[1], [0], [2], [0]]), [4]),
     num_classes=3, resolution=2)

case("deformable_conv", MAP, real(1, 16, 3, 3), real(2, 2, 2, 2), unit(1, 8, 3, 3), strides=[2, 1], paddings=[1, 0],
     dilations=[1, 2], deformable_groups=2, groups=2, im2col_step=1, idle="im2col_step")
case("deformable_conv", MAP, np.zeros((1, 2, 5, 5), "float32"), real(2, 4, 1, 1), modulated=False, idle="modulated",
     want=lambda x, _, w: np.einsum("nchw,ocij->nohw", x, w))
for rois in (ROIS, BOXES):
    case("deformable_psroi_pooling", MAP, rois, real(4, 2, 2, 2), no_trans=False, spatial_scale=0.5, output_dim=1,
         group_size=[2, 2], pooled_height=2, pooled_width=2, part_size=[2, 2], sample_per_part=2, trans_std=0.1)
QUADRILATERAL = floats([[0, 1, 7, 0, 6, 5, 1, 6]])
for rois in (lod(QUADRILATERAL, [1]), QUADRILATERAL):
    case("roi_perspective_transform", MAP, rois, spatial_scale=0.5, transformed_height=2, transformed_width=3)

YOLO = {"anchors": [3, 4, 8, 6], "class_num": 2, "downsample_ratio": 8, "scale_x_y": 1.2}
case("yolo_box", real(1, 14, 2, 2), ints([[16, 20]]), **YOLO)
case("yolo_box", real(1, 16, 2, 2), ints([[16, 20]]), **YOLO, conf_thresh=0.4, clip_bbox=False, iou_aware=True,
     iou_aware_factor=0.3)
case("yolo_loss", real(1, 14, 3, 3), unit(1, 2, 4), ints([[0, 1]]), unit(1, 2), **{**YOLO, "scale_x_y": 3.0},
     anchor_mask=[0, 1], ignore_thresh=0.1, use_label_smooth=False)
