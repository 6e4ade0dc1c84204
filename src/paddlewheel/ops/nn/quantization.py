"""Simulated quantization.

A scale is the magnitude that maps to the largest integer, and gradients pass straight through.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.dispatch import CallableOp, op
from paddlewheel.ops.rules import same
from paddlewheel.schema import MAY_ALIAS, Draft, Legacy, Pir, Spec, spare_attributes
from paddlewheel.schema.spelling import Previous

_AVERAGES = {"in_state": "OutState", "in_accum": "OutAccum"}


def largest(bits: int) -> int:
    return 2 ** (bits - 1) - 1


def _along(scale: torch.Tensor, x: torch.Tensor, axis: int) -> torch.Tensor:
    return scale.detach().reshape([] if scale.numel() == 1 else [-1, *[1] * (x.ndim - 1 - axis % x.ndim)])


def _wide(x: torch.Tensor) -> torch.Tensor:
    """Half precision rounds to the wrong integer, and overflows for a small scale."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _per_unit(scale: torch.Tensor, bits: int) -> torch.Tensor:
    return largest(bits) / _wide(scale).clamp(min=1e-30)


def _integers(x: torch.Tensor, scale: torch.Tensor, bits: int, round_type: int) -> torch.Tensor:
    """`round_type` 0 rounds halves to even and uses the lowest integer too. 1 rounds them away from zero."""
    top = largest(bits)
    scaled = _wide(x.detach()) * _per_unit(scale, bits)
    if round_type == 0:
        return scaled.round().clamp(-top - 1, top)
    return (scaled + 0.5 * scaled.sign()).trunc().clamp(-top, top)


def _simulated(x: torch.Tensor, scale: torch.Tensor, bits: int, round_type: int) -> torch.Tensor:
    rounded = _integers(x, scale, bits, round_type) * (_wide(scale) / largest(bits))
    return rounded.to(torch.result_type(x, scale)) + (x - x.detach())


def _quantized(x: torch.Tensor, scale: torch.Tensor, bits: int, round_type: int) -> torch.Tensor:
    """The integers, with the gradient that a dequantization turns into the identity."""
    integers = _integers(x, scale, bits, round_type) + _wide(x - x.detach()) * _per_unit(scale, bits)
    return integers.to(torch.result_type(x, scale))


def _peak(x: torch.Tensor, axis: int | None = None) -> torch.Tensor:
    rows = x.detach().reshape(1, -1) if axis is None else x.detach().movedim(axis, 0).reshape(x.shape[axis], -1)
    return rows.abs().amax(1)


def _averaged_peak(x: torch.Tensor, state: Any, accum: Any, rate: float) -> torch.Tensor:
    return accum.mul_(rate).add_(_peak(x)) / state.mul_(rate).add_(1)


def _with_scale(x: Spec, *others: Any, quant_axis: int | None = None) -> tuple[Spec, Spec]:
    return same(x), x.shaped([1 if quant_axis is None else x.shape[quant_axis]])


def _in_training(attrs: Any) -> bool:
    return not attrs["is_test"]


def _is_frozen(draft: Draft) -> bool:
    return not _in_training(draft.attrs)


def _fakes(verb: str, finish: Callable[..., torch.Tensor]) -> list[CallableOp]:
    """An op for each way to find the scale."""

    def whole(x: torch.Tensor, *, bit_length: int = 8, round_type: int = 1) -> tuple[torch.Tensor, torch.Tensor]:
        scale = _peak(x)
        return finish(x, scale[0], bit_length, round_type), scale

    def by_channel(
        x: torch.Tensor, *, bit_length: int = 8, round_type: int = 1, quant_axis: int = 0
    ) -> tuple[torch.Tensor, torch.Tensor]:
        scale = _peak(x, quant_axis)
        return finish(x, _along(scale, x, quant_axis), bit_length, round_type), scale

    def averaged(
        x: torch.Tensor,
        in_scale: torch.Tensor,
        in_state: torch.Tensor | None,
        in_accum: torch.Tensor | None,
        *,
        moving_rate: float = 0.9,
        bit_length: int = 8,
        is_test: bool = False,
        round_type: int = 1,
    ) -> torch.Tensor:
        if not is_test:
            in_scale.copy_(_averaged_peak(x, in_state, in_accum, moving_rate))
        return finish(x, _along(in_scale, x, 0), bit_length, round_type)

    peaks = {f"fake_{verb}_abs_max": whole, f"fake_channel_wise_{verb}_abs_max": by_channel}
    forms = [Pir(), Pir(extra={"is_test": False} if verb == "quantize" else {})]
    made = [
        op(name=name, legacy=Legacy(name, out=("Out", "OutScale")), pir=form, infer=_with_scale)(kernel)
        for (name, kernel), form in zip(peaks.items(), forms, strict=True)
    ]
    name, writes = f"fake_{verb}_moving_average_abs_max", {"in_scale": "OutScale", **_AVERAGES}
    form = Pir(operands="x in_scale in_accum in_state", when=_is_frozen)
    return [*made, op(name=name, legacy=name, pir=form, infer=same, writes=writes, writing=_in_training)(averaged)]


_fakes("quantize", _quantized)
simulate_by_peak, simulate_by_channel, simulate_by_average = _fakes("quantize_dequantize", _simulated)


@op(
    legacy=Legacy("moving_average_abs_max_scale", out=("Out", "OutScale")),
    pir=Pir(operands="x in_accum in_state", when=_is_frozen),
    infer=_with_scale,
    writes=_AVERAGES,
    writing=_in_training,
    aliasing=MAY_ALIAS,
)
def moving_average_abs_max_scale(
    x: torch.Tensor,
    in_state: torch.Tensor | None,
    in_accum: torch.Tensor | None,
    *,
    moving_rate: float = 0.9,
    is_test: bool = False,
) -> tuple[torch.Tensor, torch.Tensor]:
    """`x`, and the moving average of its peak."""
    if in_state is None or in_accum is None:
        return x, _peak(x)
    return x, (in_accum / in_state.clamp(min=1)).detach() if is_test else _averaged_peak(
        x, in_state, in_accum, moving_rate
    )


@op(
    legacy=Legacy("fake_quantize_range_abs_max", step="Iter", peaks=Previous("OutScales")),
    infer=same,
    writes={"in_scale": "OutScale", "peaks": "OutScales"},
    writing=_in_training,
)
def fake_quantize_range_abs_max(
    x: torch.Tensor,
    in_scale: torch.Tensor,
    step: torch.Tensor | None,
    peaks: torch.Tensor | None,
    *,
    window_size: int = 10000,
    bit_length: int = 8,
    is_test: bool = False,
    round_type: int = 1,
) -> torch.Tensor:
    """The scale is the highest peak of the last `window_size` steps."""
    if not is_test and step is not None and peaks is not None:
        in_scale.copy_(peaks.index_copy_(0, step % window_size, _peak(x)).max())
    return _quantized(x, _along(in_scale, x, 0), bit_length, round_type)


@op(legacy="fake_dequantize_max_abs", pir=True, infer=same)
def fake_dequantize_max_abs(x: torch.Tensor, scale: torch.Tensor, *, max_range: float) -> torch.Tensor:
    return x * (_along(scale, x, 0).clamp(min=1e-30) / max_range)


@op(legacy="fake_channel_wise_dequantize_max_abs", pir=True, infer=same)
def fake_channel_wise_dequantize_max_abs(
    x: torch.Tensor,
    scales: list[torch.Tensor],
    *,
    quant_bits: tuple[int, ...] = (8,),
    quant_axis: int = 0,
    x_num_col_dims: int = 1,
) -> torch.Tensor:
    """With one scale, `x` is a weight. With a second, that of an input, it is their product."""
    axis = quant_axis if len(scales) == 1 else x_num_col_dims
    for scale, bits in zip(scales, quant_bits, strict=False):
        x = x * (_along(scale, x, axis).clamp(min=1e-30) / largest(bits))
    return x


def _in_pir(**extra: Any) -> Pir:
    return Pir(
        operands="x scale zero_point - -",
        results="Y OutState OutAccum OutScale",
        extra={"qmin": -128, "qmax": 127, "is_test": True, **extra},
        write=lambda draft: draft.attrs.update(spare_attributes.integer_range(draft.attrs["bit_length"])),
    )


@op(
    legacy=Legacy("quantize_linear", out="Y", idle={"qmin": -128, "qmax": 127, "is_test": True}),
    pir=_in_pir(),
    infer=same,
    aliasing=MAY_ALIAS,
    differentiable=False,
)
def quantize_linear(
    x: torch.Tensor,
    scale: torch.Tensor,
    zero_point: torch.Tensor,
    *,
    quant_axis: int = 0,
    bit_length: int = 8,
    round_type: int = 0,
    only_observer: bool = False,
) -> torch.Tensor:
    """The integers, still in the type of `x`."""
    if only_observer:
        return x
    step = _along(scale, x, quant_axis)
    return _integers(
        x + _along(zero_point, x, quant_axis) * (step / largest(bit_length)), step, bit_length, round_type
    ).to(x.dtype)


@op(
    legacy=Legacy("dequantize_linear", out="Y", hints="round_type", idle={"qmin": -128, "qmax": 127}),
    pir=_in_pir(round_type=0),
    infer=lambda x, scale, zero_point: scale.shaped(x.shape),
    aliasing=MAY_ALIAS,
    differentiable=False,
)
def dequantize_linear(
    x: torch.Tensor,
    scale: torch.Tensor,
    zero_point: torch.Tensor,
    *,
    quant_axis: int = 0,
    bit_length: int = 8,
    only_observer: bool = False,
) -> torch.Tensor:
    if only_observer:
        return x
    return (x.to(scale.dtype) - _along(zero_point, x, quant_axis)) * (
        _along(scale, x, quant_axis) / largest(bit_length)
    )


@op(legacy="dequantize_abs_max", pir=True, infer=lambda x, scale: x.typed(scale.dtype), differentiable=False)
def dequantize_abs_max(x: torch.Tensor, scale: torch.Tensor, *, max_range: float) -> torch.Tensor:
    return x.to(scale.dtype) * (scale.reshape(()) / max_range)


@op(
    legacy=Legacy("dequantize_log", table="Dict"),
    pir=True,
    infer=lambda x, table: x.typed(table.dtype),
    differentiable=False,
)
def dequantize_log(x: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    """The top bit of each byte is the sign, and the others choose one of 128 magnitudes."""
    size = table.reshape(-1)[x.long() % 128]
    return torch.where(x < 0, -size, size)
