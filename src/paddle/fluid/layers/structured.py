"""Layers that label or transcribe sequences. Each takes them with a LoD, or padded and with their lengths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core.checks import FLOATS, INDICES
from paddle._core.fluid_calls import former_keywords, layer, left_open
from paddle._core.param_attr import ParamAttr
from paddle.base.layer_helper import layer_scope, new_weight
from paddlewheel.core.errors import NotFound
from paddlewheel.dispatch import mode
from paddlewheel.ops.loss import alignment
from paddlewheel.ops.sequence import arranging, beam_search, ctc, tagging
from paddlewheel.values.tensor import Tensor

__all__ = [
    "chunk_eval", "crf_decoding", "ctc_greedy_decoder", "edit_distance", "gather_tree", "linear_chain_crf", "warpctc",
]  # fmt: skip


@layer(input=FLOATS, label=INDICES)
def linear_chain_crf(input: Tensor, label: Tensor, param_attr: Any = None, length: Tensor | None = None) -> Tensor:
    """Each sequence's negative log-likelihood under a conditional random field whose emission scores are `input`.

    The parameter has a row for starting with each tag, one for ending, and then the transitions from each tag.
    """
    with layer_scope("linear_chain_crf") as prefix:
        transition = new_weight(prefix, param_attr, [input.shape[-1] + 2, input.shape[-1]], input.dtype)
        return tagging.linear_chain_crf(input, transition, label, length)[0]


@layer(input=FLOATS)
def crf_decoding(input: Tensor, param_attr: Any, label: Tensor | None = None, length: Tensor | None = None) -> Tensor:
    """The likeliest tags under the transitions that `param_attr` names or, with `label`, 1 where they are right."""
    name = ParamAttr._to_attr(param_attr).name
    transition = mode.main_program().global_block().vars.get(name)
    if transition is None:
        raise NotFound(f"The program has no transitions named {name!r}.", "Give linear_chain_crf the same ParamAttr.")
    return tagging.crf_decoding(input, transition, label, length)


@layer(input=INDICES, label=INDICES)
def chunk_eval(
    input: Tensor,
    label: Tensor,
    chunk_scheme: str,
    num_chunk_types: int,
    excluded_chunk_types: Sequence[int] | None = None,
    seq_length: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """Precision, recall and F1 of the chunks in `input`, and the numbers of found, true and right chunks.

    The scheme is "IOB", "IOE", "IOBES" or "plain". A tag is its chunk's type times the scheme's number of marks, plus
    that of its mark. The tag after all those means that a step is outside every chunk.
    """
    return tagging.chunk_eval(
        input,
        label,
        seq_length,
        num_chunk_types=num_chunk_types,
        chunk_scheme=chunk_scheme,
        excluded_chunk_types=excluded_chunk_types or (),
    )


@former_keywords(use_cudnn=None)
@layer(input=FLOATS, label=INDICES, input_length=INDICES, label_length=INDICES)
def warpctc(
    input: Tensor,
    label: Tensor,
    blank: int = 0,
    norm_by_times: bool = False,
    input_length: Tensor | None = None,
    label_length: Tensor | None = None,
) -> Tensor:
    """Each sequence's CTC loss, from logits. Padded ones are [time, batch, classes]."""
    loss = alignment.warpctc(input, label, input_length, label_length, blank=blank, norm_by_times=norm_by_times)
    return left_open(loss, 0)


@layer(input=FLOATS)
def ctc_greedy_decoder(
    input: Tensor, blank: int, input_length: Tensor | None = None, padding_value: int = 0, name: str | None = None
) -> Any:
    """The best class of each step, without repeats and blanks. For padded input, also how many are left."""
    best = input.topk(1)[1]
    with mode.named("ctc_greedy_decoder", name):
        if input_length is None:
            return ctc.ctc_align(best, blank=blank)[0]
        return ctc.ctc_align(best.squeeze(2), input_length, blank=blank, padding_value=padding_value)


@layer(input=INDICES, label=INDICES)
def edit_distance(
    input: Tensor,
    label: Tensor,
    normalized: bool = True,
    ignored_tokens: Sequence[int] | None = None,
    input_length: Tensor | None = None,
    label_length: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Each pair's Levenshtein distance, divided by the label's length if `normalized`, and the number of pairs."""

    def cleaned(tokens: Tensor, lengths: Tensor | None) -> Tensor:
        ragged = tokens if lengths is None else arranging.sequence_unpad(tokens, lengths)
        return arranging.sequence_erase(ragged, tokens=ignored_tokens)

    with mode.named("edit_distance"):
        if ignored_tokens:
            return ctc.edit_distance(cleaned(input, input_length), cleaned(label, label_length), normalized=normalized)
        return ctc.edit_distance(input, label, input_length, label_length, normalized=normalized)


@layer(ids=INDICES, parents=INDICES)
def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    """The whole history of each last beam, from each step's tokens and parent beams, all [time, batch, beam]."""
    return beam_search.gather_tree(ids, parents)
