"""Operations in ProgramDesc files that do more than our op of their type, read as that op and further steps.

An op names one of these rules as the `split` of its spelling.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import Operation, Variable, Walker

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


def _uses_onednn(operation: Operation) -> bool:
    return bool(operation.attributes.get("use_mkldnn") or operation.attributes.get("use_onednn"))


def _result(operation: Operation, slot: str = "Out") -> Variable | None:
    return next(map(operation.block.find, operation.output(slot)), None)


def _follow(walker: Walker, operation: Operation, slot: str, steps: Sequence[Step], shape: Any) -> None:
    """Let the last step write the operation's result. `shape` is that of the values on the way."""
    block, out = walker.block, walker.block.var_recursive(operation.output(slot)[0])
    walker.passed()
    for index, step in enumerate(steps):
        before = block.create_var(f"{out.name}@STEP{index}", shape=shape, dtype=out.dtype)
        before.stop_gradient, operation.output_slots[slot] = out.stop_gradient, [before.name]
        block.claim_outputs(operation)
        inputs = {"X": [before.name], **({"Y": list(step.other)} if step.other else {})}
        operation, slot = walker.emit(step.type, inputs, {"Out": [out.name]}, step.attrs), "Out"


def around_product(walker: Walker, operation: Operation) -> None:
    """A oneDNN product may reshape and then transpose each of its factors, and do the reverse to its result."""
    block, attrs = walker.block, operation.attributes
    if (result := _result(operation)) is None:
        return
    for slot in "XY" if _uses_onednn(operation) else "":
        keys, factor = (f"fused_reshape_{slot}", f"fused_transpose_{slot}"), block.find("".join(operation.input(slot)))
        if factor is None or not all(map(attrs.get, keys)):
            continue
        for type_, name, key in zip(("reshape", "transpose"), ("shape", "axis"), keys, strict=True):
            out = block.create_var(f"{result.name}@{slot}_{type_}", dtype=factor.dtype)
            block.infer_outputs(walker.emit(type_, {"X": [factor.name]}, {"Out": [out.name]}, {name: attrs.pop(key)}))
            factor = out
        operation.input_slots[slot] = [factor.name]
    if attrs.get("fused_reshape_Out"):
        order, sizes = (attrs.pop(f"fused_{name}_Out", None) for name in ("transpose", "reshape"))
        steps = [*[Step("transpose", {"axis": order})] * bool(order), Step("reshape", {"shape": sizes})]
        _follow(walker, operation, "Out", steps, None)


def after_dot(walker: Walker, operation: Operation) -> None:
    """Early releases give the products of rows as a column, and only the result's declaration says so."""
    if (out := _result(operation)) is not None and len(shape := out.declared_shape or ()) == 2:
        _follow(walker, operation, "Out", [Step("reshape", {"shape": [-1, 1]})], shape[:1])


def after_convolution(walker: Walker, operation: Operation) -> None:
    """Take from a convolution the residual and the activation that Paddle's oneDNN passes have given it."""
    if not _uses_onednn(operation) or (out := _result(operation, "Output")) is None:
        return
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
    _follow(walker, operation, "Output", steps, out.declared_shape)
