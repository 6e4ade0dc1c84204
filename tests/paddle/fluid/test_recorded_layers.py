"""Functions of `fluid.layers` and `fluid.nets`, against recordings of Paddle 1.8.5."""

import numpy as np
from recording import Cases, as_script, eagerly, in_program, started, wave

from paddle import fluid
from paddle.fluid import layers as L, nets
from paddle.fluid.layers import distributions

cases = Cases(__file__, "1.8")


def constant(values, dtype="float32"):
    return L.assign(np.array(values, "int32" if dtype == "int64" else dtype)).astype(dtype)


def moments(x):
    """The mean and the deviation of many draws, in steps that are too coarse for chance to matter."""
    mean = L.reduce_mean(x)
    deviation = L.sqrt(L.reduce_mean(L.square(x - mean)))
    return [L.shape(x), L.round(mean * 2), L.round(deviation * 2)]


cases.add(
    in_program,
    t=lambda x: L.t(x),
    transpose=lambda line: L.transpose(line, [2, 0, 1]),
    flatten=lambda volume: [L.flatten(volume, 3), L.flatten(volume, 0)],
    squeeze=lambda image: [L.squeeze(image, []), L.unsqueeze(image, [0, 3])],
    split=lambda x: [L.split(x, [1, -1]), L.split(x, 3, 0)],
    stack=lambda x, y: [L.stack([x, y], -1), L.unstack(x, 1)],
    expand=lambda x: [L.expand(x, [1, 2]), L.expand_as(x, L.zeros([6, 4], "float32"))],
    slices=lambda x: [L.slice(x, [1], [-3], [9]), L.strided_slice(x, [0, 1], [2, 0], [0, 4], [-1, 2])],
    crop=lambda x: [L.crop(x, [2, 2], [1, 1]), L.crop_tensor(x, [2, 3], [0, 1])],
    pad=lambda x: L.pad(x, [1, 0, 0, 2], 0.5),
    pad2d=lambda image: [L.pad2d(image, [1, 0, 0, 2], "reflect"), L.pad2d(image, [0, 1, 0, 0], "edge", 0, "NHWC")],
    gather=lambda x: [L.gather(x, constant([2, 0], "int64")), L.gather_nd(x, constant([[2, 1], [0, 3]], "int64"))],
    scatter=lambda y: L.scatter(constant(wave(3, 4)), constant([2, 0], "int64"), y[:2]),
    scatter_nd=lambda v, column: L.scatter_nd(column, v[:3], [5]),
    scatter_nd_add=lambda x, v: L.scatter_nd_add(x, constant([[0, 1], [2, 2], [0, 1], [1, 0]], "int64"), v),
    index_select=lambda x, label: L.index_select(x, label, 1),
    index_sample=lambda x, ints: L.index_sample(x, ints),
    multiplex=lambda x, y: L.multiplex([x, y], constant([[1], [0], [1]], "int32")),
    where=lambda x, y: [L.where(x > y), L.nonzero(L.relu(x)), L.nonzero(L.relu(y), True)],
    flip=lambda x: [L.flip(x, [1]), L.roll(x, 1), L.roll(x, [1, 2], [0, 1]), L.reverse(x, 0)],
    diag_embed=lambda v: [L.diag_embed(v, 1, 0, 1), L.diag(v)],
    meshgrid=lambda v: L.meshgrid([v, v[:2]]),
    sizes=lambda line: [L.shape(line), L.rank(line), L.size(line)],
    one_hot=lambda column, label: [L.one_hot(column, 3, True), fluid.one_hot(label, 4)],
    unique=lambda ints: [L.unique(L.reshape(ints, [-1])), L.unique_with_counts(L.reshape(ints, [-1]), "int64")],
    shard_index=lambda column: L.shard_index(column, 4, 2, 1, -7),
    pool3d=lambda volume: [L.pool3d(volume, 2, "avg", 2, 1, exclusive=False), L.pool3d(volume, global_pooling=True)],
    adaptive_pool2d=lambda image: [L.adaptive_pool2d(image, 3, "avg"), L.adaptive_pool2d(image, [1, 3], "max")],
    adaptive_pool3d=lambda volume: [L.adaptive_pool3d(volume, [1, 2, 3], "avg"), L.adaptive_pool3d(volume, 2, "max")],
    image_resize=lambda image: [
        L.image_resize(image, [3, 5]),
        L.image_resize(image, None, 0.75, align_corners=False, align_mode=0),
    ],
    resize_bilinear=lambda image: L.resize_bilinear(image, [3, 3], align_corners=False, data_format="NHWC"),
    resize_trilinear=lambda volume: L.resize_trilinear(volume, [3, 1, 3], align_corners=False, align_mode=0),
    resize_nearest=lambda image: [
        L.resize_nearest(image, [3, 5]),
        L.resize_nearest(image, [3, 5], align_corners=False),
    ],
    resize_short=lambda image: L.image_resize_short(image[:, :, :3], 2),
    lrn=lambda image: L.lrn(image, 3, 2.0, 0.5),
    maxout=lambda image: L.maxout(image, 2),
    affine_channel=lambda image, v: L.affine_channel(image, v[:2], v[2:], act="tanh"),
    grid=lambda image, x: L.grid_sampler(image, L.affine_grid(L.reshape(x[:2, :3], [1, 2, 3]), [1, 2, 4, 4])),
    unfold=lambda image: L.unfold(image, [2, 3], 2, 1),
    shuffles=lambda image: L.pixel_shuffle(L.shuffle_channel(L.reshape(image, [2, 4, 2, 2]), 2), 2),
    temporal_shift=lambda image: L.temporal_shift(L.reshape(image, [2, 4, 2, 2]), 2),
    position_encoding=lambda line: L.add_position_encoding(line, 0.5, 2.0),
    gaussian_random=lambda: moments(L.gaussian_random([100, 100], 2.0, 1.5)),
    gaussian_like=lambda x: moments(L.gaussian_random_batch_size_like(x, [3000, 1], 1, 1, mean=-1.0, std=2.0)),
    uniform_like=lambda x: moments(L.uniform_random_batch_size_like(x, [1, 3000], min=1.0, max=8.0)),
    uniform_random=lambda: moments(L.uniform_random([100, 100], min=1.0, max=8.0)),
    randn=lambda: [L.abs(each.astype("float32")) for each in moments(L.randn([100, 100]))],
    randint=lambda: moments(L.randint(2, 9, [100, 100]).astype("float32")),
    randperm=lambda: L.argsort(L.randperm(5))[0],
    sampling_id=lambda: L.sampling_id(constant([[0, 1, 0], [0, 0, 1]])),
    random_crop=lambda: L.random_crop(L.expand(constant([[1], [2]]), [1, 5]), [3]),
    filled=lambda x: [L.full([2], 3), L.full_like(x, 2), L.zeros_like(x), L.ones_like(x), L.ones([2], "int32")],
    ranges=lambda: [L.range(1, 8, 3, "int32"), L.arange(0, 1, 0.3), L.linspace(0, 1, 4, "float32")],
    eye=lambda: [L.eye(2, 3, [2]), L.eye(2, dtype="int32")],
    triangles=lambda x: [L.tril(x, 1), L.triu(x, -1)],
    extremes=lambda x: [L.argmax(x), L.argmin(x, -1), L.argsort(x, 0, True), L.topk(x, 2)],
    finite=lambda: [
        test(constant([1, each])) for test in (L.has_inf, L.has_nan, L.isfinite) for each in (0, np.inf, np.nan)
    ],
    logical=lambda x, y, z: [L.logical_not(x > y), L.logical_xor(x > y, x > z), L.logical_or(x > y, x > z)],
    comparisons=lambda ints: [
        test(ints, L.reverse(ints, 0))
        for test in (L.less_equal, L.greater_than, L.greater_equal, L.not_equal, L.elementwise_equal)
    ],
    is_empty=lambda x: L.is_empty(x),
    allclose=lambda x: [L.allclose(x, x + 0.01, atol=0.1), L.allclose(x, x + 0.01)],
    logsumexp=lambda x: [L.logsumexp(x), L.logsumexp(x, 1, True)],
    sums=lambda x, y: [L.sum([x, y, x]), L.sums([x, y]), L.sum(x)],
    mul=lambda line, x: L.mul(line, L.t(x), 2),
    bmm=lambda line: L.bmm(line, L.transpose(line, [0, 2, 1])),
    addmm=lambda x, y, square: L.addmm(y, square, x, 2.0, 0.5),
    addcmul=lambda x, y, z: L.addcmul(x, y, z, 0.5),
    dist=lambda x, y: [L.dist(x, y), L.dist(x, y, float("inf")), L.dist(x, y, 1)],
    cross=lambda x, y: L.cross(x, y),
    kron=lambda x, v: L.kron(x[:2, :2], L.reshape(v, [2, 2])),
    trace=lambda line: [L.trace(line), L.trace(line, 1, 1, 2)],
    norms=lambda x: [L.l2_normalize(x, 0)],
    signs=lambda x: [L.sign(x), L.log1p(x * 0.5)],
    shrinks=lambda x: [L.softshrink(x), L.softshrink(x, 0.2), L.hard_shrink(x), L.hard_shrink(x, 0.8)],
    thresholds=lambda x: [L.thresholded_relu(x * 2), L.relu6(x, 0.5), L.brelu(x, -0.2, 0.6), L.leaky_relu(x)],
    smooth=lambda x: [L.gelu(x), L.gelu(x, True), L.selu(x), L.selu(x, 2.0, 0.5), L.elu(x, 0.3), L.softplus(x)],
    saturating=lambda x: [
        L.soft_relu(constant(wave(4)), 0.5),
        L.stanh(x),
        L.hard_sigmoid(x * 4),
        L.swish(x, 2.0),
        L.hard_swish(x * 4),
    ],
    mish=lambda x: L.mish(x),
    clamp=lambda x: [L.clamp(x, min=-0.5), L.clamp(x, -0.7, 0.5), L.clip(x, -0.1, 0.7)],
    pow=lambda p: [L.pow(p, 2.5), L.scale(p, 2.0, 1.0, False, "tanh")],
    softmax=lambda x: [L.softmax(x, axis=0), L.log_softmax(x), L.log_softmax(x, 0)],
    cumsum=lambda x: [L.cumsum(x), L.cumsum(x, 0, True, True)],
    sigmoid_loss=lambda x, ints: L.sigmoid_cross_entropy_with_logits(
        x, (ints % 3).astype("float32"), 2, normalize=True
    ),
    huber_loss=lambda x, y: L.huber_loss(x[:, :1], y[:, :1], 0.5),
    log_loss=lambda p: L.log_loss(p[:, :1], constant([[1], [0], [1]])),
    kldiv_loss=lambda x: [
        L.kldiv_loss(x, constant(wave(3, 4, phase=1)), each) for each in ("mean", "batchmean", "none")
    ],
    label_smooth=lambda p: [L.label_smooth(p), L.label_smooth(p, constant([[0.1, 0.2, 0.3, 0.4]]), 0.3)],
    dice_loss=lambda p, column: L.dice_loss(p, column),
    npair_loss=lambda x, y: L.npair_loss(x, y, constant([1, 0, 1]), 0.1),
    accuracy=lambda x, column: [L.accuracy(x, column), L.accuracy(x, column, 3)],
    mean_iou=lambda ints: L.mean_iou(ints, L.reverse(ints, 1), 5),
    uniform=lambda p: (lambda d: [d.entropy(), d.log_prob(p[0])])(
        distributions.Uniform([0.0, 0.0, -1.0, 0.0], 2.0 * np.ones(4, "float32"))
    ),
    uniform_sample=lambda: L.shape(distributions.Uniform([1.0, 2.0], [8.0, 9.0]).sample([3])),
    normal=lambda x, y, p: (lambda d: [d.entropy(), d.log_prob(y), d.kl_divergence(distributions.Normal(y, p * 2))])(
        distributions.Normal(x, p)
    ),
    normal_sample=lambda: moments(distributions.Normal(2.0, 1.5).sample([9000])),
    categorical=lambda x, y: (lambda d: [d.entropy(), d.kl_divergence(distributions.Categorical(y))])(
        distributions.Categorical(x)
    ),
    conv_group=lambda image: nets.img_conv_group(
        image, [3, 2], 2, conv_act="tanh", conv_with_batchnorm=[True, False], pool_stride=2
    ),
    conv_pool=lambda image: nets.simple_img_conv_pool(image, 2, 2, 2, 1, act="relu", pool_type="avg"),
    glu=lambda x: nets.glu(x),
    attention=lambda line: [nets.scaled_dot_product_attention(line, line, line, heads) for heads in (1, 2)],
    bilinear_product=lambda x, y: L.bilinear_tensor_product(x, y, 2, "tanh"),
    deformable=lambda image: L.deformable_conv(
        image, constant(wave(1, 8, 3, 3)), constant(wave(1, 4, 3, 3)), 2, 2, im2col_step=1
    ),
    cvm=lambda: [
        L.continuous_value_model(constant(abs(wave(3, 4))), constant(np.ones((3, 2))), each) for each in (True, False)
    ],
    generated=lambda x: L.layer_function_generator.generate_layer_fn("cumsum")(x, axis=0, reverse=True),
    clip_by_norm=lambda: L.clip_by_norm(constant([3, 4]), 1.0),
)


cases.add(
    argsort_in_dygraph=lambda v: L.argsort(v),
    diag_embed_in_dygraph=lambda v: L.diag_embed(v, 0, 0, 1),
    label_smooth_in_dygraph=lambda v: L.label_smooth(v),
)


@cases(in_program)
def diagonal_normal():
    first = distributions.MultivariateNormalDiag(constant([0.3, 0.5]), constant([[0.4, 0], [0, 0.5]]))
    second = distributions.MultivariateNormalDiag(constant([0.2, 0.4]), constant([[0.3, 0], [0, 0.4]]))
    return first.entropy(), first.kl_divergence(second)


@cases(in_program)
def initial_states(x):
    cell = L.LSTMCell(2)
    return cell.get_initial_states(x, init_value=0.5), L.GRUCell(3).get_initial_states(x, dtype="float64")


@cases(as_script)
def schedules(static):
    rates = [
        L.exponential_decay(0.5, 2, 0.5, True),
        L.natural_exp_decay(0.5, 2, 0.5),
        L.inverse_time_decay(0.5, 2, 0.5),
        L.polynomial_decay(0.5, 2, 0.1, 2.0, True),
        L.piecewise_decay([1, 3], [0.5, 0.2, 0.1]),
        L.cosine_decay(0.5, 2, 4),
        L.linear_lr_warmup(0.5, 3, 0.1, 0.4),
    ]
    executor = started(static)
    return [np.concatenate(executor.run(fetch_list=rates)) for _ in range(5)]


@cases(eagerly)
def schedules_in_dygraph():
    made = [
        L.exponential_decay(0.5, 2, 0.5, True),
        L.natural_exp_decay(0.5, 2, 0.5),
        L.inverse_time_decay(0.5, 2, 0.5),
        L.polynomial_decay(0.5, 2, 0.1, 2.0, True),
        L.piecewise_decay([1, 3], [0.5, 0.2, 0.1]),
        L.noam_decay(16, 2),
        L.cosine_decay(0.5, 2, 4),
        L.linear_lr_warmup(0.5, 3, 0.0, 0.4),
    ]
    return [[each() for _ in range(5)] for each in made]


@cases(as_script)
def sequence_conv_pool(static):
    words = static.data("words", [None, 4], lod_level=1)
    outs = [nets.sequence_conv_pool(words, 2, 3, act="tanh", pool_type="sqrt"), L.sequence_last_step(words)]
    return started(static).run(
        feed={"words": fluid.create_lod_tensor(wave(5, 4), [[2, 3]], fluid.CPUPlace())}, fetch_list=outs
    )


@cases(as_script)
def reader_by_data(static):
    reader = L.create_py_reader_by_data(2, [static.data("x", [None, 2])], use_double_buffer=False)
    doubled = L.read_file(L.double_buffer(reader)) * 2
    reader.decorate_tensor_provider(lambda: ([wave(1, 2, phase=step)] for step in range(2)))
    executor = started(static)
    reader.start()
    try:
        while True:
            yield executor.run(fetch_list=[doubled])
    except fluid.core.EOFException:
        reader.reset()


@cases(as_script)
def evaluators(static):
    said, meant = (static.data(name, [None, 1], "int64", 1) for name in ("said", "meant"))
    made = [fluid.evaluator.ChunkEvaluator(said, meant, "IOB", 2), fluid.evaluator.EditDistance(said, meant)]
    executor = started(static)

    def tags(*values):
        return fluid.create_lod_tensor(np.array(values, "int64")[:, None], [[2, 3]], fluid.CPUPlace())

    for first in (0, 2):
        for each in made:
            each.reset(executor)
        executor.run(feed={"said": tags(first, 1, 2, 3, 4), "meant": tags(0, 1, 2, 4, 4)})
        executor.run(feed={"said": tags(0, 4, 2, 2, 0), "meant": tags(0, 4, 2, 3, 0)})
        yield [each.eval(executor) for each in made]


contrib = fluid.contrib.layers
cases.add(
    in_program,
    partial_concat=lambda x, y: contrib.partial_concat([x, y], 1, 2),
    similarity_focus=lambda: L.similarity_focus(constant(wave(1, 2, 2, 3)), 1, [0]),
    gather_tree=lambda ints: L.gather_tree(L.reshape(ints, [3, 1, 4]), L.reshape(L.reverse(ints, 0), [3, 1, 4])),
    select_input=lambda: L.control_flow.select_input([constant([1]), constant([2])], constant([1], "int32")),
    tree_conv=lambda: contrib.tree_conv(
        constant(wave(1, 3, 4)), constant([[[1, 2], [1, 3]]], "int32"), 2, bias_attr=False
    ),
)


@cases(as_script)
def on_sequences(static):
    words, rows = static.data("words", [None, 1], "int64", 1), static.data("rows", [None, 2], lod_level=1)
    outs = [contrib.fused_embedding_seq_pool(words, [4, 2]), contrib.match_matrix_tensor(rows, rows, 2)[0]]
    arrays = {"words": np.array([[1], [0], [3]]), "rows": wave(3, 2)}
    feed = {name: fluid.create_lod_tensor(each, [[1, 2]], fluid.CPUPlace()) for name, each in arrays.items()}
    return [np.array(each) for each in started(static).run(feed=feed, fetch_list=outs, return_numpy=False)]


test_as_recorded = cases.test()
