"""Devices, nests, samplers, loss scaling and profiling, against recordings of Paddle 2.6.2 and 3.3.1 for CPUs."""

from pathlib import Path

import numpy as np
from PIL import Image
from recording import Cases, filled, refused, wave

import paddle
from paddle import io, nn, utils

cases = Cases(__file__, "2.6 3.3")
NEST = {"b": [1, (2, 3)], "a": 4}


def numbers(count):
    return io.TensorDataset([paddle.arange(count)])


cases.add(
    builds=lambda: [
        paddle.is_compiled_with_rocm(),
        paddle.is_compiled_with_xpu(),
        paddle.is_compiled_with_custom_device("npu"),
        paddle.device.get_all_custom_device_type(),
    ],
    nests=lambda: [
        utils.flatten(NEST),
        utils.pack_sequence_as(NEST, [5, 6, 7, 8]),
        utils.map_structure(max, NEST, NEST),
        utils.to_sequence(1),
        utils.is_sequence("text"),
    ],
    alike_nests=lambda: [
        refused(utils.assert_same_structure, NEST, each)
        for each in (NEST, {"b": [1, 2, 3], "a": 4}, {"b": [1, [2, 3]], "a": 4})
    ],
    lists=lambda: [
        utils.convert_to_list(2, 3, "size"),
        refused(utils.convert_to_list, [1, 2], 3, "size"),
        utils.convert_shape_to_list([1, paddle.to_tensor(2)]),
    ],
    samplers=lambda: [
        (sorted(each), len(each))
        for each in (io.SequenceSampler(numbers(3)), io.RandomSampler(numbers(4)), io.SubsetRandomSampler([4, 2]))
    ],
    weighted_sampler=lambda: (lambda each: [list(each), len(each)])(io.WeightedRandomSampler(np.array([0, 0, 1.0]), 2)),
    subset=lambda: (lambda each: [list(each[1]), len(each)])(io.Subset(numbers(5), [4, 2])),
    joined=lambda: [
        (list(each[2]), len(each))
        for each in (io.ConcatDataset([numbers(2), numbers(3)]), io.ComposeDataset([numbers(3), numbers(3)]))
    ],
    bare_data=lambda: [
        refused(len, io.Dataset()),
        refused(io.Dataset().__getitem__, 0),
        refused(iter, io.IterableDataset()),
        refused(len, io.IterableDataset()),
        refused(io.IterableDataset().__getitem__, 0),
        refused(iter, io.Sampler()),
    ],
    scheduler=lambda: [
        paddle.profiler.make_scheduler(closed=1, ready=1, record=2, repeat=1, skip_first=1)(step).name
        for step in range(7)
    ],
    numerics=lambda: paddle.amp.debugging.check_numerics(
        paddle.to_tensor([0.0, 2.0, -1.0]), "op", "x", paddle.amp.debugging.DebugMode.CHECK_NAN_INF
    ),
    is_url=lambda: [utils.download.is_url(each) for each in ("https://localhost/a", "a/b")],
    regularizers=lambda: [str(paddle.regularizer.L1Decay(0.5)), str(paddle.regularizer.L2Decay(0.5))],
    viterbi=lambda line: paddle.text.ViterbiDecoder(paddle.to_tensor(wave(4, 4)), False)(
        line.detach(), paddle.to_tensor([2, 1])
    ),
)


@cases()
def shuffling_by_epoch():
    sampler = io.DistributedBatchSampler(numbers(7), 2, 2, 1, shuffle=True)
    sampler.set_epoch(3)
    return list(sampler), len(sampler)


@cases()
def generator_states():
    state = paddle.get_rng_state()
    first = paddle.rand([3])
    paddle.set_rng_state(state)
    return (
        paddle.equal_all(first, paddle.rand([3])),
        paddle.seed(7).initial_seed(),
        paddle.get_rng_state()[0].current_seed(),
    )


@cases()
def idle_scaler(x):
    scaler = paddle.amp.GradScaler(enable=False)
    return scaler.is_enable(), scaler.scale(x), scaler.state_dict()


@cases()
def schedule_of_an_optimizer():
    layer = filled(nn.Linear(1, 1))
    optimizer = paddle.optimizer.Adam(0.5, parameters=layer.parameters())
    optimizer.set_lr_scheduler(paddle.optimizer.lr.StepDecay(0.25, 1))
    layer(paddle.ones([1, 1])).sum().backward()
    optimizer.step()
    return optimizer.get_lr(), layer.weight.numpy(), len(optimizer.get_opti_var_name_list())


@cases()
def own_optimizer():
    class Halving(paddle.optimizer.Optimizer):
        """Each step is half as long as the last."""

        def _create_accumulators(self, block, parameters):
            for each in parameters:
                if each.name not in self._accumulators["share"]:
                    self._add_accumulator("share", each, fill_value=1.0, shape=[1])

        def _append_optimize_op(self, block, param_and_grad):
            param, grad = param_and_grad
            assert not self._is_dtype_fp16_or_bf16(param.dtype)
            share = self._get_accumulator("share", param)
            param.subtract_(self._create_param_lr(param_and_grad) * share * grad)
            share.scale_(0.5)

    layer = filled(nn.Linear(2, 1, paddle.ParamAttr(learning_rate=2.0)))
    optimizer = Halving(0.1, layer.parameters())
    for _ in range(2):
        layer(paddle.ones([1, 2])).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    return layer.weight.numpy(), layer.bias.numpy()


@cases()
def single_batches():
    network = filled(nn.Linear(4, 3))
    model = paddle.Model(network)
    model.prepare(paddle.optimizer.SGD(0.1, network.parameters()), nn.CrossEntropyLoss(), paddle.metric.Accuracy())
    batch = [wave(3, 4)], [np.array([[1], [0], [2]])]
    return model.train_batch(*batch), model.eval_batch(*batch), model.predict_batch(batch[0]), len(model.parameters())


@cases()
def members_of_a_static_function(x):
    def double(x):
        return x * 2

    function = paddle.jit.to_static(double, full_graph=True)
    yield (
        function(x).numpy(),
        function(x[:1]).numpy(),
        function.get_traced_count(),
        len(function.program_cache.concrete_programs()),
    )
    yield [list(each.shape) for each in (*function.inputs, *function.outputs)], function.rollback() is double
    paddle.jit.enable_to_static(False)
    try:
        yield function(x[:2]).numpy(), function.get_traced_count()
    finally:
        paddle.jit.enable_to_static(True)


@cases()
def layers_on_regions(image):
    from paddle.vision import ops

    boxes, counts = paddle.to_tensor([[0.0, 0.0, 3.0, 2.0]]), paddle.to_tensor([1], "int32")
    yield [each(image, boxes, counts).numpy() for each in (ops.RoIAlign(2), ops.RoIPool(2), ops.PSRoIPool(1))]
    yield filled(ops.ConvNormActivation(2, 1, stride=2))(image).numpy(), repr(ops.RoIPool(2))


@cases()
def contexts_of_a_py_layer(x):
    class Splitting(paddle.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            doubled, sign = x * 2, x.sign()
            ctx.mark_non_differentiable(sign)
            ctx.mark_not_inplace(x)
            ctx.set_materialize_grads(False)
            return doubled, sign, x * 3

        @staticmethod
        def backward(ctx, doubled, sign, tripled):
            return doubled * (5 if tripled is None else 7)

    doubled, sign, _ = Splitting.apply(x)
    paddle.autograd.backward([doubled.sum()])
    return x.grad.numpy(), sign.stop_gradient, refused(paddle.autograd.PyLayer.apply, x)


@cases()
def schedules():
    lr = paddle.optimizer.lr
    first, second = lr.CosineAnnealingDecay(0.5, 4), lr.CosineAnnealingDecay(0.5, 4)
    first.step(3)
    second.set_dict(first.state_dict())
    return first(), second(), refused(lr.LRScheduler), sorted(lr.ReduceOnPlateau(0.5).state_dict())


@cases()
def bare_classes():
    yield refused(paddle.regularizer.WeightDecayRegularizer(), None, None, None)
    yield paddle.metric.Precision("own").name(), paddle.metric.Auc().name()
    yield refused(paddle.vision.transforms.BaseTransform(), np.zeros((1, 1, 3)))


@cases()
def images_as_tensors():
    transforms = paddle.vision.transforms
    pixels = (abs(wave(2, 2, 3)) * 255).astype("uint8")
    return transforms.ToTensor()(pixels), transforms.RandomHorizontalFlip(1.0)(paddle.to_tensor(wave(3, 1, 2)))


@cases(releases="2.6")
def programs_of_functions(x):
    layer = paddle.jit.to_static(filled(nn.Linear(4, 1)), full_graph=True)
    layer(x)
    function = layer.forward
    yield len(function.main_program.all_parameters()), "def forward" in function.code
    yield list(function.get_concrete_program(x[:1])[0].outputs[0].shape)
    paddle.jit.save(layer, "layer", [paddle.static.InputSpec([None, 4], name="x")])
    loaded = paddle.jit.load("layer")
    yield [(each.name, each.shape) for each in loaded._input_spec()], [each.shape for each in loaded._output_spec()]
    yield loaded.program().global_block().has_var("x")


cases.add(
    releases="3.3",
    modes=lambda: [
        paddle.framework.in_pir_mode(),
        paddle.framework.in_dynamic_or_pir_mode(),
        paddle.base.framework.use_pir_api(),
    ],
    fans=lambda: nn.init._calculate_fan_in_and_fan_out(paddle.zeros([2, 3, 4])),
    squared_norm=lambda x: nn.clip._squared_l2_norm(x),
    private_argsort=lambda x: paddle._C_ops.argsort(x, 0, True, False),
    private_convolution=lambda image: nn.functional.conv._conv_nd(
        image, image[:, :, :3, :3].detach(), None, [1, 1], [0, 0], "EXPLICIT", [1, 1]
    ),
    pairs_of_rates=lambda: [paddle.vision.transforms.transforms._check_input(0.4, "brightness")],
    kinds_of_images=lambda x: [
        paddle.vision.transforms.functional._is_pil_image(x),
        paddle.vision.transforms.functional._is_tensor_image(x),
    ],
    lists_of_casts=lambda: [
        "matmul_v2" in paddle.amp.white_list()["float16"]["O1"],
        "exp" in paddle.amp.black_list()["float16"]["O1"],
    ],
)


@cases()
def global_initializers():
    nn.initializer.set_global_initializer(nn.initializer.Constant(2.0), nn.initializer.Constant(3.0))
    try:
        return [each.numpy() for each in nn.Linear(1, 1).parameters()]
    finally:
        nn.initializer.set_global_initializer(None)


@cases()
def lazy_parameters():
    with paddle.LazyGuard():
        layer = nn.Linear(1, 2, nn.initializer.Constant(2.0))
    before = layer.weight._is_initialized()
    layer.weight.initialize()
    return before, layer.weight.numpy()


@cases()
def checked_layer(x):
    class Doubling(nn.Layer):
        @paddle.amp.debugging.check_layer_numerics
        def forward(self, x):
            return x * 2

    return Doubling()(x).numpy()


@cases(releases="2.6")
def recomputed_in_segments(x):
    from paddle.distributed.fleet.recompute import recompute_sequential

    return recompute_sequential({"segments": 2}, filled(nn.Sequential(nn.Linear(4, 2), nn.Tanh(), nn.Linear(2, 1))), x)


@cases()
def summary_of_a_model():
    return paddle.Model(nn.Linear(4, 3)).summary((1, 4))


@cases()
def bottleneck(image):
    return filled(paddle.vision.models.resnet.BottleneckBlock(4, 1, base_width=128))(
        image.reshape([2, 4, 2, 2])
    ).numpy()


@cases()
def folder_of_images():
    Path("images").mkdir()
    for shade in (1, 2):
        Image.new("RGB", (1, 1), (shade, 0, 9)).save(f"images/{shade}.png")
    Path("images/notes.txt").write_text("no image")
    paddle.vision.set_image_backend("pil")
    folder = paddle.vision.datasets.ImageFolder("images")
    return len(folder), [np.array(each) for each in folder[1]]


test_as_recorded = cases.test()
