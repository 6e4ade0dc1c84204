"""The names that 3.x took over from PyTorch, against PyTorch."""

import numpy as np
import pytest
import torch

import paddle

PADDING = np.array([[False, False, True, False], [False, False, False, True]])
ATTENTIONS = {
    "plain": ({}, {}),
    "batch first": ({"batch_first": True, "bias": False}, {"average_attn_weights": False}),
    "extra keys": ({"add_bias_kv": True, "add_zero_attn": True}, {"key_padding_mask": PADDING}),
    "other widths": ({"kdim": 3, "vdim": 5, "bias": False}, {"attn_mask": np.triu(np.ones((3, 4), bool), 1)}),
    "mask for each head": ({}, {"attn_mask": np.linspace(0, 2, 48, dtype="float32").reshape(4, 3, 4) ** 2}),
}


@pytest.mark.parametrize(("settings", "options"), ATTENTIONS.values(), ids=ATTENTIONS)
def test_multihead_attention_loads_pytorchs_weights_and_gives_its_results(settings, options):
    theirs, ours = torch.nn.MultiheadAttention(6, 2, **settings), paddle.compat.nn.MultiheadAttention(6, 2, **settings)
    state = {name: np.random.randn(*value.shape).astype("float32") for name, value in theirs.state_dict().items()}
    theirs.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
    assert ours.set_state_dict(state) == ([], [])
    shapes = [(3, 2, 6), (4, 2, settings.get("kdim", 6)), (4, 2, settings.get("vdim", 6))]
    inputs = [np.random.randn(*shape).astype("float32") for shape in shapes]
    inputs = [each.swapaxes(0, 1) for each in inputs] if settings.get("batch_first") else inputs

    def call(layer, tensor):
        given = {key: tensor(value) if isinstance(value, np.ndarray) else value for key, value in options.items()}
        return [each.detach().numpy() for each in layer(*map(tensor, inputs), **given)]

    for got, want in zip(call(ours, paddle.to_tensor), call(theirs, torch.tensor), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-4, strict=True)


def test_the_proxy_redirects_imports_in_its_scope_only():
    def imported(importer):
        namespace = {"__name__": importer}
        exec("import torch.nn.functional as F", namespace)
        return namespace["F"]

    with paddle.use_compat_guard(scope="ported"):
        assert imported("ported.model") is paddle.nn.functional
        assert imported("ported_too") is torch.nn.functional
    with paddle.use_compat_guard():
        assert (imported("script"), imported("torch.optim")) == (paddle.nn.functional, torch.nn.functional)
        with paddle.use_compat_guard(enable=False):
            assert imported("script") is torch.nn.functional
    assert imported("ported.model") is torch.nn.functional


def test_a_generator_restarts_the_shared_stream():
    paddle.Generator("cpu").manual_seed(5)
    first = paddle.rand([3]).tolist()
    paddle.get_device_module("cpu").manual_seed(5)

    assert (paddle.random.initial_seed(), paddle.rand([3]).tolist()) == (5, first)


def test_pytorchs_namespaces_keep_its_meanings():
    x = paddle.arange(5, dtype=paddle.long)

    assert [part.tolist() for part in paddle.functional.split(x, 2)] == [[0, 1], [2, 3], [4]]
    np.testing.assert_allclose(paddle.special.expm1(x.float()), np.expm1(np.arange(5)), rtol=1e-6)


def test_a_mapped_file_is_read_in_slices_and_never_written(tmp_path):
    path, values = tmp_path / "weights", np.arange(8, dtype="float32")
    values.tofile(path)
    storage = paddle.MmapStorage(str(path), 32)

    assert storage.get_slice("float32", 8, 11).tolist() == [2, 3, 4]
    storage.get_slice("float32").zero_()
    np.testing.assert_array_equal(np.fromfile(path, "float32"), values)
    with pytest.raises(ValueError, match=r"32 bytes of .*weights"):
        storage.get_slice("float32", 8, 24)
