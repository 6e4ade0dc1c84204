"""Projects converted from PyTorch replace methods of `Layer` itself."""

import paddle


def test_eval_works_after_train_is_replaced_by_a_function_that_calls_eval(monkeypatch):
    original = paddle.nn.Layer.train
    monkeypatch.setattr(paddle.nn.Layer, "train", lambda self, on=True: original(self) if on else self.eval())
    model = paddle.nn.Sequential(paddle.nn.Dropout(0.5))

    for leave_training in (model.eval, lambda: model.train(False)):
        leave_training()
        assert (model.training, model[0].training) == (False, False)
        model.train()
        assert (model.training, model[0].training) == (True, True)
