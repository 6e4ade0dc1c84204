"""Less common functions and methods of tensors, against recordings of Paddle 2.6.2 and 3.3.1."""

import copy

import numpy as np
from recording import Cases, as_script, in_program, started, wave

import paddle

cases = Cases(__file__, "2.6 3.3")


def tensor(values, dtype=None):
    return paddle.to_tensor(np.array(values, dtype))


def moments(x):
    """The mean and the deviation of many draws, in steps that are too coarse for chance to matter."""
    return (
        x.shape,
        str(x.dtype),
        round(float(x.astype("float32").mean()) * 2),
        round(float(x.astype("float32").std()) * 2),
    )


def many():
    return paddle.zeros([200, 100])


cases.add(
    kinds=lambda x, ints: [
        [test(each) for each in (x, ints)]
        for test in (
            paddle.is_complex,
            paddle.is_integer,
            paddle.is_floating_point,
            paddle.is_tensor,
            paddle.is_empty,
            paddle.rank,
        )
    ],
    polar=lambda p, x: paddle.as_real(paddle.polar(p, x)),
    ldexp=lambda x, ints: paddle.ldexp(x, ints),
    at_least=lambda v: [paddle.atleast_1d(v[0]), paddle.atleast_2d(v), paddle.atleast_3d(v)],
    multigammaln=lambda p: paddle.multigammaln(p + 2, 2),
    broadcast_shape=lambda: paddle.broadcast_shape([2, 1, 3], [4, 1]),
    diagonal_scatter=lambda x, v: paddle.diagonal_scatter(x, v[:3].detach(), 1),
    scatter_nd=lambda v, column: paddle.scatter_nd(column, v[:3], [5]),
    nanquantile=lambda: paddle.nanquantile(tensor([[1, np.nan, 4], [2, 3, 8]], "float32"), [0.3, 0.5], 1),
    frequencies=lambda: [paddle.fft.fftfreq(5, 0.5), paddle.fft.rfftfreq(5, 0.5)],
    in_place_logic=lambda ints: [paddle.logical_not_(ints > 1), paddle.bitwise_not_(ints.clone())],
    in_place_where=lambda x, y: paddle.where_(x > y, x * 1, y),
    in_place_transpose=lambda x: paddle.t_(x.detach().clone()),
    pca=lambda x: paddle.linalg.pca_lowrank(x.detach(), 2, niter=8)[1],
    normal_=lambda: moments(many().normal_(2.0, 1.5)),
    cauchy_=lambda: round(float(many().cauchy_(3.0, 2.0).flatten().quantile(0.75))),
    exponential_=lambda: moments(many().exponential_(0.5)),
    standard=lambda: moments(paddle.standard_normal([200, 100])),
    storage=lambda x: [
        x.element_size(),
        x.is_dense(),
        x.is_sparse(),
        x._is_initialized(),
        x.is_contiguous(),
        x._slice(1, 2).numpy(),
    ],
    checksum=lambda ints: ints._md5sum(),
    conversions=lambda x: [x.cpu(), x.to("float64"), x._to(dtype="float64"), x.cpu()._place_str],
    deep_copy=lambda x: (lambda twin: [twin.numpy(), twin.stop_gradient])(copy.deepcopy(x)),
    default_type=lambda: paddle.get_default_dtype(),
    limits=lambda: [
        str(paddle.iinfo(paddle.int8)),
        paddle.finfo(paddle.float16).max,
        paddle.finfo(paddle.float32).bits,
    ],
)
cases.add(
    releases="3.3",
    elements=lambda x, ints: [[1, 2, 3][ints[0, 2]], f"{x[0, 1]:.2f}", x.item(1, 2), x.dim(), x.T],
    counts=lambda: [
        moments(paddle.poisson(many() + 4)),
        moments(paddle.randint_like(many(), 2, 9)),
        moments(paddle.binomial((many() + 16).astype("int64"), many() + 0.5)),
    ],
    slice_scatter=lambda x, y: paddle.slice_scatter(x, y[:, :2], [1], [0], [4], [2]),
    stacks=lambda x, y, v: [
        paddle.hstack([x, y]),
        paddle.vstack([x, v]),
        paddle.dstack([x, y]),
        paddle.column_stack([v, v]),
    ],
    splits=lambda line: [paddle.dsplit(line, 2), paddle.hsplit(line, 2), paddle.vsplit(line, 2)],
    true_divide=lambda ints: paddle.true_divide(ints, ints + 1),
    split_with_sizes=lambda x: x.split_with_sizes([1, 3], 1),
    cholesky_inverse=lambda square: paddle.linalg.cholesky_inverse(square.tril()),
    svd_lowrank=lambda x: paddle.linalg.svd_lowrank(x.detach(), 2, 8)[1],
    complex_views=lambda line: paddle.view_as_real(paddle.view_as_complex(line.reshape([8, 2])) * 2),
    signs=lambda x: [
        paddle.isreal(x),
        paddle.signbit(x),
        paddle.isposinf(x / 0),
        paddle.isneginf(x / 0),
        paddle.positive(x),
    ],
    broadcast_shapes=lambda: paddle.broadcast_shapes([2, 1, 3], [4, 1], [1]),
    vecdot=lambda x, y: [paddle.vecdot(x, y, 0), paddle.matrix_transpose(x), x.mT],
    baddbmm=lambda line: paddle.baddbmm(line[:, :, :2], line, line.mT, 0.5, 2.0),
    by_dim=lambda x, y, ints: [
        paddle.gather(x, dim=1, index=ints),
        paddle.take_along_dim(x, ints, 1),
        paddle.scatter_add(x, 1, ints, y),
    ],
    scatter_by_dim=lambda x, y, column: paddle.scatter(x, dim=1, index=column, src=y[:, :1]),
    scatter_reduce=lambda x, y, ints: [paddle.scatter_reduce(x, 1, ints, y, each) for each in ("sum", "amax")],
    msort=lambda x: paddle.msort(x),
    log_normal=lambda: [
        moments(paddle.log_normal(2.0, 1.5, [200, 100]).log()),
        moments(many().log_normal_(2.0, 1.5).log()),
    ],
    likes=lambda: [moments(paddle.rand_like(many()) * 7), moments(paddle.randn_like(many()))],
    bernoulli_=lambda: moments(many().bernoulli_(0.8) * 5),
    random_=lambda: moments(many().random_(2, 9)),
    geometric_=lambda: moments(many().geometric_(0.4)),
    gamma=lambda: moments(paddle.standard_gamma(many() + 4)),
    new_tensors=lambda ints, x: [
        ints.new_full([2], 3),
        ints.new_zeros([1]),
        x.new_ones([2]),
        ints.new_empty([2]).shape,
        x.type_as(ints),
    ],
    strides=lambda line: [line.stride(), line.transpose([2, 0, 1]).stride(0), line.get_device(), line.is_cuda],
    as_complex=lambda ints: complex(ints[0, 0]).real,
    applied=lambda x: [x.detach().apply(lambda t: t * 2), x.detach().clone().apply_(lambda t: t + 1)],
    resized=lambda x: [
        x.detach().clone().resize_([2, 2]),
        x.detach().clone().resize_([4, 4], True),
        paddle.zeros([1]).set_(x.detach(), [2, 2], [1, 2]),
    ],
    sizes=lambda line: [
        line.shape.numel(),
        line.shape[1:],
        line.shape + [1],  # noqa: RUF005
        line.shape == (2, 2, 4),
        repr(paddle.Size(line.shape)),
        line.shape != (2, 2),
        (1,) + line.shape,  # noqa: RUF005
        line.size(1),
        line.size(),
    ],
)


@cases()
def gradient_switches(x):
    doubled = x * 2
    handle = doubled.register_hook(lambda grad: grad * 3)
    doubled.register_hook(lambda grad: grad + 1)
    handle.remove()
    doubled.sum().backward()
    other = x * 2
    other.detach_()
    return x.gradient(), other.stop_gradient


@cases(releases="3.3")
def requires_grad():
    x = paddle.ones([1])
    yield x.requires_grad, x.requires_grad_().stop_gradient
    x.requires_grad = False
    yield x.stop_gradient


@cases()
def shared_storage():
    x, first, second = paddle.ones([2]), paddle.zeros([2]), paddle.zeros([2])
    x._share_buffer_to(first)
    x._share_underline_tensor_to(second)
    x.add_(x)
    yield first.numpy(), second.numpy(), np.array(x.value().get_tensor())
    first.reconstruct_from_(paddle.arange(3))
    second._clear()
    yield first.numpy(), second._is_initialized()


@cases()
def print_options():
    paddle.set_printoptions(2, 5, 1)
    try:
        return str(tensor(wave(3, 4)))
    finally:
        paddle.set_printoptions(8, 1000, 3)


@cases(in_program, "3.3")
def variables(x):
    return x.detach() * x, x.contiguous() * x.is_contiguous(), x.T, x.size.astype("int64")


@cases(as_script, "2.6")
def state_of_a_program(static):
    static.nn.fc(static.data("x", [1, 2]), 2)
    started(static)
    program = static.default_main_program()
    weight = program.all_parameters()[0]
    weight.set_value(np.array(weight.get_value()) * 2)
    program.set_state_dict({"fc_0.b_0": wave(2)})
    yield {name: np.array(each) for name, each in program.state_dict().items()}
    yield [op.type for op in static.Program.parse_from_string(program.desc.serialize_to_string()).global_block().ops]


linalg = paddle.linalg
cases.add(
    releases="3.3",
    from_data=lambda x: [
        paddle.as_tensor([1, 2]),
        paddle.asarray([1.5]),
        paddle.empty_like(x).shape,
        paddle.tensor([3]),
        paddle.FloatTensor([1, 2]),
    ],
    unique_consecutive=lambda ints: paddle.unique_consecutive(ints.flatten(), True, True),
    shift=lambda ints: paddle.bitwise_left_shift(ints, ints),
    matrix_exp=lambda square: linalg.matrix_exp(square.detach()),
    lstsq=lambda x, v: linalg.lstsq(x.detach().T, v.detach()[:, None])[0],
    eigenvalues=lambda square: [each.abs().sort().detach() for each in (linalg.eig(square)[0], linalg.eigvals(square))],
    symmetric=lambda square: [linalg.eigh(square.detach() + square.detach().T)[0], linalg.svdvals(square)],
    lu_solve=lambda square, x: linalg.lu_solve(x.detach(), *linalg.lu(square.detach())),
    reflectors=lambda: [
        linalg.householder_product(tensor(wave(3, 2)), tensor(wave(2))),
        linalg.ormqr(tensor(wave(3, 3)), tensor(wave(3)), tensor(wave(3, 3))),
    ],
    reshaping=lambda x: [
        x.view_as(x.T),
        paddle.ravel(x),
        x.permute(1, 0),
        paddle.broadcast_to(x, [1, 3, 4]),
        x.repeat(1, 2),
    ],
    as_strided=lambda x: paddle.as_strided(x.detach(), [2, 2], [1, 3]),
    angles=lambda x: [
        paddle.rad2deg(x),
        paddle.deg2rad(x),
        paddle.negative(x),
        paddle.mm(x, x.T),
        paddle.softmax(x, 0),
    ],
    frexp=lambda x: paddle.frexp(x.detach() * 9),
    tril_indices=lambda: paddle.tril_indices(3, 2, -1),
    renorm=lambda x: paddle.renorm(x.detach(), 2.0, 0, 1.4),
    reduce_as=lambda x, v: paddle.reduce_as(x, v.detach()),
    by_index=lambda x, v, label: [
        paddle.index_put(x, (label[:2], label[1:]), v[:2]),
        paddle.index_fill(x, label, 1, 2.0),
    ],
    argwhere=lambda ints: paddle.argwhere(ints),
    histogramdd=lambda x: paddle.histogramdd(x.detach().T[:, :2], 2),
    uniform_=lambda: moments(many().uniform_(1.0, 8.0)),
    increment=lambda: paddle.increment(paddle.ones([1]), 2.0),
    copied=lambda x: (lambda target: [target.copy_(x.detach(), True) is None, target][1])(paddle.zeros([3, 4])),
    method_stft=lambda line: line.detach().flatten().stft(8).istft(8),
    compat_extremes=lambda x: [paddle.compat.min(x, 1), paddle.compat.equal(x, x)],
    compat_medians=lambda x: [paddle.compat.median(x.detach(), 1), paddle.compat.nanmedian(x.detach(), 1)],
    compat_slogdet=lambda square: paddle.compat.slogdet(square.detach()),
    compat_unique=lambda ints: paddle.compat.unique(ints, return_counts=True),
    compat_softmax=lambda x: [paddle.compat.nn.functional.softmax(x, 0), paddle.compat.nn.Softmax(1)(x)],
    compat_windows=lambda line, image: [
        paddle.compat.nn.AvgPool1D(3, 2, 1)(line),
        paddle.compat.nn.Unfold(3)(image),
        paddle.compat.nn.functional.unfold(image, 2, stride=2),
    ],
    compat_attention=lambda image: paddle.compat.nn.functional.scaled_dot_product_attention(
        image, image, image, is_causal=True
    ),
    messages=lambda x, y: [
        paddle.geometric.send_ue_recv(x, y, tensor([0, 1, 2]), tensor([1, 1, 0]), "mul"),
        paddle.geometric.send_uv(x, y, tensor([0, 2]), tensor([1, 1]), "sub"),
    ],
)


test_as_recorded = cases.test()
