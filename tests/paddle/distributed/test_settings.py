"""A setting acts, or is refused."""

import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet import auto
from paddle.distributed.fleet.base.role_maker import UserDefinedCollectiveRoleMaker


def test_a_role_maker_keeps_its_endpoints_and_must_agree_with_the_job():
    role = UserDefinedCollectiveRoleMaker(1, ["first:1", "second:2"])
    assert (role.worker_index(), role.worker_num(), role.get_trainer_endpoints()) == (1, 2, ["first:1", "second:2"])
    with pytest.raises(ValueError, match="worker 1 of 2"):
        fleet.init(role)


@pytest.mark.parametrize(
    "name, settings, error",
    [
        ("amp_configs", {"custom_blak_list": []}, ValueError),
        ("recompute_configs", {"enable_offload": True}, NotImplementedError),
        ("sharding_configs", {"mp_degree": 2}, NotImplementedError),
    ],
)
def test_a_strategy_refuses_what_it_would_drop(name, settings, error):
    with pytest.raises(error, match=next(iter(settings))):
        setattr(fleet.DistributedStrategy(), name, settings)


@pytest.mark.parametrize("black, expected", [([], 256), (["matmul_v2"], 257)])
def test_an_engine_follows_the_black_list(black, expected):
    strategy = auto.Strategy({"amp": {"enable": True, "dtype": "bfloat16", "custom_black_list": black}})
    layer = nn.Linear(1, 1, nn.initializer.Constant(1), False)
    engine = auto.Engine(layer, lambda y, label: (y.astype("float32") - label).sum(), strategy=strategy)
    data = paddle.io.TensorDataset([paddle.full([1, 1], 257.0), paddle.zeros([1, 1])])
    assert engine.evaluate(data, verbose=0)["loss"] == expected


def test_an_engine_stops_early_on_the_mean_loss_and_saves(tmp_path):
    layer = nn.Linear(1, 1, nn.initializer.Constant(1), False)
    engine = auto.Engine(layer, nn.MSELoss(), paddle.optimizer.SGD(0.0, layer.parameters()))
    data = paddle.io.TensorDataset([paddle.to_tensor([[1.0], [2.0], [5.0]]), paddle.zeros([3, 1])])
    stopper = paddle.callbacks.EarlyStopping(patience=2, verbose=0)
    history = engine.fit(data, 1, 2, 9, save_dir=str(tmp_path), save_freq=2, valid_data=data, callbacks=[stopper])
    assert history.history == {"loss": [(1 + 4) / 2] * 3, "val_loss": [(1 + 4 + 25) / 3] * 3}
    assert sorted(each.stem for each in tmp_path.glob("*.pdparams")) == ["best_model_dist0", "epoch1_dist0"]


def test_an_engine_takes_the_seed_of_its_strategy():
    auto.Engine(nn.Linear(1, 1), strategy=auto.Strategy({"seed": 5}))
    assert np.random.rand() == np.random.RandomState(5).rand()


def test_a_sharded_loader_gives_the_fields_that_are_named():
    batches = [{name: paddle.ones([2]) for name in "abc"}]
    loader = paddle.distributed.shard_dataloader(batches, paddle.distributed.ProcessMesh([0], ["dp"]), ["c", "a"])
    assert list(next(iter(loader))) == ["c", "a"]


def test_layers_are_excluded_from_pruning_in_one_program_only(static_mode):
    asp, pruned = paddle.incubate.asp, []
    for excluded in (True, False):
        main, startup = paddle.static.Program(), paddle.static.Program()
        with paddle.static.program_guard(main, startup):
            paddle.static.nn.fc(paddle.static.data("x", [1, 8]), 8, weight_attr="pruned_weight")
        if excluded:
            asp.set_excluded_layers(["pruned_weight"], kept := main)
        paddle.static.Executor().run(startup)
        pruned.append(list(asp.prune_model(main, with_mask=False)))
    asp.reset_excluded_layers(kept)
    assert pruned == [[], ["pruned_weight"]]
