"""PyTorch's autograd engine, without the Python checks around it, which import SymPy on first use."""

from __future__ import annotations

from collections.abc import Sequence

import torch

_run = getattr(torch.autograd.graph, "_engine_run_backward", None)


def grad(
    outputs: Sequence[torch.Tensor], inputs: Sequence[torch.Tensor], seeds: Sequence[torch.Tensor], create_graph: bool
) -> tuple[torch.Tensor | None, ...]:
    """The gradient for each input, or None where there is no path. The graph is retained."""
    if _run is None:
        return tuple(torch.autograd.grad(outputs, inputs, seeds, True, create_graph, allow_unused=True))
    return tuple(_run(tuple(outputs), tuple(seeds), True, create_graph, tuple(inputs), True, accumulate_grad=False))
