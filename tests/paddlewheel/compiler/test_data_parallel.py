import numpy as np
import pytest

from paddle import fluid
from paddle.fluid import layers

ROWS = np.arange(10, dtype="float32").reshape(5, 2)


def regression():
    x = layers.data("x", [2])
    start = fluid.ParamAttr("w", fluid.initializer.Constant(1.0))
    loss = layers.mean(layers.fc(x, 1, param_attr=start, bias_attr=False))
    evaluation = fluid.default_main_program().clone(for_test=True)
    fluid.optimizer.SGD(1.0).minimize(loss)
    executor = fluid.Executor(fluid.CPUPlace())
    executor.run(fluid.default_startup_program())
    return executor, loss, evaluation


def parallel(loss, count, program=None, **options):
    compiled = fluid.CompiledProgram(program or fluid.default_main_program())
    return compiled.with_data_parallel(None if loss is None else loss.name, places=fluid.cpu_places(count), **options)


def test_unequal_chunks_count_equally_in_the_update():
    executor, loss, _ = regression()

    losses, weights = executor.run(parallel(loss, 2), {"x": ROWS}, [loss, "w"])

    chunks = ROWS[:3], ROWS[3:]
    np.testing.assert_allclose(losses, [chunk.sum(1).mean() for chunk in chunks])
    np.testing.assert_allclose(weights.reshape(2, 2), [1 - np.mean([chunk.mean(0) for chunk in chunks], 0)] * 2)


def test_a_list_feeds_each_place_and_fetches_can_stay_apart():
    executor, loss, _ = regression()
    strategy = fluid.BuildStrategy()
    strategy.gradient_scale_strategy = fluid.BuildStrategy.GradientScaleStrategy.One
    feeds = [{"x": ROWS[:1]}, {"x": ROWS[4:]}]

    (gradients,) = executor.run(parallel(loss, 2, build_strategy=strategy), feeds, ["w@GRAD"], return_merged=False)

    assert [each.ravel().tolist() for each in gradients] == [[8, 10], [8, 10]]


def test_too_few_chunks_stop_training_but_not_evaluation():
    executor, loss, evaluation = regression()
    trainer = parallel(loss, 4)
    with pytest.raises(fluid.core.EnforceNotMet, match=r"4 places.*3 chunks"):
        executor.run(trainer, {"x": ROWS})
    (losses,) = executor.run(parallel(None, 4, evaluation, share_vars_from=trainer), {"x": ROWS}, [loss])
    assert losses.tolist() == [3, 11, 17]


def test_training_needs_the_name_of_the_loss():
    regression()
    with pytest.raises(AssertionError, match="loss_name"):
        parallel(None, 2)


def test_sequences_are_shared_out_whole(monkeypatch):
    monkeypatch.setenv("CPU_NUM", "2")
    doubled = layers.data("x", [2], lod_level=1) * 2
    sums = layers.sequence_pool(doubled, "sum")
    feed = {"x": fluid.create_lod_tensor(ROWS, [[1, 3, 1]], fluid.CPUPlace())}

    got = fluid.ParallelExecutor(use_cuda=False).run([doubled, sums], feed, return_numpy=False)

    assert got[0].recursive_sequence_lengths() == [[1, 3, 1]]
    assert np.array(got[1]).tolist() == [[0, 2], [24, 30], [16, 18]]


def test_the_pass_builder_edits_the_passes_that_run(tmp_path):
    executor, loss, _ = regression()
    strategy = fluid.BuildStrategy()
    builder = strategy._finalize_strategy_and_create_passes()
    builder.insert_pass(0, "graph_viz_pass").set("graph_viz_path", str(tmp_path / "before"))
    builder.append_pass("graph_viz_pass").set("graph_viz_path", str(tmp_path / "after"))

    executor.run(parallel(loss, 1, build_strategy=strategy), {"x": ROWS})

    assert '"mul_grad"' in (tmp_path / "before").read_text()
    assert '"fc_grad"' in (tmp_path / "after").read_text()
