"""Calling an op by its type: first its tensors, then each attribute's name followed by its value.

This is also `fluid.core.ops`, and `_C_ops` before 2.4. A row of `_core/entries.tsv` has a type, the slots of the
tensors that it takes, and the slots of its results. A slot that is in both is a tensor to fill.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.core.nests import as_list
from paddlewheel.dispatch.op_types import call
from paddlewheel.schema import registry

_NORMS = "X Scale Bias Mean Variance MeanOut VarianceOut"
# The table is that of a build for the CPU.
_GPU_ONLY = {"sync_batch_norm": (_NORMS, "Y MeanOut VarianceOut SavedMean SavedVariance ReserveSpace")}
# With "_" after its type, each of these leaves its first result in its first tensor.
_IN_PLACE = """abs acos acosh asin asinh atan atanh brelu ceil clip cos cosh cumsum elementwise_add elementwise_mod
    elementwise_sub elu erf exp expm1 flatten_contiguous_range floor leaky_relu lerp log log10 log1p log2 pow reciprocal
    relu reshape2 round rsqrt scale scatter sigmoid sin sinh softmax sqrt squeeze2 tan tanh unsqueeze2"""


@functools.cache
def _table() -> dict[str, tuple[str, str]]:
    lines = (Path(__file__).parent / "_core" / "entries.tsv").read_text(encoding="utf-8").splitlines()
    return {**_GPU_ONLY, **{type_: (taken, given) for type_, taken, given in (line.split("\t") for line in lines)}}


def _derived(type_: str) -> tuple[str, str] | None:
    """For an op that 2.6 no longer had, if the order of its slots is beyond doubt."""
    op, spelling = registry.lookup(type_)
    inputs = " ".join(spelling.slot(port.name) for port in op.inputs)
    plain = len(op.results) == 1 and not (op.writes or spelling.unused_before or spelling.unused_after)
    return (inputs, spelling.out[0]) if plain and inputs in ("X", "Input", "X Y", "X Label") else None


def _parts(args: Sequence[Any]) -> tuple[list[Any], Sequence[Any]]:
    """The tensors, and what follows them. A number among the tensors counts results, which the attributes tell too."""
    leading = list(itertools.takewhile(lambda arg: not isinstance(arg, str), args))
    return [each for each in leading if not isinstance(each, int)], args[len(leading) :]


def _names_attributes(args: Sequence[Any]) -> bool:
    rest = _parts(args)[1]
    return len(rest) > 0 and len(rest) % 2 == 0 and all(isinstance(name, str) for name in rest[::2])


def _run(type_: str, taken: list[str], given: list[str], args: Sequence[Any]) -> Any:
    tensors, rest = _parts(args)
    if type_ == "batch_norm" and len(tensors) == len(taken) - 1:  # Before 2.3 the momentum was never a tensor.
        taken = _NORMS.split()
    if len(tensors) > len(taken) or (rest and not _names_attributes(args)):
        raise InvalidArgument(
            f"{type_} takes the tensors {taken} and then the name and the value of each attribute, "
            f"but got {[arg if isinstance(arg, str) else type(arg).__name__ for arg in args]}."
        )
    slots = {slot: tensor for slot, tensor in zip(taken, tensors, strict=False) if as_list(tensor)}
    targets = {slot: slots.pop(slot) for slot in given if slot in slots}
    op, spelling = registry.lookup(type_)
    for name, slot in op.writes.items():
        if slot in targets and targets[slot] is not slots.get(spelling.slot(name)):
            raise Unimplemented(f"{type_} updates {spelling.slot(name)} in place, so {slot} must be the same tensor.")
    found = call(type_, slots, dict(zip(rest[::2], rest[1::2], strict=True)))
    assign: Any = registry.lookup("assign")[0]
    for slot, tensors in targets.items():
        for target, result in zip(as_list(tensors), as_list(found.get(slot)), strict=False):
            if result is not target:
                assign(result, out=target)
    return found[given[0]] if len(given) == 1 else tuple(map(found.get, given))


def _in_place(type_: str, x: Any, *args: Any) -> Any:
    assign: Any = registry.lookup("assign")[0]
    found = __getattr__(type_)(assign(x), *args)  # The gradient may need the value that is overwritten.
    assign(found[0] if isinstance(found, tuple) else found, out=x)
    return (x, *found[1:]) if isinstance(found, tuple) else x


def __getattr__(type_: str) -> Callable[..., Any]:
    if type_.endswith("_") and type_[:-1] in _IN_PLACE.split():
        return lambda *args: _in_place(type_[:-1], *args)
    is_known = not type_.startswith("_") and registry.find(type_) is not None
    slots = (_table().get(type_) or _derived(type_)) if is_known else None
    if slots is None:
        raise AttributeError(f"Paddlewheel has no private entry for the op {type_!r}. Call its public function.")
    taken, given = (each.split() for each in slots)
    return lambda *args: _run(type_, taken, given, args)
