import collections
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import paddle


def test_threads_that_share_a_captured_function_get_their_own_results():
    average = paddle.jit.to_static(lambda x: x.sum() / x.shape[0])

    def serve(size):
        x = paddle.ones([size])
        return {average(x).item() for _ in range(400)}

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(serve, [1, 2, 3, 4])) == [{1}] * 4
    finally:
        sys.setswitchinterval(interval)
    assert average.get_traced_count() == 4


def test_a_capture_keeps_what_another_thread_does_meanwhile():
    inside, resume = threading.Lock(), threading.Lock()

    class Service(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.inbox = collections.deque()

        def forward(self, x):
            # A capture does not see calls that `map` makes, so it waits here for the other thread.
            list(map(type(inside).release, [inside]))
            list(map(type(resume).acquire, [resume]))
            return x * 2

    def receive():
        with inside:
            service.inbox.append("request")
            doubled.append((paddle.ones([1]) * 2).item())
        resume.release()

    service, doubled = paddle.jit.to_static(Service()), []
    inside.acquire(), resume.acquire()
    thread = threading.Thread(target=receive, daemon=True)
    thread.start()
    assert service(paddle.ones([1])).item() == 2
    thread.join()
    assert (list(service.inbox), doubled, service.forward.get_traced_count()) == (["request"], [2], 1)


def test_an_export_leaves_the_layer_in_training_for_other_threads(tmp_path, monkeypatch):
    net, seen = paddle.nn.Sequential(paddle.nn.Dropout(1.0)), []

    def while_another_thread_looks(layer, x):
        if not seen:
            with ThreadPoolExecutor(1) as pool:
                seen.append(pool.submit(lambda: net[0].training).result())
        return forward(layer, x)

    forward = paddle.nn.Dropout.forward
    monkeypatch.setattr(paddle.nn.Dropout, "forward", paddle.jit.not_to_static(while_another_thread_looks))
    paddle.jit.save(net, tmp_path / "m", [paddle.static.InputSpec([2])])
    assert seen == [True]
    assert paddle.jit.load(tmp_path / "m")(paddle.ones([2])).tolist() == [1, 1]
    assert net(paddle.ones([2])).tolist() == [0, 0]
