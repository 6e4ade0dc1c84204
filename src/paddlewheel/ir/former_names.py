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

_moved: weakref.WeakKeyDictionary[unique_name.UniqueNameGenerator, dict[str, str]] = weakref.WeakKeyDictionary()


def _shift(key: str) -> int:
    return unique_name.current().ids.get(f"former:{key}", 0)


def recount(key: str | None, former_key: str | None) -> None:
    """Note that one name is counted under `key` that was counted under `former_key`. None stands for no counter."""
    for each, change in ((key, -1), (former_key, 1)):
        if each is not None:
            unique_name.current().ids[f"former:{each}"] += change


def generate(key: str, former_key: str) -> str:
    """A new name under `key`, for a layer that was counted under `former_key`."""
    generator = unique_name.current()
    former = f"{generator.prefix}{former_key}_{generator.ids[former_key] + _shift(former_key)}"
    stem = generator(key)
    _moved.setdefault(generator, {})[stem] = former
    recount(key, former_key)
    return stem


def _former_stem(stem: str) -> str:
    generator = unique_name.current()
    if stem in _moved.get(generator, ()):
        return _moved[generator][stem]
    key, _, number = stem.removeprefix(generator.prefix).rpartition("_")
    if _shift(key) and number == str(generator.ids[key] - 1):
        return f"{generator.prefix}{key}_{int(number) + _shift(key)}"
    return stem


def note(variable: Variable, stem: str) -> None:
    """Call for a new stored variable, with the name of its layer, such as `conv2d_3`, just after that was generated."""
    if variable.name.partition(".")[0] == stem and (former := _former_stem(stem)) != stem:
        vars(variable)["_stems"] = {stem: former}
        programs.add(variable.block.program)


def renamed(among: Iterable[Program]) -> dict[Variable, str]:
    """The former name of each persistable variable that had another, such as `conv2d_0.w_0_moment1_0`."""
    stored = [variable for program in among for variable in program.list_vars() if variable.persistable]
    stems = {stem: former for variable in stored for stem, former in vars(variable).get("_stems", {}).items()}
    split = ((variable, *variable.name.partition(".")) for variable in stored)
    return {variable: stems[stem] + dot + rest for variable, stem, dot, rest in split if stem in stems}
