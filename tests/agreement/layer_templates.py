"""The steps from which networks of `paddle.nn` layers are drawn."""

# In a template, A is the input, B an earlier value of its shape, Y the result, and each <a|b> one of its choices.
# C is the number of channels, G one of its divisors, D the last size, K an axis, W a weight that broadcasts to A,
# V a weight of size D, and LAYOUT the images' format. [[...]] is a layer, which is made once.
ANY = [
    "Y = F.<relu|relu|relu|relu6|tanh|sigmoid|silu|swish|mish|hardswish|hardsigmoid|softsign|selu|elu|gelu>(A)",
    "Y = F.<leaky_relu(A, <0.1|1.5|-0.5>)|gelu(A, True)|hardtanh(A, -0.3, 0.8)|softplus(A, <1|2>, <20|1>)|elu(A, 0.4)>",
    "Y = <A * 0.5 + 1|1 - A|A / 3|-A|(A - 2) * -0.7|A * 1|paddle.scale(A, 2.0, 0.5, <True|False>)|A * A|A + A>",
    "Y = <A + W|W + A|A * W|W * A|A - W|W - A|A / (W * W + 1)|paddle.maximum(A, W)|A * W + W|(A + W) * W>",
    "Y = <A + W|A * W + W|F.relu(A + W)>",
    "Y = <A + B|B + A|F.relu(A + B)|F.relu(B + A)|A * F.sigmoid(B)|A - B|paddle.add_n([A, B, A])>",
    "Y = <paddle.where(A.greater_than(B), A, B * 0.5)|paddle.concat([A, B], K)|paddle.stack([A, B]).mean(0)>",
    "Y = A <-|+|*> A.<mean|sum|max|min|logsumexp>(K, keepdim=True).tanh()",
    "Y = <F.softmax(A, K)|F.log_softmax(A, K)|F.normalize(A, axis=K)|A.cumsum(K) / 3|A.clip(-0.5, 0.7)|A.abs()>",
    "Y = <A.flip([K])|A.roll(<1|-2>, K)|A[:, ::-1]|A[..., 1:]|A[..., ::2]|A[:, -2:]|A[:, :, None].squeeze(2)>",
    "Y = paddle.concat(paddle.split(A, [1, -1], K)[::-1], K)",
    "Y = <A.clone()|A.astype('float32')|paddle.concat([A], K)|paddle.einsum('a...->a...', A)|A.tile([1])> * 2 + 1",
    "Y = F.dropout(A, <0.0|0.3, training=False|0.3, training=False, mode='downscale_in_infer'>)",
    "Y = [[nn.Linear(D, <1|3|8|8|144|144>, bias_attr=<None|None|False>)]](A)",
    "Y = [[nn.Linear(D, D, paddle.ParamAttr(<learning_rate=0.5|trainable=False|regularizer=R.L1Decay(0.1)>))]](A)",
    "L = [[nn.Linear(D, D)]]; Y = <L(L(A).tanh())|L(A) + paddle.matmul(B, L.weight, transpose_y=True)>",
    "Y = [[nn.LayerNorm(D, <1e-5|1e-3>)]](A)",
    "Y = <A.detach() * V + A|(A * 2).detach() + B>",
    "T = A * 2; T.stop_gradient = True; Y = T * V + A",
    "Y = A * 2; <Y[:, 0] = 0.5|Y[..., -1] = B[..., 0]|Y[:, ::2] *= 3|Y.add_(B)|Y.scale_(0.5, 1.0)|Y.clip_(-1, 1)>",
    "T = A + 1; U = T * 2; T[:, :1] = 0.25; Y = T + U",
    # V is used after the branch too: a weight off the path has a zero gradient in a program, and none eagerly.
    "Y = A * V; if A.mean() .gt. <0.0|0.2>:;     Y = <Y * V|Y + B|B|F.relu(Y)>; else:;     Y = <Y - 1|Y|A>; Y = Y + V",
    "Y = A * V; T = paddle.zeros([1]); while T .lt. <0|1|3>:;     Y = <(Y * V).tanh()|Y * 0.5 + B>;     T = T + 1",
    "Y = <(A + 1e4) - 1e4|(A * 1e-20) * 1e20|(A * 0 + 1e-8) * 1e8 + A|A * 0 + W|(A + 1e3) * 1e-3 + W|A / 1e-3 * 1e-3>",
    "Y = <F.softshrink(A, 0.2)|F.thresholded_relu(A, 0.3)|F.celu(A, 0.5)|F.log_sigmoid(A)|F.tanhshrink(A)|A.erf()>",
    "Y = <F.hardsigmoid(A, 0.3, 0.4)|F.selu(A, 1.5, 1.2)|paddle.stanh(A, 0.5, 2.0)|(A * A + 1).<log|sqrt|rsqrt>()>",
    "Y = (A - A.mean(K, keepdim=True)) / (A.var(K, False, True) + 1e-2).sqrt()",
    "Y = A / (paddle.linalg.norm(A * A + 0.1, <1|2|3>, K, keepdim=True) + 1)",
    "Y = <A.sort(K)|paddle.topk(A, 1, K)[0] + A|A.index_select(paddle.zeros([2], 'int64'), K)|A.tril(1)>",
    "Y = A * paddle.shape(A)[K].astype('float32') * 0.1",
    # Of full rank, since a program of 1.8 lines up an operand of unknown size by its first axis.
    "Y = A * paddle.arange(paddle.shape(A)[-1]).astype('float32').sin().reshape([1] * (A.ndim - 1) + [-1])",
    "Y = A + A.reshape([0, -1]).<tanh()|cumsum(1).scale(0.01)>.reshape(paddle.shape(A))",
    "T = <A.clone()|A.astype('float32') * 1|F.dropout(A, 0.3, training=False)|A.tile([1])>; T[:, 0] = 2.0; Y = T + A",
]
RARE = [
    "Y = A * 2; T = <Y.reshape([0, -1])|Y[:, :1]|Y.detach()|Y.unsqueeze(0)>; T[:, 0] = 0.5  # Through a view.",
    "Y = paddle.log(1 - (A .gt. 0).astype('float32') + 1e-8) * 0.1 + A",
    "Y = F.softmax(((A .gt. 0).astype('float32') - 1) * 1e9 + V + A * 0, -1) + A",
]
WINDOW = "<1|2|3|3|(1, 3)>, <1|1|2|3|(2, 1)>, <0|0|1|1|2|'SAME'|'VALID'|[0, 1]|[1, 0, 0, 1]>"
CONV = f"[[nn.Conv2D(C, G * <1|2|3|8>, {WINDOW}, <1|1|2>, G, bias_attr=<None|False>, data_format=LAYOUT)]]"
SAME = "[[nn.Conv2D(C, C, <1|3, padding=1>, groups=G, data_format=LAYOUT)]]"
NORM = "[[nn.BatchNorm2D(C, 0.8, <1e-5|1e-3>, data_format=LAYOUT, use_global_stats=<None|None|True>)]]"
IMAGE = [
    f"Y = {CONV}(A)",
    f"Y = {CONV}(<A|A * W|A * 0.5 + 1|{NORM}(A)>)",
    f"Y = F.<relu|relu6|hardswish|silu|gelu>({NORM}({SAME}(A)) <|+ A|+ B|+ W|+ A.mean(K, keepdim=True)>)",
    f"L = {SAME}; Y = <L(L(A))|L(A) + L(B)|{NORM}(L(A)) + L(A)>",
    "Y = [[nn.Conv2D(C, 64, 1, data_format=LAYOUT)]](F.adaptive_avg_pool2d(A, <2|3|5>, LAYOUT)); "
    "Y = [[nn.Conv2D(64, 64, 3, <1|2>, <1|'SAME'>, data_format=LAYOUT)]](Y)",
    f"Y = [[nn.Conv2DTranspose(C, G * <1|2>, {WINDOW}, groups=G, dilation=<1|1|2>, data_format=LAYOUT)]](A)",
    f"Y = {NORM}([[nn.Conv2DTranspose(C, C, 3, 2, 1, <0|1>, groups=G, data_format=LAYOUT)]](A))",
    f"Y = {NORM}(A)",
    "Y = [[nn.<GroupNorm(G, C, 1e-3, data_format=LAYOUT)|PReLU(<1|C>, data_format=LAYOUT)>]](A)",
    # A window that lies wholly in the padding gives the lowest float, which later steps would overflow with.
    f"Y = F.max_pool2d(<A|F.relu(A)|A - 2>, {WINDOW}, ceil_mode=<False|False|True>, data_format=LAYOUT).clip(-1e4)",
    f"Y = F.avg_pool2d(A, {WINDOW}, <False|False|True>, <True|False>, data_format=LAYOUT)",
    "Y = F.adaptive_avg_pool2d(A, <1|2|(1, 3)>, LAYOUT)",
    "Y = F.pad(A, <[1, 1, 1, 1]|[0, 1, 2, 0]>, '<constant|constant|reflect|replicate>', <0.0|0.5>, data_format=LAYOUT)",
    "Y = F.<max|avg>_pool2d(F.pad(A, [0, 1, 0, 1], data_format=LAYOUT), <2|3>, <1|2>, data_format=LAYOUT)",
    "Y = F.interpolate(A, <size=[5, 7]|size=[1, 4]|scale_factor=2|scale_factor=1.5|scale_factor=0.7>, data_format="
    "LAYOUT, mode=<'nearest'|'bilinear', align_mode=<0|1>|'bilinear', align_corners=True|'bicubic'>)",
    f"Y = A * F.<sigmoid|hardsigmoid>({SAME}(F.relu({SAME}(F.adaptive_avg_pool2d(A, 1, LAYOUT)))))",
    "Y = <F.pixel_shuffle(A, 2, LAYOUT)|F.channel_shuffle(A, G, LAYOUT)>",
    # Instance norm takes axis 1 as the channels in both layouts, so only one of them can have weights for any size.
    "Y = [[nn.<InstanceNorm2D(C, 1e-3, 0.9, *[None if LAYOUT == 'NCHW' else False] * 2, LAYOUT)|"
    "LocalResponseNorm(3, 0.1, data_format=LAYOUT)>]](A)",
    f"Y = F.<softplus|leaky_relu|hardtanh|elu|mish>({NORM}({SAME}(A)))",
    f"Y = {SAME}(F.pad(A <+ 1|* -2|+ W>, [1, 0, 0, 1], value=<0.0|1.0>, data_format=LAYOUT)) <* 0|* -1|+ 1e3|* W>",
]
HEADS = "[[nn.Linear(D, 8)]](<A|A|B>).reshape([0, 0, 2, 4]).transpose([0, 2, 1, 3])"
KEYS = "(ids .gt. 0).astype('float32')[:, None, None]"  # Id 0 is padding, and one sample has nothing else.
SEQUENCE = [
    f"Q = {HEADS}; T = {HEADS}; U = {HEADS}<||[:, :1]>; S = <paddle.matmul(Q <|* 0.5|* -1>, T, transpose_y=True)|"
    f"Q @ T.transpose([0, 1, 3, 2])|Q @ Q.transpose([0, 1, 3, 2])> <|* 0.5|/ 3|* 0|* 0.5 + 1>; M = <({KEYS} - 1) * 1e4|"
    f"(1 - {KEYS}) * -1e9|paddle.triu(paddle.full_like(S, float('-inf')), 1).detach()|S.mean(1, keepdim=True)|"
    "S[:1, :1]>; Y = (F.softmax(<S|S + M|S + M|M + S|(S + M) * 0.5>, <-1|-1|3|2>) @ U)"
    ".transpose([0, 2, 1, 3]).flatten(2)",
] * 3 + [
    f"Y = [[nn.MultiHeadAttention(D, <1|2>)]](A, B, B, <None|({KEYS} - 1) * 1e9|{KEYS} .gt. 0>)",
    "Y = [[nn.TransformerEncoderLayer(D, <1|2>, 8, 0.0, '<relu|gelu>', normalize_before=<True|False>)]](A)",
    "Y = A + [[nn.Embedding(WORDS, D, <None|0|-1>)]](ids)",
    "L = [[nn.Embedding(WORDS, D, <None|0>)]]; Y = paddle.matmul(A + L(ids), L.weight, transpose_y=True)",
    "Y, T = [[nn.<LSTM|GRU|SimpleRNN>(D, 4, <1|2>, '<forward|bidirect>')]](A<||, None, (ids .gt. 3).sum(1).clip(1)>)",
    "Y, T = [[nn.GRU(D, 4)]](A); Y = Y + T.transpose([1, 0, 2])",
    "Y, T = [[nn.RNN(nn.<LSTM|GRU>Cell(D, 4), <False|True>)]](A)",
    "Y = [[nn.Conv1D(D, <2|8>, <1|3>, padding='SAME', data_format='NLC')]](A)",
    "Y = [[nn.BatchNorm1D(D, 0.8, 1e-3, data_format='NLC')]](A)",
]
OPTIMIZER = (
    "O.<SGD(0.05|Momentum(0.05, use_nesterov=<True|False>|Adam(0.02, epsilon=0.01|AdamW(0.02, epsilon=0.01|"
    "Adagrad(0.05, epsilon=0.01|RMSProp(0.01, epsilon=0.01, centered=<True|False>|Adamax(0.02, epsilon=0.01>, "
    "parameters=parameters, weight_decay=<0.0|0.1>, grad_clip=<None|None|nn.ClipGradByGlobalNorm(<0.1|100.0>)|"
    "nn.ClipGradByNorm(0.1)|nn.ClipGradByValue(0.02)>)"
)
LOSS = (
    "<F.cross_entropy(scores, label<|, ignore_index=1|, reduction='sum'>)|F.softmax_with_cross_entropy(scores, label)"
    ".mean()|F.nll_loss(F.log_softmax(scores), label[:, 0])|scores.square().mean()>"
)
