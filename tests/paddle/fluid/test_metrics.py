import numpy as np
import pytest

from paddle import fluid


def test_metrics_add_up_batches():
    accuracy, both = fluid.metrics.Accuracy(), fluid.metrics.CompositeMetric()
    accuracy.update(0.5, 10), accuracy.update(1.0, 30)
    both.add_metric(fluid.metrics.Precision()), both.add_metric(fluid.metrics.Recall())
    both.update(np.array([[0.9], [0.8], [0.1], [0.2], [0.3]]), np.array([[1], [0], [1], [1], [0]]))
    assert [accuracy.eval(), *both.eval()] == pytest.approx([0.875, 1 / 2, 1 / 3])
