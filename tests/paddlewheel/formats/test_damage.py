"""A damaged file is refused by name. It is never misread, and never makes a reader fail in another way."""

import contextlib
import gzip
import io
import pickle
import resource
import struct
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import paddle
from paddle import static

GOLDEN = Path(__file__).parents[2] / "formats/golden"
VALUES = np.arange(1, 7, dtype="float32").reshape(2, 3)


def damaged(data):
    """Every truncation, and a flipped bit in every byte."""
    for position in range(len(data)):
        yield data[:position]
        yield data[:position] + bytes([data[position] ^ 1 << position % 8]) + data[position + 1 :]


@pytest.mark.parametrize("options", [{}, {"protocol": 2}, {"use_binary_format": True}, {"safetensors": True}])
def test_no_damage_to_a_saved_tensor_goes_unnoticed(options):
    tensor = paddle.to_tensor(VALUES)
    paddle.save(tensor if "use_binary_format" in options else {"w": tensor}, buffer := io.BytesIO(), **options)
    for data in damaged(buffer.getvalue()):
        try:
            loaded = paddle.load(io.BytesIO(data), return_numpy=True)
        except ValueError as error:
            assert "the buffer" in str(error)
        else:
            np.testing.assert_equal(loaded, VALUES if "use_binary_format" in options else {"w": VALUES})


@pytest.mark.parametrize("suffix", [".pdmodel", ".json"])
def test_no_damage_to_a_saved_graph_goes_unnoticed(suffix, dense, tmp_path):
    dense.export(tmp_path / "m")
    whole = (tmp_path / f"m{suffix}").read_bytes()
    expected = str(static.deserialize_program(whole))
    for data in damaged(whole):
        with contextlib.suppress(ValueError):
            assert str(static.deserialize_program(data)) == expected


def tar():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.pdmodel"))
    return buffer.getvalue()


def zipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("model.pdmodel", "")
    return buffer.getvalue()


@pytest.mark.parametrize("file", ["m.pdmodel", "m.json", "m.pdiparams", "m.pdparams"])
@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><title>404</title>", "HTML page"),
        (gzip.compress(b"model", mtime=0), "gzip archive"),
        (tar(), "tar archive"),
        (zipped(), "zip archive"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_kind_is_named_for_what_it_is(file, content, named, dense, tmp_path):
    dense.export(tmp_path / "m")
    (tmp_path / file).write_bytes(content)
    with pytest.raises(ValueError, match=f"{file}.*{named}"):
        (paddle.load if file.endswith("pdparams") else dense.served)(tmp_path / file)


def test_a_json_model_with_a_comment_is_refused_as_json(dense, tmp_path):
    dense.export(tmp_path / "m")
    (path := tmp_path / "m.json").write_bytes(b"// exported\n" + path.read_bytes())
    with pytest.raises(ValueError, match=r"m\.json as a PIR program in JSON.*line 1 column 1"):
        paddle.load(path)


def test_a_checkpoint_given_as_parameters_is_named(dense, tmp_path):
    dense.export(tmp_path / "m")
    paddle.save(dense.main.state_dict(), tmp_path / "m.pdiparams")
    with pytest.raises(ValueError, match="looks like a pickle"):
        dense.served(tmp_path / "m")


@pytest.mark.parametrize(
    "data",
    [
        struct.pack("<IQIi", 0, 0, 0, 9) + b"\x08\x05\x10\x80\x80\x80\x80\x80\x20" + bytes(4),
        struct.pack("<IQQ", 0, 1, 2**50),
        b"\x80\x04" + pickle.BINBYTES8 + struct.pack("<Q", 2**50),
        b"\x80\x05" + pickle.BYTEARRAY8 + struct.pack("<Q", 2**50),
        b"\x80\x04" + pickle.FRAME + struct.pack("<Q", 2**50),
    ],
)
def test_a_length_is_checked_before_it_is_allocated(data):
    with pytest.raises(ValueError, match=r"promises \d+ more bytes"):
        paddle.load(io.BytesIO(data))


HUGE = 1 << 30


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize(
    "head",
    [
        struct.pack("<IQIi", 0, 0, 0, 8) + b"\x08\x14\x10\x80\x80\x80\x80\x04",
        b"\x80\x04" + pickle.BINBYTES8 + struct.pack("<Q", HUGE),
        struct.pack("<Q", 72) + b'{"w":{"dtype":"U8","shape":[%d],"data_offsets":[0,%d]}}' % (HUGE, HUGE) + b" ",
        b'{"base_code":',
        b"\x0a\x00",
    ],
    ids=["stream", "pickle", "safetensors", "json", "pdmodel"],
)
def test_a_file_that_does_not_fit_under_a_memory_cap_is_named(head, killed_at, tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(file.write(head) + HUGE)  # A hole, which takes no room.

    def load():
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + HUGE // 4,) * 2)
        with pytest.raises(MemoryError, match=r"huge.*memory ran out"):
            paddle.load(tmp_path / "huge")

    assert not killed_at(-1, load)


@pytest.mark.parametrize(
    "data",
    [
        b"\x80\x02}" + b")" + b"\x85" * 100_000 + b"K\x01s.",
        b"\x80\x02}" + b")" + b"2\x86" * 80 + b"K\x01s.",
        b"\x80\x02" + b"]" * 5000 + b"a" * 4999 + b".",
    ],
    ids=["deep key", "doubling key", "deep list"],
)
def test_nesting_has_a_limit(data):
    with pytest.raises(ValueError, match="nested more than 100 deep"):
        paddle.load(io.BytesIO(data))


@pytest.mark.parametrize(
    "name",
    [
        "2.6.2/binary_lod/lod.pdtensor", "2.6.2/binary_lod/rows.pdtensor", "2.6.2/nested/mixed.pd",
        "2.6.2/state_dict_protocol2/net.pdparams", "3.3.1/safetensors/net.safetensors",
        "2.6.2/static_control_flow/model.pdmodel", "3.3.1/jit_control_flow/model.json",
    ],
)  # fmt: skip
@settings(max_examples=60)
@given(edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 3), st.binary(max_size=3)), min_size=1, max_size=3))
def test_edits_to_a_file_without_a_checksum_give_a_value_or_our_error(name, edits):
    data = bytearray((GOLDEN / name).read_bytes())
    for fraction, length, replacement in edits:
        data[int(fraction * len(data)) : int(fraction * len(data)) + length] = replacement
    try:
        paddle.load(io.BytesIO(data))
    except (ValueError, NotImplementedError) as error:
        assert "the buffer" in str(error)
