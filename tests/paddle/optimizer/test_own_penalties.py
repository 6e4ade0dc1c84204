import numpy as np
import pytest

import paddle
from paddle.regularizer import L1Decay, L2Decay


class Shifted(L2Decay):
    def __init__(self, shift):
        super().__init__(0.5)
        self.shift = shift

    def __call__(self, param, grad=None, block=None):
        return param * 0 + self.shift


@pytest.mark.parametrize("kind", [paddle.optimizer.SGD, paddle.optimizer.Momentum])
def test_parameters_with_equal_penalties_share_an_update_and_each_gets_its_own(kind):
    penalties = [L2Decay(0.5), L1Decay(0.5), L2Decay(0.25), L2Decay(0.5), Shifted(7.0), Shifted(9.0), L1Decay(0.5)]
    params = [
        paddle.create_parameter([1], "float32", attr=paddle.ParamAttr(initializer=start, regularizer=each))
        for each, start in zip(penalties, map(paddle.nn.initializer.Constant, range(2, 9)), strict=True)
    ]
    sizes = []

    class Counting(kind):
        def _update(self, batch):
            sizes.append(len(batch.params))
            super()._update(batch)

    optimizer = Counting(1.0, parameters=params)
    paddle.concat(params).sum().backward()
    optimizer.step()

    added = np.array([0.5 * 2, 0.5, 0.25 * 4, 0.5 * 5, 7, 9, 0.5])
    np.testing.assert_allclose(paddle.concat(params).numpy(), np.arange(2, 9) - 1 - added)
    assert sizes == [2, 2, 1, 1, 1]
