import numpy as np
import pytest

import paddle
from paddle import fluid, static

pytestmark = pytest.mark.usefixtures("static_mode")


def classifier():
    image, label = fluid.layers.data("image", [4]), fluid.layers.data("label", [1], dtype="int64")
    hidden = fluid.layers.dropout(fluid.layers.fc(image, 8, act="relu"), 0.5)
    probabilities = fluid.layers.fc(hidden, 3, act="softmax")
    return probabilities, fluid.layers.mean(fluid.layers.cross_entropy(probabilities, label))


FEED = {"image": np.linspace(-1, 1, 8, dtype="float32").reshape(2, 4), "label": np.array([[0], [2]])}


def started():
    executor = static.Executor()
    executor.run(static.default_startup_program())
    return executor


def test_generated_names_are_those_of_paddle_1_8():
    probabilities, loss = classifier()
    fluid.optimizer.Adam().minimize(loss)
    program = static.default_main_program()

    assert [each.name for each in program.all_parameters()] == ["fc_0.w_0", "fc_0.b_0", "fc_1.w_0", "fc_1.b_0"]
    assert (probabilities.name, loss.name) == ("fc_1.tmp_2", "mean_0.tmp_0")
    assert {"fc_0.w_0@GRAD", "fc_0.w_0_moment1_0", "fc_1.b_0_beta2_pow_acc_0", "learning_rate_0"} <= set(
        program.global_block().vars
    )


def test_a_name_guard_counts_from_zero_and_then_resumes():
    generate = paddle.utils.unique_name.generate
    first = generate("fc")
    with paddle.utils.unique_name.guard("inner_"):
        inner = generate("fc")
    assert (first, inner, generate("fc")) == ("fc_0", "inner_fc_0", "fc_1")


def test_a_test_clone_neither_trains_nor_drops_out():
    _, loss = classifier()
    fluid.optimizer.SGD(1.0).minimize(loss)
    evaluation, executor = static.default_main_program().clone(for_test=True), started()

    losses = [float(executor.run(evaluation, FEED, [loss])[0]) for _ in range(3)]
    executor.run(feed=FEED)

    assert len(set(losses)) == 1
    assert float(executor.run(evaluation, FEED, [loss])[0]) != losses[0]


def test_pruning_keeps_only_what_the_target_needs():
    probabilities, loss = classifier()
    fluid.optimizer.SGD(1.0).minimize(loss)

    pruned = static.default_main_program()._prune(probabilities)

    types = [each.type for each in pruned.global_block().ops]
    assert types == ["mul", "elementwise_add", "relu", "dropout", "mul", "elementwise_add", "softmax"]
    assert "label" not in pruned.global_block().vars


def test_append_op_infers_shapes_and_an_edit_takes_effect():
    block = static.default_main_program().global_block()
    x, out = static.data("x", [None, 3]), block.create_var(name="out")
    operation = block.append_op(type="scale", inputs={"X": x}, outputs={"Out": out}, attrs={"scale": 2.0})
    executor, feed = static.Executor(), {"x": np.ones((1, 3), "float32")}

    before = executor.run(feed=feed, fetch_list=[out])[0]
    operation._set_attr("scale", 5.0)

    assert (out.shape, operation.name()) == ((-1, 3), "pd_op.scale")
    assert (before.sum(), executor.run(feed=feed, fetch_list=[out])[0].sum()) == (6, 15)


def test_an_unknown_operator_or_slot_is_refused():
    block, x = static.default_main_program().global_block(), static.data("x", [3])
    with pytest.raises(ValueError, match="no_such_op"):
        block.append_op(type="no_such_op", inputs={"X": x}, outputs={"Out": x})
    with pytest.raises(NotImplementedError, match="Surprise"):
        block.append_op(type="relu", inputs={"X": x, "Surprise": x}, outputs={"Out": x})


def test_equal_seeds_give_equal_weights_and_masks():
    def first_losses(seed):
        main, startup = static.Program(), static.Program()
        main.random_seed = startup.random_seed = seed
        with static.program_guard(main, startup), static.scope_guard(static.Scope()):
            loss, executor = classifier()[1], started()
            return [float(executor.run(feed=FEED, fetch_list=[loss])[0]) for _ in range(3)]

    assert first_losses(7) == first_losses(7) != first_losses(8)
    assert len(set(first_losses(7))) > 1


def test_a_program_prints_its_variables_and_operations():
    classifier()
    text = str(static.default_main_program())
    assert "param fc_0.w_0 : LOD_TENSOR.shape(4, 8).dtype(float32)" in text
    assert "Out=[fc_0.tmp_0] = mul(X=[image], Y=[fc_0.w_0]" in text


@pytest.mark.release("3.3")
def test_a_variable_says_why_it_has_no_value():
    with pytest.raises(TypeError, match=r"`x` is a variable(?s:.*)cond"):
        bool(static.data("x", [1]))


def test_the_memory_estimate_follows_liveness():
    x = static.data("x", [None, 10])
    paddle.tanh(paddle.tanh(paddle.tanh(x * static.create_parameter([10], "float32"))))
    # Never more than an op's input and its result are alive.
    assert fluid.memory_analysis.get_max_memory_info(static.default_main_program(), 5) == (2 * 5 * 10 * 4, 40)


@pytest.mark.parametrize(
    ("function", "recorded"),
    [(lambda x, y: x.reshape([-1]), "x"), (paddle.matmul, "x y"), (paddle.add, "x y"), (lambda x, y: x.tanh(), "out")],
)
def test_a_gradient_lists_its_operands_as_paddle_3_does(static_mode, function, recorded):
    known = {name: paddle.static.data(name, [2, 2]) for name in "xy"}
    known["x"].stop_gradient = False
    known["out"] = function(*known.values())
    *needed, seed = paddle.static.gradients([known["out"]], [known["x"]])[0].get_defining_op().operands_source()
    assert [each.name for each in needed] == [known[name].name for name in recorded.split()]
    assert seed.name == known["out"].grad_name
