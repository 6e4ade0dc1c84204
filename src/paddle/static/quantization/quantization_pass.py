"""Passes that make a program simulate quantization. They can come before or after its gradients are added."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from paddle._core.checks import one_of
from paddle._core.signatures import formerly
from paddle.base.ir_graph import IrGraph
from paddle.static.quantization import utils
from paddle.static.quantization.editing import Editor, out_scale_name, scale_name
from paddle.static.quantization.freezing import *  # noqa: F403
from paddle.static.quantization.freezing import ReplaceFakeQuantDequantPass
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.core.nests import as_list
from paddlewheel.ir import Operation, Variable
from paddlewheel.runtime.scope import Scope

__all__ = [
    "AddQuantDequantForInferencePass", "AddQuantDequantPass", "AddQuantDequantPassV2", "OutScaleForInferencePass",
    "OutScaleForTrainingPass", "QuantizationTransformPass", "QuantizationTransformPassV2",
]  # fmt: skip

Scales = Mapping[str, float] | None


def has_weight(editor: Editor, operation: Operation) -> bool:
    return any(each.persistable for each in editor.floats(utils._get_op_input_var_names(operation)))


def _first_scale(editor: Editor, name: str, of: Variable, known: Scales, default: float) -> str:
    """A scale that training or calibration has already found is kept, unless one is given."""
    given = (known or {}).get(of.name)
    return editor.store(name, np.full(1, default if given is None else given, of.dtype.numpy), keep=given is None)


class _Simulating:
    """Routes the inputs of the chosen operations through `_simulate`."""

    _supported_quantizable_op_type: list[str]
    _label: str
    _is_linear = False

    def __init__(self, scope: Scope | None, place: Any, types: Sequence[str], skipped: Any, is_test: Any) -> None:
        for type_ in types:
            one_of(type_, self._supported_quantizable_op_type, "quantizable_op_type")
        self._scope, self._place, self._types, self._skipped, self._is_test = scope, place, types, skipped, is_test

    def _inputs(self, editor: Editor, operation: Operation) -> list[Variable]:
        """Those of an operation's inputs that this pass quantizes."""
        where = operation.attributes.get("op_namescope", "")
        skipped = operation.attributes.get("skip_quant") or any(each in where for each in as_list(self._skipped))
        if operation.type not in self._types or skipped or "quantization_type" in operation.attributes:
            return []
        return editor.floats(utils._get_op_input_var_names(operation))

    def _simulate(self, editor: Editor, x: Variable, reader: Operation, **attrs: Any) -> str:
        raise NotImplementedError

    def apply(self, graph: IrGraph) -> IrGraph:
        editor = Editor(graph, self._scope, self._place)
        is_test = graph.is_test() if self._is_test is None else self._is_test
        done: dict[str, str] = {}
        for operation in editor.walk():
            for x in self._inputs(editor, operation):
                if x.name not in done:
                    done[x.name] = self._simulate(editor, x, operation, is_test=is_test, round_type=1 - self._is_linear)
                operation._rename_input(x.name, done[x.name])
                operation._set_attr("quantization_type", self._label)
            done = {name: result for name, result in done.items() if name not in operation.writes()}
        if self._is_linear and is_test:
            ReplaceFakeQuantDequantPass(self._scope, self._place).apply(graph)
        return graph


class QuantizationTransformPass(_Simulating):
    """Quantize and dequantize the weight and the input of each convolution or product that has a weight."""

    _supported_quantizable_op_type = utils._weight_supported_quantizable_op_type
    _label = "qat_with_weight"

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
        super().__init__(scope, place, quantizable_op_type, skip_pattern, is_test)
        if any((weight_quantize_func, act_quantize_func, weight_preprocess_func, act_preprocess_func)):
            raise Unimplemented(
                "Custom quantization and preprocessing functions are not supported.", "Call them in the network itself."
            )
        kinds = ("abs_max", "range_abs_max", "moving_average_abs_max")
        one_of(activation_quantize_type, kinds, "activation_quantize_type")
        one_of(weight_quantize_type, ("abs_max", "channel_wise_abs_max"), "weight_quantize_type")
        self._weights = weight_quantize_type, checked_bits(weight_bits, "weight_bits")
        self._activations = activation_quantize_type, checked_bits(activation_bits, "activation_bits")
        self._window_size, self._moving_rate = window_size, moving_rate

    def _inputs(self, editor: Editor, operation: Operation) -> list[Variable]:
        return super()._inputs(editor, operation) if has_weight(editor, operation) else []

    def _simulate(self, editor: Editor, x: Variable, reader: Operation, **attrs: Any) -> str:
        kind, bits = self._weights if x.persistable else self._activations
        integers, scale = f"{x.name}.quantized", scale_name(x.name)
        inputs, outputs, result = {"X": x.name}, {"Out": integers, "OutScale": scale}, f"{integers}.dequantized"
        if kind == "channel_wise_abs_max":
            axis = _channel_axis(reader, x)
            attrs.update(bit_length=bits, quant_axis=axis, is_test=False)
            editor.add("fake_channel_wise_quantize_abs_max", inputs, outputs, **attrs)
            inputs = {"X": integers, "Scales": scale}
            editor.add(
                "fake_channel_wise_dequantize_max_abs", inputs, {"Out": result}, quant_bits=[bits], quant_axis=axis
            )
            return result
        if kind != "abs_max":
            inputs["InScale"] = _first_scale(editor, scale, x, None, 0.001)
        if kind == "moving_average_abs_max":
            kept = editor.averages(scale, attrs["is_test"])
            inputs, outputs, attrs["moving_rate"] = {**inputs, **kept[0]}, {**outputs, **kept[1]}, self._moving_rate
        elif kind == "range_abs_max" and not attrs["is_test"]:
            inputs["Iter"] = step = editor.store(f"{scale}_step", np.zeros(1, "int64"))
            outputs["OutScales"] = editor.store(f"{scale}_peaks", np.zeros(self._window_size, x.dtype.numpy))
            editor.add("increment", {"X": step}, {"Out": step}, step=1.0)
            attrs["window_size"] = self._window_size
        editor.add(f"fake_quantize_{kind}", inputs, outputs, bit_length=bits, **attrs)
        inputs = {"X": integers, "Scale": scale}
        editor.add("fake_dequantize_max_abs", inputs, {"Out": result}, max_range=2.0 ** (bits - 1) - 1)
        return result


def checked_bits(bits: int, argument: str) -> int:
    if not isinstance(bits, int) or not 2 <= bits <= 16:
        raise InvalidArgument(f"`{argument}` must be an integer from 2 to 16, but it is {bits!r}.")
    return bits


def _channel_axis(reader: Operation, weight: Variable) -> int:
    """The axis of a weight that gives the channels of the result."""
    transposed = reader.attributes.get("trans_y") or reader.attributes.get("transpose_Y")
    return int(reader.type in utils._channelwise_quant_axis1_ops and weight.ndim > 1 and not transposed)


class QuantizationTransformPassV2(QuantizationTransformPass):
    """The same, but a graph for evaluation gets `quantize_linear` and `dequantize_linear` for its activations."""

    _is_linear = True


class AddQuantDequantPass(_Simulating):
    """Quantize and dequantize the inputs of operations without weights, by the moving average of their peaks."""

    _supported_quantizable_op_type = utils._act_supported_quantizable_op_type
    _label = "qat_without_weight"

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
        super().__init__(scope, place, types, skip_pattern, is_test)
        self._attrs = {"moving_rate": moving_rate, "bit_length": checked_bits(quant_bits, "quant_bits")}
        self._known = scale_dict

    def _inputs(self, editor: Editor, operation: Operation) -> list[Variable]:
        return [] if has_weight(editor, operation) else super()._inputs(editor, operation)

    def _simulate(self, editor: Editor, x: Variable, reader: Operation, **attrs: Any) -> str:
        result = f"{x.name}.quant_dequant"
        scale = _first_scale(editor, scale_name(result), x, self._known, 0.001)
        inputs, outputs = editor.averages(scale, attrs["is_test"])
        slots = {"X": x.name, "InScale": scale, **inputs}, {"Out": result, **outputs}
        editor.add("fake_quantize_dequantize_moving_average_abs_max", *slots, **self._attrs, **attrs)
        return result


class AddQuantDequantPassV2(AddQuantDequantPass):
    """The same, but a graph for evaluation gets `quantize_linear` and `dequantize_linear`."""

    _is_linear = True


def _results(editor: Editor, operation: Operation) -> list[Variable]:
    return editor.floats(utils._get_op_output_var_names(operation))


class OutScaleForTrainingPass:
    """Keep a moving average of the peak of each result."""

    def __init__(
        self,
        scope: Scope | None = None,
        place: Any = None,
        moving_rate: float = 0.9,
        is_test: bool | None = None,
        scale_dict: Scales = None,
    ) -> None:
        self._scope, self._place, self._rate, self._is_test, self._known = (
            scope,
            place,
            moving_rate,
            is_test,
            scale_dict,
        )

    def apply(self, graph: IrGraph) -> IrGraph:
        editor = Editor(graph, self._scope, self._place)
        is_test = graph.is_test() if self._is_test is None else self._is_test
        for operation in editor.walk():
            editor.passed()
            for x in _results(editor, operation):
                scale = _first_scale(editor, out_scale_name(x.name), x, self._known, 1.0)
                if not is_test:
                    inputs, outputs = editor.averages(scale, is_test)
                    attrs = {"moving_rate": self._rate, "is_test": False}
                    editor.add("moving_average_abs_max_scale", {"X": x.name, **inputs}, outputs, **attrs)
        return graph


class OutScaleForInferencePass:
    """Note the scales that `OutScaleForTrainingPass` found in each operation's `out_threshold`."""

    def __init__(self, scope: Scope | None = None) -> None:
        self._scope = scope

    def apply(self, graph: IrGraph) -> IrGraph:
        editor = Editor(graph, self._scope, None)
        for operation in editor.walk():
            for index, x in enumerate(_results(editor, operation)):
                if editor.has_value(scale := out_scale_name(x.name)):
                    slot = utils._slots(operation)[1][0]
                    for key in ("out_threshold", f"{slot}{index}_threshold"):
                        operation._set_attr(key, editor.value(scale).item())
        return graph


class AddQuantDequantForInferencePass:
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
        self._scope, self._place, self._types = scope, place, quantizable_op_type
        self._known = {name: entry["scale"] for name, entry in (calibration_range_dict or {}).items()}
        self._attrs = {"bit_length": checked_bits(quant_bits, "quant_bits"), "only_observer": only_observer}

    def apply(self, graph: IrGraph) -> IrGraph:
        editor = Editor(graph, self._scope, self._place)
        for operation in editor.walk():
            editor.passed()
            for x in _results(editor, operation) if not self._types or operation.type in self._types else ():
                if x.name in self._known or editor.has_value(out_scale_name(x.name)):
                    scale = _first_scale(editor, out_scale_name(x.name), x, self._known, 1.0)
                    editor.add_linear_pair(
                        editor.divert(operation, x.name), x.name, scale, quant_axis=-1, **self._attrs
                    )
        return graph
