"""Operations in ProgramDesc files that do more than our op of their type, read as that op and further steps."""

from __future__ import annotations

from typing import Any, NamedTuple

from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import Operation, Program

_CONVOLUTIONS = ("conv2d", "depthwise_conv2d", "conv3d", "conv2d_transpose", "depthwise_conv2d_transpose")
_PRODUCTS = ("matmul", "matmul_v2")
# The attributes of each activation that `fuse_alpha` and `fuse_beta` stand for.
_ACTIVATIONS = {
    "relu": (),
    "sigmoid": (),
    "tanh": (),
    "relu6": ("threshold",),
    "leaky_relu": ("alpha",),
    "swish": ("beta",),
    "hard_swish": (),
    "hard_sigmoid": ("slope", "offset"),
}


class Step(NamedTuple):
    """An operation on the result so far, with `other` as its second operand if it has one."""

    type: str
    attrs: dict[str, Any]
    other: tuple[str, ...] = ()


def split(program: Program) -> None:
    for operation in program.all_operations():
        if operation.attributes.get("lazy_mode"):
            _mark_sparse_rows(operation)
    if any(operation.type.endswith("_grad") for block in program.blocks for operation in block.operations):
        return  # A gradient operation names the result of its forward one.
    for block in program.blocks:
        for expand in (_with_rearranged_operands, _in_steps):
            block.operations = [each for operation in block.operations for each in expand(operation)]


def _mark_sparse_rows(update: Operation) -> None:
    """Adam's lazy mode acts only on a gradient that is declared as rows."""
    gradients = filter(None, map(update.block.find, update.input_slots.get("Grad", ())))
    if any(each.type is Kind.SELECTED_ROWS for each in gradients):
        update.attributes["sparse_rows"] = True


def _uses_onednn(operation: Operation) -> bool:
    return bool(operation.attributes.get("use_mkldnn") or operation.attributes.get("use_onednn"))


def _with_rearranged_operands(operation: Operation) -> list[Operation]:
    """A oneDNN product may first reshape and then transpose each of its factors."""
    block, attrs, before = operation.block, operation.attributes, []
    for slot in "XY" if operation.type in _PRODUCTS and _uses_onednn(operation) else "":
        keys = f"fused_reshape_{slot}", f"fused_transpose_{slot}"
        factor, result = (block.find("".join(names)) for names in (operation.input(slot), operation.output("Out")))
        if factor is None or result is None or not all(map(attrs.get, keys)):
            continue
        for type_, name, key in zip(("reshape", "transpose"), ("shape", "axis"), keys, strict=True):
            out = block.create_var(f"{result.name}@{slot}_{type_}", dtype=factor.dtype)
            before.append(Operation(block, type_, {"X": [factor.name]}, {"Out": [out.name]}, {name: attrs.pop(key)}))
            before[-1].built_at, factor = None, out
            block.claim_outputs(before[-1])
            block.infer_outputs(before[-1])
        operation.input_slots[slot] = [factor.name]
    return [*before, operation]


def _in_steps(operation: Operation) -> list[Operation]:
    block, is_convolution = operation.block, operation.type in _CONVOLUTIONS
    slot = "Output" if is_convolution else "Out"
    names = operation.output_slots.get(slot)
    out = block.find(names[0]) if names else None
    if out is None:
        return [operation]
    shape = out.declared_shape
    if is_convolution and _uses_onednn(operation):
        steps = _after_convolution(operation)
    elif operation.type == "dot" and shape is not None and len(shape) == 2:
        # Early releases give the products of rows as a column, and only the result's declaration says so.
        steps, shape = [Step("reshape", {"shape": [-1, 1]})], shape[:1]
    elif operation.type in _PRODUCTS and operation.attributes.get("fused_reshape_Out"):
        order, sizes = (operation.attributes.pop(f"fused_{name}_Out", None) for name in ("transpose", "reshape"))
        steps, shape = [*[Step("transpose", {"axis": order})] * bool(order), Step("reshape", {"shape": sizes})], None
    else:
        return [operation]
    operations = [operation]
    for index, step in enumerate(steps):
        before = block.create_var(f"{out.name}@STEP{index}", shape=shape, dtype=out.dtype)
        before.stop_gradient = out.stop_gradient
        operations[-1].output_slots["Out" if index else slot] = [before.name]
        inputs = {"X": [before.name], **({"Y": list(step.other)} if step.other else {})}
        operations.append(Operation(block, step.type, inputs, {"Out": [out.name]}, step.attrs))
    for each in operations:
        each.built_at = None
        block.claim_outputs(each)
    return operations


def _after_convolution(operation: Operation) -> list[Step]:
    """Take from a convolution the residual and the activation that Paddle's oneDNN passes have given it."""
    attrs, steps = operation.attributes, []
    residual = operation.input_slots.pop("ResidualData", None)
    if attrs.pop("fuse_residual_connection", False) and residual:
        steps.append(Step("elementwise_add", {"axis": -1}, tuple(residual)))
    name, numbers = attrs.pop("fuse_activation", ""), (attrs.get("fuse_alpha", 0.0), attrs.get("fuse_beta", 0.0))
    if attrs.pop("fuse_relu", False):
        name = name or "relu"
    if attrs.pop("fuse_brelu", False) and not name:
        name, numbers = "relu6", (attrs.get("fuse_brelu_threshold", 6.0), 0.0)
    if name == "relu6":  # Early releases keep its bound in the first number, and later ones in the second.
        numbers = (max(numbers) or 6.0, 0.0)
    if name:
        if name not in _ACTIVATIONS:
            raise Unimplemented(f"A convolution's `fuse_activation` must be in {list(_ACTIVATIONS)}, not {name!r}.")
        steps.append(Step(name, dict(zip(_ACTIVATIONS[name], numbers, strict=False))))
    return steps
