"""Running an op at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import torch

from paddlewheel.core.errors import EnforceNotMet, KernelError, OutOfRange
from paddlewheel.dispatch.mode import PROCESS
from paddlewheel.ir.binding import flatten, map_operand
from paddlewheel.schema import MAY_ALIAS, VIEW, Op
from paddlewheel.schema.op import REQUIRED, Form
from paddlewheel.values import memory, reversed_views
from paddlewheel.values.nested import Ragged, TensorArray
from paddlewheel.values.tensor import Tensor, wrap

KERNEL_FAILURES = (RuntimeError, IndexError, ValueError)


def run(op: Op, inputs: dict[str, Any], attrs: dict[str, Any], out: Any) -> Any:
    attrs = {name: op.coerce(name, value) for name, value in attrs.items()}
    written = op.written(attrs)
    # `.data` has a version counter of its own, so that an update does not spoil a retained graph.
    args = [
        map_operand(_data if port.name in written else _UNWRAP[port.form], operand)
        if port.many or port.form is not Form.WHOLE
        else unwrap(operand)
        for port, operand in zip(op.inputs, inputs.values(), strict=True)
    ]
    if out is not None and not written and torch.is_grad_enabled():
        args = _apart_from(out, args)
    try:
        result = op.kernel(*args, **attrs)
    except KERNEL_FAILURES as error:
        raise explained(error, op.name, args) from None
    if written and reversed_views.TIES:
        _propagate(arg for port, arg in zip(op.inputs, args, strict=True) if port.name in written)
    if op.aliasing is MAY_ALIAS:
        result = unshared(result, args)
    if op.aliasing is not VIEW:
        result = by_rows(result)
    if not op.differentiable:
        result = _detached(result)
    wrapped = rewrap(result)
    if out is None:
        return wrapped
    for target, tensor in zip(*((out, wrapped) if op.returns_tuple else ([out], [wrapped])), strict=True):
        if target is not None:
            memory.receive(target, tensor._torch)
            target._lod = tensor._lod
    return out


def _apart_from(out: Any, args: list[Any]) -> list[Any]:
    """The gradient may need an input that `out` is about to overwrite."""
    if not any(isinstance(each, torch.Tensor) and each.requires_grad for each in flatten(args)):
        return args
    targets = [each._torch for each in flatten(out if isinstance(out, list | tuple) else [out]) if each is not None]
    return unshared(args, targets)  # type: ignore[no-any-return]


def _propagate(written: Iterable[Any]) -> None:
    for each in flatten(written):
        if isinstance(each, torch.Tensor):
            reversed_views.propagate(each, recorded=False)


def by_rows(result: Any) -> Any:
    """A new result is contiguous in Paddle. PyTorch's kernels follow the strides of their inputs, or of LAPACK."""
    if isinstance(result, torch.Tensor):
        return result if result.is_contiguous() or result.is_sparse else result.contiguous()
    if isinstance(result, Ragged):
        return Ragged(by_rows(result.data), result.lod)
    return type(result)(map(by_rows, result)) if type(result) in (list, tuple) else result


def _data(tensor: Tensor) -> Any:
    return tensor._torch.data


def _detached(result: Any) -> Any:
    if type(result) in (tuple, list):
        return type(result)(map(_detached, result))
    return result.detach() if isinstance(result, torch.Tensor) and result.requires_grad else result


def unwrap(value: Any) -> Any:
    """What a kernel sees of a tensor, or of a list that stands for a tensor array."""
    if isinstance(value, Tensor):
        return Ragged(value._torch, value._lod) if value._lod else value._torch
    return TensorArray(map(unwrap, value)) if isinstance(value, list) else value


_UNWRAP: dict[Form, Callable[[Any], Any]] = {
    Form.DENSE: lambda tensor: tensor._torch,
    Form.RAGGED: lambda tensor: Ragged(tensor._torch, tensor._lod),
    Form.WHOLE: unwrap,
}


def rewrap(result: Any) -> Any:
    if isinstance(result, torch.Tensor):
        return wrap(result)
    if isinstance(result, Ragged):
        tensor = wrap(result.data)
        tensor._lod = result.lod
        return tensor
    if isinstance(result, list | TensorArray):
        return [rewrap(item) for item in result]
    return tuple(map(rewrap, result)) if type(result) is tuple else result


def shares_memory(result: torch.Tensor, args: Iterable[Any]) -> bool:
    address = result.untyped_storage().data_ptr()
    for arg in args:  # A plain loop, since every cast and split comes through here.
        if isinstance(arg, torch.Tensor):
            if arg.untyped_storage().data_ptr() == address:
                return True
        elif isinstance(arg, Ragged | list) and shares_memory(result, [arg.data] if isinstance(arg, Ragged) else arg):
            return True
    return False


def unshared(result: Any, args: Iterable[Any]) -> Any:
    """Copy whatever part of a kernel's result lies in the memory of an input."""
    if isinstance(result, torch.Tensor):
        return result.clone(memory_format=torch.contiguous_format) if shares_memory(result, args) else result
    if isinstance(result, Ragged):
        return Ragged(unshared(result.data, args), result.lod)
    return type(result)([unshared(item, args) for item in result]) if isinstance(result, (list, tuple)) else result


def explained(error: Exception, what: str, args: Iterable[Any]) -> Exception:
    """A kernel's error as Paddle would raise it, with the op and the inputs that it was given."""
    tensors = (arg.data if isinstance(arg, Ragged) else arg for arg in flatten(args))
    shown = [f"{str(each.dtype)[6:]}{list(each.shape)}" for each in tensors if isinstance(each, torch.Tensor)]
    inputs = f", given {', '.join(shown[:8])}" if shown else ""
    kind: Any = OutOfRange if isinstance(error, IndexError) else KernelError
    kind = type(error) if isinstance(error, EnforceNotMet) else kind
    explanation: Exception = kind(f"In {what}{inputs}: {error}")
    return explanation.with_traceback(error.__traceback__)


_ENTRY = """\
def entry({parameters}, name=None, out=None):
    if _PROCESS.plain and out is None:
        try:
            {unwrapped}
            {conversions}
        except (AttributeError, TypeError, ValueError):
            pass
        else:
            try:
                _result = _kernel({arguments})
            except _FAILURES as _error:
                raise _explained(_error, _name, ({args})) from None
            {finish}
    return _general(({inputs}), {{{attrs} "name": name, "out": out}})
"""
_ONE_BY_ROWS = "_result = _result if _result.is_contiguous() else _by_rows(_result)"
_WRAP_ONE = "_tensor = _new(_Tensor); _tensor._torch = _result; return _tensor"
_EXACT_TYPES = {int: "_int", float: "_float"}


def fast_entry(op: Op, general: Callable[..., Any]) -> Callable[..., Any] | None:
    """A function that does what `run` does for this one op, in a third of the time, and leaves the rest to `general`.

    Its source holds only the names of the kernel's parameters.
    """
    if any(port.form is not Form.DENSE for port in op.inputs) or op.body_attribute:
        return None
    namespace: dict[str, Any] = {
        "__name__": __name__,
        "_PROCESS": PROCESS, "_FAILURES": KERNEL_FAILURES, "_Tensor": Tensor, "_new": object.__new__,
        "_kernel": op.kernel, "_name": op.name, "_general": general, "_explained": explained, "_rewrap": rewrap,
        "_unshared": unshared, "_detached": _detached, "_type": type, "_int": int, "_float": float,
        "_by_rows": by_rows, "_TIES": reversed_views.TIES, "_propagate": _propagate,
    }  # fmt: skip
    parameters, unwrapped, conversions = [], [], []
    for port in op.inputs:
        field = "._torch.data" if port.name in op.writes else "._torch"
        text = f"[_item{field} for _item in _listed({port.name})]" if port.many else port.name + field
        unwrapped.append(f"None if {port.name} is None else {text}" if port.optional else text)
        parameters.append(f"{port.name}=None")
    namespace["_listed"] = _listed
    parameters.append("*")
    for name, attribute in op.attributes.items():
        namespace[f"_default_{name}"], namespace[f"_as_{name}"] = attribute.default, attribute.coerce
        parameters.append(name if attribute.default is REQUIRED else f"{name}=_default_{name}")
        if attribute.annotation in _EXACT_TYPES:
            exact = _EXACT_TYPES[attribute.annotation]
            conversions.append(f"{name} = {name} if _type({name}) is {exact} else _as_{name}({name})")
        elif attribute.coerce is not None:
            unchanged = "" if attribute.default is REQUIRED else f"{name} if {name} is _default_{name} else "
            conversions.append(f"{name} = {unchanged}_as_{name}({name})")
    args = "".join(f"_{index}, " for index in range(len(op.inputs)))
    written = "".join(f"_{index}, " for index, port in enumerate(op.inputs) if port.name in op.writes)
    single = len(op.results) == 1 and not op.returns_tuple and not op.results[0].many
    single = single and op.results[0].form is Form.DENSE
    finish = [f"_TIES and _propagate(({written}))"] * bool(written)
    finish += [f"_result = _unshared(_result, ({args}))"] * (op.aliasing is MAY_ALIAS)
    finish += [_ONE_BY_ROWS if single else "_result = _by_rows(_result)"] * (op.aliasing is not VIEW)
    finish += ["_result = _detached(_result)"] * (not op.differentiable)
    finish.append(_WRAP_ONE if single else "return _rewrap(_result)")
    source = _ENTRY.format(
        parameters=", ".join(parameters),
        unwrapped="; ".join(f"_{index} = {text}" for index, text in enumerate(unwrapped)) or "pass",
        args=args,
        conversions="; ".join(conversions),
        arguments=args + ", ".join(f"{name}={name}" for name in op.attributes),
        finish="; ".join(finish),
        inputs="".join(f"{port.name}, " for port in op.inputs),
        attrs="".join(f"{name!r}: {name}, " for name in op.attributes),
    )
    exec(compile(source, f"<entry of {op.name}>", "exec"), namespace)
    entry: Callable[..., Any] = namespace["entry"]
    return entry


def _listed(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        raise TypeError("not a list")
    return value
