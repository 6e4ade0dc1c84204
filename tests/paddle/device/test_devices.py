import pytest

import paddle
from paddle import device

has_gpu = device.cuda.device_count() > 0


@pytest.mark.parametrize("module", [device, device.cpu])
def test_a_saved_state_repeats_the_draws(module):
    with device.device_guard("cpu"):
        state, first = module.get_rng_state(), paddle.rand([3])
        assert not paddle.equal_all(first, paddle.rand([3]))
        module.set_rng_state(state)
        assert paddle.equal_all(first, paddle.rand([3]))


@pytest.mark.parametrize("seed", [device.manual_seed, device.manual_seed_all, paddle.manual_seed])
def test_a_seed_repeats_the_draws(seed):
    draws = []
    for number in (1, 2, 1):
        seed(number)
        draws.append(paddle.rand([3]).tolist())
    assert draws[0] == draws[2] != draws[1]


def test_the_default_device_takes_new_tensors():
    device.set_default_device("cpu")
    with device.device(-1):
        assert paddle.ones([1]).place == device.get_default_device() == paddle.CPUPlace()


@pytest.mark.skipif(has_gpu, reason="it is about a machine without a GPU")
def test_without_a_gpu_scripts_are_told_so():
    core = paddle.base.core
    assert (device.get_all_device_type(), device.get_available_device(), core.get_cuda_device_count()) == ([], [], 0)
    asked = (device.is_compiled_with_cuda, device.is_bf16_supported, paddle.cuda.is_initialized)
    assert not any(ask() for ask in (*asked, device.cuda.is_current_stream_capturing))


@pytest.mark.skipif(has_gpu, reason="it is about a machine without a GPU")
@pytest.mark.parametrize("name", ["Event", "Stream", "current_stream", "ipc_collect", "memory_allocated"])
def test_without_a_gpu_what_needs_one_says_so(name):
    with pytest.raises(Exception, match="GPU"):
        getattr(device.cuda, name)()
