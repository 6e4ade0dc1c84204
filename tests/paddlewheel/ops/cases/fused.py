import numpy as np
from op_cases import below, case, lod, longs, real, softmax, standardized, unit

X, CUBE, W, B, LENGTHS = real(3, 4), real(2, 3, 4), real(4, 4), real(4), [2, 3]
ROWS = lod(real(5, 4), LENGTHS)

case("elementwise_activation", X, real(3), functor_list=["elementwise_add", "scale"], axis=0, scale=2.0,
     want=lambda x, y: x + 2 * y[:, None])
case("repeated_fc_relu", X, [W, W], [B, B],
     want=lambda x, w, b: (None, ((x @ w[0] + b[0]).clip(0) @ w[1] + b[1]).clip(0)))
case("squared_mat_sub", X, W, scalar=0.5, want=lambda x, y: ((x @ y) ** 2 - x**2 @ y**2) / 2)
case("transpose_flatten_concat", [CUBE, CUBE], trans_axis=[0, 2, 1], flatten_axis=1, concat_axis=1,
     want=lambda x: np.hstack([each.mT.reshape(2, -1) for each in x]))
case("skip_layer_norm", CUBE, CUBE, real(12), real(12), epsilon=0.1, begin_norm_axis=1,
     want=lambda x, y, a, b: standardized(x + y, (1, 2), 0.1) * a.reshape(3, 4) + b.reshape(3, 4))
case("fc_add_layer_norm", CUBE, W, CUBE, B, B, B, x_num_col_dims=2, activation_type="relu", epsilon=0.1,
     begin_norm_axis=2,
     want=lambda x, w, y, c, a, b: standardized((x @ w + c).clip(0) + y, 2, 0.1) * a + b)
case("embeddings_layer_norm", [below(4, 2, 3)] * 2, [W, W], B, B, epsilon=0.1,
     want=lambda ids, w, b, a: standardized(w[0][ids[0]] + w[1][ids[1]], 2, 0.1) * a + b)
case("multihead_matmul", CUBE, real(4, 3, 4), real(3, 4), real(2, 2, 3, 3), alpha=0.3, head_number=2)

GRU = {"is_reverse": True, "gate_activation": "tanh", "activation": "sigmoid", "origin_mode": True}
LSTM = {"is_reverse": True, "gate_activation": "tanh", "cell_activation": "sigmoid", "candidate_activation": "relu"}
IDS = lod(longs([[1], [3], [0], [1], [2]]), LENGTHS)
case("fc_gru", ROWS, real(4, 6), real(2, 6), real(1, 6), real(2, 2), **GRU)
case("fc_lstm", ROWS, real(4, 8), real(2, 8), real(1, 8), use_peepholes=False, **LSTM)
case("embedding_lstm", IDS, real(4, 8), real(2, 8), real(1, 8), use_peepholes=False, **LSTM)
case("embedding_pool", W, IDS, padding_idx=1, want=lambda w, ids: np.add.reduceat(w[ids[:, 0]] * (ids != 1), [0, 2]))
case("embedding_pool", W, IDS, combiner="mean", only="refused")
case("sequence_conv_relu", ROWS, real(8, 4), B, size=2, start=-1)
case("sequence_conv_relu", ROWS, real(8, 4), B, size=2, stride=2, only="refused")
case("expand_concat_fc", [ROWS, real(2, 1)], real(5, 4), B, fc_activation="tanh",
     want=lambda x, w, b: np.tanh(np.hstack([x[0], x[1].repeat(LENGTHS, 0)]) @ w + b))
case("pool_concat", [ROWS, ROWS], pooltype="AVERAGE", want=lambda x: np.add.reduceat(np.hstack(x), [0, 2]) / [[2], [3]])
case("pool_cvm_concat", [lod(unit(5, 3), LENGTHS)] * 2, unit(2, 2), pooltype="SQRT")
case("pool_concat", [ROWS], axis=0, only="refused")
case("pool_cvm_concat", [ROWS], unit(2, 2), use_cvm=False, only="refused")
case("pool_cvm_concat", [ROWS], unit(2, 2), axis=0, only="refused")

HEADS = real(1, 2, 3, 3)
case("masked_softmax", HEADS, real(1, 1, 3, 3), want=lambda x, mask: softmax(x + mask))
case("causal_softmax", HEADS, want=lambda x: softmax(np.where(np.tri(3), x, -np.inf)))
case("fused_gemm_epilogue", real(4, 3), W, B, trans_x=True, trans_y=True, activation="relu",
     want=lambda x, y, b: (x.T @ y.T + b).clip(0))
case("fused_dropout_add", X, X, p=0.25, is_test=True, mode="downgrade_in_infer", want=lambda x, y: 0.75 * x + y)
case("fused_dropout_add", X, X, seed=3, fix_seed=True)


def dropping(prefix, implementation="upscale_in_train"):
    settings = {"rate": 0.25, "implementation": implementation, "seed": 3, "fix_seed": True}
    return {f"{prefix}_{name}": value for name, value in settings.items()}


case("fused_bias_dropout_residual_layer_norm", CUBE, CUBE, B, B, B, **dropping("dropout"))
case("fused_bias_dropout_residual_layer_norm", CUBE, CUBE, B, B, B, is_test=True, ln_epsilon=0.1,
     want=lambda x, y, c, a, b: standardized((x + c) / 2 + y, 2, 0.1) * a + b)
case("fused_feedforward", CUBE, W, B, W, B, None, None, B, B, ln2_epsilon=0.1, **dropping("dropout1"),
     **dropping("dropout2"))
case("fused_feedforward", CUBE, W, None, W, None, B, B, pre_layer_norm=True, ln1_epsilon=0.1, act_method="relu",
     is_test=True, add_residual=False,
     want=lambda x, w, _, u, __, a, b: ((standardized(x, 2, 0.1) * a + b) @ w).clip(0) @ u / 4)
case("fused_feedforward", CUBE, W, B, W, B, ring_id=1, only="refused")
ATTENTION = CUBE, real(3, 2, 2, 4), real(3, 2, 2), None, real(2, 1, 3, 3), W, B, None, None, B, B
case("fused_attention", *ATTENTION, ln_epsilon=0.1, **dropping("attn_dropout", "downgrade_in_infer"),
     **dropping("dropout"))
case("fused_attention", CUBE, real(4, 12), real(12), None, None, W, B, B, B, pre_layer_norm=True, epsilon=0.1,
     num_heads=2, transpose_qkv_wb=True, is_test=True, add_residual=False)
case("fused_attention", *ATTENTION, ring_id=1, only="refused")
QKV, HIDDEN = [real(1, 3, 1, 4)] * 3, np.where(np.tri(3), 0, -np.inf)
case("flash_attn", *QKV, dropout=0.5, causal=True, is_test=True,
     want=lambda q, k, v: (softmax(q[:, :, 0] @ k[:, :, 0].mT / 2 + HIDDEN) @ v[:, :, 0])[:, :, None])
case("flash_attn", *QKV, dropout=0.5)
case("flash_attn", *QKV, return_softmax=True, only="refused")
