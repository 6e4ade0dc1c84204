"""Compiled kernels on disk: reused, and never trusted blindly."""

import subprocess
import sys

import numpy as np
import pytest

import paddle
from paddlewheel.native import jit, rows, team

X = np.array([[0, np.log(3)]], "float32")


@pytest.fixture
def restart(serve, tmp_path, monkeypatch):
    """Runs a softmax as a new process would, and gives the number of times that it was compiled."""
    monkeypatch.setenv("PADDLEWHEEL_KERNEL_CACHE", str(tmp_path / "kernels"))
    serve(paddle.nn.functional.softmax, [None, 2])(X)
    compile_, compiled = jit._compile, []
    monkeypatch.setattr(jit, "_compile", lambda *given: compiled.append(given) or compile_(*given))

    def restart():
        compiled.clear()
        monkeypatch.setattr(jit, "_addresses", {})
        monkeypatch.setattr(rows._softmax, "_compiled", {})
        np.testing.assert_allclose(serve(paddle.nn.functional.softmax, [None, 2])(X), [[0.25, 0.75]], rtol=1e-6)
        return len(compiled)

    restart()
    return restart


def test_a_kernel_is_compiled_once(restart):
    assert restart() == 0


@pytest.mark.parametrize(
    "damage", [lambda code: code[:-9], lambda code: b"", lambda code: code[:99] + b"\xcc" * 9 + code[108:]]
)
def test_a_damaged_entry_is_compiled_again_and_mended(restart, tmp_path, damage):
    for file in (tmp_path / "kernels").iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert [restart(), restart()] == [1, 0]


def test_a_folder_that_others_can_write_to_is_not_used(restart, tmp_path):
    (tmp_path / "kernels").chmod(0o777)
    assert [restart(), restart()] == [1, 1]


def test_kernels_run_without_a_folder(restart, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PADDLEWHEEL_KERNEL_CACHE", str(tmp_path / "file" / "kernels"))
    assert restart() == 1


SERVING = """
import sys, paddle
paddle.set_device("cpu")
predictor = paddle.inference.create_predictor(paddle.inference.Config(sys.argv[1]))
print(predictor.run([paddle.zeros([1, 2])])[0].tolist(), "llvmlite.binding" in sys.modules)
"""


@pytest.mark.skipif(not team.available(), reason="this processor cannot run our kernels")
def test_a_process_with_cached_kernels_does_not_load_llvm(tmp_path, monkeypatch):
    monkeypatch.setenv("PADDLEWHEEL_KERNEL_CACHE", str(tmp_path / "kernels"))
    net = paddle.nn.Sequential(paddle.nn.Softmax())
    paddle.jit.save(net, tmp_path / "model", [paddle.static.InputSpec([None, 2])])
    command = [sys.executable, "-c", SERVING, tmp_path / "model"]
    printed = [subprocess.check_output(command, text=True).strip() for _ in range(2)]
    assert printed == ["[[0.5, 0.5]] True", "[[0.5, 0.5]] False"]
