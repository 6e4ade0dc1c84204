"""The best path through a chain of tags."""

from __future__ import annotations

from paddle.nn import Layer
from paddlewheel.ops.sequence import tagging
from paddlewheel.values.tensor import Tensor


def viterbi_decode(
    potentials: Tensor,
    transition_params: Tensor,
    lengths: Tensor,
    include_bos_eos_tag: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The score and the tags of each best path through [batch, time, tags], padded with 0 to the longest.

    With `include_bos_eos_tag`, the last row of the transitions scores starting and the one before it stopping.
    """
    return tagging.viterbi_decode(
        potentials, transition_params, lengths, include_bos_eos_tag=include_bos_eos_tag, name=name
    )


class ViterbiDecoder(Layer):
    """`viterbi_decode` with fixed transitions."""

    def __init__(self, transitions: Tensor, include_bos_eos_tag: bool = True, name: str | None = None) -> None:
        super().__init__()
        self.transitions, self.include_bos_eos_tag, self.name = transitions, include_bos_eos_tag, name

    def forward(self, potentials: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return viterbi_decode(potentials, self.transitions, lengths, self.include_bos_eos_tag, self.name)
