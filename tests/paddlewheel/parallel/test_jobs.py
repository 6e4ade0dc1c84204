"""Jobs of real processes on loopback, held to the same training in one process."""

import json
import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import paddle

SCRIPT = Path(__file__).with_name("ranks.py")
CASES = runpy.run_path(str(SCRIPT))
ON_TWO = "collectives data_parallel lazy_adam no_sync sync_batch_norm sharded_state static_fleet tensor_parallel high_level auto_parallel planned stages sequences local_parts one_callable split_layers engines streams roles listeners"  # noqa: E501

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cases read /proc and send signals")


def start(folder, cases, *options, **variables):
    command = [sys.executable, "-m", "paddle.distributed.launch", "--log_dir", folder / "log", *options, SCRIPT, folder]
    environment = {**os.environ, **variables}
    return subprocess.Popen(
        [*command, *cases.split()], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def results(folder, count, *launchers):
    for launcher in launchers:
        output = launcher.communicate(timeout=150)[0]
        assert launcher.returncode == 0, output
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(count)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("job")


@pytest.fixture(scope="module")
def two(folder):
    found = results(folder, 2, start(folder, ON_TWO, "--nproc_per_node=2"))
    return {case: [rank[case] for rank in found] for case in ON_TWO.split()}


@pytest.fixture
def serial():
    return CASES["serial"](None)


def test_collectives(two):
    first, second = two["collectives"]
    both = {"all_reduce": [2, 8], "broadcast": [2, 4], "all_gather": [[1, 2], [2, 4]], "in_a_program": [3, 6]}
    both |= {"objects": [{"rank": 0}, {"rank": 1}], "reduce": [1, 2], "recv": [1, 2]}
    assert first == both | {
        "scatter": [11, 12],
        "reduce_scatter": [3, 6],
        "alltoall": [[1, 2], [2, 4]],
        "irecv": [2, 4],
    }
    assert second == both | {
        "scatter": [21, 22],
        "reduce_scatter": [-3, -6],
        "alltoall": [[-1, -2], [-2, -4]],
        "irecv": [1, 2],
        "reduce": [3, 6],
    }


def test_collectives_on_a_stream(two):
    both = {"all_reduce": [3, 6], "broadcast": [2, 4], "all_gather": [[1, 2], [2, 4]], "send": [1, 2]}
    apart = {
        "reduce": ([1, 2], [3, 6]),
        "scatter": ([10, 20], [20, 40]),
        "reduce_scatter": ([3, 6], [-3, -6]),
        "alltoall_single": ([1, 3], [2, 5]),
        "gather": ([], [[1, 2], [2, 4]]),
        "alltoall": ([[1, 2], [2, 4]], [[-1, -2], [-2, -4]]),
        "exchanged": ([2, 4], [1, 2]),
        "objects": (["from 1", "a"], ["from 1", "b"]),
    }
    assert two["streams"] == [both | {name: pair[rank] for name, pair in apart.items()} for rank in (0, 1)]


def test_each_rank_knows_its_role(two):
    first, second = two["roles"]
    both = {"job": [True, False, True, 1, 0], "sizes": [2, 2], "backends": ["gloo"] * 2, "weight": first["weight"]}
    assert first == both | {"first": True, "ranks": [0, 0, 0], "files": ["a", "b"]}
    assert second == both | {"first": False, "ranks": [1, 1, 1], "files": ["c"]}


@pytest.mark.parametrize("case", ["data_parallel", "static_fleet"])
def test_data_parallel_matches_one_process(two, serial, case):
    np.testing.assert_allclose(np.mean(two[case], axis=0), serial, atol=1e-5)


def test_lazy_adam_matches_one_process(two):
    np.testing.assert_allclose(two["lazy_adam"], [CASES["lazy_adam"](None)] * 2, atol=1e-5)


def test_no_sync_delays_the_average(two):
    assert two["no_sync"] == [[0, 1], [1, 1]]


def test_batch_norm_uses_all_ranks(two):
    x = CASES["X"][0]
    np.testing.assert_allclose(
        np.concatenate(two["sync_batch_norm"]), (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5), atol=1e-4
    )


def test_optimizer_state_is_shared_out(two, serial):
    np.testing.assert_allclose(np.mean([rank["losses"] for rank in two["sharded_state"]], axis=0), serial, atol=1e-5)
    counts = [rank["state"] for rank in two["sharded_state"]]
    assert sum(counts) == 4 * 4 and min(counts) > 0


def test_tensor_parallel_matches_one_process(two, serial):
    for rank in two["tensor_parallel"]:
        np.testing.assert_allclose(rank["losses"], serial, atol=1e-5)
        np.testing.assert_array_equal(np.float32(rank["rows"]), CASES["WEIGHTS"][0][[5, 0]])
        assert rank["shape"] == [6, 3]


def test_a_sharded_layer_holds_half_of_its_weights_and_state(two, serial):
    for rank in two["auto_parallel"]:
        np.testing.assert_allclose(rank["losses"], serial, atol=1e-5)
        assert rank["shapes"] == [[6, 3], [6, 3], [3, 6]]


def test_a_plan_spreads_a_model_and_its_batches(two, serial):
    for rank in two["planned"]:
        np.testing.assert_allclose(rank["losses"], serial, atol=1e-5)
        assert rank["shapes"] == [[3, 4], [2, 6]]


def test_sharding_stages_split_the_state_and_then_the_weights(two, serial):
    for rank in two["stages"]:
        np.testing.assert_allclose([rank["1"]["losses"], rank["3"]["losses"]], [serial] * 2, atol=1e-5)
        assert [rank["1"]["shapes"], rank["3"]["shapes"]] == [[[6, 6], [3, 6]], [[3, 6], [3, 6]]]


def test_sequence_plans_split_only_where_they_say(two):
    w, b, v, c = CASES["WEIGHTS"]
    for rank in two["sequences"]:
        np.testing.assert_allclose(rank["out"], np.tanh(CASES["X"] @ w + b) @ v + c, atol=1e-5)
        assert rank["shapes"] == [[2, 3, 6], [3, 4, 6], [3, 4, 4], [3, 2, 4]]


def test_local_code_sees_its_own_part(two):
    x = CASES["X"][0]
    for rank in two["local_parts"]:
        assert rank["total"] == pytest.approx(np.square(x).sum())
        np.testing.assert_allclose(rank["grad"], 2 * x, atol=1e-6)
        np.testing.assert_allclose(rank["centred"], np.hstack([h - h.mean() for h in np.hsplit(x, 2)]), atol=1e-6)


def test_to_static_and_loss_scaling_match_one_process(two, serial):
    np.testing.assert_allclose(two["one_callable"], [[serial] * 2] * 2, atol=1e-5)


def test_split_makes_a_shared_linear_layer(two):
    np.testing.assert_allclose(two["split_layers"], [[CASES["X"][0] @ CASES["WEIGHTS"][0]] * 2] * 2, atol=1e-5)


def test_the_high_level_model_matches_one_process(two):
    np.testing.assert_allclose(two["high_level"], [CASES["high_level"](None)] * 2, atol=1e-5)


@pytest.fixture(scope="module")
def one(folder, two):
    return results(folder, 1, start(folder, "load engines"))[0]


@pytest.mark.parametrize("form", ["early", "late", "sharded"])
def test_engines(one, two, serial, form):
    prefix, labels = "eval_" * (form == "early"), CASES["Y"].ravel()
    for found in (rank[form] for rank in (one["engines"], *two["engines"])):
        first, continued, reloaded = found["steps"]
        np.testing.assert_allclose(first, serial, atol=1e-5)
        np.testing.assert_allclose(reloaded, continued, atol=1e-5)
        logits = np.array(found["outputs"])
        loss = np.mean(np.log(np.exp(logits).sum(1)) - logits[range(12), labels])
        assert found["scores"] == pytest.approx(
            {prefix + "loss": loss, prefix + "acc": np.mean(logits.argmax(1) == labels)}, abs=1e-5
        )
        np.testing.assert_allclose(found["served"], logits[:4], atol=1e-5)


def test_an_engine_trains_a_model_that_was_built_in_static_mode(serial):
    paddle.enable_static()
    nn, starts = paddle.nn, [paddle.nn.initializer.Assign(each) for each in CASES["WEIGHTS"]]
    model = nn.Sequential(nn.Linear(6, 6, *starts[:2]), nn.Tanh(), nn.Linear(6, 4, *starts[2:]))
    engine = paddle.distributed.auto_parallel.engine.Engine(
        model, inputs_spec=paddle.static.InputSpec([4, 6], name="x")
    )
    engine.prepare(CASES["adam"](), nn.CrossEntropyLoss())
    np.testing.assert_allclose(np.ravel(engine.fit(CASES["Samples"](), batch_size=4)), serial, atol=1e-5)


def test_a_checkpoint_of_two_ranks_loads_on_one_and_on_three(folder, one):
    three = results(folder, 3, start(folder, "load", "--nproc_per_node=3"))
    assert one["load"] == {"split": True, "spread": True, "shape": [6, 6]}
    assert [rank["load"] for rank in three] == [{"split": True, "spread": True, "shape": [6, 2]}] * 3


def test_one_node_listens_on_loopback_only(two):
    assert two["listeners"] == [["0100007F"]] * 2


def test_a_killed_rank_is_restarted_and_the_job_ends_as_an_unbroken_one(tmp_path):
    def weights(name):
        (tmp_path / name).mkdir(exist_ok=True)
        where = {"PADDLEWHEEL_CHECKPOINT": str(tmp_path / name / "checkpoints")}
        return results(
            tmp_path / name, 2, start(tmp_path / name, "resumable", "--nproc_per_node=2", "--max_restart=1", **where)
        )

    (tmp_path / "killed").mkdir()
    (tmp_path / "killed" / "doomed").touch()
    assert weights("killed") == weights("unbroken")
    assert "Resuming at epoch 2" in (tmp_path / "killed" / "log" / "workerlog.0").read_text()


def test_a_failing_rank_is_named_and_the_others_are_stopped(tmp_path):
    launcher = start(tmp_path, "dies", "--nproc_per_node=2")
    output = launcher.communicate(timeout=120)[0]
    assert launcher.returncode == 1 and "Rank 1 ended with status 1" in output and "rank one gives up" in output


def test_two_launchers_form_one_job(tmp_path, serial):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        master = f"--master=127.0.0.1:{probe.getsockname()[1]}"
    nodes = [start(tmp_path, "data_parallel", master, "--nnodes=2", f"--rank={rank}") for rank in range(2)]
    np.testing.assert_allclose(
        np.mean([rank["data_parallel"] for rank in results(tmp_path, 2, *nodes)], 0), serial, atol=1e-5
    )


def test_ranks_meet_without_a_launcher():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        master = f"127.0.0.1:{probe.getsockname()[1]}"
    code = """import sys, paddle.distributed as d
d.gloo_init_parallel_env(int(sys.argv[1]), 2, sys.argv[2])
d.gloo_barrier()
print(d.fleet.all_reduce(d.get_rank() + 1))
d.gloo_release()"""
    ranks = [subprocess.Popen([sys.executable, "-c", code, rank, master], stdout=subprocess.PIPE) for rank in "01"]
    assert [rank.communicate(timeout=120)[0].split()[-1] for rank in ranks] == [b"3", b"3"]


def test_spawn(tmp_path):
    code = "import sys, ranks; ranks.dist.spawn(ranks.run, (sys.argv[1], ['listeners']), nprocs=2)"
    subprocess.run([sys.executable, "-c", code, tmp_path], cwd=SCRIPT.parent, check=True, timeout=120)
    assert results(tmp_path, 2) == [{"listeners": ["0100007F"]}] * 2


def test_recompute_gives_the_same_gradients_through_dropout():
    layer, calls, grads = paddle.nn.Linear(8, 8), [], []

    def block(x):
        calls.append(1)
        return paddle.tanh(paddle.nn.functional.dropout(layer(x), 0.5))

    for call in (lambda function, x: function(x), paddle.distributed.fleet.utils.recompute):
        paddle.seed(3)
        grads += paddle.grad(call(block, paddle.ones([4, 8])), layer.weight)
    np.testing.assert_array_equal(*grads)
    assert len(calls) == 3


@pytest.mark.parametrize(("name", "value"), [("pipeline", True), ("dgc", True), ("hybrid_configs", {"pp_degree": 2})])
def test_a_strategy_that_is_not_honoured_is_refused(name, value):
    with pytest.raises(NotImplementedError, match="not supported"):
        setattr(paddle.distributed.fleet.DistributedStrategy(), name, value)
