"""Running an op at once, through the entry that is generated for it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any, cast

import torch

from paddlewheel.core.errors import EnforceNotMet, KernelError, OutOfRange
from paddlewheel.dispatch import mode
from paddlewheel.ir.binding import flatten, map_operand
from paddlewheel.native import team
from paddlewheel.schema import MAY_ALIAS, VIEW, Op
from paddlewheel.schema.op import REQUIRED, Form
from paddlewheel.values import gradients, memory, reversed_views, shadows
from paddlewheel.values.channels_last import IN_USE, as_it_lies
from paddlewheel.values.nested import Ragged, TensorArray
from paddlewheel.values.tensor import Tensor, wrap, wrap_image

KERNEL_FAILURES = (RuntimeError, IndexError, ValueError)
ARRIVED = object()
_IMAGE_TYPES = (torch.float32, torch.bool)


def into(out: Any, op: Op, inputs: dict[str, Any], compute: Callable[..., Any]) -> Any:
    """Put the results of `compute(*inputs)` into `out`. The gradient may need an input that this overwrites."""
    targets = out if op.returns_tuple else [out]
    given = [each for each in flatten(inputs.values()) if isinstance(each, Tensor)]
    args = list(inputs.values())
    if not op.writes and torch.is_grad_enabled() and any(each._torch.requires_grad for each in given):
        taken = [each._torch for each in flatten(targets) if each is not None]
        args = [map_operand(lambda each: rewrap(unshared(unwrap(each), taken)), operand) for operand in args]
    results = compute(*args)
    for target, tensor in zip(targets, results if op.returns_tuple else [results], strict=True):
        if target is not None:
            memory.receive(target, tensor._torch)
            target._lod = tensor._lod
    return retained(out) if mode.THREAD.retaining else out


def retained(result: Any) -> Any:
    """Have the tensors among an op's results keep their gradients."""
    for each in flatten(result if isinstance(result, tuple) else [result]):
        if isinstance(each, Tensor):
            gradients.retain(each)
    return result


def interceptor_for(args: Iterable[Any]) -> mode.Interceptor | None:
    """The one that the type of a kernel's argument asks for."""
    kinds = (type(each.data if type(each) is Ragged else each) for each in flatten(args))
    return next(filter(None, map(mode.BY_TYPE.get, kinds)), None)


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


def seeming_by_rows(result: torch.Tensor, retaining: int) -> Tensor:
    """A new result that is not contiguous. An image stays channels-last, in which our kernels take it."""
    stays = type(result) is torch.Tensor and result.is_cpu and result.dtype in _IMAGE_TYPES and not result.is_sparse
    stays = stays and result.is_contiguous(memory_format=torch.channels_last) and result._base is None
    stays = stays and team.available()
    result = result if stays else by_rows(result)
    if retaining and result.requires_grad:
        shadows.recorded(result).retain_grad()
    return wrap_image(result) if stays else wrap(result)


def _detached(result: Any) -> Any:
    if type(result) in (tuple, list):
        return type(result)(map(_detached, result))
    return result.detach() if isinstance(result, torch.Tensor) and result.requires_grad else result


def unwrap(value: Any) -> Any:
    """What a kernel sees of a tensor, or of a list that stands for a tensor array."""
    if isinstance(value, Tensor):
        return Ragged(value._torch, value._lod) if value._lod else value._torch
    return TensorArray(map(unwrap, value)) if isinstance(value, list) else value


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
    for arg in args:  # A plain loop, since every cast and split comes through here.
        if isinstance(arg, torch.Tensor):
            if arg is result or arg.untyped_storage().data_ptr() == result.untyped_storage().data_ptr():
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
    if out is None:
        _route = _THREAD.routes[_PROCESS.static] if _DEPARTED else {mode.PLAIN}
    else:
        _route = {mode.DIVERTED} if out is not _ARRIVED else {mode.RETAINING} if _THREAD.retaining else {mode.PLAIN}
    if _route <= {mode.RETAINING}:
        try:
            {unwrapped}
            {conversions}
        except (AttributeError, TypeError, ValueError):
            if out is _ARRIVED:
                raise
        else:
            if not _BY_TYPE or out is _ARRIVED or not ({claimed}):
                try:
                    _result = _kernel({arguments})
                except _FAILURES as _error:
                    raise _explained(_error, _op.name, ({args})) from None
                {finish}
    return _general(({inputs}), {{{attrs} "name": name, "out": out}})
"""
_ONE_BY_ROWS = "if not _result.is_contiguous(): return _seeming_by_rows(_result, _route)"
_IN_ANY_LAYOUT = "(_as_it_lies({0}) if _IMAGES and {0}._image else {0}._torch)"
_RETAIN_ONE = "_route and _result.requires_grad and _recorded(_result).retain_grad()"
_WRAP_ONE = f"{_RETAIN_ONE}; _tensor = _new(_Tensor); _tensor._torch = _result; return _tensor"
_WRAP_ANY = "return _retained(_rewrap(_result)) if _route else _rewrap(_result)"
_UNWRAP = {Form.DENSE: "{0}._torch", Form.RAGGED: "_Ragged({0}._torch, {0}._lod)", Form.WHOLE: "_unwrap({0})"}
_EXACT_TYPES = {int: "_int", float: "_float"}


def by_position(op: Op) -> Callable[..., Any] | None:
    """The kernel, if it is a plain function, with positional attributes. Python enters that without matching names."""
    kernel, names = op.kernel, (*(port.name for port in op.inputs), *op.attributes)
    if type(kernel) is not FunctionType:
        return None
    code = kernel.__code__
    if code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] != names:
        return None
    code, given = code.replace(co_argcount=len(names), co_kwonlyargcount=0), kernel.__kwdefaults__ or {}
    defaults = [given[name] for name in itertools.takewhile(given.__contains__, reversed(names))]
    return FunctionType(code, kernel.__globals__, None, tuple(reversed(defaults)), kernel.__closure__)


def entry_of(op: Op, general: Callable[..., Any]) -> Callable[..., Any]:
    """The way from eager tensors to the kernel of `op`. Its source holds only the names of that one's parameters.

    A call that needs more goes to `general`, which checks it, intercepts it, and comes back with `out=ARRIVED`.
    """
    positional = by_position(op)
    namespace: dict[str, Any] = {
        "__name__": __name__, "_op": op, "_kernel": positional or op.kernel, "_general": general,
        "_PROCESS": mode.PROCESS, "_THREAD": mode.THREAD, "_DEPARTED": mode.DEPARTED, "_ARRIVED": ARRIVED,
        "_BY_TYPE": mode.BY_TYPE, "_interceptor_for": interceptor_for, "_TIES": reversed_views.TIES,
        "_FAILURES": KERNEL_FAILURES, "_Tensor": Tensor, "_Ragged": Ragged, "_new": object.__new__, "_type": type,
        "_int": int, "_float": float, "_explained": explained, "_unwrap": unwrap, "_rewrap": rewrap,
        "_unshared": unshared, "_detached": _detached, "_by_rows": by_rows, "_propagate": _propagate,
        "_recorded": shadows.recorded, "_retained": retained, "_LISTS": (list, tuple), "_isa": isinstance,
        "_seeming_by_rows": seeming_by_rows, "_as_it_lies": as_it_lies, "_IMAGES": IN_USE,
    }  # fmt: skip
    parameters, unwrapped, conversions, claimed = [], [], [], []
    # A view would show the layout, and random numbers are drawn in the order of memory.
    forms = _UNWRAP if op.aliasing is VIEW or op.effects else {**_UNWRAP, Form.DENSE: _IN_ANY_LAYOUT}
    for index, port in enumerate(op.inputs):
        # `.data` has a version counter of its own, so that an update does not spoil a retained graph.
        form = "{0}._torch.data" if port.name in op.writes else forms[port.form]
        items = f"({port.name} if _isa({port.name}, _LISTS) else None)"  # A tensor is no list of its rows.
        text = f"[{form.format('_item')} for _item in {items}]" if port.many else form.format(port.name)
        unwrapped.append(f"None if {port.name} is None else {text}" if port.optional else text)
        parameters.append(f"{port.name}=None")
        is_bare = port.form is Form.DENSE and not port.many
        claimed.append(f"_type(_{index}) in _BY_TYPE" if is_bare else f"_interceptor_for((_{index},))")
    parameters.append("*")
    for name, attribute in op.attributes.items():
        default = attribute.default if attribute.default in (REQUIRED, None) else op.coerce(name, attribute.default)
        namespace[f"_default_{name}"], namespace[f"_as_{name}"] = default, attribute.coerce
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
    finish += ["_result = _detached(_result)"] * (not op.differentiable)
    finish += [_ONE_BY_ROWS if single else "_result = _by_rows(_result)"] * (op.aliasing is not VIEW)
    finish.append(_WRAP_ONE if single else _WRAP_ANY)
    source = _ENTRY.format(
        parameters=", ".join(parameters),
        unwrapped="; ".join(f"_{index} = {text}" for index, text in enumerate(unwrapped)) or "pass",
        args=args,
        mode=mode,
        claimed=" or ".join(claimed),
        conversions="; ".join(conversions),
        arguments=args + ", ".join(name if positional else f"{name}={name}" for name in op.attributes),
        finish=("\n" + " " * 16).join(finish),
        inputs="".join(f"{port.name}, " for port in op.inputs),
        attrs="".join(f"{name!r}: {name}, " for name in op.attributes),
    )
    exec(compile(source, f"<entry of {op.name}>", "exec"), namespace)
    return cast(Callable[..., Any], namespace["entry"])
