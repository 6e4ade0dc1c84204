"""One small problem and many optimizers. `recorded.json` has what Paddle 1.8.5 (FLUID) and 3.3.1 make of them."""

import numpy as np

import paddle

START = np.array([[0.5, -1.0], [0.25, 2.0]], "float32")
INPUTS = np.random.RandomState(7).randn(8, 3, 2).astype("float32")


def _with(kind, *args, **settings):
    return lambda params: getattr(paddle.optimizer, kind)(*args, parameters=params, **settings)


def _clipped(kind, limit):
    return lambda params: paddle.optimizer.SGD(0.1, params, 0.1, getattr(paddle.nn, kind)(limit))


MODERN = {
    "sgd": _with("SGD", 0.1),
    "sgd_l1": lambda params: paddle.optimizer.SGD(0.1, params, paddle.regularizer.L1Decay(0.3)),
    "clip_value": _clipped("ClipGradByValue", 0.3),
    "clip_norm": _clipped("ClipGradByNorm", 0.7),
    "clip_global_norm": _clipped("ClipGradByGlobalNorm", 0.7),
    "momentum": _with("Momentum", 0.1, 0.8, weight_decay=0.1),
    "nesterov": _with("Momentum", 0.1, 0.8, use_nesterov=True),
    "adam": _with("Adam", 0.1, epsilon=0.1, weight_decay=0.1),
    "amsgrad": _with("Adam", 0.3, beta2=0.5, amsgrad=True),
    "adamw": _with("AdamW", 0.1, weight_decay=0.3),
    "adamw_exempt": _with("AdamW", 0.1, weight_decay=0.3, apply_decay_param_fun=lambda name: False),
    "adamax": _with("Adamax", 0.1),
    "adagrad": _with("Adagrad", 0.1, initial_accumulator_value=0.2),
    "adadelta": _with("Adadelta", 0.5, epsilon=0.01),
    "rmsprop": _with("RMSProp", 0.02, momentum=0.5, centered=True),
    "lamb": _with("Lamb", 0.1),
    "lamb_undecayed": _with("Lamb", 0.1, 0.0),
    "asgd": _with("ASGD", 0.1, 3),
    "nadam": _with("NAdam", 0.1),
    "radam": _with("RAdam", 0.1, beta2=0.9),
    "rprop": _with("Rprop", 0.3),
    "lookahead": lambda params: paddle.incubate.LookAhead(paddle.optimizer.SGD(0.1, params), 0.4, 3),
}

FLUID = {
    "fluid_sgd": lambda o: o.SGD(0.1, regularization=paddle.fluid.regularizer.L2Decay(0.1)),
    "fluid_momentum": lambda o: o.Momentum(0.1, 0.8, grad_clip=paddle.fluid.clip.GradientClipByGlobalNorm(0.7)),
    "fluid_adam": lambda o: o.Adam(0.1, epsilon=0.1),
    "fluid_adamax": lambda o: o.Adamax(0.1),
    "fluid_adagrad": lambda o: o.Adagrad(0.1),
    "fluid_adadelta": lambda o: o.Adadelta(0.5, 0.01),
    "fluid_decayed_adagrad": lambda o: o.DecayedAdagrad(0.02),
    "fluid_rmsprop": lambda o: o.RMSPropOptimizer(0.02),
    "fluid_ftrl": lambda o: o.Ftrl(0.5, 0.1, 0.1),
    "fluid_lamb": lambda o: o.LambOptimizer(0.1),
    "fluid_lars": lambda o: o.LarsMomentum(0.5, 0.8, 0.1, 0.05),
    "fluid_lookahead": lambda o: o.LookaheadOptimizer(o.SGD(0.1), 0.4, 3),
}

SCHEDULES = {
    "noam": lambda lr: lr.NoamDecay(4, 3),
    "piecewise": lambda lr: lr.PiecewiseDecay([2, 5], [1.0, 0.5, 0.1]),
    "natural": lambda lr: lr.NaturalExpDecay(1.0, 0.3),
    "inverse": lambda lr: lr.InverseTimeDecay(1.0, 0.3),
    "exponential": lambda lr: lr.ExponentialDecay(1.0, 0.7),
    "polynomial": lambda lr: lr.PolynomialDecay(1.0, 4, 0.1, 2.0),
    "polynomial_cycle": lambda lr: lr.PolynomialDecay(1.0, 4, 0.1, cycle=True),
    "warmup": lambda lr: lr.LinearWarmup(lr.StepDecay(1.0, 2), 3, 0.1, 0.9),
    "multistep": lambda lr: lr.MultiStepDecay(1.0, [2, 5]),
    "lambda": lambda lr: lr.LambdaDecay(1.0, lambda step: 1 / (step + 2)),
    "multiplicative": lambda lr: lr.MultiplicativeDecay(1.0, lambda step: 1 / (step + 2)),
    "cosine": lambda lr: lr.CosineAnnealingDecay(1.0, 4, 0.1),
    "restarts": lambda lr: lr.CosineAnnealingWarmRestarts(1.0, 2, 2, 0.1),
    "linear": lambda lr: lr.LinearLR(1.0, 6, 0.2, 0.9),
    "one_cycle": lambda lr: lr.OneCycleLR(1.0, 12),
    "three_phase": lambda lr: lr.OneCycleLR(1.0, 12, anneal_strategy="linear", three_phase=True),
    "cyclic": lambda lr: lr.CyclicLR(0.1, 1.0, 2, 3, "triangular2"),
    "cyclic_exp": lambda lr: lr.CyclicLR(0.1, 1.0, 2, mode="exp_range", exp_gamma=0.9),
}


def rates(name):
    schedule, found = SCHEDULES[name](paddle.optimizer.lr), []
    for _ in range(12):
        found.append(schedule())
        schedule.step()
    return found


def new_weight():
    return paddle.create_parameter([2, 2], "float32", default_initializer=paddle.nn.initializer.Assign(START))


def loss_of(x, weight):
    return ((paddle.matmul(x, weight) - 1) ** 2).mean()


def steps(weight, optimizer, inputs=INPUTS):
    for x in inputs:
        loss_of(paddle.to_tensor(x), weight).backward()
        optimizer.step()
        optimizer.clear_grad()
    return weight.numpy()


def train_eagerly(name):
    weight = new_weight()
    return steps(weight, MODERN[name]([weight]))


def train_fluid(name):
    from paddle import fluid

    main, startup = fluid.Program(), fluid.Program()
    with fluid.program_guard(main, startup):
        x = fluid.data("x", [None, 2])
        start = fluid.initializer.NumpyArrayInitializer(START)
        weight = fluid.layers.create_parameter([2, 2], "float32", default_initializer=start)
        error = fluid.layers.matmul(x, weight) - 1
        FLUID[name](fluid.optimizer).minimize(fluid.layers.mean(error * error))
    executor = fluid.Executor(fluid.CPUPlace())
    executor.run(startup)
    return [executor.run(main, {"x": x}, [weight])[0] for x in INPUTS][-1]
