import numpy as np
import pytest

import paddle
from paddle import amp, nn, static


def test_products_are_half_and_sensitive_ops_are_not():
    layer, x = nn.Linear(4, 3), paddle.ones([2, 4])
    with amp.auto_cast(dtype="bfloat16"):
        y = layer(x)
        assert [each.dtype for each in (y, y.tanh(), y.exp())] == [paddle.bfloat16, paddle.bfloat16, paddle.float32]
        with amp.auto_cast(False):
            assert layer(x).dtype == paddle.float32
    with amp.auto_cast(custom_black_list={"matmul_v2"}, dtype="bfloat16"):
        assert layer(x).dtype == paddle.float32
    y.sum().backward()
    np.testing.assert_array_equal(layer.weight.grad.numpy(), np.full((4, 3), 2, "float32"))


def test_float16_on_a_cpu_says_that_it_stays_float32():
    with pytest.warns(UserWarning, match="needs a GPU"), amp.auto_cast():
        assert paddle.matmul(paddle.ones([2, 2]), paddle.ones([2, 2])).dtype == paddle.float32


def test_master_weights_keep_steps_too_small_for_bfloat16():
    model = nn.Sequential(nn.Linear(1, 1, nn.initializer.Constant(1), False), nn.LayerNorm(1))
    optimizer = paddle.optimizer.SGD(2**-10, model.parameters())
    amp.decorate(model, optimizer, "O2", "bfloat16", save_dtype="float32")
    assert (model[0].weight.dtype, model[1].weight.dtype) == (paddle.bfloat16, paddle.float32)
    for _ in range(16):
        model[0].weight.sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    assert model.state_dict()["0.weight"].numpy() == [[1 - 2**-6]]


FACTORS = (1, np.inf, 1, 1)  # The scale halves at the overflow, and doubles after two good steps.
SETTINGS = {"init_loss_scaling": 8, "decr_ratio": 0.5, "incr_every_n_steps": 2, "decr_every_n_nan_or_inf": 1}
EXPECTED = [(-1, 8), (-1, 4), (-2, 4), (-3, 8)]


def test_the_scaler_skips_overflows_and_adapts(monkeypatch):
    with pytest.warns(UserWarning, match="turned off"):
        assert amp.GradScaler().scale(paddle.ones([1])).item() == 1
    monkeypatch.setattr(amp.casting, "is_float16_supported", lambda: True)
    weight = paddle.to_tensor([0.0], stop_gradient=False)
    optimizer, scaler, seen = paddle.optimizer.SGD(1.0, [weight]), amp.GradScaler(**SETTINGS), []
    for factor in FACTORS:
        scaler.scale((weight * factor).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()
        seen.append((weight.item(), scaler.state_dict()["scale"].item()))
    assert seen == EXPECTED


def test_a_decorated_program_is_cast_and_skips_overflows(static_mode):
    weight = static.create_parameter([1, 1], "float32", default_initializer=nn.initializer.Constant(0))
    product = paddle.matmul(static.data("x", [1, 1]), weight)
    optimizer = static.amp.decorate(
        paddle.optimizer.SGD(1.0), dtype="bfloat16", use_dynamic_loss_scaling=True, **SETTINGS
    )
    optimizer.minimize(product.mean())
    assert product.dtype == paddle.bfloat16
    executor, fetches = static.Executor(), [weight, optimizer.get_loss_scaling()]
    executor.run(static.default_startup_program())
    runs = (executor.run(feed={"x": np.full((1, 1), x, "float32")}, fetch_list=fetches) for x in FACTORS)
    assert [tuple(each.item() for each in fetched) for fetched in runs] == EXPECTED


def test_the_checker_names_the_op_that_made_a_nan(capsys):
    x = paddle.to_tensor([-1.0])
    amp.debugging.enable_tensor_checker(amp.debugging.TensorCheckerConfig(True))
    try:
        with pytest.raises(RuntimeError, match="of sqrt has 1 NaNs"):
            (x * 2).sqrt()
    finally:
        amp.debugging.disable_tensor_checker()
    with amp.debugging.collect_operator_stats():
        x.sqrt()
    assert capsys.readouterr().out.split()[-5:] == ["sqrt", "0", "0", "1", "0"]


def test_only_guarded_ops_are_cast(static_mode, capsys):
    with static.amp.fp16_guard():
        inside = nn.Linear(2, 2)(static.data("x", [1, 2]))
    outside = nn.Linear(2, 2)(inside)
    static.amp.decorate(paddle.optimizer.SGD(), level="O2", dtype="bfloat16", use_amp_guard=True).minimize(
        outside.sum()
    )
    assert (inside.dtype, outside.dtype) == (paddle.bfloat16, paddle.float32)
    static.amp.debugging.collect_operator_stats()
    assert ["matmul_v2", "0", "1", "1", "0"] in [line.split() for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("master_weight", [True, False])
@pytest.mark.parametrize("kind", ["SGD", "Momentum", "AdamW", "Adagrad", "RMSProp", "Lamb"])
def test_master_gradients_are_summed_in_float32(kind, master_weight):
    layer = nn.Linear(1, 1, nn.initializer.Constant(1), False)
    optimizer = getattr(paddle.optimizer, kind)(0.5, parameters=layer.parameters())
    amp.decorate(layer, optimizer, "O2", "bfloat16", master_weight, master_grad=True)
    for factor in (256, 1):  # bfloat16 has no 257.
        (layer.weight * factor).sum().backward()
    assert (layer.weight.grad.dtype, layer.weight.grad.item()) == (paddle.float32, 257)
    optimizer.step()
    assert layer.weight.dtype == paddle.bfloat16 and layer.weight.item() < 0.6


def test_a_recomputed_block_keeps_its_precision_and_its_draws():
    layer, x = nn.Linear(8, 8, bias_attr=False), paddle.ones([1, 8])
    x.stop_gradient = False
    with amp.auto_cast(dtype="bfloat16"):
        out = paddle.distributed.fleet.utils.recompute(lambda x: nn.functional.dropout(layer(x), 0.5), x)
    out.astype("float32").sum().backward()
    np.testing.assert_array_equal(layer.weight.grad.numpy()[:1], 2 * (out.astype("float32").numpy() != 0))


@pytest.mark.parametrize("how", ["edited", "strategy"])
def test_a_black_list_keeps_a_programs_product_in_float32(how, static_mode):
    weight = static.create_parameter([1, 1], "float32", default_initializer=nn.initializer.Constant(1))
    product, optimizer = paddle.matmul(static.data("x", [1, 1]), weight), paddle.optimizer.SGD(0.0)
    if how == "edited":
        lists = static.amp.AutoMixedPrecisionLists()
        lists.black_list.add("matmul_v2")
        optimizer = static.amp.decorate(optimizer, lists, dtype="bfloat16")
    else:
        strategy = paddle.distributed.fleet.DistributedStrategy()
        strategy.amp, strategy.amp_configs = True, {"use_bf16": True, "custom_black_list": ["matmul_v2"]}
        optimizer = paddle.distributed.fleet.distributed_optimizer(optimizer, strategy)
    optimizer.minimize(loss := product.sum())
    static.Executor().run(static.default_startup_program())
    assert static.Executor().run(feed={"x": np.full((1, 1), 257, "float32")}, fetch_list=[loss])[0] == 257


def test_a_loaded_scaler_scales_the_loss_and_not_the_step(monkeypatch):
    monkeypatch.setattr(amp.casting, "is_float16_supported", lambda: True)
    scaler = amp.GradScaler(init_loss_scaling=2.0)
    scaler.load_state_dict(amp.GradScaler(init_loss_scaling=8.0).state_dict())
    layer = paddle.nn.Linear(1, 1)
    scaled = scaler.scale(layer(paddle.ones([1, 1])).sum())
    scaled.backward()
    assert layer.bias.grad.tolist() == [8]

    scaler.minimize(paddle.optimizer.SGD(0.5, layer.parameters()), scaled)

    assert layer.bias.tolist() == [-0.5]
