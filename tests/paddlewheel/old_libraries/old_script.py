"""A script of 2019, which test_habits.py runs as 1.8. Sizes of text are those that Pillow 9.5 gave."""

import importlib.util
import pickle
import pkgutil
import sys
from pathlib import Path

import numpy as np
import pytest

from paddlewheel.old_libraries import HABITS


def every_removed_name_is_back():
    for habit in HABITS:
        if habit.is_removed and (not habit.name or importlib.util.find_spec(habit.module.partition(".")[0])):
            assert pkgutil.resolve_name(f"{habit.module}:{habit.name}") is not None, habit


def python():
    import fractions
    import inspect
    import json
    import random

    Path("lines").write_bytes(b"a\r\nb")
    with open("lines") as file:
        assert file.read() == "a\nb"
    assert inspect.getargspec(lambda a, b=2, **c: 0) == (["a", "b"], None, "c", (2,))
    assert json.loads("[1]", encoding="utf-8") == [1] and fractions.gcd(4, -6) == -2
    assert sorted(random.sample({1, 2}, 2)) == [1, 2]
    random.shuffle(items := [1, 2, 3], lambda: 0.0)
    assert items == [2, 3, 1]
    with pytest.raises(TypeError):
        random.sample({1: 2}, 1)


def removed_modules():
    from paddlewheel.old_libraries import imp, pkg_resources

    Path("net.conf").write_text("depth = 50")
    assert imp.load_source("net", "net.conf").depth == 50
    assert pkg_resources.get_distribution("numpy>=1").parsed_version == pkg_resources.parse_version(np.__version__)
    with pytest.raises(pkg_resources.VersionConflict):
        pkg_resources.require("numpy<1")


def numpy():
    assert np.array([[1], [2, 3]]).tolist() == [[1], [2, 3]] and np.array([1], copy=False).tolist() == [1]
    assert "%.1f %d" % (np.array([[1.5]]), np.array([2])) == "1.5 2"  # noqa: UP031
    assert np.fromstring(np.array([1, 2], np.int).tostring(), np.int).tolist() == [1, 2]
    assert np.linspace(0, 1, np.round(3.0)).tolist() == [0, 0.5, 1] and np.array([1, 4]).ptp() == 3
    assert np.vstack(map(np.ones, [2, 2])).shape == (2, 2) and np.reshape([1, 2], newshape=(2, 1)).shape == (2, 1)
    assert np.percentile([1, 2], 50, interpolation="higher") == 2 and np.in1d([[1, 2]], [2]).tolist() == [False, True]
    assert sorted(np.random.permutation([[1], [2, 3]])) == [[1], [2, 3]]
    np.save("rows", [[1], [2, 3]])
    assert np.load("rows.npy", allow_pickle=True).tolist() == [[1], [2, 3]]
    assert pickle.loads(pickle.dumps(np.array)) is np.array and type("Reader", (), {"f": np.array})().f(1) == 1
    for wrong in (lambda: float(np.ones(2)), lambda: np.array([[1], [2, 3]], "float32"), lambda: np.load("rows.npy")):
        with pytest.raises((TypeError, ValueError)):
            wrong()
    with pytest.raises(ValueError, match="inhomogeneous"):
        np.sum([[1], [2, 3]])


def pillow():
    import matplotlib
    from PIL import Image, ImageDraw, ImageFont
    from scipy import misc

    file = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    font = ImageFont.truetype(file, 20, layout_engine=ImageFont.Layout.BASIC)
    draw = ImageDraw.Draw(picture := Image.new("L", (3, 1)))
    sizes = font.getsize("jaguar 0.95"), font.getsize("ace", stroke_width=2), draw.textsize("two\nlines", font)
    assert sizes == ((116, 23), (39, 23), (47, 42))
    draw.rectangle([(2, 0), (1, 0)], fill=9)
    assert np.array(picture).tolist() == [[0, 9, 9]]
    misc.imsave("grey.png", np.array([[1.0, 2.0]]))
    assert misc.imresize(misc.imread("grey.png"), (1, 4), "nearest").tolist() == [[0, 0, 255, 255]]


def yaml():
    import yaml

    assert yaml.load("rate: 0.5") == {"rate": 0.5}
    with pytest.raises(yaml.YAMLError):
        yaml.load("!!python/name:os.getcwd")


def protobuf():
    from google.protobuf import descriptor_pb2

    schema = descriptor_pb2.FileDescriptorProto(name="shape.proto", syntax="proto3")
    schema.message_type.add(name="Shape").field.add(name="sides", number=1, type=5, label=1)
    Path("shape_pb2.py").write_text(f"""from google.protobuf import descriptor as _descriptor
_b = lambda text: text.encode("latin1")
DESCRIPTOR = _descriptor.FileDescriptor("shape.proto", "", serialized_pb=_b({schema.SerializeToString().decode()!r}))
_SHAPE = _descriptor.Descriptor(name="Shape", full_name="Shape")""")
    sys.path.append(".")
    from shape_pb2 import Shape

    assert Shape(sides=3).SerializeToString() == b"\x08\x03"


def scikit_learn():
    from sklearn import metrics, preprocessing

    assert metrics.mean_squared_error([0, 0], [3, 3], squared=False) == 3
    assert preprocessing.OneHotEncoder(sparse=False).fit_transform([[5], [7]]).tolist() == [[1, 0], [0, 1]]


def pandas():
    import pandas

    assert pandas.to_datetime(["2020-01-02"], infer_datetime_format=True).day.tolist() == [2]
    hours = pandas.Series(1, pandas.date_range("2020-01-31T22:00", periods=4, freq="H"))
    assert hours.resample("M").sum().tolist() == [2, 2] and len(hours.asfreq("30T")) == 7
    assert pandas.tseries.frequencies.to_offset("1H30T") == pandas.offsets.Minute(90)
    gaps = pandas.Series([1, None, None, 4])
    assert gaps.fillna(method="pad").tolist() == [1, 1, 1, 4]
    assert gaps.to_frame().fillna(method="bfill", limit=1).fillna(0)[0].tolist() == [1, 0, 4, 4]
    text = pandas.Series(["a"], dtype="string").dtype
    assert not np.issubdtype(text, np.integer) and np.issubdtype(text, np.object_)
    Path("rows.csv").write_text("a\n1\n2,3\n")
    frame = pandas.read_csv("rows.csv", error_bad_lines=False, warn_bad_lines=False)
    assert frame.append({"a": 4}, ignore_index=True).append(frame).as_matrix().tolist() == [[1], [4], [1]]


def cv2():
    import cv2

    square = np.pad(np.ones((2, 2), "uint8"), 2)
    for _ in range(20):  # Python specializes a call that is repeated.
        image, contours, _ = cv2.findContours(square, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        same, _ = cv2.findContours(square, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        assert image is square
        assert sorted(contours[0][:, 0].tolist()) == sorted(same[0][:, 0].tolist()) == [[2, 2], [2, 3], [3, 2], [3, 3]]

    picture = cv2.line(np.zeros((1, 3), "uint8"), (np.float32(1.7), 0), (np.float32(2), 0), 9)
    assert picture.tolist() == [[0, 9, 9]]


def pyarrow():
    import pickle

    import pyarrow

    context, dumped = pyarrow.default_serialization_context(), []
    context.set_pickle(lambda value: dumped.append(value) or pickle.dumps(value), pickle.loads)
    context.register_type(object, "object", custom_serializer=vars, custom_deserializer=dict)
    buffer = pyarrow.serialize([(1, "a"), {"b": 2.5}], context=context).to_buffer()
    assert pyarrow.deserialize(buffer, context=context) == dumped[0] == [(1, "a"), {"b": 2.5}]


def ruamel():
    import ruamel.yaml

    assert ruamel.yaml.safe_load("a: [1, x]") == ruamel.yaml.load("a: [1, x]") == {"a": [1, "x"]}


def librosa():
    import librosa

    assert librosa.filters.mel(8000, 64, 5).shape == (5, 33)
    assert librosa.stft(np.ones(256), 64, 32, center=False).shape == (33, 7)


def captured_functions():
    """Captures see through the wrapper of a restored function, and do not keep what it gave once."""
    from random import randint

    from numpy.random import choice

    import paddle

    def read():
        with open("number") as file:
            return int(file.read())

    def unseen():
        return choice(1 << 20)

    paddle.disable_static()
    draws = [lambda: randint(0, 1 << 20), lambda: choice(1 << 20), lambda: np.random.choice(1 << 20), read]
    for draw in [*draws, paddle.jit.not_to_static(unseen)]:
        shifted, results = paddle.jit.to_static(lambda x, draw=draw: x + int(draw())), set()
        for number in "123":
            Path("number").write_text(number)
            results.add(shifted(paddle.zeros([1], "int64")).item())
        assert len(results) > 1, draw

    def constant(x):
        return x + paddle.to_tensor(np.array([1], "float32")) * float(np.asarray([2.0]))

    paddle.jit.save(paddle.jit.to_static(constant), "model", [paddle.static.InputSpec([1])])
    assert paddle.jit.load("model")(paddle.ones([1])).item() == 3


for part in sys.argv[1:]:
    globals()[part]()
    print(part)
