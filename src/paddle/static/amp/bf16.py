"""The bfloat16 spellings of `paddle.static.amp`."""

from __future__ import annotations

from collections.abc import Iterable

from paddle.optimizer import Optimizer
from paddle.static.amp.decorator import AutoMixedPrecisionLists, OptimizerWithMixedPrecision, decorate, fp16_guard

bf16_guard = fp16_guard


class AutoMixedPrecisionListsBF16(AutoMixedPrecisionLists):
    """Changes to the lists of ops."""

    def __init__(
        self,
        custom_bf16_list: Iterable[str] | None = None,
        custom_fp32_list: Iterable[str] | None = None,
        custom_fp32_varnames: Iterable[str] | None = None,
    ) -> None:
        super().__init__(custom_bf16_list, custom_fp32_list, custom_fp32_varnames, "bfloat16")


def decorate_bf16(
    optimizer: Optimizer,
    amp_lists: AutoMixedPrecisionListsBF16 | None = None,
    use_pure_bf16: bool = False,
    use_bf16_guard: bool | None = None,
) -> OptimizerWithMixedPrecision:
    """`decorate` for bfloat16, which needs no scaling of the loss."""
    return decorate(optimizer, amp_lists, 1, use_pure_fp16=use_pure_bf16, use_fp16_guard=use_bf16_guard, use_bf16=True)
