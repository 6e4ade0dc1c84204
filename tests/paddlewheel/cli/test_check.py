"""What `paddlewheel check` foretells. Where no Paddle is needed, Python itself says whether a script stops."""

import importlib.util
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch

import paddle
from paddlewheel.cli import main

without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    root = tmp_path / "my project's"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)
    monkeypatch.delenv("PADDLEWHEEL_AS", raising=False)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return root


@pytest.fixture
def check(capsys):
    def checked(files, target="train.py", *options):
        for name, content in ({"train.py": files} if isinstance(files, str) else files).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        status = main(["check", "--json", *options, "--", target])
        return {"status": status, **json.loads(capsys.readouterr().out)}

    return checked


def found(report):
    return [(each["file"], each["line"], each["kind"], each["stops"]) for each in report["findings"]]


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


LIBRARY = {
    "pkg/__init__.py": "from .good import *\nfrom . import good",
    "pkg/good.py": "def fine(): pass\ndef fails(): import absent_module",
    "pkg/bad.py": "from .good import fine\nimport absent_module",
    "pkg/unused.py": "print 'old'",
    "pkg/speedy.pyx": "",
    "lib/helper.py": "",
}
STOPS = [
    "import absent_module",
    "import pkg.bad",
    "from pkg import bad",
    "from pkg.good import nothing",
    "from pkg.speedy import nms",
    "import pkg.unused",
    "from pkg import *\nfails()",
    "import pkg\nif __name__ == '__main__':\n    pkg.good.fails()",
    "import importlib\nimportlib.import_module('pkg.' + 'bad')",
    "try:\n    import pkg.bad\nexcept ImportError:\n    pass\nimport pkg.bad",
    "try:\n    import absent_module\nexcept KeyError:\n    pass",
    "try:\n    import absent_module\nexcept ImportError:\n    import absent_too",
    "try:\n    import absent_module\nexcept ImportError:\n    raise SystemExit('install it')",
    "def f(x=True):\n    if x:\n        import absent_module\nf()",
    "class A:\n    def __init__(self): self.go()\n    def go(self): import absent_module\nclass B(A): pass\nB()",
    "for epoch in range(3):\n    import absent_module",
    "import sys\nif sys.version_info[0] == 3:\n    import absent_module",
    "import cPickle",
    "xrange(3)",
    "import sys\nsys.setdefaultencoding('utf8')",
]
RUNS = [
    "import pkg\nfrom pkg import fine, good\nfine()",
    "try:\n    import cPickle as pickle\nexcept ImportError:\n    import pickle",
    "try:\n    import json\nexcept ImportError:\n    import absent_module",
    "try:\n    import pkg.bad\nexcept Exception:\n    pass",
    "import contextlib\nwith contextlib.suppress(ImportError):\n    import absent_module",
    "import pkg\ntry:\n    pkg.fails()\nexcept ImportError:\n    pass",
    "import sys\nif sys.version_info < (3, 0):\n    import urllib2",
    "import typing\nif typing.TYPE_CHECKING:\n    import absent_module",
    "import sys\nif len(sys.argv) > 5:\n    import absent_module",
    "import sys\ndef f():\n    if len(sys.argv) < 5:\n        return\n    import absent_module\nf()",
    "import sys\nif len(sys.argv) < 5:\n    sys.exit(0)\nimport absent_module",
    "def f(x=True):\n    if x:\n        import absent_module\nf(False)\nf(**{'x': 0})",
    "def f():\n    import absent_module\n    yield\nf()",
    "on = True\ndef off():\n    global on\n    on = False\noff()\nif on:\n    import absent_module",
    "items = []\nitems.append(1)\nif not items:\n    import absent_module",
    "seen = False\nfor x in 'ab':\n    seen = True\nif not seen:\n    import absent_module",
    "for x in {}:\n    import absent_module",
    "try:\n    xrange\nexcept NameError:\n    xrange = range\nxrange(3)",
    "import sys\nsys.path.append('lib')\nimport helper",
    "import os, sys\nsys.path.insert(0, os.path.abspath(os.path.join(__file__, '..', 'lib')))\nimport helper",
    "import sys, pathlib\nsys.path += [str(pathlib.Path(__file__).resolve().parents[0] / 'lib')]\nimport helper",
    "import sys\ndef add(p):\n  if p not in sys.path:\n    sys.path.append(p)\nadd('a');add('lib')\nimport helper",
    "import sys, glob\nsys.path.append(glob.glob('li*')[0])\nimport helper",
    "import sys, types\nsys.modules['made'] = types.ModuleType('made')\nimport made",
    "import logging.handlers, os.path\nfrom concurrent import futures",
]


@pytest.mark.parametrize("script", STOPS + RUNS)
def test_the_status_is_that_of_python(check, script):
    report = check({**LIBRARY, "train.py": script})
    ran = subprocess.run([sys.executable, "-S", "train.py"], capture_output=True)
    assert report["status"] == ran.returncode == (script in STOPS), report["findings"]
    assert report["run"]["command"] == "paddlewheel run --as 3.3 train.py"


def test_no_code_of_the_project_runs(project):
    for name in ("train.py", "random.py", "paddle.py", "packaging.py", "helper/__init__.py"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("open('ran', 'w')\nimport helper\nx = 'a' * 10**12 + '%999999999999d' % 1")
    done = subprocess.run([sys.executable, "-m", "paddlewheel", "check", "train.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr, Path("ran").exists()) == (0, "", False)


def test_a_stop_is_told_from_a_doubt_and_repeats_are_grouped(check, capsys):
    report = check({
        "train.py": "from common import *\nimport model\nF.no_such(1)\nF.no_such(2)",
        "common.py": "import paddle.nn.functional as F",
        "model.py": "import paddle\ndef build(block, F):\n    F.anything\n    block.append_op(type='no_such_op')",
        "unused.py": "import paddle\npaddle.nothing",
    })  # fmt: skip
    assert found(report) == [("model.py", 4, "op", False), ("train.py", 3, "name", True), ("train.py", 4, "name", True)]
    assert main(["check", "train.py"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert lines[:6] == [
        "Stops the script:",
        "  train.py:3: paddle.nn.functional.no_such is in no release of Paddle that Paddlewheel knows",
        "    also train.py:4",
        "In code that may never run:",
        "  model.py:4: the operator no_such_op is not available",
        "Files checked: 3. Stops: 1. Doubts: 1.",
    ]
    assert lines[-1] == "Run it with: paddlewheel run --as 3.3 train.py"


def test_a_name_that_refuses_stops_only_where_it_is_called(check):
    assert found(check("from paddle import XPUPlace")) == [("train.py", 1, "name", False)]
    report = check("import paddle\npaddle.XPUPlace(0)")
    assert report["status"] == 1 and "missing from Paddlewheel" in report["findings"][0]["message"]


@pytest.mark.parametrize("target", ["train.py", "."])
@pytest.mark.parametrize("patch", ["paddle.extra = len", "setattr(paddle, 'extra', len)"])
def test_names_that_the_project_adds(check, patch, target):
    files = {"zpatch.py": f"import paddle\n{patch}", "train.py": "import paddle, zpatch\npaddle.extra([])"}
    assert check(files, target)["findings"] == []


def test_only_the_branch_of_the_chosen_release_counts(check):
    script = """\
        import paddle
        if paddle.__version__ >= "3.0.0":
            paddle.for_three
        elif int(paddle.__version__.split(".")[0]) < 2:
            raise SystemExit("too old")
        if hasattr(paddle, "later"):
            paddle.later()
    """
    assert found(check(script)) == [("train.py", 3, "name", True)]
    assert found(check(script, "train.py", "--as", "2.6")) == []
    assert found(check(script, "train.py", "--as", "1.8")) == [("train.py", 4, "version", True)]


@without_gpu
@pytest.mark.parametrize(
    ("script", "stops"),
    [
        ("paddle.set_device('gpu:0')", [True]),
        ("def main(cuda):\n    return paddle.CUDAPlace(0) if cuda else paddle.CPUPlace()\nmain(True)", [True]),
        ("def main(cuda):\n    return paddle.CUDAPlace(0) if cuda else paddle.CPUPlace()\nmain(False)", []),
        ("def unused():\n    paddle.CUDAPlace(0)", [False]),
        ("if paddle.is_compiled_with_cuda():\n    paddle.set_device('gpu')", []),
        ("paddle.set_device('npu')", [True]),
        ("if input():\n    paddle.set_device('xpu')\nelse:\n    paddle.set_device('gpu')", [True]),
        ("if input():\n    paddle.set_device('cpu')\nelse:\n    paddle.set_device('gpu')", []),
        ("if input():\n    paddle.set_device('xpu')\nelif input():\n    paddle.set_device('gpu')", []),
    ],
)
def test_a_gpu_that_is_not_there(check, script, stops):
    assert [each["stops"] for each in check(f"import paddle\n{script}")["findings"]] == stops


@without_gpu
@pytest.mark.parametrize("option", ["--use_gpu", "--data.cuda"])
def test_an_option_that_defaults_to_the_gpu(check, option):
    report = check(f"import argparse\nargparse.ArgumentParser().add_argument({option!r}, default=True)")
    assert report["status"] == 0 and f"{option} is True by default" in report["warnings"][0]["message"]


@without_gpu
def test_an_option_that_cannot_leave_the_gpu(check):
    report = check(
        "import argparse\nargparse.ArgumentParser().add_argument('--gpu', action='store_true', default=True)"
    )
    assert "change its default" in report["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("script", "kind", "words"),
    [
        ("import pywt", "module", "pip install pywavelets"),
        ("import urllib2", "python2", "urllib.request"),
        ("print 'old'", "unreadable", "Python 2"),
        ("from pkg import speedy", "extension", "speedy.pyx"),
        ("import ctypes\nctypes.CDLL('ops/custom.so')", "extension", "custom.so"),
        ("from scipy.misc import toimage", "library", "fromarray"),
        ("# 训练".encode("gbk"), "unreadable", "encoding"),
    ],
)
def test_stops_that_are_not_ours(check, script, kind, words):
    (stop,) = (each for each in check({**LIBRARY, "train.py": script})["findings"] if each["stops"])
    assert stop["kind"] == kind and words in stop["message"]


def test_an_old_name_of_a_library_chooses_a_release_that_has_it(check):
    script = "import paddle, collections\ncollections.Sequence"
    assert (check(script)["as"], check(script)["findings"]) == ("2.4", [])
    Path("requirements.txt").write_text("paddlepaddle==3.0.0")
    environment = {name: value for name, value in os.environ.items() if name != "PADDLEWHEEL_AS"}
    done = subprocess.run(
        [sys.executable, "-m", "paddlewheel", "check", "train.py"], capture_output=True, env=environment
    )
    assert done.returncode == 1 and b"up to --as 2.4" in done.stdout


MODERN = "from paddle import nn\nnn.Linear(1, 1).weight.shape\n"
FLUID = "import paddle.fluid as fluid\nfluid.Executor()\n"


@pytest.mark.parametrize("target", ["train.py", "."])
@pytest.mark.parametrize(
    ("files", "release"),
    [
        ({"train.py": MODERN}, "3.3"),
        ({"train.py": FLUID}, "1.8"),
        ({"train.py": FLUID + MODERN}, "2.4"),
        ({"train.py": FLUID + "import paddle\ntry:\n    paddle.enable_static()\nexcept Exception:\n    pass"}, "1.8"),
        ({"train.py": FLUID + "fluid.require_version('2.0.0')"}, "2.4"),
        ({"train.py": MODERN + "print(loss.numpy()[0])"}, "2.4"),
        ({"train.py": MODERN + "def rare():\n    import inspect\n    inspect.getargspec"}, "2.6"),
        ({"train.py": MODERN + "import yaml\nyaml.load(text)"}, "2.6"),
        ({"train.py": MODERN, "requirements.txt": "numpy\npaddlepaddle-gpu==2.5.2.post117\n"}, "2.6"),
        ({"train.py": MODERN, "requirements.txt": "PaddlePaddle_GPU>=2.1,<2.5"}, "2.4"),
        ({"train.py": MODERN, "requirements.txt": "-r base.in", "base.in": "paddlepaddle \\\n ~=2.2.0 # 旧"}, "2.4"),
        ({"train.py": MODERN, "requirements.txt": "paddlepaddle==2.2; python_version < '3'"}, "3.3"),
        ({"train.py": FLUID, "requirements.txt": "paddlepaddle==2.0.2\r\n".encode("utf-16")}, "2.4"),
        ({"train.py": FLUID, "requirements.txt": "# 依赖\npaddlepaddle>=2.0".encode("gbk")}, "2.4"),
        ({"train.py": MODERN, "README.md": "环境: PaddlePaddle 2.1.2"}, "2.4"),
        ({"train.py": MODERN, "README.md": "Needs PaddlePaddle >= 2.1.2. Ported from Paddle 1.8."}, "3.3"),
    ],
)
def test_the_release_that_fits(check, files, release, target):
    report = check(files, target)
    assert (report["status"], report["as"], report["findings"]) == (0, release, [])


@pytest.mark.parametrize(
    ("day", "script", "release"),
    [
        ("2021-09-20", "", "2.4"),
        ("2024-03-11", "", "2.6"),
        ("2025-01-01", "", "3.3"),
        ("2024-03-11", "def slip(x):\n    return paddle.div(x, x)", "2.6"),
        ("2024-03-11", "paddle.div", "3.3"),
    ],
)
def test_the_last_commit_bounds_the_release(check, day, script, release):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
    environment = {**os.environ, "GIT_COMMITTER_DATE": f"{day}T12:00:00Z"}
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "start"], env=environment, check=True)
    assert check(f"import paddle\npaddle.nn.Linear\n{script}")["as"] == release


@pytest.mark.parametrize(("model", "release"), [("import paddle.fluid as fluid", "1.8"), ("import paddle", "3.3")])
def test_a_launcher_that_reaches_no_paddle_takes_the_age_of_its_project(check, model, release):
    assert check({"train.py": "import installed_name", "models/net.py": model})["as"] == release


def test_a_user_in_a_models_folder_stays_there(check, monkeypatch, project):
    check({**LIBRARY, "tools/train.py": "import pkg.good", "models/a/config.yaml": ""}, "tools/train.py")
    monkeypatch.chdir("models/a")
    run = check({}, "../../tools/train.py")["run"]
    assert (Path(run["folder"]).resolve(), run["arguments"][-1]) == (project / "models/a", "../../tools/train.py")
    assert run["environment"] == {"PYTHONPATH": str(project)}


def test_a_user_in_the_scripts_folder_stays_there(check, monkeypatch, project):
    check({**LIBRARY, "train/net.py": "import pkg.good\nopen('../data/made_later.txt')"}, "train/net.py")
    monkeypatch.chdir("train")
    assert Path(check({}, "net.py")["run"]["folder"]).resolve() == project / "train"


def test_a_star_import_makes_no_submodule(check):
    files = {"pkg/__init__.py": "from .a import *\nfrom .absent import *", "pkg/a.py": "__all__ = []"}
    assert found(check({**files, "train.py": "import pkg"})) == [("pkg/__init__.py", 2, "module", True)]


def test_names_that_scripts_take_from_paddles_insides(check):
    report = check("import paddle\npaddle.nn.__all__\npaddle.fluid.core.ops.roi_align()", "train.py", "--as", "2.4")
    assert report["findings"] == []
    assert check("from paddle import _C_ops\n_C_ops.roi_align()", "train.py", "--as", "2.4")["findings"] == []
    assert check("from paddle import _C_ops\n_C_ops.roi_align()", "train.py", "--as", "3.3")["status"] == 1


def test_one_idle_function_does_not_date_a_script(check):
    files = {f"model_{index}.py": FLUID for index in range(12)}
    script = "".join(f"import {name[:-3]}\n" for name in files) + "def rare():\n    from paddle.nn import Linear"
    assert check({**files, "train.py": script})["as"] == "1.8"


def test_one_stray_file_does_not_date_a_folder(check):
    files = {f"model_{index}.py": MODERN for index in range(12)}
    assert check({**files, "contrib/old.py": FLUID}, ".")["as"] == "3.3"


def test_pins_that_cannot_be_installed(check):
    pins = "numpy==1.14.5\nscipy>=1.2\nsklearn==0.0\npandas<1\n-e .\ngit+https://example.org/x\ntqdm --hash=sha256:00"
    report = check({"train.py": "", "requirements.txt": pins})
    assert (report["status"], [each["line"] for each in report["warnings"]]) == (0, [1, 3, 4])


def test_the_requirement_paddle_is_another_package(check):
    (warning,) = check({"train.py": "", "requirements.txt": "paddleseg\npaddle~=2.5.2"})["warnings"]
    assert warning["line"] == 2
    assert "unrelated package" in warning["message"]


@pytest.mark.parametrize(
    ("target", "files"),
    [
        ("tools/train.py", {"tools/train.py": "import pkg.good"}),
        ("tools/train.py", {"tools/train.py": "import deep", "src/deep.py": ""}),
        ("a/b/train.py", {"a/b/train.py": "import sys\nsys.path.append('../../lib')\nimport helper"}),
        ("a/b/train.py", {"a/b/train.py": "import sys\nsys.path.append('lib')\nimport helper"}),
        ("a b/train.py", {"a b/train.py": "open('data/x.txt')", "a b/data/x.txt": ""}),
        ("a/train.py", {"a/train.py": "open('data/x.txt')", "data/x.txt": ""}),
        ("pkg/sub/train.py", {"pkg/sub/train.py": "from ..good import fine"}),
        ("a/fl/fl/demo/train.py", {"a/fl/fl/demo/train.py": "import fl.fl.core", "a/fl/fl/core.py": ""}),
        ("fl/fl/demo/train.py", {"fl/fl/demo/train.py": "import fl.core", "fl/fl/core.py": "", "fl/__init__.py": ""}),
        ("-$(touch ran);.py", {"-$(touch ran);.py": "import pkg"}),
    ],
)
@pytest.mark.skipif(os.name != "posix", reason="runs a POSIX shell")
def test_the_printed_command_runs(check, target, files):
    report = check({**LIBRARY, **files}, target)
    plain_python = f"paddlewheel() {{ shift 3; '{sys.executable}' -S \"$@\"; }}; "
    done = subprocess.run(["bash", "-c", plain_python + report["run"]["command"]], capture_output=True)
    assert (report["status"], done.returncode, Path("ran").exists()) == (0, 0, False), done.stderr


def test_the_users_path_is_followed_and_kept(check, monkeypatch, project):
    monkeypatch.setenv("PYTHONPATH", "lib")
    report = check(
        {**LIBRARY, "lib/helper.py": "import paddle.fluid", "a/train.py": "import helper, pkg"}, "a/train.py"
    )
    assert (report["status"], report["as"]) == (0, "1.8")
    assert report["run"]["environment"] == {"PYTHONPATH": os.pathsep.join([str(project), str(project / "lib")])}


def test_a_library_with_many_backends_is_sent_to_paddle(check):
    script = "import os\nif os.getenv('NET_BACKEND') == 'paddle':\n    import paddle\nelse:\n    import absent_module"
    report = check(script)
    assert (report["findings"], report["run"]["environment"]) == ([], {"NET_BACKEND": "paddle"})


def test_notebooks_are_read_as_ipython_reads_them(check):
    cells = [
        "  import paddle\n",
        "paddle.to_tensor?",
        "!python train.py \\\n    --note it's",
        "pip install visualdl",
        "%%writefile config.yml\nlayers:\n  - name: first layer",
        "%matplotlib inline\nfiles = !ls\nx = (7\n  % len(files))\nfor f in files:\n    !echo $f\n%time paddle.first()",
        "%%time\npaddle.second",
        "def broken(:",
        ">>> for x in []:\n...     pass",
    ]
    report = check({"A.IPYNB": notebook(*cells)}, "A.IPYNB")
    places = [(each["cell"], each["line"], each["kind"]) for each in report["findings"]]
    assert places == [(6, 7, "name"), (7, 2, "name"), (8, 1, "unreadable")]


def test_a_notebook_runs_in_this_python_whatever_kernel_it_names(check, monkeypatch, project):
    files = {"a.ipynb": notebook("import paddle"), "extra/ipykernel.py": ""}
    monkeypatch.setenv("PYTHONPATH", str(project / "extra"))
    report = check(files, "a.ipynb")
    assert "--ExecutePreprocessor.kernel_name=python3" in report["run"]["arguments"]
    expected = [] if importlib.util.find_spec("nbconvert") else ["the command needs nbconvert: pip install nbconvert"]
    assert ([each["message"] for each in report["warnings"]], report["status"]) == (expected, 0)


def test_data_that_is_found_from_the_users_folder_outweighs_the_readme(check, monkeypatch, project):
    script = "open('../data/labels.txt')"
    check({"README.md": "python train/net.py", "train/net.py": script, "data/labels.txt": ""}, "train/net.py")
    monkeypatch.chdir(project / "train")
    assert check({}, "net.py")["run"]["folder"] == str(project / "train")


def test_a_folder_has_each_problem_reported(check):
    script = """\
        # coding: gbk
        import paddle.fluid as fluid  # 训练
        import sibling, absent_module
        L = fluid.layers
        def build():
            return L.no_such_layer(L.fc)
        try:
            from paddle.fluid import optional_part
        except ImportError:
            pass
    """
    files = {
        "a_python2.py": "import paddle\nprint 'old'\n",
        "broken.ipynb": '{"cells": [\n<<<<<<< HEAD\n',
        "cut.pdmodel": b"\x0a\xff",
        "lib/sibling.py": "from . import other",
        "train.py": textwrap.dedent(script).encode("gbk"),
        ".hidden/x.py": "print 'old'",
    }
    report = check(files, ".")
    assert (report["status"], report["as"]) == (1, "1.8")
    assert [each[:3] for each in found(report)] == [
        ("a_python2.py", 2, "unreadable"), ("broken.ipynb", 2, "unreadable"), ("cut.pdmodel", None, "unreadable"),
        ("train.py", 6, "name"),
    ]  # fmt: skip
    assert [each["message"].split()[0] for each in report["warnings"]] == ["absent_module"]


def test_a_model_file(check):
    paddle.jit.save(paddle.nn.Sigmoid(), "net", [paddle.static.InputSpec([None, 3])])
    assert check({}, "net.pdmodel")["status"] == 0
    program = paddle.static.deserialize_program(Path("net.pdmodel").read_bytes())
    damaged = program.desc.serialize_to_string().replace(b"sigmoid", b"sigmoxx")
    report = check({"other.pdmodel": damaged}, "other.pdmodel")
    assert report["status"] == 1 and "sigmoxx" in report["findings"][0]["message"]


def test_a_star_import_inside_a_function_stops_the_script(check):
    report = check("def train():\n    from os import *\n")
    assert found(report) == [("train.py", 2, "unreadable", True)]
    assert subprocess.run([sys.executable, "train.py"], capture_output=True).returncode == 1
