"""Operations for object detection, and reading images inside a network."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import paddle
from paddle import nn
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.ops.detection import (
    boxes as geometry,
    images,
    nms as detections,
    priors,
    proposals,
    roi,
    warping,
    yolo,
)
from paddlewheel.values.tensor import Tensor

__all__ = [
    "ConvNormActivation", "DeformConv2D", "PSRoIPool", "RoIAlign", "RoIPool", "box_coder", "decode_jpeg",
    "deform_conv2d", "distribute_fpn_proposals", "generate_proposals", "matrix_nms", "nms", "prior_box", "psroi_pool",
    "read_file", "roi_align", "roi_pool", "yolo_box", "yolo_loss",
]  # fmt: skip

_Size = int | Sequence[int]


def _pair(value: Any) -> list[int]:
    return list(value) if isinstance(value, list | tuple) else [value, value]


def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """Boxes in pixels and class scores from the output of a YOLOv3 head. Those below `conf_thresh` are zero."""
    return yolo.yolo_box(
        x,
        img_size,
        anchors=anchors,
        class_num=class_num,
        conf_thresh=conf_thresh,
        downsample_ratio=downsample_ratio,
        clip_bbox=clip_bbox,
        scale_x_y=scale_x_y,
        iou_aware=iou_aware,
        iou_aware_factor=iou_aware_factor,
        name=name,
    )


def yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    anchors: Sequence[int],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Tensor | None = None,
    use_label_smooth: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
) -> Tensor:
    """The YOLOv3 loss of each image. True boxes are centre and size, as fractions of the image."""
    return yolo.yolo_loss(
        x,
        gt_box,
        gt_label,
        gt_score,
        anchors=anchors,
        anchor_mask=anchor_mask,
        class_num=class_num,
        ignore_thresh=ignore_thresh,
        downsample_ratio=downsample_ratio,
        use_label_smooth=use_label_smooth,
        scale_x_y=scale_x_y,
        name=name,
    )[0]


def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Sequence[float],
    max_sizes: Sequence[float] | None = None,
    aspect_ratios: Sequence[float] = [1.0],
    variance: Sequence[float] = [0.1, 0.1, 0.2, 0.2],
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = [0.0, 0.0],
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """SSD's boxes for each cell of `input`, as fractions of `image`, and their variances."""
    if not isinstance(steps, list | tuple) or len(steps) != 2:
        raise InvalidArgument(f"`steps` must be a step across and a step down, but it is {steps!r}.")
    largest = [size for size in np.ravel(max_sizes or []) if size > 0]
    return priors.prior_box(
        input,
        image,
        min_sizes=min_sizes,
        max_sizes=largest,
        aspect_ratios=aspect_ratios,
        variances=variance,
        flip=flip,
        clip=clip,
        step_w=steps[0],
        step_h=steps[1],
        offset=offset,
        min_max_aspect_ratios_order=min_max_aspect_ratios_order,
        name=name,
    )


def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | Sequence[float] | None,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    name: str | None = None,
) -> Tensor:
    """Encode each target box as offsets from each prior box, or with "decode_center_size" turn offsets into boxes."""
    listed = isinstance(prior_box_var, list | tuple)
    return geometry.box_coder(
        prior_box,
        None if listed else prior_box_var,
        target_box,
        code_type=code_type,
        box_normalized=box_normalized,
        axis=axis,
        variance=prior_box_var if listed else (),
        name=name,
    )


def nms(
    boxes: Tensor,
    iou_threshold: float = 0.3,
    scores: Tensor | None = None,
    category_idxs: Tensor | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Tensor:
    """The positions of the boxes that no better one of their category overlaps too much, the best first.

    Without scores, earlier boxes are better.
    """
    if scores is None:
        return detections.nms(boxes, iou_threshold=iou_threshold)[:top_k]
    order = paddle.argsort(scores, descending=True)

    def kept(ranks: Tensor) -> Tensor:
        return ranks.gather(detections.nms(boxes.gather(order.gather(ranks)), iou_threshold=iou_threshold))

    if category_idxs is None:
        return order.gather(detections.nms(boxes.gather(order), iou_threshold=iou_threshold))[:top_k]
    if categories is None:
        raise InvalidArgument("With `category_idxs`, `categories` must list the categories.")
    ranked = category_idxs.gather(order)
    ranks = paddle.concat([kept((ranked == each).nonzero().reshape([-1])) for each in categories])
    return order.gather(ranks.sort())[:top_k]


def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    return_rois_num: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Lower each box's score by its overlap with better ones. Returns detections, counts and positions."""
    out, index, counts = detections.matrix_nms(
        bboxes,
        scores,
        score_threshold=score_threshold,
        post_threshold=post_threshold,
        nms_top_k=nms_top_k,
        keep_top_k=keep_top_k,
        use_gaussian=use_gaussian,
        gaussian_sigma=gaussian_sigma,
        background_label=background_label,
        normalized=normalized,
        name=name,
    )
    return out, counts if return_rois_num else None, index if return_index else None


def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The best regions from a region proposal network's output, their scores, and how many each image has."""
    rois, chances, counts, _ = proposals.generate_proposals(
        scores,
        bbox_deltas,
        img_size,
        anchors,
        variances,
        pre_nms_top_n=pre_nms_top_n,
        post_nms_top_n=post_nms_top_n,
        nms_thresh=nms_thresh,
        min_size=min_size,
        eta=eta,
        pixel_offset=pixel_offset,
        name=name,
    )
    return rois, chances, counts if return_rois_num else None


def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Tensor | None = None,
    name: str | None = None,
) -> tuple[list[Tensor], Tensor, list[Tensor] | None]:
    """Sort regions into pyramid levels by size. Also returns the index that restores their order, and their counts."""
    if not 0 <= min_level <= max_level:
        raise InvalidArgument(f"The levels must ascend from at least 0, but they are {min_level} to {max_level}.")
    levels, restore, counts = proposals.distribute_fpn_proposals(
        fpn_rois,
        rois_num,
        min_level=min_level,
        max_level=max_level,
        refer_level=refer_level,
        refer_scale=refer_scale,
        pixel_offset=pixel_offset,
        name=name,
    )
    return levels, restore, None if rois_num is None else counts


def _grid(output_size: _Size) -> dict[str, int]:
    if not isinstance(output_size, int | list | tuple) or len(size := _pair(output_size)) != 2:
        raise WrongType(f"`output_size` must be an integer, or a height and a width, but it is {output_size!r}.")
    if min(size) < 1:
        raise InvalidArgument(f"`output_size` must be positive, but it is {output_size}.")
    return {"pooled_height": size[0], "pooled_width": size[1]}


def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: _Size,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    name: str | None = None,
) -> Tensor:
    """Average bilinear samples in each bin of each box. `boxes_num` counts the boxes of each image."""
    return roi.roi_align(
        x,
        boxes,
        boxes_num,
        **_grid(output_size),
        spatial_scale=spatial_scale,
        sampling_ratio=sampling_ratio,
        aligned=aligned,
        name=name,
    )


def roi_pool(
    x: Tensor, boxes: Tensor, boxes_num: Tensor, output_size: _Size, spatial_scale: float = 1.0, name: str | None = None
) -> Tensor:
    """The largest value in each bin of each box."""
    return roi.roi_pool(x, boxes, boxes_num, **_grid(output_size), spatial_scale=spatial_scale, name=name)[0]


def psroi_pool(
    x: Tensor, boxes: Tensor, boxes_num: Tensor, output_size: _Size, spatial_scale: float = 1.0, name: str | None = None
) -> Tensor:
    """The mean in each bin of each box, where each bin reads channels of its own."""
    grid = _grid(output_size)
    channels = x.shape[1] // math.prod(grid.values())
    return roi.psroi_pool(x, boxes, boxes_num, **grid, output_channels=channels, spatial_scale=spatial_scale, name=name)


def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: _Size = 1,
    padding: _Size = 0,
    dilation: _Size = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """A convolution whose taps are moved by `offset`, down and then across for each, and weighted by `mask`."""
    out = warping.deformable_conv(
        x,
        offset,
        weight,
        mask,
        strides=_pair(stride),
        paddings=_pair(padding),
        dilations=_pair(dilation),
        deformable_groups=deformable_groups,
        groups=groups,
        im2col_step=1,
        modulated=mask is not None,
        name=name,
    )
    return out if bias is None else out + bias.reshape([-1, 1, 1])


def read_file(filename: str, name: str | None = None) -> Tensor:
    """The bytes of a file, as uint8."""
    return images.read_file(filename=str(filename), name=name)


def decode_jpeg(x: Tensor, mode: str = "unchanged", name: str | None = None) -> Tensor:
    """An image with its channels first, from the bytes of a JPEG file. `mode` is "unchanged", "gray" or "rgb"."""
    return images.decode_jpeg(x, mode=mode, name=name)


class _RegionPooling(nn.Layer):
    def __init__(self, output_size: _Size, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size, self._spatial_scale = output_size, spatial_scale

    def extra_repr(self) -> str:
        return f"output_size={self._output_size}, spatial_scale={self._spatial_scale}"


class RoIAlign(_RegionPooling):
    """`roi_align` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor, aligned: bool = True) -> Tensor:
        return roi_align(x, boxes, boxes_num, self._output_size, self._spatial_scale, aligned=aligned)


class RoIPool(_RegionPooling):
    """`roi_pool` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return roi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)


class PSRoIPool(_RegionPooling):
    """`psroi_pool` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return psroi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)


class DeformConv2D(nn.Layer):
    """`deform_conv2d` with its weight and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Size,
        stride: _Size = 1,
        padding: _Size = 0,
        dilation: _Size = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        if in_channels % groups:
            raise InvalidArgument(f"{in_channels} input channels cannot be divided into {groups} groups.")
        self._in_channels, self._out_channels, self._kernel_size = in_channels, out_channels, _pair(kernel_size)
        self._stride, self._padding, self._dilation = _pair(stride), padding, _pair(dilation)
        self._deformable_groups, self._groups = deformable_groups, groups
        start = nn.initializer.Normal(0.0, math.sqrt(2 / (in_channels * math.prod(self._kernel_size))))
        shape = [out_channels, in_channels // groups, *self._kernel_size]
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=start)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        window = self._stride, self._padding, self._dilation
        return deform_conv2d(x, offset, self.weight, self.bias, *window, self._deformable_groups, self._groups, mask)


class ConvNormActivation(nn.Sequential):
    """A convolution, a normalization and an activation. By default the size is kept, with one bias in all."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 3,
        stride: _Size = 1,
        padding: Any = None,
        groups: int = 1,
        norm_layer: Any = nn.BatchNorm2D,
        activation_layer: Any = nn.ReLU,
        dilation: int = 1,
        bias: Any = None,
    ) -> None:
        padding = (kernel_size - 1) // 2 * dilation if padding is None else padding
        bias = norm_layer is None if bias is None else bias
        layers = [nn.Conv2D(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias_attr=bias)]
        layers += [] if norm_layer is None else [norm_layer(out_channels)]
        super().__init__(*layers, *([] if activation_layer is None else [activation_layer()]))
