"""Nothing that only Unix has is needed to import any module, or to train, save and serve."""

import subprocess
import sys

# Other libraries are imported first, since they must see the true platform.
WITHOUT_UNIX = """
import ast, importlib.util, mmap, os, platform, signal, sys
from pathlib import Path

source = Path(importlib.util.find_spec("paddlewheel").origin).parent.parent
files = [file for top in ("paddle", "paddlewheel") for file in (source / top).rglob("*.py") if file.stem != "__main__"]
files = [file for file in files if file.stem != "arrow"]  # It is imported with PyArrow, which is optional.
for node in (node for file in files for node in ast.parse(file.read_bytes()).body):
    names = [each.name for each in node.names] if isinstance(node, ast.Import) else [getattr(node, "module", "os")]
    for name in names:
        if not name.startswith("paddle"):
            importlib.import_module(name)

sys.platform, platform.system = "win32", lambda: "Windows"
sys.modules.update(dict.fromkeys("fcntl grp posix pty pwd resource syslog termios tty".split()))
for module, names in {
    os: "fork register_at_fork sched_getaffinity getuid geteuid killpg setsid uname sysconf statvfs pread preadv "
    "O_DIRECTORY O_NOFOLLOW O_CLOEXEC RTLD_LAZY RTLD_LOCAL RTLD_GLOBAL",
    signal: "SIGKILL SIGALRM SIGCHLD SIGHUP SIGUSR1 SIGPIPE alarm pause",
    mmap: "MAP_SHARED MAP_PRIVATE PROT_READ PROT_WRITE",
}.items():
    for name in names.split():
        vars(module).pop(name, None)

for file in files:
    name = ".".join(file.relative_to(source).with_suffix("").parts).removesuffix(".__init__")
    if name != "paddlewheel.backend.contention":  # Only Linux asks for it.
        importlib.import_module(name)

import paddle

layer = paddle.nn.Linear(1, 1, paddle.nn.initializer.Constant(3.0), False)
layer(paddle.ones([1, 1])).backward()
paddle.optimizer.SGD(1.0, layer.parameters()).step()
paddle.save(layer.state_dict(), "weights")
paddle.jit.save(layer, "model", [paddle.static.InputSpec([None, 1])])
print(float(paddle.load("weights")["weight"]), float(paddle.jit.load("./model")(paddle.full([1, 1], 4.0))))
"""


def test_without_what_only_unix_has(tmp_path):
    done = subprocess.run([sys.executable, "-c", WITHOUT_UNIX], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["2.0", "8.0"], done.stderr
