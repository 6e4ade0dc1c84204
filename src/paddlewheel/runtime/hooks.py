"""Serving a model operator by operator, for a predictor whose hooks see the values in between."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
import xxhash

from paddlewheel.core import forking
from paddlewheel.core.errors import EnforceNotMet, PreconditionNotMet
from paddlewheel.dispatch import eager
from paddlewheel.formats.model import Model
from paddlewheel.ir import Operation
from paddlewheel.runtime.predictor import CompiledModel, Server
from paddlewheel.values.convert import raw_bytes
from paddlewheel.values.nested import Ragged, map_tensors

Hook = Callable[[str, str, Any], object]


def fingerprint(model: Model) -> int:
    digest = xxhash.xxh3_64()
    for name, value in sorted(model.parameters.items()):
        digest.update(name.encode(errors="surrogatepass"))
        map_tensors(lambda tensor: digest.update(raw_bytes(tensor)), value)
    return digest.intdigest()


class Origin(NamedTuple):
    """A predictor keeps its weights only as it has folded and packed them, so hooks need them read again."""

    read: Callable[[], Model]
    fingerprint: int
    threads: int | None

    def model(self) -> Model:
        problem, hint = "A hook needs the model's files once more", "Register hooks before the files change."
        try:
            model = self.read()
        except (EnforceNotMet, OSError) as error:
            raise PreconditionNotMet(f"{problem}: {error}", hint) from None
        if fingerprint(model) != self.fingerprint:
            raise PreconditionNotMet(f"{problem}, but {model.origin} now has other weights.", hint)
        return model


class _HookFailed(Exception):
    """Carries a hook's error past the code that explains those of kernels."""


class HookedModel(Server):
    """Serves the model of `plain`, without its optimizations."""

    def __init__(self, plain: Server, origin: Origin) -> None:
        model = dataclasses.replace(origin.model(), program=plain.program)
        super().__init__(model, plain.place)
        self.plain = plain
        self.before: list[Hook] = []
        self.after: list[Hook] = []
        self._is_pir = model.format == "json"
        self._numbers: dict[Operation, int] = {}
        self._compiled = CompiledModel(model, plain.place, (), origin.threads, self._watch)
        if isinstance(plain, CompiledModel):
            self._compiled.share_state(plain)

    def _watch(self, operation: Operation, is_after: bool, names: list[str], values: list[Any]) -> None:
        label = self._label(operation)
        for name, value in zip(names, values, strict=True):
            # Branches leave some variables without a value, and no kernel fills those that only hold a shape.
            if isinstance(value, torch.Tensor | Ragged) and operation.block.var_recursive(name).spec.shape[:1] != (0,):
                for hook in self.after if is_after else self.before:
                    try:
                        with forking.allowed():
                            hook(label, name, eager.rewrap(map_tensors(lambda each: each.detach().clone(), value)))
                    except Exception as error:
                        raise _HookFailed(error) from None

    def _label(self, operation: Operation) -> str:
        """PIR's executor adds a number to the name."""
        if not self._is_pir:
            return operation.type
        return f"{operation.name()}:{self._numbers.setdefault(operation, len(self._numbers))}"

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        try:
            return self._compiled.run(feeds)
        except _HookFailed as failure:
            error = failure.args[0]
        raise error
