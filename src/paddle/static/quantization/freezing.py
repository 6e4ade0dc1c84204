"""Passes that turn a program which simulates quantization into one to deploy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core.checks import one_of
from paddle._core.signatures import formerly
from paddle.static.quantization.graph_pass import Pass
from paddlewheel.core.errors import Unimplemented
from paddlewheel.runtime.scope import Scope
from paddlewheel.transforms.quantization import freezing

__all__ = ["ConvertToInt8Pass", "QuantWeightPass", "QuantizationFreezePass", "ReplaceFakeQuantDequantPass"]


def _refuse_bias_correction(bias_correction: bool) -> None:
    if bias_correction:
        raise Unimplemented("`bias_correction` is not supported.", "Quantize the weights by channel instead.")


class QuantizationFreezePass(Pass):
    """Store weights as whole numbers, multiply them with quantized inputs, and dequantize the products.

    The weights in `scope` are overwritten. Bits, kinds and types are read from the graph, so here they are hints.
    """

    @formerly(
        "self scope place weight_bits activation_bits weight_quantize_type quantizable_op_type",
        lambda *args: not isinstance(args[3], bool),
        where="orders_of_1_8",
    )
    def __init__(
        self,
        scope: Scope | None,
        place: Any,
        bias_correction: bool = False,
        weight_bits: int = 8,
        activation_bits: int = 8,
        round_type: str = "round",
        weight_quantize_type: str = "abs_max",
        quantizable_op_type: Sequence[str] | None = None,
    ) -> None:
        _refuse_bias_correction(bias_correction)
        one_of(round_type, ("round",), "round_type")
        super().__init__(scope, place, freezing.freeze)


class ConvertToInt8Pass(Pass):
    """Store the weights of a frozen graph as int8. Each is cast back where it is used, so the graph still runs."""

    def __init__(self, scope: Scope | None, place: Any, quantizable_op_type: Sequence[str] | None = None) -> None:
        super().__init__(scope, place, freezing.narrow_to_int8)


class ReplaceFakeQuantDequantPass(Pass):
    """Spell each simulation whose scale is stored with `quantize_linear` and `dequantize_linear`.

    Bits are read from the graph, so `quant_bits` is a hint.
    """

    def __init__(self, scope: Scope | None, place: Any, quant_bits: int = 8) -> None:
        super().__init__(scope, place, freezing.spell_as_linear)


class QuantWeightPass(Pass):
    """Store each simulated weight as whole numbers, which `dequantize_linear` reads. Those in `scope` are overwritten.

    Bits are read from the graph, so `quant_bits` is a hint.
    """

    def __init__(
        self,
        scope: Scope | None,
        place: Any,
        bias_correction: bool = False,
        quant_bits: int = 8,
        save_int_weight: bool = True,
    ) -> None:
        _refuse_bias_correction(bias_correction)
        super().__init__(scope, place, freezing.store_weights, narrow=save_int_weight)
