"""The fused and incubating operators that programs of Paddle 2.6 hold, in its spelling, against NumPy."""

import numpy as np
import pytest

import paddle
from paddle import static


def draw(*shape):
    return np.random.default_rng(shape).uniform(-0.9, 0.9, shape).astype("float32")


def computed(type_, inputs, outputs=("Out",), **attrs):
    """The results of one operation, in a program that was saved and parsed again."""
    paddle.enable_static()
    with static.program_guard(program := static.Program()):
        block = program.global_block()
        given = {slot: static.data(f"in_{slot}", value.shape, value.dtype) for slot, value in inputs.items()}
        results = {slot: block.create_var(name=f"out_{slot}", dtype="float32") for slot in outputs}
        block.append_op(type_, given, results, attrs)
    parsed = static.Program.parse_from_string(program.desc.serialize_to_string())
    feed = {f"in_{slot}": value for slot, value in inputs.items()}
    values = static.Executor().run(parsed, feed, [each.name for each in results.values()])
    assert [value.shape for value in values] == [tuple(each.shape) for each in results.values()]
    return values if len(values) > 1 else values[0]


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def normalized(x, scale, bias, epsilon):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + epsilon) * scale + bias


LATER = np.triu(np.full((4, 4), -np.inf), 1)


def test_masked_softmaxes():
    x, mask = draw(2, 3, 4, 4), draw(2, 1, 4, 4)
    close(computed("fused_softmax_mask", {"X": x, "Mask": mask}), softmax(x + mask))
    close(computed("fused_softmax_mask_upper_triangle", {"X": x}), softmax(x + LATER))


def test_a_product_with_bias_and_activation():
    x, y, bias = draw(2, 3, 4), draw(5, 4), draw(5)
    got = computed("fused_gemm_epilogue", {"X": x, "Y": y, "Bias": bias}, trans_y=True, activation="relu")
    close(got, np.maximum(x @ y.T + bias, 0))


def test_dropout_with_a_residual():
    x, y = draw(20, 30), draw(30, 20).T
    got = computed("fused_dropout_add", {"x": x, "y": y}, ["out"], p=0.2, is_test=False, mode="upscale_in_train")
    kept = got != y
    assert 0.7 < kept.mean() < 0.9
    close(got[kept], (x / 0.8 + y)[kept])

    inputs = {"X": x, "Residual": y, "Bias": x[0], "LnScale": x[1], "LnBias": x[2]}
    got = computed("fused_bias_dropout_residual_layer_norm", inputs, ["Y"], dropout_rate=0.25, is_test=True)
    close(got, normalized((x + x[0]) * 0.75 + y, x[1], x[2], 1e-5))


@pytest.mark.parametrize("before", [False, True])
def test_the_feedforward_block(before):
    x, first, second, bias, rows = draw(2, 3, 4), draw(4, 6), draw(6, 4), draw(6), draw(5, 4)
    inputs = {"X": x, "Linear1Weight": first, "Linear2Weight": second, "Linear1Bias": bias}
    inputs.update(zip(["Ln1Scale", "Ln1Bias", "Ln2Scale", "Ln2Bias", "Linear2Bias"], rows, strict=True))
    dropping = {"dropout1_rate": 0.25, "dropout2_implementation": "upscale_in_train", "is_test": True}
    norms = {"pre_layer_norm": before, "ln1_epsilon": 0.1, "ln2_epsilon": 0.2}

    hidden = np.maximum((normalized(x, *rows[:2], 0.1) if before else x) @ first + bias, 0)
    want = x + 0.75 * hidden @ second + rows[4]
    got = computed("fused_feedforward", inputs, act_method="relu", **dropping, **norms)
    close(got, want if before else normalized(want, *rows[2:4], 0.2))


@pytest.mark.parametrize(("before", "flat"), [(False, False), (True, True)])
def test_the_attention_block(before, flat):
    x, weight, bias, rows = draw(2, 4, 6), draw(3, 2, 3, 6), draw(3, 2, 3), draw(5, 6)
    cache, mask, last = draw(2, 2, 2, 1, 3), draw(2, 1, 4, 5), draw(6, 6)
    inputs = {"X": x, "QKVW": weight, "QKVBias": bias, "CacheKV": cache, "SrcMask": mask, "OutLinearW": last}
    inputs.update(zip(["LnScale", "LnBias", "Ln2Scale", "Ln2Bias", "OutLinearBias"], rows, strict=True))
    if flat:
        inputs.update(QKVW=weight.reshape(18, 6).T, QKVBias=bias.ravel())
    attrs = {"pre_layer_norm": before, "epsilon": 0.1, "ln_epsilon": 0.2, "dropout_rate": 0.25, "is_test": True}

    source = normalized(x, *rows[:2], 0.1) if before else x
    projected = np.einsum("btw,phsw->pbhts", source, weight) + bias[:, None, :, None]
    pair = np.concatenate([cache, projected[1:]], 3)
    heads = softmax(projected[0] @ pair[0].swapaxes(2, 3) / 3**0.5 + mask) @ pair[1]
    want = x + 0.75 * (heads.swapaxes(1, 2).reshape(x.shape) @ last + rows[4])
    got, kept = computed("fused_attention", inputs, ["Y", "CacheKVOut"], transpose_qkv_wb=flat, num_heads=2, **attrs)
    close(got, want if before else normalized(want, *rows[2:4], 0.2))
    close(kept, pair)


def test_flash_attention_shares_keys_between_neighbouring_heads():
    q, (k, v) = draw(2, 4, 6, 5), draw(2, 2, 4, 2, 5)
    weights = softmax(np.einsum("bqhs,bkhs->bhqk", q, k.repeat(3, 2)) / 5**0.5 + LATER)
    got = computed("flash_attn", {"q": q, "k": k, "v": v}, ["out"], causal=True, dropout=0.5, is_test=True)
    close(got, np.einsum("bhqk,bkhs->bqhs", weights, v.repeat(3, 2)))
    with pytest.raises(NotImplementedError, match="as many keys as queries"):
        computed("flash_attn", {"q": q[:, :2], "k": k, "v": v}, ["out"], causal=True)


def test_margin_cross_entropy():
    x, label = draw(3, 4), np.array([[2], [0], [3]])
    chosen = np.arange(4) == label
    want = softmax(8 * np.where(chosen, np.cos(np.arccos(x) * 1.5 + 0.25) - 0.125, x))
    attrs = {"margin1": 1.5, "margin2": 0.25, "margin3": 0.125, "scale": 8.0}
    shares, loss = computed("margin_cross_entropy", {"Logits": x, "Label": label}, ["Softmax", "Loss"], **attrs)
    close(shares, want)
    close(loss, -np.log(want[chosen])[:, None])


@pytest.mark.parametrize(("reduction", "formula"), [(0, np.sum), (1, np.mean), (2, np.copy)])
def test_identity_loss(reduction, formula):
    close(computed("identity_loss", {"X": draw(2, 3)}, reduction=reduction), formula(draw(2, 3)))


def test_dirichlet_draws_have_its_mean():
    paddle.seed(0)
    draws = computed("dirichlet", {"Alpha": np.tile(np.float32([1, 2, 5]), (4000, 1))})
    close(draws.sum(1), 1)
    np.testing.assert_allclose(draws.mean(0), [1 / 8, 2 / 8, 5 / 8], atol=0.015)


@pytest.mark.release("3.3")
@pytest.mark.filterwarnings("ignore:The model has no parameters")
def test_they_are_saved_and_loaded_as_json(tmp_path):
    paddle.enable_static()
    block, x, weight = static.default_main_program().global_block(), draw(1, 2, 4, 4), draw(4, 4)

    def appended(type_, inputs, **attrs):
        block.append_op(type_, inputs, {"Out": (out := block.create_var(dtype="float32"))}, attrs)
        return out

    out = data = static.data("x", x.shape)
    given = {"X": out, "Y": paddle.assign(weight), "Bias": paddle.assign(weight[0])}
    out = appended("fused_gemm_epilogue", given, trans_y=True, activation="relu")
    out = appended("fused_softmax_mask_upper_triangle", {"X": appended("fused_softmax_mask", {"X": out, "Mask": data})})
    out = appended("identity_loss", {"X": out * data}, reduction=0)
    static.save_inference_model(tmp_path / "model", [data], [out], executor := static.Executor())

    program, _, targets = static.load_inference_model(tmp_path / "model.json", executor)
    want = softmax(softmax(np.maximum(x @ weight.T + weight[0], 0) + x) + LATER) * x
    close(executor.run(program, {"x": x}, targets)[0], want.sum())
