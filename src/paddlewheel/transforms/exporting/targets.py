"""The Paddle that each format is written for, and what `tools/record_kernels.py` found in it."""

from __future__ import annotations

import enum
import functools
from pathlib import Path

from paddlewheel.ir import Operation
from paddlewheel.schema import registry

KERNELS = Path(__file__).with_name("kernels.tsv")
LETTERS = {"bool": "b", "uint8": "u", "int8": "c", "int16": "s", "int32": "i", "int64": "l", "float32": "f",
           "float64": "d", "complex64": "F", "complex128": "D"}  # fmt: skip
ABSENT, NO_KERNEL = "-", "."


class Target(enum.Flag):
    FLUID = enum.auto()  # A `__model__`, for 1.8.
    MODERN = enum.auto()  # A `.pdmodel`, for 2.6.
    PIR = enum.auto()  # A `.json`, for 3.0 to 3.3.


FLUID, MODERN, PIR = Target.FLUID, Target.MODERN, Target.PIR
LATER, ANY = MODERN | PIR, FLUID | MODERN | PIR


@functools.cache
def _recorded() -> dict[str, dict[Target, str]]:
    rows = (line.split("\t") for line in KERNELS.read_text().splitlines()[1:])
    return {type_: dict(zip(Target, cells, strict=True)) for type_, *cells in rows}


def kernel_letters(target: Target, type_: str) -> str:
    """The element types of the operator's CPU kernels, or else `ABSENT` or `NO_KERNEL`. Custom ones are unknown."""
    return _recorded().get(type_, {}).get(target, ABSENT if type_.startswith("pw_") else NO_KERNEL)


def sets_later_attribute(operation: Operation) -> bool:
    """Whether it relies on an attribute that 2.6 would pass over."""
    if not registry.find(operation.type):
        return False
    op, spelling = registry.lookup(operation.type)
    return any(operation.attributes.get(name) not in (None, op.attributes[name].default) for name in spelling.later)


def beyond(target: Target, operation: Operation) -> str | None:
    """What it asks that the release refuses and no rule can spell otherwise."""
    is_cascade = operation.type == "generate_proposal_labels" and operation.attributes.get("is_cascade_rcnn")
    if target is MODERN and is_cascade and not operation.input_slots.get("MaxOverlap"):
        return "generate_proposal_labels with `is_cascade_rcnn` and no `max_overlap`, which only 1.8 takes"
    return None


def lacks(target: Target, operation: Operation) -> bool:
    if target is PIR:
        op = registry.lookup(operation.type)[0]
        return not (op.pir or op.pir_rewrite)
    return kernel_letters(target, operation.type) in (ABSENT, NO_KERNEL) or sets_later_attribute(operation)
