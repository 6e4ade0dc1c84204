"""Restoring layers, optimizers, schedules and their kin from an automatic checkpoint of format 1.

Objects have no names that survive a restart, so they are matched by class and by the order in which they were made.
"""

from __future__ import annotations

import collections
import random
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from paddle.io import DistributedBatchSampler
from paddle.nn import Layer
from paddle.optimizer import Optimizer
from paddlewheel.checkpoint.random_state import state_of
from paddlewheel.checkpoint.restoring import HINT, load_own_state
from paddlewheel.checkpoint.survey import restorer
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import beside
from paddlewheel.values.tensor import Parameter, Tensor, overwrite


def _eager(tensors: Mapping[Any, Any]) -> dict[Any, Tensor]:
    """A program's variables are saved with their program."""
    return {key: each for key, each in tensors.items() if beside.eager_tensors([each])}


def has_state(item: Any) -> bool:
    if isinstance(item, Layer):
        return bool(_eager(item.to_static_state_dict(use_hook=False)))
    if isinstance(item, Optimizer):
        return bool(_eager(dict(enumerate(item._all_parameters()))))
    return isinstance(item, DistributedBatchSampler) or restorer(item) is not None


def random_states(saved: Mapping[str, Any]) -> dict[str, Any]:
    """As `random_state.set_global` takes them."""
    numpy, python = np.random.RandomState(), random.Random()
    numpy.set_state(saved["numpy"])
    python.setstate(saved["python"])
    return {"paddle": ("paddle", saved["paddle"]), "numpy": state_of(numpy), "python": state_of(python)}


def _tensors(item: Any, items: Iterable[Any]) -> dict[Any, Tensor]:
    """Those of a layer, or those that an optimizer updates and no layer holds."""
    if isinstance(item, Layer):
        return _eager(item.to_static_state_dict(use_hook=False))
    if not isinstance(item, Optimizer):
        return {}
    held = {id(each) for layer in items if isinstance(layer, Layer) for each in layer.parameters()}
    return {index: each for index, each in enumerate(item._all_parameters()) if id(each) not in held}


def restore(objects: Iterable[Any], saved: Mapping[str, list[dict[str, Any]]], origin: str) -> None:
    """Where more objects are alive than were saved, as in a notebook, the newest ones are meant."""
    items = list({id(item): item for item in objects}.values())
    nested = {id(inner) for item in items if isinstance(item, Layer) for inner in item.sublayers()}
    items = [item for item in items if id(item) not in nested and has_state(item)]
    groups = collections.defaultdict(list)
    for item in items:
        groups[type(item).__name__].append(item)
    pairs: list[tuple[Any, dict[str, Any]]] = []
    if unsaved := [name for name, group in groups.items() if name not in saved and isinstance(group[0], Layer)]:
        raise InvalidArgument(f"The checkpoint {origin} holds no {unsaved[0]}, but the script has one.", HINT)
    for name, states in saved.items():
        if len(groups[name]) < len(states):
            raise InvalidArgument(
                f"The checkpoint {origin} holds {len(states)} of the class {name}, "
                f"but the script has made {len(groups[name])} before its loop.",
                HINT,
            )
        pairs += zip(groups[name][len(groups[name]) - len(states) :], states, strict=True)
    for item, state in pairs:
        _check_fit(type(item).__name__, _tensors(item, items), state["tensors"], origin)
    for item, state in pairs:
        _restore(item, _tensors(item, items), state)


def _restore(item: Any, tensors: Mapping[Any, Tensor], state: dict[str, Any]) -> None:
    for key in tensors.keys() & state["tensors"].keys():
        overwrite(tensors[key], state["tensors"][key])
    if "training" in state:
        for layer, training in zip(item.sublayers(include_self=True), state["training"], strict=False):
            layer.training = training
    if "epoch" in state:
        item.epoch = state["epoch"]
    if "state_dict" in state:
        load_own_state(item, state["state_dict"])
    if "learning_rate" in state and isinstance(item._learning_rate, int | float):
        item._learning_rate = state["learning_rate"]


def _check_fit(owner: str, tensors: Mapping[Any, Tensor], saved: Mapping[Any, Tensor], origin: str) -> None:
    """Parameters must agree. Buffers, such as caches, may come, go and change size during training."""
    for key, tensor in tensors.items():
        if isinstance(tensor, Parameter) and (key not in saved or saved[key].shape != tensor.shape):
            found = f"the shape {saved[key].shape}" if key in saved else "no value"
            raise InvalidArgument(
                f"The parameter {key!r} of {owner} has the shape {tensor.shape}, but {found} in {origin}.", HINT
            )
