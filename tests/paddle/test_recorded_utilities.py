"""Devices, nests, samplers, loss scaling and profiling, against recordings of Paddle 2.6.2 and 3.3.1 for CPUs."""

import numpy as np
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


test_as_recorded = cases.test()
