"""What threads of a server share: predictor handles, the random stream, generated names, scopes and imports."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import paddle
from paddle import fluid, inference, static


@pytest.fixture
def threads():
    """Two threads. `threads[0](f, x)` gives what `f(x)` gives in the first, so a test writes out one interleaving."""
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        yield [lambda *call, pool=pool: pool.submit(*call).result(30) for pool in (one, other)]


@pytest.fixture
def doubling(tmp_path):
    """The three calls of a request to a predictor that doubles a number."""
    function = paddle.jit.to_static(lambda x: x * 2, input_spec=[static.InputSpec([1], name="x")])
    paddle.jit.save(function, str(tmp_path / "net"))
    predictor = inference.create_predictor(inference.Config(str(tmp_path / "net")))
    x, y = predictor.get_input_handle("x"), predictor.get_output_handle(predictor.get_output_names()[0])
    return lambda number: x.copy_from_cpu(np.float32([number])), predictor.run, lambda: y.copy_to_cpu().item()


def test_requests_that_overlap_on_one_predictor_each_get_their_own_answer(threads, doubling):
    (a, b), (feed, run, read) = threads, doubling
    for first, second in ((1, 50), (3, 7)):
        a(feed, first), b(feed, second), a(run), b(run)
        assert (a(read), b(read)) == (2 * first, 2 * second)


def test_one_thread_may_feed_and_read_while_another_runs(threads, doubling):
    (a, b), (feed, run, read) = threads, doubling
    a(feed, 1), a(run)
    assert a(read) == 2
    for number, feeder, runner in ((2, a, b), (3, a, b), (4, b, a)):
        feeder(feed, number), runner(run)
        assert feeder(read) == 2 * number


def test_a_handle_raises_where_it_cannot_tell_whose_data_is_meant(threads, doubling):
    (a, b), (feed, run, read) = threads, doubling
    a(feed, 1), a(run), a(read), b(feed, 50), b(run)
    for call in (read, run):
        with pytest.raises(RuntimeError, match=r"Another thread(.|\n)*clone"):
            a(call)


def test_threads_that_sample_at_once_never_draw_the_same_numbers():
    gamma = paddle.distribution.Gamma(paddle.ones([8]), paddle.ones([8]))
    samplers = [gamma.sample, lambda: paddle.rand([8])] * 2
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            draws = list(pool.map(lambda draw: [draw().numpy().tobytes() for _ in range(200)], samplers))
    finally:
        sys.setswitchinterval(interval)
    assert len({each for some in draws for each in some}) == 800


def test_guards_of_other_threads_hold_for_those_threads_alone(threads):
    def enter():
        scope, program = static.Scope(), static.Program()
        guards = static.scope_guard(scope), static.program_guard(program), paddle.utils.unique_name.guard()
        for guard in guards:
            guard.__enter__()
        return scope, program, guards

    def defaults():
        return static.global_scope(), static.default_main_program(), paddle.utils.unique_name.generate("key")

    scope, program, _ = defaults()
    entered = [thread(enter) for thread in threads]
    assert threads[0](lambda: fluid.layers.relu(fluid.layers.ones([1], "float32")).block.program) is entered[0][1]
    assert [thread(defaults) for thread in threads] == [(*each[:2], "key_0") for each in entered]
    assert defaults() == (scope, program, "key_1")
    assert paddle.in_dynamic_mode()
    for thread, (_, _, guards) in zip(threads, entered, strict=True):
        for guard in reversed(guards):
            thread(guard.__exit__, None, None, None)
    assert threads[0](defaults) == (scope, program, "key_2")


def test_kept_batches_of_workers_hold_no_file_descriptors():
    class Masks(paddle.io.Dataset):
        def __len__(self):
            return 60

        def __getitem__(self, index):
            return np.full((128, 128), index, "float32")

    before = len(os.listdir("/dev/fd"))
    kept = list(paddle.io.DataLoader(Masks(), batch_size=1, num_workers=1))
    assert len(os.listdir("/dev/fd")) < before + 20
    assert [int(batch[0, 0, 0]) for batch in kept] == list(range(60))


FIRST_USE = """
import importlib, os, random, signal, sys, threading
import paddle

def uses():
    yield from (lambda name=name: getattr(paddle, name).__name__ for name in "nn static jit optimizer io".split())
    yield lambda: paddle.inference.Config()
    yield lambda: importlib.import_module("paddle.vision.transforms.functional").resize
    yield lambda: __import__("paddle.fluid.executor", fromlist=["Executor"]).Executor
    yield lambda: paddle.rand([200_000])

for trial in range(4):
    if not os.fork():
        signal.alarm(60)
        sys.setswitchinterval(1e-5)
        threading.excepthook = lambda failure: (print(repr(failure.exc_value), flush=True), os._exit(1))
        threads = [threading.Thread(target=use) for use in uses()]
        random.Random(trial).shuffle(threads)
        for thread in threads:
            thread.start()
        if not os.fork():  # While they import and draw.
            signal.alarm(60)
            paddle.nn.Linear(2, 2)
            os._exit(0)
        for thread in threads:
            thread.join()
        os._exit(bool(os.wait()[1]))
    assert os.wait()[1] == 0
"""


def test_threads_and_forked_children_can_be_the_first_to_use_a_namespace():
    done = subprocess.run([sys.executable, "-c", FIRST_USE], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
