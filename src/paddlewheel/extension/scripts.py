"""Recorded calls of a kernel, with which the next call on the same shapes needs no way back into Python.

Most kernels only ask the host for their outputs' memory. A script is such an exchange: the request, each question
with its answer, and the reply. The host allocates ahead and fills in the addresses, and the library checks each message
against the script. The kernel itself always runs, and if it does anything else the exchange goes on in the usual way.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch


@dataclass(slots=True)
class Script:
    words: array[int]  # First the number of answers that the library has taken, then the messages.
    start: int  # The address of the first message.
    handles: list[int]  # Of the tensor arguments, and then of the allocations.
    allocations: list[tuple[tuple[int, ...], torch.dtype]]
    addresses: list[tuple[int, int]]  # Where in `words` the address of which tensor goes.
    reply: list[list[int]]


def signature(function: int, arguments: Sequence[Any]) -> tuple[Any, list[torch.Tensor]]:
    """What two calls must have in common to share a script, or None, and the tensors among the arguments."""
    key: list[Any] = [function]
    tensors: list[torch.Tensor] = []
    for each in arguments:
        if type(each) is torch.Tensor:
            if not each.is_cpu or not each.is_contiguous() or each.is_conj() or each.is_neg():
                return None, tensors
            key += each.dtype, each.shape
            tensors.append(each)
        elif each is None or type(each) in (bool, int, float, str, tuple):
            key.append(repr(each))
        else:
            return None, tensors
    return tuple(key), tensors


def record(messages: Sequence[Sequence[int]], lent: dict[int, torch.Tensor], given: int, reply: Any) -> Script | None:
    """`lent` has the tensors that the library got, by handle: the `given` arguments and then the allocations.

    There is no script unless the library let go of just those, in its reply, and gave back only whole allocations.
    """
    tensors = list(lent.values())
    made = {id(tensor): index for index, tensor in enumerate(tensors) if index >= given and tensor.is_cpu}
    released = messages[-1][-2 * len(lent) + 1 :: 2]
    if len(made) != len(tensors) - given or sorted(released) != sorted(lent):
        return None
    if not all(type(group) is list and all(id(each) in made for each in group) for group in reply):
        return None
    words = array("q", [0, *(word for message in messages for word in message)])
    places = {(handle, tensor.data_ptr()): index for index, (handle, tensor) in enumerate(lent.items())}
    addresses = [
        (at, places[words[at - 1], words[at]]) for at in range(1, len(words)) if (words[at - 1], words[at]) in places
    ]
    allocations = [(tuple(tensor.shape), tensor.dtype) for tensor in tensors[given:]]
    groups = [[made[id(each)] for each in group] for group in reply]
    return Script(words, words.buffer_info()[0] + words.itemsize, list(lent), allocations, addresses, groups)
