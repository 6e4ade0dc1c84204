"""The graph files of an export, which real Paddle must be able to run. Checkpoints keep their programs as they are."""

from __future__ import annotations

import os

from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats import program_desc
from paddlewheel.ir import Program
from paddlewheel.transforms.exporting.targets import FLUID, MODERN, Target, beyond, sets_later_attribute

ALLOW_VARIABLE = "PADDLEWHEEL_EXPORT_OWN_OPS"


def lowered(program: Program, target: Target) -> Program:
    from paddlewheel.transforms.exporting import lowering  # It loads every op.

    return lowering.lowered(program, target)


def desc(program: Program, version: int, paired: bool = False) -> bytes:
    """A ProgramDesc that no `.json` goes with, for the release that `version` stands for."""
    target = FLUID if version == program_desc.FLUID_VERSION else MODERN
    runnable = lowered(program, target)
    require_runnable(runnable, target=target)
    return program_desc.dumps(runnable, version, paired=paired)


def require_runnable(program: Program, why_no_json: str | None = None, target: Target = MODERN) -> None:
    """Refuse a lowered program that still holds what no ProgramDesc of Paddle's can."""
    own = {
        each.type.removeprefix("pw_") + " with attributes of 3.x" * sets_later_attribute(each)
        for each in program.all_operations()
        if each.type.startswith("pw_") or sets_later_attribute(each)
    } | {reason for each in program.all_operations() if (reason := beyond(target, each))}
    if own and os.environ.get(ALLOW_VARIABLE) != "1":
        raise Unimplemented(
            f"Paddle could not run this model, whose graph would hold {', '.join(sorted(own))}."
            + (f" Nor can it be written as JSON: {why_no_json}." if why_no_json else ""),
            hint=f"To save a model that only Paddlewheel runs, set {ALLOW_VARIABLE}=1.",
        )
