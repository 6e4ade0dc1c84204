"""What is refused only when answering as 2.6. The errors are those of Paddle 2.6.2."""

import os
import subprocess
import sys

SCRIPT = """
import paddle

def attempt(call):
    try:
        call()
        print("ok")
    except (TypeError, IndexError, ValueError) as error:
        print(next(kind.__name__ for kind in (TypeError, IndexError, ValueError) if isinstance(error, kind)))

x = paddle.ones([2, 2])
attempt(lambda: paddle.topk(x, 0))
attempt(lambda: paddle.scatter(x, paddle.to_tensor([-1]), x[:1]))
attempt(lambda: paddle.linalg.svd(paddle.ones([0, 0])))
paddle.enable_static()
small, whole = paddle.static.data("small", [2, 2], "uint8"), paddle.static.data("whole", [2, 2], "int32")
attempt(lambda: paddle.tile(small, [2, 2]))
attempt(lambda: whole.mean())
attempt(lambda: paddle.concat([whole, whole.astype("float32")]))
attempt(lambda: paddle.zeros_like(whole, "int8"))
attempt(lambda: paddle.unbind(whole, 1.0))
attempt(lambda: paddle.tile(whole, [2, 2]))
attempt(lambda: paddle.hstack([small, small]))
"""


def test_only_an_old_release_refuses_what_it_could_not_compute(capsys):
    environment = {**os.environ, "PADDLEWHEEL_AS": "2.6"}
    old = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True, check=True)
    exec(SCRIPT, {})

    assert old.stdout.split() == ["ValueError", "IndexError", "ValueError", *["TypeError"] * 5, "ok", "ok"]
    assert capsys.readouterr().out.split() == ["ok"] * 10
