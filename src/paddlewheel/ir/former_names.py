"""What Paddlewheel 0.1 called the stored variables whose generated names were not Paddle's.

It counted some layers under another key, which also shifted the numbers of all later layers under both keys. The
shifts are kept among the name generator's counters, so they restart with them. `formats.migration` reads the result.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable

from paddlewheel.core import unique_name
from paddlewheel.ir.program import Program
from paddlewheel.ir.variable import Variable

programs: weakref.WeakSet[Program] = weakref.WeakSet()
"""Those that were built with a renamed variable."""


def _shift(key: str) -> int:
    return unique_name.generator.ids.get(f"former:{key}", 0)


def recount(key: str | None, former_key: str | None) -> None:
    """Note that one name is counted under `key` that was counted under `former_key`. None stands for no counter."""
    for each, change in ((key, -1), (former_key, 1)):
        if each is not None:
            unique_name.generator.ids[f"former:{each}"] += change


def next_stem(former_key: str) -> str:
    """The name that the next layer counted under `former_key` had."""
    generator = unique_name.generator
    return f"{generator.prefix}{former_key}_{generator.ids[former_key] + _shift(former_key)}"


def shifted_stem(stem: str) -> str:
    """What the name `conv2d_3` was, if it has just been generated."""
    generator = unique_name.generator
    key, _, number = stem.removeprefix(generator.prefix).rpartition("_")
    if _shift(key) and number == str(generator.ids[key] - 1):
        return f"{generator.prefix}{key}_{int(number) + _shift(key)}"
    return stem


def note(variable: object, stem: str, former_stem: str) -> None:
    """The variable's name starts with `stem`, in whose place this and all other names had `former_stem`."""
    if stem != former_stem and isinstance(variable, Variable) and variable.name.startswith(stem):
        vars(variable)["_stems"] = {stem: former_stem}
        programs.add(variable.block.program)


def renamed(among: Iterable[Program]) -> dict[Variable, str]:
    """The former name of each persistable variable that had another, such as `conv2d_0.w_0_moment1_0`."""
    stored = [variable for program in among for variable in program.list_vars() if variable.persistable]
    stems = {stem: former for variable in stored for stem, former in vars(variable).get("_stems", {}).items()}
    split = ((variable, *variable.name.partition(".")) for variable in stored)
    return {variable: stems[stem] + dot + rest for variable, stem, dot, rest in split if stem in stems}
