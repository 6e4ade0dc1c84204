"""One step of a recurrent cell in one call. `paddle.nn.layer.cells` says what programs hold in their place."""

from __future__ import annotations

import torch

from paddlewheel.dispatch import op


@op()
def lstm_cell(
    x: torch.Tensor,
    hidden: torch.Tensor,
    memory: torch.Tensor,
    weight_ih: torch.Tensor,
    weight_hh: torch.Tensor,
    bias_ih: torch.Tensor,
    bias_hh: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.lstm_cell(x, (hidden, memory), weight_ih, weight_hh, bias_ih, bias_hh)


@op()
def gru_cell(
    x: torch.Tensor,
    hidden: torch.Tensor,
    weight_ih: torch.Tensor,
    weight_hh: torch.Tensor,
    bias_ih: torch.Tensor,
    bias_hh: torch.Tensor,
) -> torch.Tensor:
    return torch.gru_cell(x, hidden, weight_ih, weight_hh, bias_ih, bias_hh)
