"""Quantized weights carry over from and to Paddle, which shuffles them for a GPU."""

import zlib

import numpy as np
import pytest

import paddle
from paddle.nn import quant

# The CRC-32 of the bytes that Paddle 3.3.1 makes of `integers(bits)`, by bits and `arch`.
RECORDED = {
    (8, 70): 305180841,
    (8, 80): 747168910,
    (8, 90): 747168910,
    (4, 70): 1293828203,
    (4, 80): 2045055473,
    (4, 90): 2045055473,
}


def integers(bits, zeros=True):
    """A weight with a step of 1, since each column has the largest integer once."""
    top, random = 2 ** (bits - 1) - 1, np.random.RandomState(0)
    weight = random.randint(1 - top, top, (128, 32))
    weight[random.randint(128, size=32), np.arange(32)] = top
    return (weight if zeros else np.where(abs(weight) > 1, weight, 2)).astype("float32")


@pytest.mark.parametrize(("bits", "arch"), RECORDED)
def test_the_bytes_are_those_of_paddle(bits, arch):
    stored, _ = quant.weight_quantize(paddle.to_tensor(integers(bits)), f"weight_only_int{bits}", arch)
    assert (stored.shape, zlib.crc32(stored.numpy().tobytes())) == ([4 * bits, 128], RECORDED[bits, arch])


@pytest.mark.parametrize("zeros", [True, False])
@pytest.mark.parametrize("arch", [None, 70, 80])
@pytest.mark.parametrize("bits", [8, 4])
def test_each_layout_is_recognised_eagerly_and_in_an_export(bits, arch, zeros, tmp_path):
    def restore(stored, step):
        return quant.weight_dequantize(stored, step, algo, "float32")

    weight, algo = integers(bits, zeros), f"weight_only_int{bits}"
    quantized = quant.weight_quantize(paddle.to_tensor(weight), algo, arch)
    np.testing.assert_array_equal(restore(*quantized), weight)
    paddle.jit.save(restore, tmp_path / "m", list(quantized))
    np.testing.assert_array_equal(paddle.jit.load(tmp_path / "m")(*quantized), weight)


def test_a_weight_that_fits_two_layouts_needs_its_arch():
    weight = np.random.RandomState(0).choice([-7.0, 0.0, 7.0], (64, 16)).astype("float32")
    stored, step = quant.weight_quantize(paddle.to_tensor(weight), "weight_only_int4", 70)
    with pytest.raises(ValueError, match="`arch`"):
        quant.weight_only_linear(paddle.eye(64), stored, None, step, "int4")
    np.testing.assert_array_equal(quant.weight_only_linear(paddle.eye(64), stored, None, step, "int4", 70), weight)


def test_a_program_refuses_a_weight_that_fits_two_layouts():
    weight = np.random.RandomState(0).choice([-7.0, 0.0, 7.0], (64, 16)).astype("float32")
    stored = quant.weight_quantize(paddle.to_tensor(weight), "weight_only_int4", 70)[0].numpy()
    paddle.enable_static()
    out = quant.weight_dequantize(paddle.static.data("w", [8, 64], "int8"), paddle.ones([16]), "weight_only_int4")
    with pytest.raises(ValueError, match="condition is false"):
        paddle.static.Executor().run(feed={"w": stored}, fetch_list=[out])
