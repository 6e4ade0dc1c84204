"""Operations that Paddle's oneDNN passes have fused, and the attributes that an op states as data."""

import numpy as np
import pytest

from paddle import static


def reloaded(type_, inputs, slot, attrs, shape=None):
    """The program of one operation after a trip through ProgramDesc, and its result."""
    program = static.Program()
    block = program.global_block()
    for name, value in inputs.items():
        block.create_var(name, shape=value.shape, dtype=value.dtype)
    block.create_var("out", shape=shape, dtype="float32")
    block.add(type_, {name: [name] for name in inputs}, {slot: ["out"]}, attrs)
    loaded = static.Program.parse_from_string(program.serialize_to_string())
    return loaded, static.Executor().run(loaded, inputs, ["out"])[0]


@pytest.mark.parametrize("seed", range(6))
def test_a_fused_product_rearranges_its_factor_and_its_result(seed):
    random = np.random.default_rng(seed)
    batch, time, heads, size = random.integers(1, 5, 4).tolist()
    x = random.normal(size=(batch, time, heads * size)).astype("float32")
    y = random.normal(size=(batch, heads, size, 3)).astype("float32")
    attrs = {"use_mkldnn": True, "fused_reshape_X": [0, 0, heads, size], "fused_transpose_X": [0, 2, 1, 3]}
    attrs |= {"fused_transpose_Out": [0, 2, 1, 3], "fused_reshape_Out": [0, 0, heads * 3]}

    _, out = reloaded("matmul_v2", {"X": x, "Y": y}, "Out", attrs, (batch, time, heads * 3))

    expected = np.einsum("bths,bhsc->bthc", x.reshape(batch, time, heads, size), y)
    np.testing.assert_allclose(out, expected.reshape(batch, time, -1), atol=1e-5)


def test_a_fused_convolution_adds_its_residual_before_the_activation():
    random = np.random.default_rng(0)
    x, weight, residual = (
        random.normal(size=shape).astype("float32") for shape in [(2, 3, 4, 4), (5, 3, 1, 1), (2, 5, 4, 4)]
    )
    attrs = {"use_mkldnn": True, "fuse_residual_connection": True, "fuse_activation": "leaky_relu", "fuse_alpha": 0.25}
    inputs = {"Input": x, "Filter": weight, "ResidualData": residual}

    _, out = reloaded("conv2d", inputs, "Output", attrs, residual.shape)

    total = np.einsum("nchw,oc->nohw", x, weight[:, :, 0, 0]) + residual
    np.testing.assert_allclose(out, np.maximum(total, total / 4), atol=1e-5)


def test_a_dot_that_is_declared_as_a_column_gives_one():
    x = np.arange(6, dtype="float32").reshape(2, 3)
    assert reloaded("dot", {"X": x, "Y": x + 1}, "Out", {}, (2, 1))[1].tolist() == [[8], [62]]


def test_an_idle_attribute_is_accepted_only_at_its_value():
    x = {"X": np.array([1.26], "float32")}
    assert reloaded("round", x, "Out", {"decimals": 0}, (1,))[1].tolist() == [1]
    with pytest.raises(NotImplementedError, match="`decimals`"):
        reloaded("round", x, "Out", {"decimals": 1}, (1,))


@pytest.mark.parametrize(("reverse", "expected"), [(False, [2, 6]), (True, [6, 3])])
def test_an_attribute_that_2_6_lacks_changes_the_stored_type(reverse, expected):
    loaded, out = reloaded("cumprod", {"X": np.array([2, 3], "float32")}, "Out", {"dim": 0, "reverse": reverse}, (2,))
    assert out.tolist() == expected
    assert (b"pw_later_cumprod" in loaded.serialize_to_string()) == reverse
