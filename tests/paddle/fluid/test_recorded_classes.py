"""Layers, schedules, optimizers and metrics of `fluid`, against recordings of Paddle 1.8.5."""

import numpy as np
from recording import Cases, as_script, filled, refused, started, wave

from paddle import fluid
from paddle.fluid import dygraph as D, layers as L, metrics, optimizer as O

cases = Cases(__file__, "1.8")


def called(layer, *inputs):
    return filled(layer)(*inputs), [list(each.shape) for each in layer.parameters()]


def rates(schedule):
    return [schedule() for _ in range(6)]


cases.add(
    bilinear=lambda x, y: called(D.BilinearTensorProduct(4, 4, 2, act="tanh"), x, y),
    embedding=lambda label: called(D.Embedding([4, 2], padding_idx=-1), label),
    dropout=lambda x: [D.Dropout(1.0)(x), D.Dropout(0.0)(x)],
    prelu=lambda image: [called(D.PRelu("channel", 2), image), called(D.PRelu("all"), image)],
    gru_unit=lambda x: called(D.GRUUnit(3), x[:, :3], x[:, 3:])[0][0],
    conv3d=lambda volume: called(D.Conv3D(2, 2, 2, act="relu"), volume),
    conv2d_transpose=lambda image: called(D.Conv2DTranspose(2, 1, 2, padding=1), image),
    conv3d_transpose=lambda volume: called(
        D.Conv3DTranspose(2, 1, [1, 2, 2], padding=[0, 1, 1], stride=[1, 2, 1], bias_attr=fluid.ParamAttr()), volume
    ),
    pool2d=lambda image: [D.Pool2D(3, "avg", 2, 1, ceil_mode=True)(image), D.Pool2D(global_pooling=True)(image)],
    layer_norm=lambda line: called(D.LayerNorm([2, 4], shift=False, act="tanh"), line),
    group_norm=lambda image: called(D.GroupNorm(2, 1, act="relu"), image.detach()),
    instance_norm=lambda image: called(D.InstanceNorm(2), image),
    mse_loss=lambda x, y: [D.MSELoss(each)(x, y.detach()) for each in ("mean", "sum", "none")],
    l1_loss=lambda x, y: [D.L1Loss(each)(x, y) for each in ("mean", "sum", "none")],
    bce_loss=lambda p: [D.BCELoss(D.to_variable(wave(4)), each)(p, L.round(p).detach()) for each in ("mean", "none")],
    nll_loss=lambda x, label: [D.NLLLoss(D.to_variable(abs(wave(4))), each, 0)(x, label) for each in ("mean", "none")],
    tree_conv=lambda x: called(
        D.TreeConv(4, 2, 2), L.unsqueeze(x, [0]), D.to_variable(np.array([[[1, 2], [1, 3]]], "int32"))
    )[0].numpy(),
    piecewise=lambda: rates(D.PiecewiseDecay([2, 4], [0.5, 0.2, 0.1], 1)),
    natural_exp=lambda: rates(D.NaturalExpDecay(0.5, 2, 0.5, True)),
    exponential=lambda: rates(D.ExponentialDecay(0.5, 2, 0.5, step=2)),
    inverse_time=lambda: rates(D.InverseTimeDecay(0.5, 2, 0.5, True)),
    polynomial=lambda: [rates(D.PolynomialDecay(0.5, 3, 0.1, 2.0, cycle)) for cycle in (False, True)],
    cosine=lambda: rates(D.CosineDecay(0.5, 2, 4)),
    noam=lambda: rates(D.NoamDecay(16, 3, learning_rate=2.0)),
    warmup=lambda: rates(D.LinearLrWarmup(D.ExponentialDecay(0.5, 2, 0.5), 3, 0.0, 0.4)),
)


@cases()
def spectral_norm(x):
    layer = D.SpectralNorm([3, 4], 1, 2)
    for each in layer.parameters():
        each.set_value(wave(*each.shape))
    return layer(x).numpy()


@cases()
def schedules_by_epoch():
    for schedule in (D.StepDecay(0.5, 2), D.MultiStepDecay(0.5, [1, 3]), D.LambdaDecay(0.5, lambda n: 1 / (n + 1))):
        for _ in range(4):
            yield schedule()
            schedule.epoch()
        yield schedule.state_dict()
        schedule.epoch(1)
        yield schedule()


@cases()
def plateau():
    schedule = D.ReduceLROnPlateau(1.0, decay_rate=0.5, patience=1, cooldown=1)
    for loss in (3, 2, 2, 2, 2, 2, 2, 1):
        schedule.step(D.to_variable(np.array([loss], "float32")))
        yield schedule()


@cases()
def schedule_state():
    schedule, other = D.CosineDecay(0.5, 1, 4), D.CosineDecay(0.5, 1, 4)
    rates(schedule)
    other.set_dict(schedule.state_dict())
    return schedule.state_dict(), other()


OPTIMIZERS = {
    "sgd": lambda **more: O.SGD(0.1, regularization=fluid.regularizer.L1Decay(0.3), **more),
    "momentum": lambda **more: O.Momentum(
        0.1, 0.8, use_nesterov=True, grad_clip=fluid.clip.GradientClipByValue(0.2), **more
    ),
    "adagrad": lambda **more: O.Adagrad(
        0.1, initial_accumulator_value=0.2, grad_clip=fluid.clip.GradientClipByNorm(0.5), **more
    ),
    "adam": lambda **more: O.Adam(0.1, epsilon=0.01, grad_clip=fluid.clip.GradientClipByGlobalNorm(0.5), **more),
    "adamax": lambda **more: O.Adamax(0.1, 0.8, 0.9, 0.01, regularization=fluid.regularizer.L2Decay(0.3), **more),
    "adadelta": lambda **more: O.Adadelta(0.1, 0.01, **more),
    "rmsprop": lambda **more: O.RMSPropOptimizer(0.1, momentum=0.5, centered=True, **more),
    "lamb": lambda **more: O.LambOptimizer(0.1, 0.2, **more),
    "lars": lambda **more: O.LarsMomentum(0.1, 0.8, 0.5, 0.1, **more),
    "decayed_adagrad": lambda **more: O.DecayedAdagrad(0.1, 0.8, **more),
    "ftrl": lambda **more: O.Ftrl(0.1, 0.01, 0.2, **more),
    "dpsgd": lambda **more: O.Dpsgd(0.1, 0.5, 2.0, 0.0, **more),
}


def trained_eagerly(make):
    layer = filled(D.Linear(4, 2))
    optimizer = make(parameter_list=layer.parameters())
    for step in range(3):
        loss = L.reduce_mean(L.square(layer(D.to_variable(wave(3, 4, phase=step)))))
        loss.backward()
        optimizer.minimize(loss)
        layer.clear_gradients()
    return [each.numpy() for each in layer.parameters()], optimizer.current_step_lr()


def trained_in_program(static, make):
    loss = L.reduce_mean(L.square(L.fc(static.data("x", [3, 4]), 2)))
    optimizer = make()
    optimizer.apply_optimize(loss, static.default_startup_program(), optimizer.backward(loss))
    executor = started(static)
    return [executor.run(feed={"x": wave(3, 4, phase=step)}, fetch_list=[loss]) for step in range(4)]


for name, make in OPTIMIZERS.items():
    cases.add(**{name: lambda make=make: trained_eagerly(make)})
    cases.add(as_script, **{name + "_in_program": lambda static, make=make: trained_in_program(static, make)})


@cases()
def metrics_of_classes():
    both, auc = metrics.CompositeMetric(), metrics.Auc("auc", num_thresholds=20)
    both.add_metric(metrics.Precision())
    both.add_metric(metrics.Recall())
    for phase in (0, 1):
        scores, labels = abs(wave(8, 1, phase=phase)), (wave(8, 1, phase=2) > 0).astype("int64")
        both.update(scores, labels)
        auc.update(np.concatenate([1 - scores, scores], 1), labels)
        yield both.eval(), auc.eval()


@cases()
def metrics_of_counts():
    accuracy, chunks, edits = metrics.Accuracy("top"), metrics.ChunkEvaluator(), metrics.EditDistance("edits")
    for step in (1, 2):
        accuracy.update(0.3 * step, 10 * step)
        chunks.update(10, 8 * step, 4 + step)
        edits.update(np.array([[0.0], [step]]), 2)
        yield accuracy.eval(), chunks.eval(), edits.eval(), str(accuracy)
    accuracy.reset()
    yield accuracy.weight, refused(accuracy.eval), refused(accuracy.update, 0.5, -1)
    yield refused(metrics.MetricBase("base").eval), refused(metrics.MetricBase("base").update, 1, 1)


@cases()
def weighted_average():
    average = fluid.average.WeightedAverage()
    average.add(2.0, 1)
    average.add(np.array([5.0]), 2)
    yield average.eval()
    average.reset()
    yield refused(average.eval), refused(average.add, "1", 1)


@cases()
def complex_variables():
    import paddle.complex

    z = D.to_variable((wave(2, 2) + 1j * wave(2, 2, phase=1)).astype("complex64"))
    made = fluid.framework.ComplexVariable(D.to_variable(wave(2, 2, phase=2)), D.to_variable(wave(2, 2)))
    return [
        each.numpy() for each in (paddle.complex.reshape(z, [4]), paddle.complex.kron(z, made), paddle.complex.trace(z))
    ]


@cases()
def tracer(x):
    tracer, out = fluid.framework._dygraph_tracer(), fluid.framework._varbase_creator()
    tracer.trace_op("scale", {"X": x}, {"Out": out}, {"scale": 3.0})
    tracer.eval_mode()
    modes = [tracer._train_mode]
    tracer.train_mode()
    return out, modes, tracer._train_mode, D.base.switch_to_static_graph(D.enabled)(), D.enabled()


@cases(as_script)
def dygraph_is_switched(static):
    D.enable_dygraph()
    inside = D.enabled(), D.to_variable(wave(2)).numpy()
    D.disable_dygraph()
    return inside, D.enabled()


@cases(as_script)
def values_of_parameters(static):
    L.fc(static.data("x", [1, 2]), 2)
    executor, block = started(static), static.default_main_program().global_block()
    fluid.io.save_params(executor, "params")
    executor.run(static.default_startup_program())
    fluid.io.load_params(executor, "params")
    yield [np.array(static.global_scope().find_var(each.name).get_tensor()) for each in block.all_parameters()]
    yield [each.name for each in fluid.io.get_program_parameter(block.program)]
    yield sorted(each.name for each in fluid.io.get_program_persistable_vars(block.program))
    yield [
        [test(block.var(name)) for name in ("x", "fc_0.w_0")]
        for test in (fluid.io.is_parameter, fluid.io.is_persistable, fluid.io.is_belong_to_optimizer)
    ]


@cases(as_script)
def statistics_of_a_program(static):
    L.relu(L.fc(L.fc(static.data("x", [None, 2]), 3), 3))
    program = static.default_main_program()
    return fluid.contrib.memory_usage(program, 100)


@cases()
def default_scopes():
    from paddle.fluid import default_scope_funcs as scopes

    scopes.var("outer")
    scopes.enter_local_scope()
    scopes.var("inner")
    yield [scopes.find_var(name) is not None for name in ("outer", "inner")]
    scopes.leave_local_scope()
    scopes.scoped_function(lambda: scopes.var("inner"))
    yield [scopes.get_cur_scope().find_var(name) is not None for name in ("outer", "inner")]


@cases()
def state_of_an_optimizer():
    layer = D.Linear(1, 1)
    optimizer = O.Adam(D.ExponentialDecay(0.5, 1, 0.5), parameter_list=layer.parameters())
    for _ in range(2):
        loss = L.reduce_mean(layer(D.to_variable(wave(1, 1))))
        loss.backward()
        optimizer.minimize(loss)
    state = optimizer.state_dict()
    optimizer.set_dict(state)
    return len(state), optimizer.current_step_lr()


@cases()
def gradient_of_a_function(x):
    return D.grad(L.square(x), x)[0].numpy()


@cases()
def helpers_of_layers(x, v):
    from paddle.fluid import dygraph_utils

    return dygraph_utils._append_activation_in_dygraph(dygraph_utils._append_bias_in_dygraph(x, v, 1), "tanh")


@cases()
def tracing_is_switched_off(x):
    with D.base._switch_tracer_mode_guard_(False):
        yield L.relu(x).stop_gradient
    yield L.relu(x).stop_gradient


@cases()
def decorators():
    from paddle.fluid import annotations, wrapped_decorator

    @wrapped_decorator.wrap_decorator
    def doubling(function):
        return lambda x: 2 * function(x)

    @L.layer_function_generator.autodoc("More. ")
    @L.layer_function_generator.templatedoc("relu")
    def relu(x):
        """Less."""
        return x + 1

    return doubling(relu)(1), annotations.deprecated("1.0", "other")(relu)(2), relu.__doc__.startswith("More. ")


@cases()
def bare_cell():
    return refused(L.RNNCell().call, None, None), refused(getattr, L.RNNCell(), "state_shape")


@cases(as_script)
def idle_optimizations(static):
    out = L.fc(static.data("x", [1, 2]), 2)
    program, executor = static.default_main_program(), started(static)
    fluid.memory_optimize(program)
    fluid.release_memory(program)
    copy = fluid.io._clone_var_in_block_(static.Program().global_block(), out)
    return executor.run(feed={"x": wave(1, 2)}, fetch_list=[out]), copy.shape, copy.persistable


@cases(as_script)
def averaged_parameters(static):
    loss = L.reduce_mean(L.square(L.fc(static.data("x", [3, 4]), 1)))
    O.SGD(0.1).minimize(loss)
    average = O.ModelAverage(0.5, 2, 4)
    executor = started(static)
    for step in range(3):
        executor.run(feed={"x": wave(3, 4, phase=step)})
    with average.apply(executor):
        return np.array(static.global_scope().find_var("fc_0.w_0").get_tensor())


test_as_recorded = cases.test()
