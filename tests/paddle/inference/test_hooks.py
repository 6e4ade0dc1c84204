import numpy as np
import pytest

import paddle
from paddle import inference, nn, static

X = np.float32([[1, -2, 3]])


def predictor_of(layer, folder, suffix="pdmodel"):
    paddle.jit.save(layer, folder / "net", [static.InputSpec([None, 3], name="x")])
    return inference.create_predictor(inference.Config(folder / f"net.{suffix}", folder / "net.pdiparams"))


@pytest.fixture
def net():
    return nn.Sequential(nn.Linear(3, 4), nn.Tanh())


def test_hooks_see_each_operator_in_turn(net, tmp_path):
    predictor, seen = predictor_of(net, tmp_path), []
    predictor.register_input_hook(lambda kind, name, value: seen.append(("in", kind, name, value.numpy())))
    predictor.register_output_hook(lambda kind, name, value: seen.append(("out", kind, name, value.numpy())))
    (result,) = predictor.run([paddle.to_tensor(X)])
    product = X @ net[0].weight.numpy()
    assert [each[:3] for each in seen[:2]] == [("in", "matmul_v2", "x"), ("in", "matmul_v2", net[0].weight.name)]
    outputs = [each for each in seen if each[0] == "out"][:3]
    assert [each[1] for each in outputs] == ["matmul_v2", "elementwise_add", "tanh"]
    np.testing.assert_allclose([each[3] for each in outputs], [product, product, np.tanh(product)], atol=1e-6)
    np.testing.assert_allclose(result.numpy(), np.tanh(product), atol=1e-6)
    seen.clear()
    predictor.clone().run([paddle.to_tensor(X)])
    assert not seen  # As in Paddle 2.6.2 and 3.3.1.


def test_a_json_models_operators_have_their_pir_names(net, tmp_path):
    predictor, seen = predictor_of(net, tmp_path, "json"), []
    predictor.register_output_hook(lambda kind, name, value: seen.append(kind))
    predictor.run([paddle.to_tensor(X)])
    assert seen[0] == "pd_op.matmul:0" and "pd_op.tanh:2" in seen


def test_hooks_see_only_the_branch_that_runs(tmp_path):
    class Branching(nn.Layer):
        def forward(self, x):
            return static.nn.cond(x.sum() > 0, lambda: x.exp(), lambda: x.sin())

    paddle.jit.save(Branching(), tmp_path / "net", [static.InputSpec([None, 3], name="x")])
    predictor, seen = inference.create_predictor(inference.Config(tmp_path / "net.pdmodel")), []
    predictor.register_input_hook(lambda kind, name, value: seen.append(kind))
    np.testing.assert_allclose(predictor.run([paddle.to_tensor(X)])[0].numpy(), np.exp(X), rtol=1e-6)
    assert "exp" in seen and "sin" not in seen


def test_a_hooks_error_comes_through_as_it_is(net, tmp_path):
    predictor = predictor_of(net, tmp_path)
    predictor.register_output_hook(lambda kind, name, value: int("no number"))
    with pytest.raises(ValueError, match=r"^invalid literal"):
        predictor.run([paddle.to_tensor(X)])


def test_a_hook_never_switches_to_other_weights(net, tmp_path):
    predictor = predictor_of(net, tmp_path)
    net[0].bias.set_value(np.ones(4, "float32"))
    predictor_of(net, tmp_path)
    with pytest.raises(RuntimeError, match="other weights"):
        predictor.register_output_hook(print)
