"""Each layer of `paddle.nn`: results, gradients, parameters and text, against recordings of Paddle 2.6.2 and 3.3.1."""

import copy

import numpy as np
from recording import Cases, filled, refused, wave

import paddle
from paddle import nn
from paddle.nn import functional as F

cases = Cases(__file__, "2.6 3.3")


def called(layer, *inputs):
    return filled(layer)(*inputs), {name: list(each.shape) for name, each in layer.state_dict().items()}, repr(layer)


def evaluated(layer, *inputs):
    layer.eval()
    return called(layer, *inputs)


def tensor(values, dtype=None):
    return paddle.to_tensor(np.array(values, dtype))


def signs(x):
    return x.detach().sign()


def unpooled(pool, unpool, x):
    return called(unpool, *pool(x))


cases.add(
    linear=lambda x: called(nn.Linear(4, 2), nn.Identity()(x)),
    bilinear=lambda x, y: called(nn.Bilinear(4, 4, 2), x, y),
    embedding=lambda label: called(nn.Embedding(4, 2, padding_idx=1), label),
    dropouts=lambda image: [
        evaluated(each, image[:, :, :1])
        for each in (nn.Dropout(0.25, mode="downscale_in_infer"), nn.Dropout2D(), nn.AlphaDropout())
    ],
    dropout3d=lambda volume: [evaluated(nn.Dropout3D(), volume), nn.Dropout3D(1.0)(volume)],
    upsample=lambda image: called(nn.Upsample([3, 5], mode="bicubic", data_format="NCHW"), image),
    upsample_scaled=lambda image: [
        called(nn.UpsamplingNearest2D(scale_factor=0.75), image),
        called(nn.UpsamplingBilinear2D([3, 2]), image),
    ],
    upsample_function=lambda image: F.upsample(image, [3, 2], mode="area"),
    unfold=lambda image: called(nn.Unfold([2, 3], strides=2, paddings=1), image),
    fold=lambda line: called(nn.Fold([2, 3], [1, 2]), line),
    unflatten=lambda x: [called(nn.Unflatten(1, [2, -1]), x), nn.Flatten(0)(x)],
    cosine=lambda x, y: called(nn.CosineSimilarity(0), x, y),
    pairwise=lambda x, y: [nn.PairwiseDistance(1.0, keepdim=True)(x, y), repr(nn.PairwiseDistance())],
    batch_norm1d=lambda line: called(nn.BatchNorm1D(2, 0.5), line)[:2],
    batch_norm2d=lambda image: called(nn.BatchNorm2D(4, data_format="NHWC"), image),
    batch_norm3d=lambda volume: called(nn.BatchNorm3D(4, data_format="NDHWC"), volume)[:2],
    layer_norm=lambda line: called(nn.LayerNorm([2, 4], 0.001), line),
    group_norm=lambda image: called(nn.GroupNorm(1, 2), image),
    instance_norm1d=lambda line: called(nn.InstanceNorm1D(2), line),
    instance_norm3d=lambda volume: called(nn.InstanceNorm3D(2), volume),
    local_response=lambda image: called(nn.LocalResponseNorm(3, 0.5), image),
    rnn_cell=lambda x: called(nn.SimpleRNNCell(4, 2, "relu"), x),
    lstm_cell=lambda x: called(nn.LSTMCell(4, 2), x),
    gru_cell=lambda x: called(nn.GRUCell(4, 2), x),
    birnn=lambda line: called(nn.BiRNN(nn.GRUCell(4, 2), nn.SimpleRNNCell(4, 2)), line),
    simple_rnn=lambda line: called(nn.SimpleRNN(4, 2, 2, "bidirect", time_major=True), line),
    avg_pool1d=lambda line: called(nn.AvgPool1D(3, 2, 1, False), line),
    max_pool1d=lambda line: called(nn.MaxPool1D(3, 2, return_mask=True), line),
    adaptive1d=lambda line: [called(nn.AdaptiveAvgPool1D(3), line), called(nn.AdaptiveMaxPool1D(3, True), line)],
    adaptive2d=lambda image: [
        called(nn.AdaptiveAvgPool2D([None, 3]), image),
        called(nn.AdaptiveMaxPool2D(3, True), image),
    ],
    adaptive3d=lambda volume: [
        called(nn.AdaptiveAvgPool3D([1, 2, 3]), volume),
        called(nn.AdaptiveMaxPool3D([1, 2, 3], True), volume),
    ],
    avg_pool2d=lambda image: called(nn.AvgPool2D(3, 2, 1, divisor_override=2), image),
    pool3d=lambda volume: [called(nn.AvgPool3D(2, 2, 1), volume), called(nn.MaxPool3D(2, return_mask=True), volume)],
    unpool1d=lambda line: unpooled(nn.MaxPool1D(2, return_mask=True), nn.MaxUnPool1D(2), line),
    unpool2d=lambda image: unpooled(nn.MaxPool2D(2, return_mask=True), nn.MaxUnPool2D(2), image),
    unpool3d=lambda volume: unpooled(nn.MaxPool3D(2, return_mask=True), nn.MaxUnPool3D(2), volume),
    conv1d=lambda line: called(nn.Conv1D(2, 2, 2, padding=1, groups=2, padding_mode="reflect"), line),
    conv1d_transpose=lambda line: called(nn.Conv1DTranspose(2, 1, 2, 2, output_padding=1), line),
    conv3d=lambda volume: called(nn.Conv3D(2, 1, 2, dilation=[1, 1, 2]), volume),
    conv3d_transpose=lambda volume: called(nn.Conv3DTranspose(2, 1, 2, padding=1), volume),
    exponential_units=lambda x: [called(each, x) for each in (nn.CELU(0.5), nn.ELU(0.3), nn.SELU(), nn.GELU(True))],
    shrinks=lambda x: [
        called(each, x) for each in (nn.Hardshrink(0.3), nn.Softshrink(0.3), nn.Tanhshrink(), nn.ThresholdedReLU(0.4))
    ],
    piecewise=lambda x: [
        called(each, x * 4)
        for each in (nn.Hardtanh(-0.5, 2), nn.LeakyReLU(0.2), nn.Hardsigmoid(), nn.Hardswish(), nn.ReLU6())
    ],
    smooth=lambda x: [
        called(each, x)
        for each in (nn.Softplus(2, 1), nn.Silu(), nn.Mish(), nn.Swish(), nn.Softsign(), nn.LogSigmoid())
    ],
    softmaxes=lambda line: [called(each, line) for each in (nn.Softmax(1), nn.LogSoftmax(0), nn.Softmax2D())],
    maxout=lambda image: called(nn.Maxout(2), image),
    rectifiers=lambda line: [evaluated(nn.RReLU(0.1, 0.3), line), called(nn.PReLU(2, data_format="NCL"), line)],
    shuffles=lambda image: [
        called(nn.PixelShuffle(2), called(nn.ChannelShuffle(2), called(nn.PixelUnshuffle(2), image)[0])[0]),
        repr(nn.ChannelShuffle(2, "NHWC")),
    ],
    pad1d=lambda line: called(nn.Pad1D([1, 2], "reflect"), line),
    pad2d=lambda image: [
        called(nn.Pad2D([1, 0, 0, 1], value=2.0), image),
        called(nn.ZeroPad2D([0, 1, 0, 0]), image),
        F.zeropad2d(image, [0, 0, 1, 0]),
    ],
    pad3d=lambda volume: called(nn.Pad3D([1, 0, 0, 0, 0, 1], "circular"), volume),
    cross_entropy=lambda x, label: called(nn.CrossEntropyLoss(tensor(abs(wave(4))), 0), x, label),
    nll=lambda x, label: called(nn.NLLLoss(tensor(abs(wave(4))), 0, "sum"), x, label),
    differences=lambda x, y: [called(each, x, y) for each in (nn.MSELoss("sum"), nn.L1Loss("none"))],
    smooth_l1=lambda x, y: called(nn.SmoothL1Loss("sum", 0.5), x, y.detach()),
    bce=lambda p, x: [
        called(nn.BCELoss(tensor(abs(wave(4)))), p, p.detach().round()),
        called(nn.BCEWithLogitsLoss(tensor(abs(wave(4)))), x, p.detach().round()),
    ],
    kl=lambda x, p: called(nn.KLDivLoss("batchmean"), x, p.detach()),
    poisson=lambda p, x: [
        called(nn.PoissonNLLLoss(full=True), x, p * 4),
        called(nn.PoissonNLLLoss(False), p, p.detach()),
    ],
    gaussian=lambda x, y, p: called(nn.GaussianNLLLoss(True), x, y, p.detach()),
    margin_ranking=lambda x, y, z: called(nn.MarginRankingLoss(0.2), x, y, signs(z)),
    hinge=lambda x, y: called(nn.HingeEmbeddingLoss(0.5), x, signs(y)),
    cosine_loss=lambda x, y: called(nn.CosineEmbeddingLoss(0.2, "none"), x, y, tensor([1, -1, -1])),
    soft_margin=lambda x, y, p: [
        called(nn.SoftMarginLoss(), x, signs(y)),
        called(nn.MultiLabelSoftMarginLoss(), x, p.detach().round()),
    ],
    multi_margin=lambda x, label: called(nn.MultiMarginLoss(2, 0.5), x, label),
    triplet=lambda x, y, z: [
        called(nn.TripletMarginLoss(0.5, swap=True), x, y, z),
        called(nn.TripletMarginWithDistanceLoss(margin=2.0), x, y, z),
    ],
    ctc=lambda line: called(nn.CTCLoss(), line, tensor([[1, 2], [3, 0]], "int32"), tensor([2, 2]), tensor([2, 1])),
    rnnt=lambda line: called(
        nn.RNNTLoss(fastemit_lambda=0.0), line[None], tensor([[1]], "int32"), tensor([2], "int32"), tensor([1], "int32")
    ),
    hsigmoid=lambda x, column: called(nn.HSigmoidLoss(4, 5), x, column),
    npair=lambda x, y: F.npair_loss(x, y, tensor([1, 0, 1], "float32"), 0.1),
    transformer=lambda line: filled(nn.Transformer(4, 2, 1, 2, 3, 0.0, normalize_before=True))(
        line, line * 2, tgt_mask=nn.Transformer(4, 2, 1, 1, 3).generate_square_subsequent_mask(2)
    ),
    clips=lambda: [
        str(each) for each in (nn.ClipGradByValue(1.0), nn.ClipGradByNorm(2.0), nn.ClipGradByGlobalNorm(3.0))
    ],
    gains=lambda: [
        nn.initializer.calculate_gain(*each) for each in (["tanh"], ["leaky_relu", 0.2], ["selu"], ["conv2d"])
    ],
)
cases.add(
    releases="3.3",
    feature_dropout=lambda line: evaluated(nn.FeatureAlphaDropout(), line),
    lp_pool=lambda line, image: [called(nn.LPPool1D(2.0, 2), line), called(nn.LPPool2D(2.0, 2, 2), image)],
    fractional2d=lambda image: called(nn.FractionalMaxPool2D(3, random_u=0.3, return_mask=True), image),
    fractional3d=lambda volume: called(nn.FractionalMaxPool3D([2, 1, 3], random_u=0.3, return_mask=True), volume),
    glu=lambda x, y: [called(nn.GLU(), x), paddle.incubate.nn.functional.swiglu(x), F.swiglu(x, y)],
    multi_label_margin=lambda x: called(
        nn.MultiLabelMarginLoss(), x, tensor([[1, 2, -1, 0], [0, -1, 0, 0], [3, 2, 1, -1]])
    ),
)
PADDED = {1: wave(1, 1, 3), 2: wave(1, 1, 2, 2), 3: wave(1, 1, 2, 2, 2)}
for kind in ("Zero", "Constant", "Reflection", "Replication", "Circular"):

    def pads(kind=kind):
        for rank, array in PADDED.items():
            value = [0.5] if kind == "Constant" else []
            yield called(getattr(nn, f"{kind}Pad{rank}D")([1, 0, 0, 1, 1, 0][: 2 * rank], *value), tensor(array))

    cases.add(releases="3.3", **{f"{kind.lower()}_pads": pads})


@cases(releases="3.3")
def adaptive_softmax(x, label):
    layer = filled(nn.AdaptiveLogSoftmaxWithLoss(4, 5, [2], div_value=2.0))
    for each in layer.tail_weights[0]:
        each.set_value(wave(*each.shape))
    return (
        layer(x, label),
        layer.log_prob(x),
        layer.predict(x).astype("int64"),
        [[list(w.shape) for w in each] for each in layer.tail_weights],
    )


@cases()
def spectral_norm_layer(x):
    layer = nn.SpectralNorm([3, 4], 1, 2)
    for each in layer.parameters():
        each.set_value(wave(*each.shape))
    return layer(x).numpy()


@cases()
def weight_norm(x):
    layer = filled(nn.utils.weight_norm(nn.Linear(4, 2), dim=1))
    out = layer(x)
    nn.utils.remove_weight_norm(layer)
    return out, layer.weight.detach(), sorted(layer.state_dict())


@cases()
def spectral_norm(x):
    layer = nn.utils.spectral_norm(filled(nn.Linear(4, 2)), n_power_iterations=2)
    layer.weight_u.set_value(wave(2))
    return layer(x), layer.weight_u, layer.weight_v


@cases()
def vectors_and_clipping(x):
    layer = nn.Linear(4, 2)
    nn.utils.vector_to_parameters(tensor(wave(10)), layer.parameters())
    layer(x.detach()).square().sum().backward()
    nn.utils.clip_grad_value_(layer.parameters(), 2.0)
    norm = nn.utils.clip_grad_norm_(layer.parameters(), 1.0)
    return nn.utils.parameters_to_vector(layer.parameters()).detach(), norm.detach(), layer.weight.grad.detach()


@cases()
def decoding_with_caches(line):
    decoder = filled(nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 3, 0.0), 2))
    encoder = filled(nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 3, 0.0), 1))
    memory, _ = encoder(line, cache=encoder.gen_cache(line))
    cache = decoder.gen_cache(memory)
    for step in range(2):
        out, cache = decoder(line[:, step : step + 1], memory, cache=cache)
    return out, cache[1][0].k, len(decoder.gen_cache(memory, True)[0])


@cases()
def states_of_recurrent_layers(volume):
    from paddle.nn.layer.rnn import concat_states, split_states

    states = volume.reshape([2, 4, 2, 2])
    parts = split_states((states[0], states[1]), True, 2)
    return parts, concat_states(parts, True, 2)


def widths(layers):
    return [each.weight.shape[1] for each in layers]


def linear(width):
    return nn.Linear(1, width)


@cases()
def layer_list():
    layers = nn.LayerList([linear(1), linear(2)])
    layers.extend([linear(3), linear(4)]).insert(1, linear(5))
    layers[-1] = linear(6)
    del layers[0]
    return widths(layers), widths(layers[1:3]), list(layers.state_dict()), refused(layers.__getitem__, 9)


@cases()
def sequential():
    layers = nn.Sequential(("first", linear(1)), ("second", linear(2)), ("third", linear(3)))
    layers["second"] = linear(4)
    del layers["first"]
    return len(layers), widths([layers["third"], layers[0]]), list(layers.state_dict()), repr(layers)


@cases()
def layer_dict():
    layers = nn.LayerDict({"b": linear(1), "a": linear(2)})
    layers.update([("c", linear(3))])
    layers["d"] = linear(4)
    del layers["c"]
    yield widths([layers.pop("d"), layers["a"]]), len(layers), "a" in layers, list(layers)
    yield list(layers.keys()), widths(layers.values()), [name for name, _ in layers.items()]
    layers.clear()
    yield len(layers.parameters())


def parameter(size):
    return paddle.create_parameter([size], "float32")


@cases()
def parameter_list():
    held = nn.ParameterList([parameter(1), parameter(2)]).append(parameter(3))
    held[1] = parameter(4)
    return len(held), held[2].shape, [each.shape for each in held], list(held.state_dict())


@cases(releases="3.3")
def parameter_dict():
    held = nn.ParameterDict({"b": parameter(1)})
    held.update([("a", parameter(2))])
    held["c"] = parameter(3)
    return len(held), held["a"].shape, list(held)


def tree():
    root = nn.Sequential(linear(2), nn.Sequential(nn.BatchNorm1D(2)))
    root.register_buffer("kept", paddle.ones([1]))
    root.register_buffer("passing", paddle.ones([2]), persistable=False)
    return root


@cases()
def members():
    root = tree()
    root.add_parameter("extra", parameter(3))
    seen = []
    root.apply(lambda layer: seen.append(type(layer).__name__))
    yield seen, [name for name, _ in root.named_children()], len(list(root.children()))
    yield [name for name, _ in root.named_buffers()], len(root.buffers()), list(root.to_static_state_dict())
    root.register_state_dict_hook(lambda state: {name: each for name, each in state.items() if "." not in name})
    del root.kept
    yield list(root.state_dict()), root.full_name().rstrip("0123456789"), list(copy.deepcopy(root).state_dict())
    yield refused(nn.Layer()), refused(nn.Layer().backward), root.create_tensor(persistable=True).persistable


@cases(releases="3.3")
def members_as_pytorch_spells_them():
    root = tree()
    root.register_parameter("extra", parameter(3))
    root.add_module("last", linear(4))
    root.set_sublayer("1.0", linear(5))
    yield [name for name, _ in root.named_modules()], len(list(root.modules()))
    yield widths([root.get_sublayer("1.0")]), root.get_parameter("last.bias").shape, root.get_buffer("passing").shape
    yield [list(each) for each in root.load_state_dict({"extra": paddle.ones([3]), "stray": paddle.ones([1])}, False)]
    root[0](paddle.ones([1, 1])).sum().backward()
    root.zero_grad(False)
    yield root[0].bias.grad, root.requires_grad_(False).extra.stop_gradient


def types(layer):
    return [str(each.dtype) for each in layer.state_dict().values()]


@cases(releases="3.3")
def conversions():
    yield [types(getattr(tree(), name)()) for name in ("half", "double", "cpu")]
    yield types(tree().type("float64")), types(tree().double().float())


@cases()
def hooks(x):
    layer = filled(nn.Linear(4, 1))
    before = layer.register_forward_pre_hook(lambda _, inputs: inputs[0] * 2)
    layer.register_forward_post_hook(lambda _, inputs, out: out + 1)
    first = layer(x)
    before.remove()
    return first, layer(x)


@cases(releases="3.3")
def fills():
    init = nn.init
    for fill, shape in ((init.zeros_, [2]), (init.ones_, [2]), (init.eye_, [2, 3]), (init.dirac_, [2, 2, 3])):
        x = paddle.full(shape, 7.0)
        fill(x)
        yield x
    init.constant_(x, 3.0)
    yield x
    x = paddle.zeros([2, 3])
    init.orthogonal_(x, 2)
    yield x @ x.T


def spread(fill, *settings):
    """The deviation of many draws, in steps that are too coarse for chance to matter."""
    x = paddle.zeros([100, 400])
    fill(x, *settings)
    return round(float(x.std()) * 4)


cases.add(
    releases="3.3",
    random_fills=lambda: [
        spread(nn.init.uniform_, 0, 7),
        spread(nn.init.normal_, 0, 2),
        spread(nn.init.trunc_normal_),
        spread(nn.init.xavier_uniform_, 16),
        spread(nn.init.xavier_normal_, 16),
    ],
    dice=lambda p, column: F.dice_loss(p, column),
    log_loss=lambda p: F.log_loss(p[:, :1], p[:, 1:2].detach().round()),
    label_smooth=lambda p: F.label_smooth(p, epsilon=0.3),
    gumbel=lambda x: F.gumbel_softmax(x.detach() * 1e4, hard=True),
    dropout1d=lambda line: [F.dropout1d(line, training=False), F.dropout1d(line.detach(), 1.0)],
    gather_tree=lambda ints: F.gather_tree(ints.reshape([3, 1, 4]), ints.flip(0).reshape([3, 1, 4])),
    beams=lambda x: nn.BeamSearchDecoder.tile_beam_merge_with_batch(x, 2),
    bare_decoder=lambda: [
        refused(nn.decode.Decoder().initialize, None),
        refused(nn.decode.Decoder().step, 0, None, None),
    ],
    class_name=lambda: linear(1)._get_name(),
)


test_as_recorded = cases.test()
