"""Turning a program that simulates quantization into one to deploy."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import mode, op_types
from paddlewheel.ir import Operation
from paddlewheel.transforms.quantization import slots
from paddlewheel.transforms.quantization.editing import Editor, scale_name
from paddlewheel.values.convert import Array
from paddlewheel.values.tensor import Tensor


class _Simulation(NamedTuple):
    """A quantization and its dequantization, which may be one operation."""

    first: Operation
    last: Operation
    source: str
    result: str
    is_weight: bool

    @property
    def bits(self) -> int:
        return int(self.first.attributes.get("bit_length", 8))

    @property
    def axis(self) -> int:
        return int(self.first.attributes.get("quant_axis", 0))


def _simulations(editor: Editor) -> dict[str, _Simulation]:
    """By the name of the result."""
    found, makers = {}, {}
    for last in editor.block.operations:
        if "quantize" not in last.type or last.is_training_only:
            continue
        (result,) = last.output("Out") or last.output("Y")
        makers[result] = last
        first = last if "quantize_dequantize" in last.type else makers.get(last.input("X")[0])
        if "dequantize" in last.type and first is not None and (first is last or "dequantize" not in first.type):
            (source,) = first.input("X")
            found[result] = _Simulation(first, last, source, result, editor.block.var(source).persistable)
    return found


def _remove(editor: Editor, simulation: _Simulation) -> None:
    for operation in {simulation.first, simulation.last}:
        editor.remove(operation)


def _store_integers(editor: Editor, weight: _Simulation, dtype: str | None = None) -> tuple[str, str]:
    """Replace the quantization of a weight by its outcome, and return the names of the integers and of their scales."""
    first = weight.first
    with mode.eager():
        inputs = {slot: [Tensor(editor.value(name)) for name in names] for slot, names in first.input_slots.items()}
        found = op_types.call(first.type.replace("quantize_dequantize", "quantize"), inputs, first.attributes)
        integers = found["Out" if "Out" in found else "Y"].numpy()
        scale = (found["OutScale"] if "OutScale" in found else inputs["Scale"][0]).numpy()
    _remove(editor, weight)
    # A weight that is also used as it is, such as a tied embedding, has to keep its values.
    name = f"{weight.source}.quantized" if editor.readers(weight.source) else weight.source
    return editor.store(name, integers.astype(dtype or integers.dtype)), editor.store(scale_name(name), scale)


def freeze(editor: Editor) -> None:
    if any(each.is_training_only for each in editor.block.operations):
        raise InvalidArgument("Only a graph for evaluation can be frozen.", "Make it from clone(for_test=True).")
    simulations = _simulations(editor)
    stored: dict[str, tuple[str, str]] = {}
    for operation in editor.walk():
        pair = [simulations.get(name) for name in slots.inputs(operation)]
        x, weight = pair if len(pair) == 2 else (None, None)
        if x and weight and weight.is_weight and not x.is_weight and x.last.type == "fake_dequantize_max_abs":
            if weight.result not in stored:
                stored[weight.result] = _store_integers(editor, weight)
            operation._rename_input(x.result, x.last.input("X")[0])
            operation._rename_input(weight.result, stored[weight.result][0])
            if not editor.readers(x.result):
                editor.remove(x.last)
            editor.passed()
            _dequantize_product(editor, operation, x, weight, editor.value(stored[weight.result][1]))
    editor.tidy()


def _dequantize_product(
    editor: Editor, operation: Operation, x: _Simulation, weight: _Simulation, scale: Array
) -> None:
    (out,) = slots.outputs(operation)
    product, (x_scale,) = editor.divert(operation, out), x.last.input("Scale")
    if "channel_wise" not in weight.first.type:
        span = (2 ** (weight.bits - 1) - 1) * (2 ** (x.bits - 1) - 1) / max(scale.item(), 1e-30)
        editor.add("fake_dequantize_max_abs", {"X": product, "Scale": x_scale}, {"Out": out}, max_range=span)
        return
    if operation.type == "conv2d_transpose":
        scale = np.tile(scale, operation.attributes.get("groups", 1))
    channels_first = "conv" in operation.type and operation.attributes.get("data_format") != "NHWC"
    editor.add(
        "fake_channel_wise_dequantize_max_abs",
        {"X": product, "Scales": [editor.store(f"{out}@channel_scale", scale), x_scale]},
        {"Out": out},
        quant_bits=[weight.bits, x.bits],
        quant_axis=weight.axis,
        x_num_col_dims=1 if channels_first else editor.block.var(out).ndim - 1,
    )


def narrow_to_int8(editor: Editor) -> None:
    for operation in editor.walk():
        quantized = operation.attributes.get("quantization_type") == "qat_with_weight"
        for weight in editor.floats(slots.inputs(operation)) if quantized else ():
            if not weight.persistable:
                continue
            value, widened = editor.value(weight.name), f"{weight.name}.int8.cast"
            if not np.array_equal(value, value.astype("int8")):
                raise InvalidArgument(f"{weight.name!r} must hold integers of 8 bits.", "Freeze the graph first.")
            narrow = editor.block.var(editor.store(f"{weight.name}.int8", value.astype("int8")))
            editor.add("cast", {"X": narrow}, {"Out": widened}, in_dtype=narrow.dtype, out_dtype=weight.dtype)
            operation._rename_input(weight.name, widened)
    editor.tidy()


def spell_as_linear(editor: Editor) -> None:
    starting = {each.first: each for each in _simulations(editor).values()}
    for operation in editor.walk():
        if (each := starting.get(operation)) and operation.input("InScale"):
            attrs = {"bit_length": each.bits, "round_type": operation.attributes.get("round_type", 1)}
            editor.add_linear_pair(each.source, each.result, *operation.input("InScale"), quant_axis=-1, **attrs)
            _remove(editor, each)


def store_weights(editor: Editor, narrow: bool) -> None:
    starting = {each.first: each for each in _simulations(editor).values() if each.is_weight}
    for weight in filter(None, map(starting.get, editor.walk())):
        dtype = ("int8" if weight.bits <= 8 else "int16") if narrow else None
        integers, scale = _store_integers(editor, weight, dtype)
        inputs = {"X": integers, "Scale": scale, "ZeroPoint": editor.zero_point(scale)}
        axis = weight.axis if editor.value(scale).size > 1 else -1
        editor.add("dequantize_linear", inputs, {"Y": weight.result}, bit_length=weight.bits, quant_axis=axis)
    editor.tidy()
