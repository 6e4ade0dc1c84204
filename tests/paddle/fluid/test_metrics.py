import numpy as np
import pytest

from paddle import fluid


def test_metrics_add_up_batches():
    accuracy, both = fluid.metrics.Accuracy(), fluid.metrics.CompositeMetric()
    accuracy.update(0.5, 10), accuracy.update(1.0, 30)
    both.add_metric(fluid.metrics.Precision()), both.add_metric(fluid.metrics.Recall())
    both.update(np.array([[0.9], [0.8], [0.1], [0.2], [0.3]]), np.array([[1], [0], [1], [1], [0]]))
    assert [accuracy.eval(), *both.eval()] == pytest.approx([0.875, 1 / 2, 1 / 3])


@pytest.mark.parametrize("kind", [fluid.metrics.Precision, fluid.metrics.Recall])
def test_one_label_is_not_spread_over_many_predictions(kind):
    with pytest.raises(ValueError, match="3 for 1"):
        kind().update(np.ones(3), np.ones(1))
