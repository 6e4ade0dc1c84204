"""What libraries use to build and inspect programs, against recordings of Paddle 1.8.5 and 2.6.2."""

import contextlib
import io

import numpy as np
from recording import Cases, as_script, in_program, refused, started, wave

import paddle

cases = Cases(__file__, "1.8 2.6")


def is_old():
    return not hasattr(paddle, "Tensor")


def base():
    return paddle.fluid if is_old() else paddle.base


@cases(in_program)
def layer_from_a_helper(x, y):
    attr = base().ParamAttr(name="own")
    helper = base().layer_helper.LayerHelper("own_layer", input=[x, y], param_attr=attr, bias_attr=None, act="tanh")
    assert (len(helper.multiple_input()), refused(helper.input)) == (2, True)
    weight = helper.create_parameter(helper.param_attr, [4], helper.input_dtype())
    product = helper.create_variable_for_type_inference(helper.input_dtype())
    helper.append_op(
        type="elementwise_mul",
        inputs={"X": x, "Y": helper.get_parameter("own")},
        outputs={"Out": product},
        attrs={"axis": -1},
    )
    return helper.append_activation(helper.append_bias_op(product)), weight


@cases(as_script)
def variables_from_a_helper(static):
    helper = base().layer_helper.LayerHelper("own_layer", input=[static.data(name, [1]) for name in "ab"])
    yield [each.name for each, _ in helper.iter_inputs_and_params()], len(helper.multiple_param_attr(3))
    total = helper.create_global_variable(True, name="total", shape=[2], dtype="float32")
    initializers = base().initializer if is_old() else paddle.nn.initializer
    helper.set_variable_initializer(total, initializers.Constant(3.0))
    again, is_new = helper.create_or_get_global_variable("total", shape=[2], dtype="float32")
    yield again is total, is_new, helper.create_variable(name="local", shape=[1], dtype="int64").persistable
    yield (
        helper.main_program is static.default_main_program(),
        helper.startup_program is static.default_startup_program(),
    )
    started(static)
    yield np.array(static.global_scope().find_var("total").get_tensor())


@cases(as_script)
def program_edited_through_descs(static):
    x = static.data("x", [2])
    program = static.default_main_program()
    block = program.global_block()
    desc = block.desc
    for name in (b"middle", b"out", b"stray"):
        made = desc.var(name)
        made.set_shape([2])
        made.set_dtype(x.dtype)
    desc._remove_var(b"stray")
    last = desc.append_op()
    last.set_type("scale")
    last.set_input("X", ["middle"])
    last.set_output("Out", ["out"])
    last._set_attr("scale", 3.0)
    last._set_attr("bias", 1.0)
    last._set_attr("bias_after_scale", True)
    last._set_attr("stray", 1)
    last.remove_attr("stray")
    first = desc._prepend_op()
    first.copy_from(last)
    first.set_input("X", ["x"])
    first.set_output("Out", ["middle"])
    first.infer_shape(desc)
    desc._insert_op(1).set_type("relu")
    desc._remove_op(1, 2)
    program.desc.flush()
    block._sync_with_cpp()
    yield (
        desc.op_size(),
        desc.op(1).input("X"),
        desc.op(1).has_attr("stray"),
        sorted(each.name() for each in desc.all_vars()),
    )
    yield (
        desc.has_var(b"out"),
        desc.has_var_recursive(b"stray"),
        desc.find_var(b"out").shape(),
        desc.find_var_recursive(b"none"),
    )
    yield program.desc.block(0).op_size()
    yield started(static).run(feed={"x": wave(2)}, fetch_list=["out"])


@cases(as_script, "2.6")
def descs_of_a_saved_program(static):
    x = static.data("x", [2])
    out = paddle.scale(x, 2.0)
    program = static.normalize_program(static.default_main_program(), [x], [out])
    op = program.global_block().ops[1].desc
    yield program.desc.get_feed_target_names(), len(program.desc.get_fetch_target_names())
    yield op.inputs()["X"], list(op.outputs()), x.desc.element_size()
    graph = base().framework.IrGraph(base().core.Graph(program.desc), for_test=True)
    yield graph.is_test(), sorted(each.op().type() for each in graph.all_op_nodes() if each.name() in ("feed", "fetch"))
    yield (
        sorted(each.var().name() for each in graph.all_persistable_nodes()),
        "x" in {each.name() for each in graph.all_var_nodes()},
    )
    yield graph.clone().is_test(), len(graph.all_sub_graphs()), graph.topology_sort()[0].name()


@cases(as_script)
def passes_of_a_strategy(static):
    builder = static.BuildStrategy()._finalize_strategy_and_create_passes()
    count = len(builder.all_passes())
    added = builder.append_pass("graph_viz_pass")
    added.set("graph_viz_path", "graph.dot")
    builder.insert_pass(0, "graph_viz_pass")
    builder.remove_pass(0)
    return len(builder.all_passes()) - count, added.type(), added.has("graph_viz_path"), added.has("other")


@cases(as_script)
def checks_of_arguments(static):
    checks, x = base().data_feeder, static.data("x", [1], "int32")
    yield [checks.convert_dtype(each) for each in (x.dtype, np.float32, "int64")]
    yield [refused(checks.check_type, each, "x", (int, str), "op") for each in (1, 1.5)]
    yield [refused(checks.check_dtype, x.dtype, "x", [each], "op") for each in ("int32", "float32")]
    yield [refused(checks.check_variable_and_dtype, each, "x", ["int32"], "op") for each in (x, 1)]


@cases(as_script)
def small_facts(static):
    core, framework = base().core, base().framework
    double = framework.convert_np_dtype_to_dtype_(np.float64)
    yield core.grad_var_suffix(), core.empty_var_name(), framework.grad_var_name("x"), core.size_of_dtype(double)
    yield framework.dtype_is_floating(double), len(framework.cpu_places(2))
    yield [refused(framework.require_version, *each) for each in (["1.0"], ["9.0"], ["0.1", "1.0"], [1])]
    drawn = base().create_random_int_lodtensor([[2, 1]], [2], base().CPUPlace(), 4, 4)
    yield np.array(drawn), drawn.recursive_sequence_lengths()


@cases(as_script, "1.8")
def feeds_for_several_places(static):
    feeder = static.DataFeeder([static.data("x", [None, 1], "int64")], static.CPUPlace())
    batches = [[([step],), ([step + 10],)] for step in range(5)]
    yield [np.array(each["x"]) for each in feeder.feed_parallel(batches[:2], 2)]
    yield [np.array(each["x"]) for each in feeder.decorate_reader(lambda: batches[:2], False)()]


@cases(releases="1.8")
def text_and_numbers():
    from paddle import compat

    yield compat.to_text([b"a", "b"]), compat.to_bytes("é"), compat.floor_division(-7, 2)
    yield [compat.round(each) for each in (0.5, -2.5, 1.4)], compat.get_exception_message(ValueError("why"))


@cases(releases="1.8")
def lines_for_a_data_set():
    from paddle.fluid.incubate.data_generator import MultiSlotDataGenerator

    class Doubling(MultiSlotDataGenerator):
        def generate_sample(self, line):
            return lambda: ([("words", [step, 2 * step]), ("weight", [0.5])] for step in range(3))

    generator = Doubling()
    generator.set_batch(2)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        generator.run_from_memory()
    return printed.getvalue()


@cases(as_script)
def framework_internals(static):
    framework, core, x = base().framework, base().core, static.data("x", [1])
    yield framework._get_var("x") is x, x.name
    yield (
        framework.OpProtoHolder.instance().get_op_proto("relu").type,
        refused(framework.OpProtoHolder.instance().get_op_proto, "none"),
    )
    yield isinstance(x.dtype, core.VarDesc.VarType), core.VarDesc.VarType(5) == x.dtype
    yield refused(framework.dygraph_only(abs), 1), refused(framework.dygraph_not_support(abs), 1)


@cases(as_script)
def fetching_by_hand(static):
    (getattr(static, "layers", None) or static.nn).fc(static.data("x", [1, 2]), 1)
    executor, held = started(static), static.global_scope().find_var("fc_0.w_0").get_tensor()
    yield base().executor._fetch_var("fc_0.w_0"), base().executor.as_numpy([held])
    executor.close()


@cases(in_program, "2.6")
def layers_of_the_static_api(volume):
    layers = paddle.static.nn
    return layers.conv3d(volume, 1, 2, act="tanh"), layers.conv3d_transpose(volume, 1, filter_size=[1, 1, 2])


@cases(as_script, "2.6")
def feed_and_fetch_operations(static):
    out = paddle.scale(static.data("x", [1]), 2.0)
    program = static.default_main_program()
    static.io.prepend_feed_ops(program, ["x"])
    static.io.append_fetch_ops(program, [out.name])
    return [op.type for op in program.global_block().ops], len({static.InputSpec([1]), static.InputSpec([1])})


test_as_recorded = cases.test()
