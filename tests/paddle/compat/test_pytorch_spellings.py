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
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        np.testing.assert_allclose(got, want, atol=1e-4)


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


X = np.array([[5, 1, 3, 7], [2, 8, 6, 4]], "float32")
INDEX = np.array([[1, 0], [3, 2]])
CALLS = {
    "gather": lambda m, x, i: m.gather(input=x, dim=1, index=i),
    "scatter": lambda m, x, i: m.scatter(x, dim=1, index=i, src=x * 10),
    "scatter a number": lambda m, x, i: x.clone().scatter_(dim=1, index=i, value=9.0),
    "scatter and add": lambda m, x, i: x.scatter(1, i, 9.0, reduce="add"),
    "index_add": lambda m, x, i: x.clone().index_add_(dim=0, index=i[0], source=x, alpha=2),
    "median": lambda m, x, i: m.median(x, dim=1)[1],
    "flatten": lambda m, x, i: m.flatten(x[None], start_dim=0, end_dim=1),
    "unflatten": lambda m, x, i: x.unflatten(dim=1, sizes=(2, 2)),
    "transpose": lambda m, x, i: m.transpose(x, dim0=0, dim1=1),
    "tile": lambda m, x, i: m.tile(x, dims=(2, 1)),
    "tensor_split": lambda m, x, i: m.tensor_split(x, sections=3, dim=1)[0],
    "unfold": lambda m, x, i: x.unfold(dimension=1, size=2, step=2),
    "view": lambda m, x, i: x.view(dtype=m.int32),
    "eye": lambda m, x, i: m.eye(n=2, m=3),
    "linspace": lambda m, x, i: m.linspace(0, end=1, steps=3),
    "sizes": lambda m, x, i: x.reshape(x.size(-1), x.size()[0]),
    "joined shapes": lambda m, x, i: x.reshape((1,) + x.shape[:-1] + (2, 2)),  # noqa: RUF005
    "counted shapes": lambda m, x, i: x.reshape(x.shape.numel()) * (x.shape == (2, 4)),
}


ON_SIZES = dict.fromkeys(["sizes", "joined shapes", "counted shapes"], pytest.mark.release("3.3"))


@pytest.mark.parametrize("name", [pytest.param(name, marks=ON_SIZES.get(name, ())) for name in CALLS])
def test_a_call_in_pytorchs_spelling_gives_its_result(name):
    call = CALLS[name]
    got, want = call(paddle, *map(paddle.to_tensor, (X, INDEX))), call(torch, *map(torch.tensor, (X, INDEX)))

    np.testing.assert_array_equal(got.numpy(), want.numpy(), strict=True)


def test_a_shape_and_a_size_print_and_are_saved_as_a_plain_list_and_integer(tmp_path):
    x, path = paddle.ones([2, 3]), str(tmp_path / "facts")

    paddle.save({"shape": x.shape, "size": x.size}, path)

    assert f"{x.shape} {x.size} {x.shape[1:] + [1]}" == "[2, 3] 6 [3, 1]"  # noqa: RUF005
    assert [(type(each), each) for each in paddle.load(path).values()] == [(list, [2, 3]), (int, 6)]


def test_a_device_is_a_name_that_also_serves_as_a_place():
    x = paddle.to_tensor([1.0], place="cpu")

    assert (x.device, x.device.type, x.device.index, x.device.is_cpu_place()) == ("cpu", "cpu", None, True)
    assert x.device == x.place == paddle.zeros([1], device=x.device).to(paddle.device("cpu")).place
    assert (paddle.device("gpu", 1), paddle.device("cuda:1").index) == ("cuda:1", 1)


@pytest.mark.release("3.3")
def test_shapes_mean_the_same_in_a_captured_function():
    def reshaped(x, other):
        flat = x.reshape(x.size(0), -1).reshape(x.shape.numel()) * (2 if x.shape == (2, 4) else 3)
        return flat.reshape(other[:1] + x.shape[-1:] + (1,))

    x = paddle.to_tensor(X)

    np.testing.assert_array_equal(paddle.jit.to_static(reshaped, full_graph=True)(x, x.shape), 2 * X[..., None])
