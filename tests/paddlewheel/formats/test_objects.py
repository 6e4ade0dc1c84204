import argparse
import collections
import dataclasses
import datetime
import decimal
import fractions
import io
import pathlib
import pickle
import random
import time
import tracemalloc
import types
import uuid
import warnings
import zoneinfo
from array import array as stdlib_array

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as arrays

import paddle
from paddle import fluid

TYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64", "complex64", "complex128"]
ARRAYS = arrays.arrays(st.sampled_from(TYPES), arrays.array_shapes(min_dims=0, min_side=0, max_side=3))
PLAIN = st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.binary(max_size=5)
NESTS = st.recursive(
    PLAIN | ARRAYS.map(paddle.to_tensor),
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


def through_memory(value, *, loading={}, **options):
    paddle.save(value, buffer := io.BytesIO(), **options)
    buffer.seek(0)
    return paddle.load(buffer, **loading)


def described(value):
    if isinstance(value, paddle.Tensor):
        return "tensor", value.dtype, value.shape, value.numpy().tobytes()
    if isinstance(value, dict):
        return [(key, described(item)) for key, item in value.items()]
    return (type(value), list(map(described, value))) if isinstance(value, list | tuple) else value


@given(NESTS, st.sampled_from([2, 3, 4]))
def test_any_nest_comes_back(nest, protocol):
    assert described(through_memory(nest, protocol=protocol)) == described(nest)


@given(ARRAYS)
def test_a_transposed_tensor_comes_back_from_the_binary_format(array):
    tensor = paddle.to_tensor(array).transpose(list(reversed(range(array.ndim))))
    assert through_memory(tensor, use_binary_format=True).numpy().tobytes() == array.T.tobytes()


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_plain_pickle_sees_paddles_layout(protocol, tmp_path):
    layer = paddle.nn.Linear(2, 3)
    paddle.save(layer.state_dict(), tmp_path / "a", protocol)
    paddle.save([layer.bias], tmp_path / "b", protocol)

    state, nested = (pickle.loads((tmp_path / name).read_bytes()) for name in "ab")
    assert state["StructuredToParameterName@@"] == {"weight": "linear_0.w_0", "bias": "linear_0.b_0"}
    np.testing.assert_array_equal(state["weight"], layer.weight.numpy())
    assert (nested[0][0], nested[0][1].tolist()) == ("linear_0.b_0", [0, 0, 0])
    assert b"numpy._core" not in (tmp_path / "a").read_bytes()


def test_several_objects_share_one_buffer():
    buffer = io.BytesIO()
    paddle.save({"a": paddle.ones([2])}, buffer)
    paddle.save(paddle.zeros([3]), buffer, use_binary_format=True)
    paddle.save(7, buffer)
    buffer.seek(0)
    assert [paddle.load(buffer)["a"].shape, paddle.load(buffer).shape, paddle.load(buffer)] == [[2], [3], 7]


def test_bfloat16_survives_and_float8_is_refused_by_pickles():
    assert through_memory([paddle.ones([2], "bfloat16")])[0].dtype == paddle.bfloat16
    narrow = paddle.ones([2]).astype("float8_e4m3fn")
    with pytest.raises(NotImplementedError, match="would come back as int8"):
        through_memory([narrow])
    assert through_memory(narrow, use_binary_format=True).dtype == narrow.dtype


def test_safetensors_agree_with_the_reference_library(tmp_path):
    values = {"b": np.arange(3, dtype="int8"), "a": np.arange(6.0).reshape(2, 3), "none": np.zeros((0, 2), "float32")}
    paddle.save({key: paddle.to_tensor(value) for key, value in values.items()}, tmp_path / "ours", safetensors=True)
    safetensors.numpy.save_file(values, tmp_path / "theirs")

    np.testing.assert_equal(safetensors.numpy.load_file(tmp_path / "ours"), values)
    np.testing.assert_equal(paddle.load(tmp_path / "theirs", return_numpy=True), values)
    assert list(paddle.load(tmp_path / "ours")) == ["b", "a", "none"]


@dataclasses.dataclass
class Settings:
    rate: float


class Writes:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_loading_runs_no_code_and_says_how_to_allow_a_class(tmp_path, monkeypatch):
    with pytest.raises(pickle.UnpicklingError, match=r"io\.open"):
        paddle.load(io.BytesIO(pickle.dumps(Writes(tmp_path / "marker"))))
    assert not (tmp_path / "marker").exists()

    settings, name = Settings(0.5), f"{__name__}.Settings"
    with pytest.warns(UserWarning, match=rf"will take allow=\['{name}'\]"):
        paddle.save([settings], tmp_path / "a")
    with pytest.raises(ValueError, match=rf"allow=\['{name}'\]"):
        paddle.load(tmp_path / "a")
    assert paddle.load(tmp_path / "a", allow=[Settings]) == [settings]
    monkeypatch.setenv("PADDLEWHEEL_ALLOW_CLASSES", f"logging.Logger, {name}")
    assert through_memory([settings]) == [settings]


ORDINARY = [
    datetime.date(2020, 2, 29), datetime.datetime(2020, 2, 29, 1, 2, 3, 4, datetime.UTC), datetime.time(1, 2),
    datetime.timedelta(1, 2, 3), datetime.timezone(datetime.timedelta(hours=8), "CST"), time.gmtime(86400),
    pathlib.Path("runs/first"), pathlib.PureWindowsPath("C:/runs"), collections.deque([1.5, 2.5], 3),
    collections.deque("ab"), collections.Counter("abb"), collections.OrderedDict(a=1), range(1, 10**12, 3),
    collections.defaultdict(set, a={1}), collections.defaultdict(collections.deque), decimal.Decimal("0.10"),
    fractions.Fraction(1, 3), uuid.UUID(int=7), types.SimpleNamespace(rate=0.1), stdlib_array("f", [1.5]),
    bytearray(b"ab"), frozenset([1]), (..., slice(1, None)), [str, tuple, int, np.float32, np.dtype("int8")],
]  # fmt: skip


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_values_of_the_standard_library_come_back(protocol):
    with warnings.catch_warnings(action="error"):
        twice = through_memory(through_memory(ORDINARY, protocol=protocol), protocol=protocol)
        generator = through_memory(random.Random(5), protocol=protocol)
    assert repr(twice) == repr(paddle.load(io.BytesIO(pickle.dumps(ORDINARY, protocol)))) == repr(ORDINARY)
    assert generator.random() == random.Random(5).random()


@pytest.mark.skipif("Asia/Shanghai" not in zoneinfo.available_timezones(), reason="needs the time zone database")
def test_a_date_keeps_its_time_zone():
    moment = datetime.datetime(2020, 1, 1, tzinfo=zoneinfo.ZoneInfo("Asia/Shanghai"))
    assert through_memory(moment).tzinfo is moment.tzinfo


def test_tensors_come_back_inside_deques_and_namespaces():
    loaded = through_memory(types.SimpleNamespace(recent=collections.deque([paddle.ones([2])], 5)))
    assert (described(loaded.recent[0]), loaded.recent.maxlen) == (described(paddle.ones([2])), 5)


@pytest.mark.parametrize(
    "call", [b"cbuiltins\nlist\n%b\x85R", b"cbuiltins\ntuple\n%b\x85\x81", b"cbuiltins\nslice\n%bR",
             b"(cbuiltins\nset\n%bo", b"cbuiltins\ndict\n%b\x85\x85R"],
)  # fmt: skip
def test_a_file_cannot_have_a_range_spelled_out(call):
    endless = b"cbuiltins\nrange\nL1000000000000L\n\x85R"
    with pytest.raises(ValueError, match=r"Cannot read the buffer as a pickle: (it makes|the arguments)"):
        paddle.load(io.BytesIO(b"\x80\x03" + call % endless + b"."))


@pytest.mark.parametrize("shared", [False, True])
def test_what_is_nested_too_deeply_to_load_replaces_nothing(shared, tmp_path):
    levels = [()]
    for _ in range(120):
        levels.append((levels[-1],) if shared else [levels[-1]])
    paddle.save(levels[90], tmp_path / "a")
    with pytest.raises(ValueError, match="nested more than 100"):
        paddle.save(levels if shared else levels[-1], tmp_path / "a")
    assert paddle.load(tmp_path / "a") == levels[90]


def test_eval_is_never_the_real_one():
    with pytest.raises(ValueError, match="evaluated"):
        paddle.load(io.BytesIO(b"\x80\x02c__builtin__\neval\n(X\x03\x00\x00\x001+1}tR."))


@pytest.mark.filterwarnings("ignore:.*will take allow=..numpy.dtype..,")
def test_object_arrays_need_permission():
    ragged = np.array([[1], "a"], dtype=object)
    with pytest.raises(ValueError, match=r"allow numpy\.dtype"):
        through_memory(ragged)
    assert through_memory(ragged, loading={"allow": ["numpy.dtype"]}).tolist() == [[1], "a"]


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_what_trainers_put_in_checkpoints_loads(protocol):
    extras = {
        "args": argparse.Namespace(rate=0.1), "best": np.float32(0.5), "seen": {1, 2}, "z": 1j,
        "counts": collections.defaultdict(int, a=1), "labels": np.array(["cat", "dog"]),
        "big_endian": np.arange(3, dtype=">i4"), "fortran": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    }  # fmt: skip
    np.testing.assert_equal(paddle.load(io.BytesIO(pickle.dumps(extras, protocol)), return_numpy=True), extras)


@pytest.mark.parametrize("protocol", [3, 4])
def test_large_arrays_keep_their_order_and_identity(protocol):
    rows = np.arange(1 << 19, dtype=">f4").reshape(2, -1)
    value = [rows, rows.T, rows, (np.empty(0), (1, 2, 3, 4, bytes(1 << 20)))]
    loaded = paddle.load(io.BytesIO(pickle.dumps(value, protocol)), return_numpy=True)
    np.testing.assert_equal(loaded, value)
    assert loaded[0] is loaded[2]


def test_a_generator_state_of_real_paddle_gives_its_seed():
    recorded = (
        b"\x80\x02cpaddle.base.libpaddle\nGeneratorState\n)\x81q\x00(J\xff\xff\xff\xffK*K\x00X\x01\x00\x00\x000tb"
    )
    first, second = paddle.load(io.BytesIO(recorded + b"h\x00\x86."))
    assert first.current_seed() == second.current_seed() == 42


def test_our_random_state_comes_back():
    state = through_memory({"rng": paddle.get_rng_state()})
    first = paddle.rand([3]).numpy()
    paddle.set_rng_state(state["rng"])
    np.testing.assert_array_equal(paddle.rand([3]).numpy(), first)


def test_damage_inside_a_large_array_is_noticed():
    paddle.save(paddle.ones([1 << 19]), buffer := io.BytesIO())
    buffer.getbuffer()[1 << 20] ^= 1
    with pytest.raises(ValueError, match="checksum"):
        paddle.load(io.BytesIO(buffer.getvalue()))


def test_saving_copies_nothing_and_loading_holds_one_copy(tmp_path):
    state, size = {str(n): paddle.ones([1 << 20]) for n in range(4)}, 16 << 20
    paddle.save({}, tmp_path / "warm")
    tracemalloc.start()
    try:
        paddle.save(state, tmp_path / "big")
        saving = tracemalloc.get_traced_memory()[1]
        loaded = paddle.load(tmp_path / "big")
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(loaded), saving < 0.1 * size, size <= loading < 1.1 * size) == (4, True, True)


def test_async_save_stores_the_values_at_the_time_of_the_call(tmp_path):
    weight = paddle.ones([3])
    paddle.async_save({"w": weight}, tmp_path / "a")
    weight.zero_()
    paddle.clear_async_save_task_queue()
    assert paddle.load(tmp_path / "a")["w"].tolist() == [1, 1, 1]


def test_wrong_arguments_are_named(tmp_path):
    with pytest.raises(ValueError, match="state_dict"):
        paddle.save({"net": paddle.nn.Linear(1, 1)}, tmp_path / "a")
    with pytest.raises(ValueError, match="no option 'binary'"):
        paddle.save({}, tmp_path / "a", binary=True)
    assert list(tmp_path.iterdir()) == []
    fluid.save_dygraph(paddle.nn.Linear(1, 1).state_dict(), tmp_path / "net")
    with pytest.raises(ValueError, match=r"Is .*net\.pdparams meant"):
        paddle.load(tmp_path / "net")


def test_distributed_checkpoints_keep_nested_state_and_count_up(tmp_path):
    for fill in (1.0, 2.0):
        paddle.distributed.save_state_dict({"net": {"w": paddle.full([2], fill)}}, tmp_path, safetensors=fill == 2)
    state = {"net": {"w": paddle.zeros([2])}}
    paddle.distributed.load_state_dict(state, tmp_path)
    assert state["net"]["w"].tolist() == [2, 2]
    paddle.distributed.load_state_dict(state, tmp_path, unique_id=0)
    assert state["net"]["w"].tolist() == [1, 1]
    with pytest.raises(ValueError, match=r"'net.w' has the shape \[3\]"):
        paddle.distributed.load_state_dict({"net": {"w": paddle.zeros([3])}}, tmp_path)


def test_the_shards_of_several_ranks_are_joined(tmp_path):
    from paddlewheel.formats.pickling import Foreign, dump

    whole, module, files = np.arange(12, dtype="float32").reshape(3, 4), "paddle.distributed.checkpoint.metadata", {}
    for rank in range(2):
        (tmp_path / f"{rank}_0.distcp").write_bytes(pickle.dumps({"w": whole[:, 2 * rank : 2 * rank + 2]}))
        files[Foreign(module, "LocalTensorIndex", {"tensor_key": "w", "global_offset": (0, 2 * rank)})] = (
            f"{rank}_0.distcp"
        )
    with (tmp_path / "0.metadata").open("wb") as file:
        dump(Foreign(module, "Metadata", {"storage_metadata": files}), file)

    paddle.distributed.load_state_dict(state := {"w": paddle.zeros([3, 4])}, tmp_path)
    np.testing.assert_array_equal(state["w"].numpy(), whole)
