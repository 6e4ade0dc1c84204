"""The recurrent layers of 1.x and its beam search. Cells and decoders are in modules of their own."""

from __future__ import annotations

import math
from typing import Any

from paddle._core.checks import FLOATS, INDICES, INT, REAL, Rule, instance
from paddle._core.fluid_calls import layer, left_open
from paddle._core.parameters import new_parameter
from paddle.base.layer_helper import layer_scope, new_weight
from paddle.fluid.layers.cells import GRUCell, LSTMCell, RNNCell, birnn, rnn
from paddle.fluid.layers.decoders import (
    BasicDecoder,
    DecodeHelper,
    GreedyEmbeddingHelper,
    SampleEmbeddingHelper,
    TrainingHelper,
)
from paddle.nn import decode
from paddle.nn.decode import BeamSearchDecoder, Decoder
from paddle.static.nn.common import fc
from paddle.tensor.manipulation import concat
from paddlewheel.control.arrays import is_array
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.sequence import beam_search as beams, recurrent
from paddlewheel.values.tensor import Tensor

__all__ = [
    "BasicDecoder",
    "BeamSearchDecoder",
    "DecodeHelper",
    "Decoder",
    "GRUCell",
    "GreedyEmbeddingHelper",
    "LSTMCell",
    "RNNCell",
    "SampleEmbeddingHelper",
    "TrainingHelper",
    "beam_search",
    "beam_search_decode",
    "birnn",
    "dynamic_decode",
    "dynamic_gru",
    "dynamic_lstm",
    "dynamic_lstmp",
    "gru_unit",
    "lstm",
    "lstm_unit",
    "rnn",
]  # fmt: skip

dynamic_decode = layer(decode.dynamic_decode)

_ARRAY = Rule("a tensor array", is_array)


def _lstm_width(size: int) -> int:
    if size % 4:
        raise InvalidArgument(f"`size` must be four times the hidden size, but it is {size}.")
    return size // 4


def _lstm_bias(prefix: str, attr: Any, width: int, use_peepholes: bool, dtype: DTypeLike) -> Tensor:
    if attr is False:
        raise InvalidArgument("An LSTM needs its bias, so `bias_attr` cannot be False.")
    return new_parameter(prefix, attr, [1, (7 if use_peepholes else 4) * width], dtype, is_bias=True)


@layer(input=FLOATS, h_0=FLOATS, c_0=FLOATS)
def dynamic_lstm(
    input: Tensor,
    size: int,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The hidden and cell states of an LSTM over sequences. `size`, the width of `input`, is four times theirs."""
    width = _lstm_width(size)
    with layer_scope("lstm", name) as prefix:
        return recurrent.lstm(
            input,
            new_weight(prefix, param_attr, [width, size], dtype),
            _lstm_bias(prefix, bias_attr, width, use_peepholes, dtype),
            h_0,
            c_0,
            use_peepholes=use_peepholes,
            is_reverse=is_reverse,
            gate_activation=gate_activation,
            cell_activation=cell_activation,
            candidate_activation=candidate_activation,
        )


@layer(input=FLOATS, h_0=FLOATS, c_0=FLOATS)
def dynamic_lstmp(
    input: Tensor,
    size: int,
    proj_size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    proj_activation: str = "tanh",
    dtype: DTypeLike = "float32",
    name: str | None = None,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
    cell_clip: float | None = None,
    proj_clip: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Like `dynamic_lstm`, but the hidden state is projected to `proj_size` before it is returned and fed back."""
    width = _lstm_width(size)
    if min(cell_clip or 0, proj_clip or 0) < 0:
        raise InvalidArgument(f"`cell_clip` and `proj_clip` cannot be negative, but are {cell_clip} and {proj_clip}.")
    with layer_scope("lstmp", name) as prefix:
        return recurrent.lstmp(
            input,
            new_weight(prefix, param_attr, [proj_size, size], dtype),
            new_weight(prefix, param_attr, [width, proj_size], dtype),
            _lstm_bias(prefix, bias_attr, width, use_peepholes, dtype),
            h_0,
            c_0,
            use_peepholes=use_peepholes,
            is_reverse=is_reverse,
            cell_clip=cell_clip or 0,
            proj_clip=proj_clip or 0,
            gate_activation=gate_activation,
            cell_activation=cell_activation,
            candidate_activation=candidate_activation,
            proj_activation=proj_activation,
        )


def _gru_parameters(prefix: str, param_attr: Any, bias_attr: Any, width: int, like: Tensor) -> tuple[Tensor, Any]:
    weight = new_weight(prefix, param_attr, [width, 3 * width], like.dtype)
    return weight, new_parameter(prefix, bias_attr, [1, 3 * width], like.dtype, is_bias=True)


@layer(input=FLOATS, h_0=FLOATS)
def dynamic_gru(
    input: Tensor,
    size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    candidate_activation: str = "tanh",
    h_0: Tensor | None = None,
    origin_mode: bool = False,
) -> Tensor:
    """The states, `size` wide, of a GRU over sequences that are three times as wide.

    The update gate weighs the candidate or, with `origin_mode`, the previous state.
    """
    with layer_scope("gru") as prefix:
        return recurrent.gru(
            input,
            *_gru_parameters(prefix, param_attr, bias_attr, size, input),
            h_0,
            is_reverse=is_reverse,
            gate_activation=gate_activation,
            activation=candidate_activation,
            origin_mode=origin_mode,
        )[0]


@layer(input=FLOATS, hidden=FLOATS, size=INT)
def gru_unit(
    input: Tensor,
    hidden: Tensor,
    size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    origin_mode: bool = False,
) -> tuple[Tensor, ...]:
    """One step of a GRU whose input has the width `size`: the new state, the reset state and the gates."""
    with layer_scope("gru_unit") as prefix:
        return recurrent.gru_unit(
            input,
            hidden,
            *_gru_parameters(prefix, param_attr, bias_attr, size // 3, input),
            activation=recurrent.activation_number(activation),
            gate_activation=recurrent.activation_number(gate_activation),
            origin_mode=origin_mode,
        )[::-1]


@layer(x_t=FLOATS, hidden_t_prev=FLOATS, cell_t_prev=FLOATS)
def lstm_unit(
    x_t: Tensor,
    hidden_t_prev: Tensor,
    cell_t_prev: Tensor,
    forget_bias: float = 0.0,
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """One step of an LSTM, with its own fully connected layer: the new hidden and cell states."""
    shapes = [list(each.shape) for each in (x_t, hidden_t_prev, cell_t_prev)]
    if any(len(shape) != 2 for shape in shapes) or shapes[1][1] != shapes[2][1]:
        raise InvalidArgument(f"The input and states must be matrices, the states of one width, but they are {shapes}.")
    gates = fc(concat([x_t, hidden_t_prev], 1), 4 * shapes[2][1], weight_attr=param_attr, bias_attr=bias_attr)
    return recurrent.lstm_unit(gates, cell_t_prev, forget_bias=forget_bias, name=name)[::-1]


@layer(
    input=FLOATS,
    init_h=FLOATS,
    init_c=FLOATS,
    max_len=INT,
    hidden_size=INT,
    num_layers=INT,
    dropout_prob=REAL,
    is_bidirec=instance("a bool", bool),
)
def lstm(
    input: Tensor,
    init_h: Tensor,
    init_c: Tensor,
    max_len: int,
    hidden_size: int,
    num_layers: int,
    dropout_prob: float = 0.0,
    is_bidirec: bool = False,
    is_test: bool = False,
    name: str | None = None,
    default_initializer: Any = None,
    seed: int = -1,
) -> tuple[Tensor, Tensor, Tensor]:
    """A stack of LSTMs over [time, batch, features]: the last layer's outputs, and every layer's last two states.

    All weights lie in one parameter, in cuDNN's order. `max_len` is a hint.
    """
    shapes = recurrent.stacked_lstm_shapes(input.shape[-1], hidden_size, num_layers, 1 + is_bidirec)
    with layer_scope("cudnn_lstm", name) as prefix:
        return recurrent.cudnn_lstm(
            input,
            init_h,
            init_c,
            new_weight(prefix, None, [sum(map(math.prod, shapes))], input.dtype, default_initializer),
            hidden_size=hidden_size,
            num_layers=num_layers,
            is_bidirec=is_bidirec,
            dropout_prob=dropout_prob,
            is_test=is_test,
            seed=seed,
        )


@layer(pre_ids=INDICES, pre_scores=FLOATS, ids=INDICES | instance("None", type(None)), scores=FLOATS)
def beam_search(
    pre_ids: Tensor,
    pre_scores: Tensor,
    ids: Tensor | None,
    scores: Tensor,
    beam_size: int,
    end_id: int,
    level: int = 0,
    is_accumulated: bool = True,
    name: str | None = None,
    return_parent_idx: bool = False,
) -> tuple[Tensor, ...]:
    """Choose each source's `beam_size` best continuations: their ids, their scores and optionally their prefixes.

    A row of `scores` has the candidates of one prefix, and the LoD groups prefixes by source. They are whole
    log-probabilities or, without `is_accumulated`, the probabilities of this step alone.
    """
    chosen_scores, chosen_ids, parents = beams.beam_search(
        pre_ids,
        pre_scores,
        ids,
        scores,
        beam_size=beam_size,
        end_id=end_id,
        level=level,
        is_accumulated=is_accumulated,
        name=name,
    )
    return (chosen_ids, chosen_scores, parents)[: 3 if return_parent_idx else 2]


@layer(ids=_ARRAY, scores=_ARRAY)
def beam_search_decode(
    ids: Tensor, scores: Tensor, beam_size: int, end_id: int, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Whole sentences and their running scores, from arrays of what `beam_search` chose. The best comes first."""
    words, totals = beams.beam_search_decode(ids, scores, beam_size=beam_size, end_id=end_id, name=name)
    return left_open(words), left_open(totals)
