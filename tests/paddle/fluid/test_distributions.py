import numpy as np

from paddle.fluid import layers


def test_distributions_match_paddles_recorded_results():
    def gaussian(loc, variances):
        return layers.MultivariateNormalDiag(np.float32(loc), np.diag(np.float32(variances)))

    first, second = gaussian([0.3, 0.5], [0.4, 0.5]), gaussian([0.2, 0.4], [0.3, 0.4])
    got = [first.entropy(), first.kl_divergence(second), layers.Normal(0.0, 2.0).entropy(),
           layers.Categorical(np.float32([[1, 2]])).entropy()]  # fmt: skip
    np.testing.assert_allclose([float(each) for each in got], [2.033158, 0.0654205, 2.112086, 0.582203], rtol=1e-5)
    assert layers.Uniform([1.0, 2.0], [3.0, 5.0]).sample([4]).shape == [4, 2]
