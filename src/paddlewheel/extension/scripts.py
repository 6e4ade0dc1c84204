"""Recorded calls of a kernel, with which the next call on the same shapes needs no way back into Python.

Most kernels only ask the host for their outputs' memory. A script is such an exchange: the request, each question
with its answer, and the reply. The host allocates ahead and fills in the addresses, and the library checks each message
against the script. The kernel itself always runs, and if it does anything else the exchange goes on in the usual way.

A loop over a script's parts takes longer than a small kernel, so each script is a generated function. Its source holds
only numbers.
"""

from __future__ import annotations

import ctypes
import functools
import threading
from array import array
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

import torch

from paddlewheel.extension.library import Exchange, Library

Script = Callable[..., list[Any] | None]
"""Takes a kernel's arguments and gives its results, or None if it has not run because they do not fit."""

_SOURCE = """\
def script({parameters}):
    if not ({fits} and take(False)):
        return None
    {prepare}
    if message := repeat(start):
        return departed(message, [{parameters}])
    del {handles}
    give_back()
    return [{results}]
"""
_TENSOR_FITS = (
    "type(t{0}) is Tensor and t{0}.dtype is dtype{0} and t{0}.shape == shape{0} and t{0}.is_cpu "
    "and t{0}.is_contiguous() and not t{0}.is_neg()"
)


def nothing(*arguments: Any) -> None:
    """The script that fits no call."""


def signature(arguments: Sequence[Any]) -> tuple[Any, ...] | None:
    """What two calls must have in common to share a script, or None if there can be none."""
    key: list[Any] = []
    for each in arguments:
        if type(each) is torch.Tensor and each.is_cpu and each.is_contiguous():
            key += each.dtype, each.shape
        elif each is None or type(each) in (bool, int, float, str, tuple):
            key.append(repr(each))
        else:
            return None
    return tuple(key)


def _only_allocates(exchange: Exchange, given: Sequence[torch.Tensor], results: Sequence[Any]) -> bool:
    """Whether the library let go of just what it was lent, in its reply, and each result is a whole allocation."""
    lent = list(exchange.lent.values())
    made = {id(tensor) for tensor in lent[len(given) :] if tensor.is_cpu}
    return (
        all(mine is theirs for mine, theirs in zip(given, lent, strict=False))
        and len(made) == len(lent) - len(given)
        and sorted(exchange.messages[-1][-2 * len(lent) + 1 :: 2]) == sorted(exchange.lent)
        and len(made.intersection(map(id, results))) == len(results)
    )


@functools.lru_cache(maxsize=256)
def _compiled(source: str) -> CodeType:
    return compile(source, "<script of a custom operator>", "exec")


def record(
    library: Library,
    exchange: Exchange,
    arguments: Sequence[Any],
    results: Sequence[Any],
    taped: bool,
    finish: Callable[[Callable[[], Any], list[Any]], list[Any]],
) -> Script | None:
    """With `taped`, the script does not fit a call that autograd has to record.

    A kernel that departs from the script ends its use. `finish` then gets a reader of the reply, and the arguments.
    """
    given = [each for each in arguments if type(each) is torch.Tensor]
    if not given or not _only_allocates(exchange, given, results):
        return None
    handles, tensors, lock = list(exchange.lent), list(exchange.lent.values()), threading.Lock()
    words = array("q", [0, *(word for message in exchange.messages for word in message)])  # First a count of answers.

    def departed(message: int, arguments: list[Any]) -> list[Any]:
        for handle in handles[len(given) + words[0] :]:  # The library lets go of those that it took.
            del library.held[handle]
        return finish(functools.partial(library.reply_at, message), arguments)

    names: dict[str, Any] = {
        "Tensor": torch.Tensor, "empty_like": torch.empty_like, "recording": torch.is_grad_enabled, "words": words,
        "start": ctypes.c_void_p(words.buffer_info()[0] + words.itemsize), "repeat": library.repeat,
        "held": library.held, "take": lock.acquire, "give_back": lock.release, "departed": departed,
    }  # fmt: skip
    parameters, fits, prepare, numbers = [], [], [], iter(range(len(given)))
    for position, each in enumerate(arguments):
        if type(each) is torch.Tensor:
            number = next(numbers)
            parameters.append(f"t{number}")
            fits.append(_TENSOR_FITS.format(number))
            fits += [f"not t{number}.is_conj()"] * each.is_complex()
            fits += [f"not (t{number}.requires_grad and recording())"] * taped
        else:
            parameters.append(f"other{position}")
            names[f"text{position}"] = repr(each)
            fits.append(f"other{position} is None" if each is None else f"repr(other{position}) == text{position}")
    for number, (handle, tensor) in enumerate(exchange.lent.items()):
        names.update({f"handle{number}": handle, f"dtype{number}": tensor.dtype, f"shape{number}": tuple(tensor.shape)})
        if number >= len(given):
            alike = (tensor.dtype, tensor.shape) == (given[0].dtype, given[0].shape)
            making = "empty_like(t0)" if alike else f"t0.new_empty(size=shape{number}, dtype=dtype{number})"
            prepare.append(f"t{number} = {making}")
        places = [at for at in range(1, len(words)) if words[at - 1] == handle and words[at] == tensor.data_ptr()]
        prepare.append("".join(f"words[{at}] = " for at in places) + f"t{number}.data_ptr()")
    source = _SOURCE.format(
        parameters=", ".join(parameters),
        fits=" and ".join(fits),
        prepare="; ".join(prepare + [f"held[handle{number}] = t{number}" for number in range(len(tensors))]),
        handles=", ".join(f"held[handle{number}]" for number in range(len(tensors))),
        results=", ".join(f"t{list(map(id, tensors)).index(id(each))}" for each in results),
    )
    exec(_compiled(source), names)
    script: Script = names.pop("script")
    return script
