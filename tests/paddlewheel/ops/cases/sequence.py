import numpy as np
from op_cases import below, case, floats, ints, lod, longs, real, sigmoid, softmax, unit

import paddle
from paddlewheel.schema import registry

LENGTHS, ORDER = [2, 3], [2, 3, 4, 0, 1]
X, IDS = lod(real(5, 2), LENGTHS), lod(longs([[1], [1], [2], [0], [2]]), LENGTHS)
NESTED = lod(real(5, 2), [1, 2], [2, 1, 2])

case("sequence_concat", [X, X], want=lambda x: np.vstack([x[0][:2], x[1][:2], x[0][2:], x[1][2:]]))
case("sequence_slice", X, longs([[1], [0]]), longs([[1], [2]]), want=lambda x, *_: x[1:4])
case("sequence_expand", real(2, 2), NESTED, ref_level=0, want=lambda x, _: x[[0, 1, 1]])
case("sequence_expand_as", real(2, 2), X, want=lambda x, _: x.repeat(LENGTHS, 0))
case("sequence_pad", lod(floats([[1], [2], [3]]), [1, 2]), floats([9]), padded_length=3,
     want=([[[1], [9], [9]], [[2], [3], [9]]], [1, 2]))
case("sequence_unpad", real(2, 3, 2), longs(LENGTHS), want=lambda x, _: np.vstack([x[0, :2], x[1]]))
case("sequence_reshape", X, new_dim=1, want=lambda x: x.reshape(-1, 1))
case("sequence_scatter", np.zeros((2, 3), "float32"), IDS, floats([[1], [2], [3], [4], [5]]),
     want=[[0, 3, 0], [4, 0, 8]])
case("sequence_enumerate", IDS, win_size=2, pad_value=9, want=[[1, 1], [1, 9], [2, 0], [0, 2], [2, 9]])
case("sequence_erase", IDS, tokens=[2], want=[[1], [1], [0]])
case("sequence_reverse", X, want=lambda x: x[[1, 0, 4, 3, 2]])
case("sequence_mask", longs([1, 2]), maxlen=3, dtype="float32", want=[[1, 0, 0], [1, 1, 0]])
case("sequence_mask", longs([1, 2]), want=[[1, 0], [1, 1]])
case("lod_reset", X, target_lod=[0, 1, 2, 3, 4, 5], append=True, want=np.copy)

BEAMS, CHANCES = ([2], [1, 1]), floats([[0.5, 0.1], [0.9, 0.2]])
STEP = lod(longs([[1], [2]]), *BEAMS), floats([[0], [-1]]), longs([[3, 4], [5, 6]]), lod(CHANCES, *BEAMS)
case("beam_search", *STEP, beam_size=2, end_id=0, is_accumulated=False,
     want=(np.log([[0.5], [0.9 / np.e]]), [[3], [5]]))
case("beam_search", *STEP, beam_size=1, end_id=0, level=1, want=(None, [[3], [5]]))


def written(*items):
    array = paddle.tensor.create_array(items[0].dtype)
    for index, item in enumerate(items):
        paddle.tensor.array_write(item, paddle.full([1], index, "int64"), array)
    return array


case("beam_search_decode", [lod(longs([[1], [2]]), *BEAMS), lod(longs([[3], [4]]), *BEAMS)],
     [lod(floats([[1], [2]]), *BEAMS)] * 2,
     beam_size=2, end_id=0, want=[2, 4, 1, 3], only="program",
     via=lambda op, ids, scores, **attrs: op(written(*ids), written(*scores), **attrs))
case("gather_tree", longs([[[1, 2]], [[3, 4]]]), longs([[[0, 0]], [[1, 0]]]), want=[[[2, 1]], [[3, 4]]])
case("ctc_align", longs([[0, 0, 1, 2]]), longs([[4]]), blank=1, merge_repeated=False, padding_value=9,
     want=([[0, 0, 2, 9]], [[3]]))
case("edit_distance", longs([[1, 2, 3]]), longs([[1, 3, 0]]), longs([3]), longs([2]), normalized=True, want=[[0.5]])
case("edit_distance", IDS, lod(longs([[1], [2], [2]]), [1, 2]), normalized=True, want=[[1], [0.5]])


def of_type(type_):
    return registry.lookup(type_)[0]


def ranked(x):
    return of_type("lod_rank_table")(x)


def there_and_back(_, x):
    table = ranked(x)
    return of_type("array_to_lod_tensor")(of_type("lod_tensor_to_array")(x, table), table)


case("lod_rank_table", lod(real(6, 2), [1, 2], [2, 1, 3]), level=1, want=[3],
     via=lambda op, x, level: of_type("max_sequence_len")(op(x, level=level)))
case("max_sequence_len", X, want=[3], via=lambda op, x: op(ranked(x)))
case("lod_tensor_to_array array_to_lod_tensor", X, want=np.copy, via=there_and_back, only="program")
case("reorder_lod_tensor_by_rank", X, want=lambda x: x[ORDER], via=lambda op, x: op(x, ranked(x)))
case("shrink_rnn_memory", real(2, 2), longs([2]), X, want=lambda x, *_: x[:1],
     via=lambda op, x, i, y: op(x, i, ranked(y)))
MASK = np.array([[False], [True], [False]])
case("split_lod_tensor", NESTED, MASK, level=1, want=lambda x, _: (x[2:3], x[[0, 1, 3, 4]]))
case("merge_lod_tensor", NESTED, MASK, lod(real(1, 2), [1]), lod(real(4, 2), [2, 2]), level=1,
     want=lambda x, mask, yes, no: np.vstack([no[:2], yes, no[2:]]))
case("rnn_memory_helper", real(2), want=np.copy)


def running_sum(op, x, start, reverse):
    rnn = paddle.fluid.layers.StaticRNN()
    with rnn.step():
        before = rnn.memory(init=start)
        rnn.update_memory(before, total := before + rnn.step_input(x))
        rnn.step_output(total)
    out = rnn()
    next(each for each in out.block.ops if each.type == "recurrent")._set_attr("reverse", reverse)
    return out


case("recurrent", real(3, 2, 2), real(2, 2), reverse=True, via=running_sum, only="program",
     want=lambda x, start: start + x[::-1].cumsum(0)[::-1])

for kind, formula in {
    "AVERAGE": lambda x: x.mean(0), "SUM": lambda x: x.sum(0), "SQRT": lambda x: x.sum(0) / len(x) ** 0.5,
    "MAX": lambda x: x.max(0), "FIRST": lambda x: x[0], "LAST": lambda x: x[-1],
}.items():
    case("sequence_pool", lod(real(5, 2), [2, 0, 3]), pooltype=kind, pad_value=9.0, is_test=kind == "SUM",
         idle="is_test",
         want=lambda x, formula=formula: [formula(x[:2]), [9, 9], formula(x[2:])])
case("sequence_softmax", lod(real(5, 1), LENGTHS), want=lambda x: np.vstack([softmax(x[:2], 0), softmax(x[2:], 0)]))
case("sequence_conv", X, real(4, 3), real(1, 2), size=2, start=-1, trainable_padding=True,
     want=lambda x, w, pad: np.hstack([np.vstack([pad, x[:1], pad, x[2:4]]), x]) @ w)
case("sequence_conv", X, real(4, 3), size=2, stride=2, only="refused")
case("row_conv", X, real(2, 2), want=lambda x, w: x * w[0] + np.roll(x, -1, 0) * w[1] * [[1], [0], [1], [1], [0]])
case("row_conv", real(2, 1, 2), real(2, 2), want=lambda x, w: x * w[0])
case("im2sequence", real(2, 1, 4, 4), floats([[8, 8], [4, 8]]), kernels=[2, 2], strides=[2, 1], paddings=[1, 0, 1, 1],
     out_stride=[2, 2])

STATE, GATES = real(2, 2), lod(real(5, 8), LENGTHS)
ODD = {"is_reverse": True, "gate_activation": "tanh", "cell_activation": "sigmoid", "candidate_activation": "relu"}
case("lstm", GATES, real(2, 8), real(1, 14), STATE, STATE)
case("lstm", GATES, real(2, 8), real(1, 8), use_peepholes=False, is_reverse=True)
case("lstm", GATES, real(2, 8), real(1, 14), **ODD)
case("lstmp", GATES, real(3, 8), real(2, 3), real(1, 8), use_peepholes=False, cell_clip=0.5, proj_clip=0.5,
     proj_activation="identity", **ODD)
case("gru", lod(real(5, 6), LENGTHS), real(2, 6), real(1, 6), STATE, is_reverse=True, origin_mode=True)
case("gru", lod(real(5, 6), LENGTHS), real(2, 6), gate_activation="tanh", activation="sigmoid")
case("gru_unit", real(2, 6), STATE, real(2, 6), real(1, 6), activation=3, gate_activation=2, origin_mode=True)
case("lstm_unit", real(2, 8), STATE, forget_bias=1.0,
     want=lambda x, c: sigmoid(x[:, 2:4] + 1) * c + sigmoid(x[:, :2]) * np.tanh(x[:, 6:]))
case("cudnn_lstm", real(3, 2, 4), real(4, 2, 2), real(4, 2, 2), real(256), hidden_size=2, num_layers=2, is_bidirec=True,
     dropout_prob=0.5, seed=3)
case("cudnn_lstm", real(3, 2, 2), real(2, 2, 2), real(2, 2, 2), real(96), hidden_size=2, num_layers=2, dropout_prob=0.5,
     is_test=True)

SCORES, FREE = lod(real(5, 3), LENGTHS), np.zeros((5, 3), "float32")
case("linear_chain_crf", SCORES, real(5, 3), IDS)
case("linear_chain_crf", SCORES, FREE, IDS,
     want=lambda x, _, ids: -np.add.reduceat(np.log(np.take_along_axis(softmax(x), ids, 1)), [0, 2]))
case("crf_decoding", SCORES, FREE, want=lambda x, _: x.argmax(1)[:, None])
case("viterbi_decode", real(1, 4, 3), FREE[:3], longs([4]), include_bos_eos_tag=False,
     want=lambda x, *_: (x.max(2).sum(1), x.argmax(2)))
case("viterbi_decode", real(1, 4, 3), real(3, 3), longs([3]), include_bos_eos_tag=False)
case("chunk_eval", lod(longs([[0], [1], [2], [3]]), [4]), lod(longs([[0], [1], [3], [3]]), [4]), num_chunk_types=3,
     chunk_scheme="plain", excluded_chunk_types=[0], want=([0.5], [1], [2 / 3], [2], [1], [1]))

case("match_matrix_tensor", lod(real(2, 2), [2]), lod(real(3, 2), [3]), real(2, 2, 2), dim_t=2, idle="dim_t",
     want=lambda x, y, w: np.einsum("nh,htk,mk->tnm", x, w, y).reshape(-1, 1))
MAPS = lod(unit(24, 1), [24]), lod(below(2, 3, 1), [3]), lod(ints([[0]] * 4), [4])
case("var_conv_2d", *MAPS, real(3, 12), input_channel=2, output_channel=3, kernel_h=2, kernel_w=3, stride_h=2,
     stride_w=2)
case("sequence_topk_avg_pooling", *MAPS, topks=[4], channel_num=2, want=lambda x, *_: x.reshape(2, 3, 4).mean(2).T)
