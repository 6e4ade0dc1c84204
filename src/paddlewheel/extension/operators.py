"""Making an op, and a Python function, of each operator in a library."""

from __future__ import annotations

import inspect
import keyword
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.dispatch import CallableOp, in_place, mode
from paddlewheel.extension import taping
from paddlewheel.extension.definition import Definition, described
from paddlewheel.extension.library import Builtins, Library, OperatorError
from paddlewheel.ir import Variable
from paddlewheel.ops.creation import copies
from paddlewheel.schema import RANDOM, Legacy, registry
from paddlewheel.schema.spelling import Attrs, Bools, Double, Doubles, Long, Longs, Strings

# For each C++ type of an attribute: the kernel's annotation, and the type that files store if it is another.
_ATTRIBUTE_TYPES: dict[str, tuple[Any, Any]] = {
    "bool": (bool, None),
    "int": (int, None),
    "int64_t": (int, Long),
    "float": (float, None),
    "double": (float, Double),
    "std::string": (str, None),
    "std::vector<bool>": (tuple[int, ...], lambda items: Bools(map(bool, items))),
    "std::vector<int>": (tuple[int, ...], None),
    "std::vector<int64_t>": (tuple[int, ...], Longs),
    "std::vector<float>": (tuple[float, ...], None),
    "std::vector<double>": (tuple[float, ...], Doubles),
    "std::vector<std::string>": (Any, Strings),
}

_loaded: dict[Path, list[tuple[Definition, CallableOp]]] = {}
_custom: set[str] = set()
_lock = threading.Lock()


def _annotation(slot: str) -> Any:
    one: Any = list[torch.Tensor] if "@VECTOR" in slot else torch.Tensor
    return one | None if "@OPTIONAL" in slot else one


def _as_op(definition: Definition) -> CallableOp:
    """Its parameters are numbered, so that no name from the library enters the generated entry point."""
    for name, kind in definition.attributes.items():
        if kind not in _ATTRIBUTE_TYPES:
            known = ", ".join(_ATTRIBUTE_TYPES)
            raise InvalidArgument(
                f"The attribute {name!r} of {definition.name} has the type {kind!r}, not one of {known}."
            )
    slots = {f"input{number}": slot for number, slot in enumerate(definition.inputs)}
    names = {f"attribute{number}": name for number, name in enumerate(definition.attributes)}
    required = [output for output, slot in enumerate(definition.outputs) if "@OPTIONAL" not in slot]
    single = len(required) == len(definition.outputs) == 1

    def kernel(*inputs: Any, **attrs: Any) -> Any:
        values = [attrs[key] for key in names] if names else ()
        results = definition.latest(*inputs, *values) if names else definition.latest(*inputs)
        if results is None:
            results = taping.run(definition, inputs, values)
        for output in required:
            if results[output] is None and output not in definition.overwrites:
                raise OperatorError(f"{definition.name} gave its output {definition.outputs[output]!r} no memory.")
        return results[0] if single else tuple(results)

    def infer(*specs: Any, **attrs: Any) -> Any:
        found = definition.infer(specs, [attrs[key] for key in names])
        return found[0] if single else tuple(found)

    def write(attrs: Attrs) -> None:
        for name, kind in definition.attributes.items():
            if stored := _ATTRIBUTE_TYPES[kind][1]:
                attrs[name] = stored(attrs[name])

    kernel.__annotations__ = {
        **{key: _annotation(slot) for key, slot in slots.items()},
        **{key: _ATTRIBUTE_TYPES[definition.attributes[name]][0] for key, name in names.items()},
        "return": _annotation(*definition.outputs) if single else tuple[tuple(map(_annotation, definition.outputs))],  # type: ignore[misc]
    }
    kernel.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter(key, inspect.Parameter.POSITIONAL_OR_KEYWORD) for key in slots]
        + [inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY) for key in names]
    )
    spelling = Legacy(definition.name, out=definition.outputs, write=write, **slots, **names)  # type: ignore[arg-type]
    # A kernel may print, draw random numbers or keep state, so two calls are never merged or computed ahead.
    return CallableOp(
        kernel,
        name=definition.name,
        legacy=spelling,
        infer=infer,
        effects=RANDOM,
        differentiable=definition.gradient is not None,
    )


def _written_back(target: Any, result: Any, name: str) -> Any:
    if isinstance(target, list | tuple):
        return [_written_back(*pair, name) for pair in zip(target, result, strict=True)]
    if target is None:
        return None
    if isinstance(target, Variable) or mode.is_static():
        return copies.assign(result, out=target)
    return in_place.update(target, lambda _: result, name, result.shape != target.shape)


def _as_function(definition: Definition, op: CallableOp) -> Callable[..., Any]:
    """It takes the inputs under their names in lower case, and then the attributes."""
    names = [*(slot.partition("@")[0].lower() for slot in definition.inputs), *definition.attributes]
    names = [f"{name}_" if keyword.iskeyword(name) else name for name in names]
    signature = inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names])
    count, keys, overwrites = len(definition.inputs), list(op.attributes), definition.overwrites
    texts = [count + n for n, kind in enumerate(definition.attributes.values()) if kind == "std::vector<std::string>"]

    def function(*args: Any, **keywords: Any) -> Any:
        if keywords or len(args) != len(names):
            args = signature.bind(*args, **keywords).args
        for position in texts:
            if not isinstance(args[position], list | tuple) or not all(isinstance(e, str) for e in args[position]):
                raise WrongType(f"`{names[position]}` of {op.name} must be a list of strings, not {args[position]!r}.")
        try:
            results = op(*args[:count], **dict(zip(keys, args[count:], strict=True))) if keys else op.entry(*args)
        except (WrongType, InvalidArgument) as error:
            message = str(error)
            for key, name in zip([*(port.name for port in op.inputs), *keys], names, strict=True):
                message = message.replace(f"`{key}`", f"`{name}`")
            raise type(error)(message) from None
        if type(results) is not tuple:
            if not overwrites:
                return results
            results = [results]
        if overwrites:
            results = [
                _written_back(args[overwrites[output]], result, op.name) if output in overwrites else result
                for output, result in enumerate(results)
            ]
        return results[0] if len(results) == 1 else list(results)

    function.__name__ = function.__qualname__ = definition.name
    function.__signature__ = signature  # type: ignore[attr-defined]
    function.__doc__ = f"A custom operator from {definition.library.path}. It returns {', '.join(definition.outputs)}."
    return function


def load(path: Path, builtins: Builtins) -> dict[str, Callable[..., Any]]:
    """Register the library's operators, in place of any custom ones with their names, and give a function for each."""
    path = path.resolve()
    with _lock:
        if path not in _loaded:
            _loaded[path] = [(each, _as_op(each)) for each in described(Library(path, builtins))]
        for _, op in _loaded[path]:
            if op.name not in _custom and registry.find(op.name) is not None:
                raise InvalidArgument(f"{path} defines {op.name}, which is a built-in operator. Give it another name.")
            registry.register(op, replace=True)
            _custom.add(op.name)
    return {op.name: _as_function(definition, op) for definition, op in _loaded[path]}
