"""Finding a program's variables in what Paddlewheel 0.1 stored under other names. See `ir.former_names`.

Tensor streams say who wrote them: Paddle's have no checksum, and those of later Paddlewheels have a revision. A dict
does not say, so it has to hold every renamed parameter under its former name and in its shape.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from paddlewheel.formats import atomic, streams
from paddlewheel.formats.source import Source, opened
from paddlewheel.ir import Program, Variable, former_names
from paddlewheel.values.nested import Ragged, Rows


def _fits(variable: Variable, value: Any) -> bool:
    data = value.data if isinstance(value, Ragged | Rows) else value
    shape = data.shape if hasattr(data, "shape") else np.shape(data)
    return tuple(shape() if callable(shape) else shape) == tuple(variable.shape)


def _counts(renamed: Mapping[Variable, str], values: Mapping[str, Any]) -> tuple[int, int]:
    """How many of the variables find a value of their shape by their former names, and by their present ones."""
    return (
        sum(name in values and _fits(each, values[name]) for each, name in renamed.items()),
        sum(each.name in values and _fits(each, values[each.name]) for each in renamed),
    )


def _renamed_beside(variables: Iterable[Variable]) -> dict[Variable, str]:
    return former_names.renamed({variable.block.program for variable in variables})


def _is_of_first_release(source: Source) -> bool:
    """Looks at the description of the next tensor, and leaves the position alone."""
    description = streams.next_description(source)
    return bool({field.name for field, _ in description.ListFields()} & {"checksum", "revision"} == {"checksum"})


def state_by_present_names(state: Mapping[str, Any], program: Program | None = None) -> Mapping[str, Any]:
    """`state`, with its keys renamed if they are the former names of `program`, or of any program built so far."""
    for each in list(former_names.programs) if program is None else [program]:
        renamed = former_names.renamed([each])
        needed = {variable: name for variable, name in renamed.items() if variable.is_parameter}
        if not any(name in state for name in needed.values()):
            needed = {variable: name for variable, name in renamed.items() if not variable.is_parameter}
        former, present = _counts(renamed, state)
        if former > present and _counts(needed, state)[0] == len(needed):
            taken = {*renamed.values(), *(variable.name for variable in renamed)}
            kept = {key: value for key, value in state.items() if key not in taken}
            return kept | {variable.name: state[name] for variable, name in renamed.items() if name in state}
    return state


def names_in_folder(folder: Path, variables: Iterable[Variable]) -> dict[str, str]:
    """For a folder with a file for each variable: the file's name, wherever it is not the variable's."""
    renamed, values = _renamed_beside(variables), {}
    for name in {*renamed.values(), *(variable.name for variable in renamed)}:
        if (path := atomic.inside(folder, name)).is_file():
            with opened(path) as source:
                if not _is_of_first_release(source):
                    return {}
                values[name] = streams.read_either(source)
    former, present = _counts(renamed, values)
    return {variable.name: name for variable, name in renamed.items()} if former >= max(present, 1) else {}


def picked_from_folder(folder: Path, program: Program, predicate: Callable[[Variable], bool]) -> list[Variable]:
    """The variables that `predicate` picks. Scripts ask it whether a file exists, so it is shown each file's name."""
    variables = list(program.list_vars())
    names = names_in_folder(folder, variables)

    def as_stored(variable: Variable) -> Variable:
        twin: Variable = copy.copy(variable)
        twin._name = names[variable.name]
        return twin

    return [each for each in variables if predicate(as_stored(each) if each.name in names else each)]


def order_in_file(source: Source, ordered: Sequence[Variable]) -> Sequence[Variable]:
    """For one file of tensors without names: `ordered`, or the same variables in the order of their former names."""
    names = {variable.name: name for variable, name in _renamed_beside(ordered).items()}
    former = sorted(ordered, key=lambda variable: names.get(variable.name, variable.name))
    if all(a is b for a, b in zip(former, ordered, strict=True)) or not _is_of_first_release(source):
        return ordered
    start = source.position
    try:
        values = [streams.read_either(source, alone=False) if source.remaining else None for _ in former]
    finally:
        source.seek(start)
    fitting = [sum(map(_fits, order, values)) for order in (former, ordered)]
    return former if fitting[0] >= fitting[1] else ordered
