"""Making a program simulate quantization, before or after its gradients are added."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from paddlewheel.core.nests import as_list
from paddlewheel.ir import Operation, Variable
from paddlewheel.transforms.quantization import freezing, slots
from paddlewheel.transforms.quantization.editing import Editor, Scales, out_scale_name, scale_name


def quantize_inputs(
    editor: Editor, types: Sequence[str], skipped: Any, with_weight: bool, is_linear: bool, **settings: Any
) -> None:
    """Quantize and dequantize the inputs of those operations of these types that have a weight, or that have none."""
    simulate: Callable[..., str] = in_two_steps if with_weight else in_one_step
    done: dict[str, str] = {}
    for operation in editor.walk():
        attrs = operation.attributes
        is_skipped = attrs.get("skip_quant") or any(each in attrs.get("op_namescope", "") for each in as_list(skipped))
        is_chosen = operation.type in types and not is_skipped and "quantization_type" not in attrs
        inputs = editor.floats(slots.inputs(operation)) if is_chosen else []
        for x in inputs if any(each.persistable for each in inputs) == with_weight else ():
            if x.name not in done:
                done[x.name] = simulate(
                    editor, x, operation, is_test=editor.is_test, round_type=1 - is_linear, **settings
                )
            operation._rename_input(x.name, done[x.name])
            operation._set_attr("quantization_type", "qat_with_weight" if with_weight else "qat_without_weight")
        for name in operation.writes():
            done.pop(name, None)
    if is_linear and editor.is_test:
        freezing.spell_as_linear(editor)


def in_two_steps(
    editor: Editor,
    x: Variable,
    reader: Operation,
    *,
    weights: Any,
    activations: Any,
    window_size: int,
    rate: float,
    **attrs: Any,
) -> str:
    """`weights` and `activations` are each a way to find the scale, and a number of bits."""
    kind, bits = weights if x.persistable else activations
    integers, scale = f"{x.name}.quantized", scale_name(x.name)
    inputs, outputs, result = {"X": x.name}, {"Out": integers, "OutScale": scale}, f"{integers}.dequantized"
    if kind == "channel_wise_abs_max":
        axis = _channel_axis(reader, x)
        attrs.update(bit_length=bits, quant_axis=axis, is_test=False)
        editor.add("fake_channel_wise_quantize_abs_max", inputs, outputs, **attrs)
        inputs = {"X": integers, "Scales": scale}
        editor.add("fake_channel_wise_dequantize_max_abs", inputs, {"Out": result}, quant_bits=[bits], quant_axis=axis)
        return result
    if kind != "abs_max":
        inputs["InScale"] = editor.first_scale(scale, x, None, 0.001)
    if kind == "moving_average_abs_max":
        kept = editor.averages(scale)
        inputs, outputs, attrs["moving_rate"] = {**inputs, **kept[0]}, {**outputs, **kept[1]}, rate
    elif kind == "range_abs_max" and not attrs["is_test"]:
        inputs["Iter"] = step = editor.store(f"{scale}_step", np.zeros(1, "int64"))
        outputs["OutScales"] = editor.store(f"{scale}_peaks", np.zeros(window_size, x.dtype.numpy))
        editor.add("increment", {"X": step}, {"Out": step}, step=1.0)
        attrs["window_size"] = window_size
    editor.add(f"fake_quantize_{kind}", inputs, outputs, bit_length=bits, **attrs)
    inputs = {"X": integers, "Scale": scale}
    editor.add("fake_dequantize_max_abs", inputs, {"Out": result}, max_range=2.0 ** (bits - 1) - 1)
    return result


def _channel_axis(reader: Operation, weight: Variable) -> int:
    """The axis of a weight that gives the channels of the result."""
    transposed = reader.attributes.get("trans_y") or reader.attributes.get("transpose_Y")
    return int(reader.type in slots.CHANNELS_ON_AXIS_1 and weight.ndim > 1 and not transposed)


def in_one_step(editor: Editor, x: Variable, reader: Operation, *, known: Scales, **attrs: Any) -> str:
    result = f"{x.name}.quant_dequant"
    scale = editor.first_scale(scale_name(result), x, known, 0.001)
    inputs, outputs = editor.averages(scale)
    given = {"X": x.name, "InScale": scale, **inputs}, {"Out": result, **outputs}
    editor.add("fake_quantize_dequantize_moving_average_abs_max", *given, **attrs)
    return result


def _results(editor: Editor, operation: Operation) -> list[Variable]:
    return editor.floats(slots.outputs(operation))


def observe_results(editor: Editor, known: Scales, rate: float) -> None:
    for operation in editor.walk():
        editor.passed()
        for x in _results(editor, operation):
            scale = editor.first_scale(out_scale_name(x.name), x, known, 1.0)
            if not editor.is_test:
                inputs, outputs = editor.averages(scale)
                attrs = {"moving_rate": rate, "is_test": False}
                editor.add("moving_average_abs_max_scale", {"X": x.name, **inputs}, outputs, **attrs)


def note_result_scales(editor: Editor) -> None:
    for operation in editor.walk():
        for index, x in enumerate(_results(editor, operation)):
            if editor.has_value(scale := out_scale_name(x.name)):
                slot = slots.of(operation)[1][0]
                for key in ("out_threshold", f"{slot}{index}_threshold"):
                    operation._set_attr(key, editor.value(scale).item())


def quantize_results(editor: Editor, types: Sequence[str], known: Mapping[str, float], **attrs: Any) -> None:
    for operation in editor.walk():
        editor.passed()
        for x in _results(editor, operation) if not types or operation.type in types else ():
            if x.name in known or editor.has_value(out_scale_name(x.name)):
                scale = editor.first_scale(out_scale_name(x.name), x, known, 1.0)
                editor.add_linear_pair(editor.divert(operation, x.name), x.name, scale, quant_axis=-1, **attrs)
