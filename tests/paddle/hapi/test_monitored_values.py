"""What Paddle 2.6.2 and 3.3.1 make of values that are watched."""

from types import SimpleNamespace

import numpy as np
import pytest

import paddle


@pytest.mark.parametrize("patience, recorded", [(0, [True, True, True]), (1, [False, False, True])])
def test_early_stopping_without_patience_stops_at_once(patience, recorded):
    watcher, model = paddle.callbacks.EarlyStopping(patience=patience, verbose=0), SimpleNamespace(stop_training=False)
    watcher.set_model(model)
    for loss, stopped in zip((3, 2, 2), recorded, strict=True):
        watcher.on_eval_end({"loss": [loss]})
        assert model.stop_training == stopped


@pytest.mark.parametrize("curve", ["ROC", "PR"])
def test_auc_is_the_area_under_the_roc_curve(curve):
    metric, scores = paddle.metric.Auc(curve), np.array([0.1, 0.4, 0.35, 0.8])
    metric.update(np.stack([1 - scores, scores], 1), np.array([[0], [0], [1], [1]]))
    assert metric.accumulate() == 0.75
