import os
import threading

import numpy as np
import pytest

import paddle
import paddle.fluid as fluid
from paddle import reader
from paddle.fluid import layers


def five():
    return range(5)


def failing():
    yield [np.ones((1, 1))]
    raise KeyError("bad record")


def test_readers_combine():
    assert list(paddle.batch(five, 2)()) == [[0, 1], [2, 3], [4]]
    assert list(paddle.batch(five, 2, drop_last=True)()) == [[0, 1], [2, 3]]
    assert list(reader.firstn(reader.chain(five, reader.cache(five)), 7)()) == [0, 1, 2, 3, 4, 0, 1]
    assert list(reader.compose(five, reader.map_readers(divmod, five, lambda: [2] * 5))())[3] == (3, 1, 1)
    assert list(reader.xmap_readers(str, reader.buffered(five, 2), 3, 2)()) == list("01234")
    assert sorted(reader.multiprocess_reader([five, five])()) == sorted([*five()] * 2)
    shuffled = list(reader.shuffle(lambda: range(100), 50)())
    assert shuffled[:50] != sorted(shuffled[:50]) == list(range(50))
    with pytest.raises(reader.ComposeNotAligned, match="after 2 samples"):
        list(reader.compose(five, lambda: "ab")())


@pytest.mark.parametrize(
    "wrapped",
    [
        reader.buffered(failing, 4),
        reader.xmap_readers(str, failing, 2, 2),
        reader.multiprocess_reader([failing]),
        lambda: fluid.io.DataLoader.from_generator(capacity=2).set_batch_generator(failing),
    ],
)
def test_a_generators_exception_reaches_the_loop(wrapped):
    with pytest.raises((KeyError, ValueError), match="bad record"):
        list(wrapped())


def test_a_reader_process_that_dies_is_reported():
    with pytest.raises(ValueError, match="reader 0 died"):
        list(reader.multiprocess_reader([lambda: os._exit(1)])())


def test_leaving_a_loop_ends_the_reading_thread():
    def endless():
        while True:
            yield threading.current_thread()

    thread = next(reader.buffered(endless, 1)())

    thread.join(10)
    assert not thread.is_alive()


def test_feeder_casts_reshapes_and_builds_levels():
    image, text = layers.data("image", [1, 2]), layers.data("text", [1], dtype="int64", lod_level=2)
    feeder = fluid.DataFeeder([image, "text"], fluid.CPUPlace())

    feed = feeder.feed([([1, 2], [[5], [6, 7]]), ([3, 4], [[8]])])

    assert (np.array(feed["image"]).tolist(), np.array(feed["image"]).dtype) == ([[[1, 2]], [[3, 4]]], "float32")
    assert np.array(feed[text.name]).tolist() == [[5], [6], [7], [8]]
    assert feed["text"].recursive_sequence_lengths() == [[2, 1], [1, 2, 1]]
    with pytest.raises(ValueError, match=r"'image' make the shape \[1, 3\]"):
        feeder.feed([([1, 2, 3], [[5]])])
    with pytest.raises(ValueError, match="needs a field for each"):
        feeder.feed([([1, 2],)])


def test_lod_tensors_check_their_lengths():
    tensor = fluid.create_lod_tensor([[1, 2], [3]], [[2, 1]], fluid.CPUPlace())

    assert (np.array(tensor).tolist(), tensor.lod()) == ([[1], [2], [3]], [[0, 2, 3]])
    with pytest.raises(ValueError, match="do not add up"):
        fluid.create_lod_tensor(np.ones((4, 1)), [[2, 1]], fluid.CPUPlace())


@pytest.mark.parametrize(("drop_last", "expected"), [(True, [[0, 1], [2, 3]]), (False, [[0, 1], [2, 3], [4]])])
def test_an_iterable_loader_gives_a_feed_to_each_place(drop_last, expected):
    buffer = np.zeros((1, 1), "float32")

    def refilling():
        for buffer[0] in five():
            yield [buffer]

    loader = fluid.io.DataLoader.from_generator([fluid.data("x", [-1, 1])], 8, drop_last=drop_last)
    loader.set_batch_generator(refilling, fluid.cpu_places(2))

    epochs = loader()
    for _ in range(2):
        assert [[float(feed["x"]) for feed in feeds] for feeds in list(epochs)] == expected


@pytest.mark.real_device
def test_an_eager_loader_gives_tensors():
    loader = fluid.io.DataLoader.from_generator(capacity=2, return_list=True)
    loader.set_sample_generator(lambda: (([i, i], i) for i in five()), 2)

    assert [[field.tolist() for field in batch] for batch in loader][1:] == [[[[2, 2], [3, 3]], [2, 3]]]


def test_a_py_reader_feeds_runs_until_its_end_and_starts_again():
    source = layers.py_reader(2, [[-1, 1]], ["float32"], lod_levels=[1])
    total, executor = layers.sequence_pool(layers.read_file(source), "sum"), fluid.Executor()
    source.decorate_paddle_reader(paddle.batch(lambda: ([[i] * i] for i in range(1, 4)), 2))

    with pytest.raises(RuntimeError, match="has not been started"):
        executor.run(fetch_list=[total])
    for _ in range(2):
        source.start()
        assert [executor.run(fetch_list=[total])[0].tolist() for _ in range(2)] == [[[1], [4]], [[9]]]
        with pytest.raises(fluid.core.EOFException):
            executor.run(fetch_list=[total])
        source.reset()
