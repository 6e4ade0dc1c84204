import pytest

import paddle
from paddle.incubate.optimizer.functional import minimize_bfgs, minimize_lbfgs


@pytest.mark.parametrize("minimize", [minimize_bfgs, minimize_lbfgs])
def test_the_floor_of_rosenbrocks_valley_is_found(minimize):
    converged, _, position, value, *_ = minimize(
        lambda x: (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2, paddle.to_tensor([-1.2, 1.0]), dtype="float64"
    )
    assert converged and [*position.tolist(), float(value)] == pytest.approx([1, 1, 0], abs=1e-6)
