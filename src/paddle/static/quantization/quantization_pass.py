"""Passes that make a program simulate quantization. They can come before or after its gradients are added."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from paddle._core.checks import one_of
from paddle._core.signatures import formerly
from paddle.base.ir_graph import IrGraph as IrGraph
from paddle.static.quantization import utils
from paddle.static.quantization.freezing import *  # noqa: F403
from paddle.static.quantization.graph_pass import Pass
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.runtime.scope import Scope
from paddlewheel.transforms.quantization import simulating
from paddlewheel.transforms.quantization.editing import Scales

__all__ = [
    "AddQuantDequantForInferencePass", "AddQuantDequantPass", "AddQuantDequantPassV2", "OutScaleForInferencePass",
    "OutScaleForTrainingPass", "QuantizationTransformPass", "QuantizationTransformPassV2",
]  # fmt: skip


class _Simulating(Pass):
    _supported_quantizable_op_type: list[str]
    _is_linear = False

    def __init__(self, scope: Scope | None, place: Any, types: Sequence[str], is_test: Any, **settings: Any) -> None:
        for type_ in types:
            one_of(type_, self._supported_quantizable_op_type, "quantizable_op_type")
        settings.update(types=types, is_linear=self._is_linear)
        super().__init__(scope, place, simulating.quantize_inputs, is_test, **settings)


class QuantizationTransformPass(_Simulating):
    """Quantize and dequantize the weight and the input of each convolution or product that has a weight."""

    _supported_quantizable_op_type = utils._weight_supported_quantizable_op_type

    def __init__(
        self,
        scope: Scope | None = None,
        place: Any = None,
        weight_bits: int = 8,
        activation_bits: int = 8,
        activation_quantize_type: str = "abs_max",
        weight_quantize_type: str = "abs_max",
        window_size: int = 10000,
        moving_rate: float = 0.9,
        skip_pattern: str | Sequence[str] = ["skip_quant"],
        quantizable_op_type: Sequence[str] = ["conv2d", "depthwise_conv2d", "mul"],
        weight_quantize_func: Any = None,
        act_quantize_func: Any = None,
        weight_preprocess_func: Any = None,
        act_preprocess_func: Any = None,
        optimizer_func: Any = None,
        executor: Any = None,
        is_test: bool | None = None,
    ) -> None:
        super().__init__(scope, place, quantizable_op_type, is_test, skipped=skip_pattern, with_weight=True)
        if any((weight_quantize_func, act_quantize_func, weight_preprocess_func, act_preprocess_func)):
            raise Unimplemented(
                "Custom quantization and preprocessing functions are not supported.", "Call them in the network itself."
            )
        kinds = ("abs_max", "range_abs_max", "moving_average_abs_max")
        one_of(activation_quantize_type, kinds, "activation_quantize_type")
        one_of(weight_quantize_type, ("abs_max", "channel_wise_abs_max"), "weight_quantize_type")
        self._settings["weights"] = weight_quantize_type, checked_bits(weight_bits, "weight_bits")
        self._settings["activations"] = activation_quantize_type, checked_bits(activation_bits, "activation_bits")
        self._settings.update(window_size=window_size, rate=moving_rate)


def checked_bits(bits: int, argument: str) -> int:
    if not isinstance(bits, int) or not 2 <= bits <= 16:
        raise InvalidArgument(f"`{argument}` must be an integer from 2 to 16, but it is {bits!r}.")
    return bits


class QuantizationTransformPassV2(QuantizationTransformPass):
    """The same, but a graph for evaluation gets `quantize_linear` and `dequantize_linear` for its activations."""

    _is_linear = True


class AddQuantDequantPass(_Simulating):
    """Quantize and dequantize the inputs of operations without weights, by the moving average of their peaks."""

    _supported_quantizable_op_type = utils._act_supported_quantizable_op_type

    @formerly(
        "self scope place moving_rate quant_bits skip_pattern quantizable_op_type is_full_quantized",
        where="orders_of_1_8",
    )
    def __init__(
        self,
        scope: Scope | None = None,
        place: Any = None,
        moving_rate: float = 0.9,
        quant_bits: int = 8,
        skip_pattern: str | Sequence[str] = ["skip_quant"],
        quantizable_op_type: Sequence[str] = ["elementwise_add", "pool2d"],
        is_test: bool | None = None,
        scale_dict: Scales = None,
        *,
        is_full_quantized: bool = False,
    ) -> None:
        types = self._supported_quantizable_op_type if is_full_quantized else quantizable_op_type
        super().__init__(scope, place, types, is_test, skipped=skip_pattern, with_weight=False, known=scale_dict)
        self._settings.update(moving_rate=moving_rate, bit_length=checked_bits(quant_bits, "quant_bits"))


class AddQuantDequantPassV2(AddQuantDequantPass):
    """The same, but a graph for evaluation gets `quantize_linear` and `dequantize_linear`."""

    _is_linear = True


class OutScaleForTrainingPass(Pass):
    """Keep a moving average of the peak of each result."""

    def __init__(
        self,
        scope: Scope | None = None,
        place: Any = None,
        moving_rate: float = 0.9,
        is_test: bool | None = None,
        scale_dict: Scales = None,
    ) -> None:
        super().__init__(scope, place, simulating.observe_results, is_test, known=scale_dict, rate=moving_rate)


class OutScaleForInferencePass(Pass):
    """Note the scales that `OutScaleForTrainingPass` found in each operation's `out_threshold`."""

    def __init__(self, scope: Scope | None = None) -> None:
        super().__init__(scope, None, simulating.note_result_scales)


class AddQuantDequantForInferencePass(Pass):
    """Pass each result whose scale is known through `quantize_linear` and `dequantize_linear`.

    Scales come from `OutScaleForTrainingPass` or `calibration_range_dict`. With `only_observer`, values do not change.
    """

    def __init__(
        self,
        scope: Scope | None,
        place: Any,
        quant_bits: int = 8,
        quantizable_op_type: Sequence[str] = [],
        calibration_range_dict: Mapping[str, Any] | None = None,
        only_observer: bool = True,
    ) -> None:
        known = {name: entry["scale"] for name, entry in (calibration_range_dict or {}).items()}
        super().__init__(scope, place, simulating.quantize_results, types=quantizable_op_type, known=known)
        self._settings.update(bit_length=checked_bits(quant_bits, "quant_bits"), only_observer=only_observer)
