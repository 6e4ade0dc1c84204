import numpy as np
import pytest

import paddle
import paddle.fluid as fluid
from paddle import static
from paddle.fluid import layers

# As Paddle 2.6.2 printed it.
PRINTED = """\
Variable: {name}
  - message: hello
  - lod: {{{{0, 1, 3}}}}
  - place: Place(cpu)
  - shape: [3, 2]
  - layout: NCHW
  - dtype: float32
  - data: [{data} {data} {data}]
"""


@pytest.mark.parametrize("phase", ["both", "forward", "backward"])
def test_print_shows_the_value_and_then_its_gradient(graph, capsys, phase):
    x = graph.input(np.full((3, 2), 1 / 3, "float32"), [1, 2])
    printed = static.Print(x, message="hello", summarize=3, print_phase=phase)

    grad = graph(*static.gradients([printed * 2], [x]))

    forward, backward = PRINTED.format(name=x.name, data="0.333333"), PRINTED.format(name=f"{x.name}@GRAD", data="2")
    assert capsys.readouterr().out == forward * (phase != "backward") + backward * (phase != "forward")
    assert grad.tolist() == [[2, 2]] * 3
    assert [op.type for op in static.default_main_program().global_block().ops].count("print") == 2


def test_print_runs_unfetched_for_first_n_runs_and_hides_what_is_switched_off(graph, capsys):
    x = graph.input([True, False])
    off = dict.fromkeys((f"print_tensor_{key}" for key in ("name", "type", "shape", "layout", "lod")), False)
    static.Print(x, first_n=2, summarize=-1, **off)

    for fetches in ([], [x], []):
        graph.handles(*fetches)

    assert capsys.readouterr().out == "  - place: Place(cpu)\n  - data: [1 0]\n" * 2


def test_print_in_a_loop_shows_each_value_and_gradient(graph, capsys):
    x = graph.input([1.0])
    (out,) = static.nn.while_loop(lambda y: y < 5, lambda y: layers.Print(y) * 3, [x])

    graph(*static.gradients([out], [x]))

    data = [line.partition(": ")[2] for line in capsys.readouterr().out.splitlines() if "data" in line]
    assert data == ["[1]", "[3]", "[3]", "[9]"]


def test_print_refuses_what_is_no_variable():
    with pytest.raises(TypeError, match="must be a variable, but got ndarray"):
        static.Print(np.ones(2))


def test_a_failed_assertion_shows_its_data(graph):
    x = graph.input([4, 5, 6])
    layers.Assert(x.sum() > 0, [x])
    graph(x)
    layers.Assert(x.sum() < 0, [x], summarize=2)

    with pytest.raises(ValueError, match=r"(?s)condition is false.*data: \[4 5\]"):
        graph(x)


def test_py_func_computes_values_and_gradients(graph):
    x, label = graph.input(np.random.randn(2, 3)), graph.input([1, 2])
    out = static.default_main_program().current_block().create_var("out", shape=[-1, 3], dtype="float64")

    def backward(y, grad):
        return np.array(grad) * (1 - np.array(y) ** 2), None

    static.py_func(lambda x, _: np.tanh(x), [x, label], out, backward, skip_vars_in_backward_input=[x, label])

    np.testing.assert_allclose(graph(out), np.tanh(graph(x)))
    graph.check_gradients(out)


def test_a_saved_py_func_says_that_its_function_is_gone(graph, tmp_path):
    x = graph.input([1.0])
    out = layers.py_func(np.exp, x, layers.create_tensor("float64"))
    fluid.io.save_inference_model(str(tmp_path), [x.name], [out], graph.executor)
    program, _, targets = fluid.io.load_inference_model(str(tmp_path), graph.executor)

    with pytest.raises(RuntimeError, match="does not hold its function"):
        paddle.static.Executor().run(program, graph.feed, targets)


def test_static_pylayer_uses_the_gradient_it_is_given(graph):
    x, factor = graph.input([1.5, -2.5]), graph.input([10.0, 20.0])
    out = static.nn.control_flow.static_pylayer(paddle.floor, [x], lambda grad: grad * factor)

    value, grad = graph(out, *static.gradients([out * out], [x]))

    assert (value.tolist(), grad.tolist()) == ([1, -3], [20, -120])
