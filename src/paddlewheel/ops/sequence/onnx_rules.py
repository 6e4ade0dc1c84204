"""ONNX rules of the ops on sequences that are padded, and so need no LoD."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import Edge, Graph, Wire
from paddlewheel.ops.nn import rnn
from paddlewheel.ops.sequence import arranging, beam_search, ctc, pooling, recurrent, tagging

_ACTIVATIONS = {"identity": "Identity", "sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu"}


def activated(g: Graph, x: Wire, name: str) -> Wire:
    return g.node(_ACTIVATIONS[name], x)


@arranging.sequence_mask.onnx(dynamic="maxlen")
def _(g: Graph, x: Edge, *, maxlen: Any, dtype: DType) -> Any:
    lengths, most = x.to(dtypes.int64), g.scalar(maxlen)
    return (g.arange(g.Where(most < 0, g.vector([lengths, 0]).max(), most)) < lengths[..., None]).to(dtype)


def _backwards(g: Graph, x: Wire) -> Wire:
    return x.take(x.size(0) - 1 - g.arange(x.size(0)))


@beam_search.gather_tree.onnx
def _(g: Graph, ids: Edge, parents: Edge) -> Any:
    def step(g: Graph, at: Wire, beams: Wire) -> Sequence[Wire]:
        return [g.GatherElements(each[-1 - at], beams, axis=1) for each in (parents, ids)]

    beams = g.Expand(g.arange(ids.size(2), parents.dtype), g.Shape(ids, start=1))
    return _backwards(g, g.loop(ids.size(0), step, beams)[1])


@tagging.viterbi_decode.onnx
def _(g: Graph, x: Edge, transition: Edge, length: Edge, *, include_bos_eos_tag: bool) -> Any:
    def forward(g: Graph, at: Wire, best: Wire) -> Sequence[Wire]:
        running, paths = (lengths > at) & (at > 0), best[..., None] + transition
        origins = g.Where(running, g.ArgMax(paths, axis=1, keepdims=0), g.arange(transition.size(0)))
        return g.Where(running, paths.max(1) + x[:, at], best), origins

    def backward(g: Graph, at: Wire, tag: Wire) -> Sequence[Wire]:
        return g.GatherElements(origins[-1 - at], tag, axis=1), tag[:, 0]

    lengths = g.vector(length)[:, None]
    steps = lengths.max()
    best, origins = g.loop(steps.at_least(1), forward, x[:, 0] + transition[-1] if include_bos_eos_tag else x[:, 0])
    best = best + transition[-2] if include_bos_eos_tag else best
    path = _backwards(g, g.loop(steps.at_least(1), backward, g.ArgMax(best, axis=1))[1]).permute(1, 0)
    return best.max(1), g.Where(g.arange(steps) < lengths, path[:, :steps], 0)


@ctc.ctc_align.onnx
def _(g: Graph, x: Edge, length: Edge | None, *, blank: int, merge_repeated: bool, padding_value: int) -> Any:
    if length is None:
        raise Unimplemented("It works on sequences with a LoD.", hint="Pad them, and pass their lengths.")
    at = g.arange(x.size(1))
    kept = (at < g.vector(length)[:, None]) & ~x.equals(blank)
    kept = kept & (at.equals(0) | ~x.equals(x.take(at - 1, 1))) if merge_repeated else kept
    order, left = g.TopK(kept.to(dtypes.int64), [x.size(1)], outputs=2)[1], kept.sum(1, True).to(dtypes.int64)
    return g.Where(at < left, g.GatherElements(x, order, axis=1), padding_value), left.to(x.dtype)


@pooling.row_conv.onnx
def _(g: Graph, x: Edge, weight: Edge) -> Any:
    if x.ndim != 3:
        raise Unimplemented("It works on sequences with a LoD.", hint="Pad them to [batch, time, channels].")
    ahead = g.Pad(x, [0, 0, 0, 0, weight.size(0) - 1, 0])
    return (ahead.take(g.arange(x.size(1))[:, None] + g.arange(weight.size(0)), 1) * weight).sum(2)


@recurrent.lstm_unit.onnx
def _(g: Graph, x: Edge, previous: Edge, *, forget_bias: float) -> Any:
    i, f, o, candidate = g.Split(x, axis=1, outputs=4)
    c = g.Sigmoid(f + forget_bias) * previous + g.Sigmoid(i) * g.Tanh(candidate)
    return c, g.Sigmoid(o) * g.Tanh(c)


@recurrent.gru_unit.onnx
def _(
    g: Graph, x: Wire, h: Edge, weight: Edge, bias: Edge | None, *, activation: int, gate_activation: int,
    origin_mode: bool,
) -> Any:  # fmt: skip
    x, width, flat, names = x + bias if bias else x, weight.size(0), weight.reshape(-1), list(recurrent.ACTIVATIONS)
    for_gates, for_candidate = (
        flat[: width * width * 2].reshape(width, -1),
        flat[width * width * 2 :].reshape(width, -1),
    )
    gates = activated(g, x[:, : width * 2] + h @ for_gates, names[gate_activation])
    update, kept = gates[:, :width], gates[:, width:] * h
    candidate = activated(g, x[:, width * 2 :] + kept @ for_candidate, names[activation])
    hidden = candidate + update * (h - candidate) if origin_mode else h + update * (candidate - h)
    return g.Concat(gates, candidate, axis=1), kept, hidden


@recurrent.cudnn_lstm.onnx(ignores="seed")
def _(
    g: Graph, x: Edge, h: Edge, c: Edge, w: Edge, *, hidden_size: int, num_layers: int, is_bidirec: bool,
    dropout_prob: float, is_test: bool,
) -> Any:  # fmt: skip
    if x.shape[2] < 0:
        raise Unimplemented("Its number of features is known only at run time.")
    shapes = recurrent.stacked_lstm_shapes(x.shape[2], hidden_size, num_layers, 1 + is_bidirec)
    pieces = g.Split(w.reshape(-1), list(map(math.prod, shapes)), axis=0, outputs=len(shapes))
    weights = [piece.reshape(*shape) for piece, shape in zip(pieces, shapes, strict=True)]
    out, last = g.call(
        rnn.rnn, x, [h, c], weights, None, mode="LSTM", hidden_size=hidden_size, num_layers=num_layers,
        is_bidirec=is_bidirec, dropout_prob=dropout_prob, is_test=is_test,
    )  # fmt: skip
    return out, *last
