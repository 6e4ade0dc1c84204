"""Averaging eager gradients over ranks, in buckets that travel while the backward pass goes on."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from paddlewheel.backend import groups, recording
from paddlewheel.parallel import tables
from paddlewheel.values.tensor import Tensor


class _Face(torch.nn.Module):
    """What PyTorch's wrapper sees of a layer: its parameters, and the tensors that a call gives."""

    def __init__(self, parameters: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self._parameters.update({f"p{index}": each for index, each in enumerate(parameters)})

    def forward(self, compute: Callable[[], Sequence[Tensor]]) -> list[torch.Tensor]:
        return [each._torch for each in compute()]


class Replica:
    """It follows the parameters as they are frozen, thawed or converted, which all ranks must do alike."""

    def __init__(self, ring_id: int, bucket_megabytes: float, find_unused: bool) -> None:
        self._settings = {"bucket_cap_mb": bucket_megabytes, "find_unused_parameters": find_unused}
        self._ring_id, self._wrapper = ring_id, None
        self._tracked: list[int] = []

    def run(self, compute: Callable[[], Sequence[Tensor]], parameters: Sequence[Tensor], synchronize: bool) -> None:
        """Call `compute`, which returns its output tensors, so that their backward pass averages the gradients."""
        trained = [each._torch for each in parameters if each._torch.requires_grad]
        if not trained or not torch.is_grad_enabled():
            compute()
            return
        if self._wrapper is None or list(map(id, trained)) != self._tracked:
            self._tracked, self._wrapper = list(map(id, trained)), None  # The old one's hooks have to go first.
            self._wrapper = torch.nn.parallel.DistributedDataParallel(
                _Face(trained), process_group=groups.find(self._ring_id), init_sync=False, **self._settings
            )
        wrapper: Any = self._wrapper
        wrapper.require_backward_grad_sync = synchronize
        outputs: list[Tensor] = []

        def remembered() -> Sequence[Tensor]:
            outputs.extend(compute())
            return outputs

        for index, result in enumerate(wrapper(remembered)):
            outputs[index]._torch = result
        if synchronize and (wrapper.find_unused_parameters or any(map(tables.is_sparse, parameters))):
            torch.autograd.graph.register_multi_grad_hook(
                [each._torch for each in outputs if each._torch.grad_fn is not None],
                lambda _: recording.after_backward(functools.partial(self._share_rows, parameters)),
                mode="any",
            )

    def _share_rows(self, parameters: Sequence[Tensor]) -> None:
        """This runs before PyTorch's wrapper stores the averages, and the rows are put on those after that."""
        trained = [each for each in parameters if each._torch.requires_grad]
        for each in tables.among(trained, self._ring_id, may_differ=bool(self._settings["find_unused_parameters"])):
            recording.after_backward(tables.gather_rows(each, self._ring_id))
