"""Which results share memory with their input, and which writes arrive.

`python aliasing_cases.py` prints what the installed `paddle` does as JSON, which is how `aliasing.json` was recorded
from Paddle 1.8.5, 2.6.2 and 3.3.1. It therefore runs on Python 3.7. Cases where Paddle raises are left out, as are the
item assignments to reversed views that crash 3.3.1.
"""

import copy
import json
import warnings

import numpy as np

import paddle

IS_1_8 = paddle.__version__.startswith("1.")

# Functions of `paddle` that take one matrix, and those that take two.
UNARY = """abs acos add_n all amax angle any argsort asin assign atan atleast_1d atleast_2d atleast_3d bernoulli ceil
clip clone conj cos cosh cumsum deg2rad diag diag_embed diagflat diagonal diff digamma empty_like erf erfinv exp expm1
flatten floor frac frexp i0 inverse isfinite isinf isnan lgamma log log10 log1p log2 logcumsumexp logical_not logit
nan_to_num neg nonzero ones_like positive rad2deg ravel real imag reciprocal rot90 round rsqrt scale sgn sign sin sinc
sinh sort sqrt square squeeze stanh t tan tanh to_tensor tril triu trunc unbind unique unique_consecutive unstack
zeros_like as_tensor from_dlpack nn.functional.relu nn.functional.relu6 nn.functional.elu nn.functional.gelu
nn.functional.selu nn.functional.silu nn.functional.sigmoid nn.functional.softmax nn.functional.log_softmax
nn.functional.leaky_relu nn.functional.hardtanh nn.functional.hardswish nn.functional.softplus nn.functional.mish
nn.functional.normalize nn.functional.glu nn.functional.dropout nn.functional.alpha_dropout nn.functional.label_smooth
nn.functional.gumbel_softmax nn.functional.rrelu linalg.inv linalg.pinv linalg.qr linalg.svd linalg.lu linalg.eigh
linalg.cov linalg.corrcoef linalg.matrix_exp fft.fft fft.fft2 fft.rfft fft.fftshift fft.ifftshift"""
BINARY = """add subtract multiply divide maximum minimum fmax pow remainder floor_divide atan2 hypot heaviside equal
less_than logical_and isclose matmul mm kron expand_as view_as cdist linalg.solve linalg.triangular_solve
nn.functional.linear"""

# `x` is a 4 by 4 matrix, `m` a batch of one image with 4 channels, and `z` a complex matrix.
EXPRESSIONS = """
x + 1 ; 1 - x ; x * 1 ; x + 0 ; x / 1 ; x ** 1 ; -x ; +x ; abs(x) ; x > 0 ; x @ x ; x.T ; x.mT ; x.T.T ; x.T + x
x[0] ; x[:] ; x[...] ; x[None] ; x[()] ; x[1:3] ; x[:, 1] ; x[:, 1:3] ; x[::2] ; x[0, 0] ; x[-1] ; x[::-1] ; x[:, ::-1]
x[::-2, 1] ; x[::-1][1:] ; x[::-1][::-1] ; x[::-1].T ; x[::-1].unsqueeze(0) ; x[::-1].detach() ; x[::-1] + 1
x[::-1].reshape([-1]) ; x[::-1].reshape([2, 2, 4]) ; x[::-1].contiguous() ; x[::-1].clone() ; x[::-1].unbind()[0]
x[::-1][0].reshape([2, 2]) ; x[::-1].flatten() ; x[::-1][[0, 1]]
x[[0, 1]] ; x[[0]] ; x[:, [0, 1]] ; x[x > 0] ; x[P.to_tensor(1)] ; x[P.to_tensor([1])] ; x[np.int64(1)] ; x[True]
x[np.array(1)] ; x[P.to_tensor(1):] ; x[1:, [0, 1]] ; m[:, :, [0, 1]] ; m[:, [0, 1], :, [0, 1]] ; next(iter(x))
x.reshape([-1]) ; x.reshape([4, 4]) ; x.reshape([2, 2, 4]) ; x.reshape([4, 4, 1]) ; x[:, :2].reshape([2, 2, 2])
x[:, 1].reshape([2, 2]) ; x[:, :2].reshape([-1]) ; x[1:].reshape([-1]) ; x[:, 1].flatten() ; x.flatten(0, 0)
m.flatten(2) ; m.flatten(0, 1) ; x.view([-1]) ; x.view("int32") ; x.view("float32") ; x.unflatten(0, [2, 2])
x.unsqueeze(0) ; x.unsqueeze([0, 2]) ; m.squeeze(0) ; x.transpose([0, 1]) ; x.transpose([1, 0]) ; x.moveaxis(0, 1)
x.swapaxes(0, 1) ; x.permute(1, 0) ; x.as_strided([2, 2], [4, 1]) ; x.unfold(0, 2, 2) ; x.narrow(0, 1, 2)
x.expand([4, 4]) ; x.expand([1, 4, 4]) ; x.expand([2, 4, 4]) ; x.broadcast_to([4, 4]) ; x.broadcast_to([2, 4, 4])
P.broadcast_tensors([x, x]) ; x.tile([1, 1]) ; x.tile([1]) ; x.tile([2, 1]) ; x.repeat_interleave(1, 0) ; x.flip([0])
x.flip([]) ; x.roll(0) ; x.roll(0, 0) ; x.roll(1, 1) ; x.rot90(0) ; x.rot90(2) ; x.rot90(3) ; x.rot90(4)
P.concat([x]) ; P.concat([x, x]) ; P.concat([m, m], 1) ; P.stack([x]) ; P.stack([x, x], 1) ; P.hstack([x])
P.vstack([x]) ; P.add_n([x]) ; x.split(1) ; x.split(2) ; x.split(2, 1) ; x.split([1, 3]) ; x.chunk(2) ; x.chunk(2, 1)
x.unbind(1) ; x.unstack(1) ; x.tensor_split(2) ; x.vsplit(2) ; x.hsplit(2) ; P.compat.split(x, 2) ; P.meshgrid(x[0])
P.meshgrid(x[0], x[1]) ; P.slice(x, [0], [0], [2]) ; P.slice(x, [1], [0], [4]) ; P.crop(x, [4, 4]) ; P.crop(x, [2, 2])
P.strided_slice(x, [0], [0], [4], [2]) ; P.strided_slice(x, [0], [3], [0], [-1]) ; P.diff(x, 0) ; x.diagonal(1)
x.astype("float32") ; x.astype("float64") ; x.cast("float32") ; P.cast(x, "float32") ; P.cast(x, "int32")
x.to("float32") ; x.to("float64") ; x.to("cpu") ; x.cpu() ; x.float() ; x.type_as(x) ; x.contiguous() ; x.clone()
x.detach() ; x.data ; x.value() ; x._copy_to(P.CPUPlace(), True) ; copy.copy(x) ; copy.deepcopy(x) ; P.Tensor(x)
P.to_tensor(x, "float64") ; x.numpy() ; np.array(x) ; np.asarray(x) ; P.assign(x, P.zeros([4, 4]))
x.apply(lambda t: t)
P.zeros([4, 4]).copy_(x, True) ; P.full_like(x, 2) ; P.randint_like(x, 5) ; P.where(x > 0, x, x) ; P.lerp(x, x, 0.5)
x.masked_fill(x > 0.5, 0) ; x.masked_select(x > 0) ; x.index_select(P.arange(4), 1) ; x.gather(P.arange(4), 1)
x.take_along_axis(x.argsort(), 1) ; x.put_along_axis(x.argsort(), 1.0, 1) ; x.scatter(P.arange(2), P.ones([2, 4]))
x.index_add(P.arange(2), 0, P.ones([2, 4])) ; x.index_put([P.arange(2)], P.ones([2, 4])) ; P.static.setitem(x, 0, 1.0)
x.index_fill(P.arange(2), 1, 0.0) ; x.topk(2) ; x.topk(2, 0) ; x.sort(0) ; x.cumsum(0) ; x.cumprod(0) ; P.cummax(x, 0)
x.scale(1.0, 0.0) ; x.pow(1) ; x.clip(-9, 9) ; P.renorm(x, 2, 0, 99) ; m.sum(0) ; m.mean(0) ; m.max(0) ; m.prod(0)
m.sum(0, keepdim=True) ; m.logsumexp(0) ; m.median(0) ; m.argmax(0) ; m.norm(2, 0) ; m.var(1) ; x[0, 0].sum()
x[0, 0].mean() ; x[0, 0].max() ; x[0].t() ; x[0].T ; x.astype("int32").round() ; x.astype("int32").floor()
P.einsum("ij->ij", x) ; P.einsum("ij->ji", x) ; P.einsum("ii->i", x) ; P.einsum("ij,jk->ki", x, x)
P.linalg.matrix_power(x, 1) ; P.tensordot(x, x, 1) ; P.linalg.cholesky(x @ x.T + P.eye(4)) ; P.signal.frame(x, 2, 2)
z.real() ; z.imag() ; z.conj() ; z.as_real() ; z.abs() ; x.reshape([8, 2]).as_complex() ; P.complex(x, x)
F.dropout(x, 0.0) ; F.dropout(x, training=False) ; F.dropout(x, 0.0, training=False) ; F.dropout(x, 1.0)
F.dropout(x, training=False, mode="downscale_in_infer") ; F.dropout(x, 0.0, mode="downscale_in_infer")
F.dropout(x, axis=0, training=False) ; F.dropout(x, 0.0, axis=0) ; F.dropout(x, axis=0) ; F.dropout2d(m, training=False)
F.dropout2d(m, 0.0) ; F.dropout1d(x, training=False) ; F.alpha_dropout(x, training=False) ; F.alpha_dropout(x, 0.0)
F.feature_alpha_dropout(m, training=False) ; F.dropout(x, training=False, inplace=True) ; evaluating(N.Dropout())(x)
F.pad(m, [0, 0, 0, 0]) ; F.pad(m, [1, 1, 1, 1]) ; F.pad(m, [0, 0, 0, 0], "reflect") ; F.pad(x, [0, 0, 0, 0])
F.pad(m, [1, 1, 1, 1], data_format="NHWC") ; F.pad(m, [1, 1, 1, 1], "replicate", data_format="NHWC")
F.interpolate(m, [4, 4]) ; F.interpolate(m, [4, 4], mode="bilinear") ; F.interpolate(m, [8, 8], mode="bicubic")
F.interpolate(m, [8, 8], data_format="NHWC") ; F.avg_pool2d(m, 1) ; F.max_pool2d(m, 1) ; F.max_pool2d(m, 2)
F.max_pool2d(m, 2, data_format="NHWC") ; F.adaptive_avg_pool2d(m, 4) ; F.adaptive_avg_pool2d(m, 2)
F.adaptive_max_pool2d(m, 4) ; F.avg_pool1d(m[0], 1) ; F.pixel_shuffle(m, 1) ; F.pixel_shuffle(m, 2)
F.pixel_unshuffle(m, 1) ; F.channel_shuffle(m, 1) ; F.unfold(m, 1) ; F.fold(m[0], 2, 1) ; F.temporal_shift(m, 1)
F.maxout(m, 2) ; F.local_response_norm(m, 3) ; F.layer_norm(m, [4]) ; F.instance_norm(m) ; F.mse_loss(x, x, "none")
F.l1_loss(x, x, "none") ; F.grid_sample(m, P.zeros([1, 2, 2, 2])) ; F.embedding(P.arange(4), x)
F.scaled_dot_product_attention(m, m, m) ; N.Identity()(x) ; N.Sequential()(x) ; N.Flatten()(x) ; N.Flatten()(m)
N.Linear(4, 4)(m) ; N.Conv2D(4, 4, 1)(m) ; N.Conv2D(4, 4, 3, padding=1)(m) ; N.Conv2D(4, 4, 3, groups=4)(m)
N.Conv2D(4, 4, 3, data_format="NHWC")(m) ; N.Conv1D(4, 4, 3)(m[0]) ; N.Conv1D(4, 4, 3, data_format="NLC")(m[0])
N.Conv2DTranspose(4, 4, 3)(m) ; N.BatchNorm2D(4)(m) ; evaluating(N.BatchNorm2D(4))(m) ; N.GroupNorm(2, 4)(m)
N.BatchNorm2D(4, data_format="NHWC")(m) ; N.BatchNorm1D(4)(x) ; N.PReLU(4)(m) ; N.LSTM(4, 4)(m[0]) ; N.GRU(4, 4)(m[0])
N.MultiHeadAttention(4, 2)(m[0]) ; N.utils.parameters_to_vector([x]) ; P.nn.Parameter(x)
holding(x).weight ; holding(x).state_dict()["weight"] ; gradient_of(x) ; P.vision.transforms.to_tensor(x.numpy())
""".replace("\n", ";").split(";")

# For 1.8, whose only write is `set_value`.
FLUID = """
x[0] ; x[:] ; x[1:3] ; x[:, 1] ; x[::2] ; x[::-1] ; x[0, 0] ; x + 0 ; x * 1 ; x.detach() ; x.astype("float32")
x.numpy()
L.reshape(x, [-1]) ; L.reshape(x, [4, 4], inplace=True) ; L.transpose(x, [1, 0]) ; L.transpose(x, [0, 1])
L.squeeze(m, [0]) ; L.unsqueeze(x, [0]) ; L.flatten(m) ; L.slice(x, [0], [0], [2]) ; L.split(x, 2, 0) ; L.unstack(x)
L.strided_slice(x, [0], [0], [4], [2]) ; L.unbind(x) ; L.concat([x]) ; L.stack([x]) ; L.assign(x) ; L.cast(x, "float32")
L.expand(x, [1, 1]) ; L.sums([x]) ; L.scale(x) ; L.pad(x, [0, 0, 0, 0]) ; L.dropout(x, 0.0) ; L.crop_tensor(x, [4, 4])
L.dropout(x, 0.5, True, dropout_implementation="upscale_in_train") ; L.reduce_sum(m, 0) ; L.reverse(x, 0)
L.resize_nearest(m, [4, 4]) ; D.to_variable(x) ; evaluating(D.Dropout(dropout_implementation="upscale_in_train"))(x)
D.Dropout(0.0)(x)
""".replace("\n", ";").split(";")

# Each way of writing is tried on each of these parts of `x`.
PARTS = ["x[1:3]", "x[:, 1:3]", "x.T", "x[::-1]", "x[::-1][1:].T", "x.reshape([2, 8])", "x.unbind(1)[0][None]"]
WRITES = """
v.fill_(7) ; v.zero_() ; v.add_(P.ones_like(v)) ; v.scale_(2.0) ; v.exp_() ; v.clip_(0, 0.1) ; v.uniform_(5, 6)
v.__setitem__(0, 7) ; v.__setitem__(v > 0, 7) ; v.__setitem__([0], 7) ; v.__setitem__(slice(None, None, -1), 7)
v.set_value(np.full(v.shape, 7, "float32")) ; v.copy_(P.full_like(v, 7), True) ; P.assign(P.full_like(v, 7), v)
v.fill_diagonal_(7) ; v.scatter_(P.arange(1), P.full_like(v[:1], 7)) ; v.masked_fill_(v > 0, 7) ; P.increment(v[0, :1])
F.relu_(v.scale_(-1.0)) ; v.tril_() ; P.add(v, v, out=v) ; N.initializer.Constant(7)(v) ; v.unsqueeze_(0).fill_(7)
v.get_tensor().set(np.full(v.shape, 7, "float32"), P.CPUPlace()) ; v.detach().fill_(7) ; v.data.fill_(7)
""".replace("\n", ";").split(";")


def evaluating(layer):
    layer.eval()
    return layer


def holding(x):
    layer = paddle.nn.Linear(4, 4)
    layer.set_state_dict({"weight": x, "bias": layer.bias})
    return layer


def gradient_of(x):
    leaf = paddle.to_tensor(np.ones((4, 4), "float32"), stop_gradient=False)
    (leaf.T + 1).backward(x)
    return leaf.grad


def _names(turned):
    """Fresh inputs. `turned` ones are transposed views, and the images among them have their channels last."""
    values = np.random.RandomState(0).uniform(0.2, 0.8, 64).astype("float32")
    names = {"P": paddle, "np": np, "copy": copy, "evaluating": evaluating, "holding": holding}
    if IS_1_8:
        make = paddle.fluid.dygraph.to_variable
        names.update(L=paddle.fluid.layers, D=paddle.fluid.dygraph)
    else:
        make = paddle.to_tensor
        names.update(F=paddle.nn.functional, N=paddle.nn, gradient_of=gradient_of)
        names["z"] = make(values[:32].view("complex64").reshape(4, 4))
    names.update(x=make(values[:16].reshape(4, 4).copy()), m=make(values.reshape(1, 4, 4, 4).copy()))
    if turned:
        names.update(x=names["x"].T, z=names["z"].T, m=names["m"].transpose([0, 3, 1, 2]))
    return names


def _values(x):
    return np.array(x if isinstance(x, np.ndarray) else x.numpy())


def _changes(target, watched):
    """Whether overwriting `target` shows in any of `watched`."""
    before = [_values(each).tobytes() for each in watched]
    old = _values(target)
    new = np.asarray(~old if old.dtype == bool else np.full_like(old, 77))
    if isinstance(target, np.ndarray):
        target[...] = new
    elif IS_1_8:
        target.set_value(new)
    else:
        with paddle.no_grad():
            target[...] = paddle.to_tensor(new)
    return before != [_values(each).tobytes() for each in watched]


def _called(expression, turned):
    names = _names(turned)
    result = eval(expression, names)
    return [names[key] for key in "xmz" if key in names], result[0] if isinstance(result, (list, tuple)) else result


def observe(expression, turned):
    """Letters for what holds: a `w`rite to the result reaches the input, it `s`ees a write to the
    input, and a write through its `r`eshape reaches it."""
    inputs, result = _called(expression, turned)
    found = "w" * _changes(result, inputs)
    inputs, result = _called(expression, turned)
    found += "s" * any(_changes(each, [result]) for each in inputs)
    if not IS_1_8 and not isinstance(result, np.ndarray):
        result = _called(expression, turned)[1]
        found += "r" * _changes(result.reshape([-1]), [result])
    return found


def arrives(part, write):
    """Letters for where a write to a part shows: in `x`, and in the part `v`."""
    names = _names(False)
    names["v"] = eval(part, names)
    before = {key: _values(names[key]).tobytes() for key in "xv"}
    eval(write, names)
    return "".join(key for key in "xv" if _values(names[key]).tobytes() != before[key])


def cases():
    """For each name, a function and its arguments."""
    if IS_1_8:
        return {each.strip(): (observe, each.strip(), False) for each in FLUID if each.strip()}
    expressions = [f"P.{name}(x)" for name in UNARY.split()] + [f"P.{name}(x, x)" for name in BINARY.split()]
    found = {}
    for each in expressions + [each.strip() for each in EXPRESSIONS if each.strip()]:
        found[each], found[f"{each} turned"] = (observe, each, False), (observe, each, True)
    for write in filter(None, map(str.strip, WRITES)):
        found.update({f"v = {part}; {write}": (arrives, part, write) for part in PARTS})
    return found


def survey():
    """The letters for each case, or None where it raises."""
    warnings.simplefilter("ignore")
    if IS_1_8:
        paddle.fluid.enable_dygraph()
    found = {}
    for name, (function, *arguments) in cases().items():
        try:
            found[name] = function(*arguments)
        except Exception:
            found[name] = None
    return found


if __name__ == "__main__":
    if IS_1_8:
        import paddle.fluid
    print(json.dumps(survey()))
