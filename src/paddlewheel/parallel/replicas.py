"""Averaging eager gradients over ranks, in buckets that travel while the backward pass goes on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from paddlewheel.backend import groups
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
