import itertools
import os
import signal
import stat
import sys
import traceback
from types import SimpleNamespace

import numpy as np
import pytest

import paddle
from paddle import static


@pytest.fixture
def dense(static_mode):
    """A started, trainable program that computes `x @ w + b`, and a way to fill its parameters with one number."""
    x = static.data("x", [None, 3])
    out = static.nn.fc(x, 2, weight_attr="w", bias_attr="b")
    paddle.optimizer.Adam(0.1).minimize(paddle.mean(out * static.data("label", [None, 2])))
    executor, main = static.Executor(), static.default_main_program()
    executor.run(static.default_startup_program())

    def fill(value):
        for variable in main.list_vars():
            if variable.persistable:
                variable.set_value(np.full(variable.shape, value, "float32"))

    def served(path, **names):
        """What the saved model gives for a row of ones: four times the fill."""
        with static.scope_guard(static.Scope()):
            program, feeds, targets = static.load_inference_model(path, executor, **names)
            return executor.run(program, {feeds[0]: np.ones((1, 3), "float32")}, targets)[0].tolist()

    fill(1)
    return SimpleNamespace(
        x=x, out=out, executor=executor, main=main, fill=fill, served=served,
        export=lambda prefix: static.save_inference_model(prefix, [x], [out], executor),
        values=lambda: {name: np.array(handle) for name, handle in main.state_dict().items()},
    )  # fmt: skip


@pytest.fixture
def saver(dense):
    """`saver(fill, prefix)` saves a checkpoint of two pickles and a graph, and leaves the scope as it was."""

    def save(fill, prefix):
        with static.scope_guard(static.Scope()):
            static.set_program_state(dense.main, {name: np.full_like(a, fill) for name, a in shapes.items()})
            static.save(dense.main, prefix)

    shapes = dense.values()
    return save


def is_change(event, arguments):
    if event == "open":
        return arguments[2] & (os.O_WRONLY | os.O_RDWR)
    return event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.link", "os.truncate", "tick")


@pytest.fixture
def killed_at():
    """`killed_at(moment, work)` runs `work` in a child that gets SIGKILL at its `moment`-th file system call or `tick`.

    With `changes_only`, calls that only read do not count. It returns whether the child was killed, and fails if
    `work` raised.
    """

    def killed_at(moment, work, sent=signal.SIGKILL, changes_only=False):
        if (child := os.fork()) == 0:
            left = itertools.count(moment, -1)

            def count(event, arguments):
                if changes_only and not is_change(event, arguments):
                    return
                if event.startswith(("open", "os.", "fcntl.", "tick")) and event != "os.kill" and next(left) == 0:
                    os.kill(os.getpid(), sent)

            try:
                sys.addaudithook(count)
                if changes_only:  # Writing raises no audit event. This is a moment at which it has ended.
                    os.fsync = lambda descriptor: stat.S_ISREG(os.fstat(descriptor).st_mode) and sys.audit("tick")
                work()
                os._exit(0)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -sent)
        return status != 0

    return killed_at


HADOOP = r"""#!/bin/sh
# Local files behind the commands of `hadoop fs`. It fails as often as the file `failures` has lines.
cd "$(dirname "$0")" && shift
while case $1 in -D*) true ;; *) false ;; esac; do shift; done
[ -e hang ] && exec sleep 30
if [ -s failures ]; then tail -n +2 failures > rest; mv rest failures; echo "ConnectException" >&2; exit 1; fi
verb=$1 && shift
case $verb in
-test) test "$@" ;;
-ls) for each in "$1"/*; do
    if [ -d "$each" ]; then echo "drw 1 u g 0 d t $each"; elif [ -e "$each" ]; then echo "-rw 1 u g 0 d t $each"; fi
  done ;;
-put | -get) cp -R "$@" ;;
-rm | -rmr) rm -r "$@" ;;
-touchz) touch "$@" ;;
*) "${verb#-}" "$@" ;;
esac
"""


@pytest.fixture
def hadoop(tmp_path):
    """The home of a stand-in for the `hadoop` program."""
    program = tmp_path / "hadoop home" / "bin" / "hadoop"
    program.parent.mkdir(parents=True)
    program.write_text(HADOOP)
    program.chmod(0o755)
    return str(program.parents[1])


@pytest.fixture
def onnx_runs(monkeypatch):
    """Has an item for each run that ONNX Runtime completed."""
    session = pytest.importorskip("onnxruntime").InferenceSession
    done, run = [], session.run
    monkeypatch.setattr(session, "run", lambda *args: (run(*args), done.append(1))[0])
    return done
