"""Ctrl-C, and handlers that save on the way out, see a program's state before or after a step and never within it."""

import signal

import numpy as np
import pytest

import paddle
from paddle import static
from paddlewheel.core import interrupts


@pytest.fixture
def handler():
    kept = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield signal.signal
    for number, before in kept.items():
        signal.signal(number, before)


def _counting_program(between):
    """Two counters that a step raises, with a Python call between them. Gives the step, and what reads them."""
    paddle.enable_static()
    first, second = (static.create_global_var([1], 0.0, "float32", persistable=True) for _ in range(2))
    paddle.increment(first)
    static.py_func(lambda _: between(), first, None)
    paddle.increment(second)
    executor = static.Executor()
    executor.run(static.default_startup_program())
    scope = static.global_scope()
    return executor.run, lambda: [np.array(scope.find_var(each.name).get_tensor()).item() for each in (first, second)]


def test_ctrl_c_takes_effect_when_the_step_is_whole(handler):
    handler(signal.SIGINT, signal.default_int_handler)
    step, counts = _counting_program(lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        step()
    assert counts() == [1, 1]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_every_signal_of_a_step_reaches_its_handler_although_the_first_raises(handler):
    seen = []
    handler(signal.SIGINT, signal.default_int_handler)
    handler(signal.SIGTERM, lambda number, frame: seen.append(counts()))
    step, counts = _counting_program(lambda: [*map(signal.raise_signal, (signal.SIGINT, signal.SIGTERM))] and None)
    with pytest.raises(KeyboardInterrupt):
        step()
    assert seen == [[1, 1]]


def test_ctrl_c_pressed_again_much_later_ends_a_step_that_hangs(handler, monkeypatch):
    handler(signal.SIGINT, signal.default_int_handler)
    clock = iter([0.0, 1.0, 60.0])
    monkeypatch.setattr(interrupts, "time", type("Clock", (), {"monotonic": clock.__next__}))
    pressed = []

    def hang():
        while True:
            pressed.append(True)
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        _counting_program(hang)[0]()
    assert len(pressed) == 3
