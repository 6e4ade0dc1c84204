"""The recurrent cells of `fluid.dygraph`, against their formulas."""

import numpy as np
import pytest
from recording import filled, wave

import paddle
from paddle.fluid import dygraph

pytestmark = pytest.mark.release("2.4")
X, H, C = (wave(*shape).astype("float64") * scale for shape, scale in [((2, 5), 1), ((2, 3), 0.5), ((2, 3), -2)])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def weights(cell):
    return {name: value.numpy() for name, value in filled(cell).state_dict().items()}


@pytest.mark.parametrize("cudnn", [True, False])
def test_lstm_cell(cudnn):
    w = weights(cell := dygraph.LSTMCell(3, 5, forget_bias=0.7, use_cudnn_impl=cudnn))
    if cudnn:
        i, f, g, o = np.split(X @ w["_weight_ih"].T + H @ w["_weight_hh"].T + w["_bias_ih"] + w["_bias_hh"], 4, 1)
    else:
        i, g, f, o = np.split(np.hstack([X, H]) @ w["_weight"] + w["_bias"], 4, 1)
        f = f + 0.7
    state = sigmoid(f) * C + sigmoid(i) * np.tanh(g)
    found = cell(*map(paddle.to_tensor, (X, H, C)))
    np.testing.assert_allclose([each.numpy() for each in found], [sigmoid(o) * np.tanh(state), state], rtol=1e-9)


@pytest.mark.parametrize("cudnn", [True, False])
def test_gru_cell(cudnn):
    w = weights(cell := dygraph.GRUCell(3, 5, use_cudnn_impl=cudnn))
    if cudnn:
        x, h = X @ w["_weight_ih"].T + w["_bias_ih"], H @ w["_weight_hh"].T + w["_bias_hh"]
        r, u = np.split(sigmoid(x + h)[:, :6], 2, 1)
        new = x[:, 6:] + r * h[:, 6:]
    else:
        r, u = np.split(sigmoid(np.hstack([X, H]) @ w["_gate_weight"] + w["_gate_bias"]), 2, 1)
        new = np.hstack([X, r * H]) @ w["_candidate_weight"] + w["_candidate_bias"]
    found = cell(*map(paddle.to_tensor, (X, H))).numpy()
    np.testing.assert_allclose(found, u * H + (1 - u) * np.tanh(new), rtol=1e-9)
