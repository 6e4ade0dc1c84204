"""The steps from which `fluid` programs are drawn."""

# In a template, A is the input, B an earlier value of its shape, Y the result, and each <a|b> one of its choices.
# C is the size of the second axis, and G one of its divisors. In a sequence, `words` has an id for each row.
ACT = "<None|None|'relu'|'tanh'|'sigmoid'>"
ANY = [
    "Y = L.<relu|tanh|sigmoid|softsign|softplus|gelu|swish|hard_swish|hard_sigmoid|relu6|selu|logsigmoid|abs>(A)",
    "Y = L.<leaky_relu(A, <0.1|1.5>)|elu(A, 0.4)|brelu(A, -0.3, 0.8)|stanh(A, 0.5, 2.0)|swish(A, 2.0)|relu6(A, 0.7)>",
    "Y = <A * 0.5 + 1|1 - A|A / 3|L.scale(A, 2.0, 0.5, <True|False>)|A * A|L.clip(A, -0.5, 0.7)|(A + 1e3) - 1e3>",
    f"Y = L.elementwise_<add|add|sub|mul>(A, <B|L.create_parameter([C], 'float32'), axis=1>, act={ACT})",
    "Y = <L.sums([A, B, A])|L.concat([A, B], 1)|L.concat(L.split(A, [1, C - 1], 1)[::-1], 1)|L.softmax(A, axis=1)>",
    "Y = L.dropout(A, 0.3, is_test=True, dropout_implementation=<'upscale_in_train'|'downgrade_in_infer'>)",
    f"Y = L.batch_norm(A, {ACT}, momentum=0.8, epsilon=1e-3, use_global_stats=<False|False|True>)",
    f"Y = L.layer_norm(A, <True|False>, <True|False>, 1, 1e-3, act={ACT})",
    "T = A * 2; T.stop_gradient = True; Y = T * B + A",
]
WINDOW = "<1|2|3|3|(1, 3)>, <1|1|2|(2, 1)>, <0|1|1|'SAME'|[0, 1]>"
IMAGE = [
    f"Y = L.conv2d(A, G * <1|2|8>, {WINDOW}, <1|1|2>, G, bias_attr=<None|False>, use_cudnn=<True|False>, act={ACT})",
    f"Y = L.elementwise_add(L.batch_norm(L.conv2d(A, C, <1|3, padding=1>, groups=G)), B, act={ACT})",
    f"Y = L.conv2d_transpose(A, G * <1|2>, filter_size=<2|3>, stride=<1|2>, padding=<0|1>, groups=G, act={ACT})",
    "Y = L.pool2d(<A|L.relu(A)>, <2|3>, '<max|avg>', <1|2>, <0|1>, ceil_mode=<False|True>, exclusive=<True|False>)"
    "; Y = L.clip(Y, -1e4, 1e30)",  # A window that lies wholly in the padding gives the lowest float.
    "Y = <L.pool2d(A, pool_type='<max|avg>', global_pooling=True)|L.adaptive_pool2d(A, <1|2>, '<max|avg>')>",
    "Y = L.affine_channel(A, L.create_parameter([C], 'float32'), L.create_parameter([C], 'float32'))",
    "Y = <L.group_norm(A, G, 1e-3)|L.instance_norm(A, 1e-3)|L.lrn(A, 3, alpha=0.1)|L.prelu(A, '<all|channel>')>",
    "Y = L.<resize_nearest|resize_bilinear>(A, <[5, 7]|scale=2>, align_corners=<True|False>)",
    "Y = L.pad2d(A, <[1, 1, 1, 1]|[0, 1, 2, 0]>, '<constant|reflect|edge>', <0.0|0.5>)",
    "Y = L.elementwise_mul(A, L.fc(L.pool2d(A, pool_type='avg', global_pooling=True), C, act='sigmoid'), axis=0)",
    "Y = <L.shuffle_channel(A, G)|L.maxout(A, G)|L.pixel_shuffle(A, 2)|L.transpose(A, [0, 1, 3, 2])|A[:, :, 1:]>",
]
POOL = "'<sum|average|sqrt|max|first|last>'"
SEQUENCE = [
    f"Y = L.fc(<A|A|[A, B]>, <1|3|8|144>, bias_attr=<None|False>, act={ACT})",
    f"Y = L.sequence_conv(A, <2|8>, <1|2|3|4>, act={ACT})",
    "Y, T = L.dynamic_lstm(L.fc(<A|A|[A, B]>, 16), 16, use_peepholes=<True|False>, is_reverse=<True|False>)",
    "U = L.fc(A, 16); Y, T = L.dynamic_lstm(U, 16, cell_activation='<tanh|relu>'); Y = L.concat([Y, <T|U>], 1)",
    "Y, T = L.dynamic_lstmp(L.fc(A, 16), 16, 3, use_peepholes=<True|False>, is_reverse=<True|False>)",
    "Y = L.dynamic_gru(L.fc(A, 12), 4, is_reverse=<True|False>, origin_mode=<True|False>"
    "<||, h_0=L.fc(L.sequence_first_step(B), 4)>)",
    f"Y = A + L.<sequence_expand|sequence_expand_as>(L.sequence_pool(B, {POOL}), A)",
    "Y = L.elementwise_mul(A, L.sequence_softmax(L.fc(B, 1)), axis=0)",
    "Y = <L.sequence_reverse(A)|L.row_conv(A, 2)>",
    "Y = A + L.embedding(words, [WORDS, C], is_sparse=<True|False>, padding_idx=<None|0>)",
    "T, U = L.sequence_pad(A, L.zeros([1], 'float32')); Y = L.sequence_unpad(L.tanh(L.fc(T, 3, 2)), U)",
    "M = L.fc(L.sequence_first_step(B), 4); R = L.DynamicRNN(); with R.block():;     T = R.step_input(A)"
    ";     U = R.memory(<shape=[4]|M, need_reorder=True>)"
    ";     S = L.fc([T, U], 4, act='tanh');     R.update_memory(U, S);     R.output(S); Y = R()",
]
OPTIMIZER = (
    "O.<SGD(RATE|Momentum(RATE, 0.9, use_nesterov=<True|False>|Adam(RATE, epsilon=0.01, lazy_mode=<False|True>|"
    "Adagrad(RATE, 0.01|RMSProp(RATE, epsilon=0.01|Adamax(RATE, epsilon=0.01|DecayedAdagrad(RATE, epsilon=0.01>, "
    "regularization=<None|None|fluid.regularizer.L<1|2>Decay(0.1)>, grad_clip=<None|None|"
    "fluid.clip.GradientClipBy<GlobalNorm(0.1)|Norm(0.1)|Value(0.02)>>)"
).replace("RATE", "<0.02|0.02|L.piecewise_decay([1], [0.02, 0.01])|L.exponential_decay(0.02, 2, 0.5)>")
# Where a probability underflows to 0, the fused loss is the true one and the plain one is not, so scores are bounded.
LOSS = (
    "<L.cross_entropy(L.softmax(L.clip(scores, -30, 30)), label)|L.softmax_with_cross_entropy(scores, label)|"
    "L.square(scores)|L.sigmoid_cross_entropy_with_logits(scores, L.one_hot(label, CLASSES))>"
)
