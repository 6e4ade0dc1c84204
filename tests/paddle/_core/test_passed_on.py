"""Paddle's inner modules, and the names that they pass on."""

import importlib
import os
import subprocess
import sys
import typing

import numpy as np
import pytest

import paddle
from paddle import fluid
from paddle._core import catalog
from paddle._core.status import status


def run(source):
    exec(source, names := {"__name__": "script"})
    return names


def test_a_name_is_the_object_that_paddle_passes_on(answer_as):
    answer_as("1.8")
    names = run(
        "from paddle.fluid.layers.control_flow import core, numpy, fill_constant\n"
        "from paddle.fluid.transpiler.distribute_transpiler import DistributeTranspilerConfig\n"
        "from paddle.fluid.contrib.slim.core.compressor import DataFeeder, Variable, os\n"
        "from paddle.complex.tensor.math import kron"
    )
    assert names["Variable"] is fluid.Variable and names["core"] is fluid.core
    assert names["fill_constant"] is fluid.layers.fill_constant and names["DataFeeder"] is fluid.DataFeeder
    assert names["DistributeTranspilerConfig"] is fluid.DistributeTranspilerConfig
    assert names["numpy"] is np and names["os"] is os and names["kron"] is paddle.complex.kron


def test_a_star_import_takes_what_it_takes_in_paddle(answer_as):
    answer_as("1.8")
    assert run("from paddle.fluid import *")["Executor"] is fluid.Executor
    assert run("from paddle.fluid.layers.ops import *")["uniform_random"] is fluid.layers.uniform_random
    answer_as("2.6")
    assert run("from paddle.distribution.normal import *")["np"] is np


@pytest.mark.parametrize(
    "release", ["1.8", *(pytest.param(each, marks=pytest.mark.long) for each in ("2.4", "2.6", "3.3"))]
)
def test_every_module_imports_with_its_names(answer_as, release):
    answer_as(release)
    count = 0
    for module in (each for each in catalog._rows() if release in catalog.releases(each)):
        wanted = {
            name for name, entries in catalog.names(module).items() if any(release in e.releases for e in entries)
        }
        importlib.import_module(module)
        if wanted and module != "paddle.batch":  # It is a function.
            assert wanted <= run(f"from {module} import {', '.join(wanted)}").keys()
        count += len(wanted)
    assert count > 4000


def test_what_is_out_of_scope_refuses_only_when_it_is_used(answer_as):
    answer_as("2.6")
    names = run(
        "import abc, typing\n"
        "from paddle.distributed.ps.the_one_ps import TheOnePSRuntime as Runtime\n"
        "from paddle.distributed.ps.utils.public import OP_NAME_SCOPE as LABEL\n"
        "class Mine(Runtime, abc.ABC):\n"
        "    def __init__(self, other: Runtime | None = None, more: typing.Optional[Runtime] = None): pass"
    )
    runtime, label = names["Runtime"], names["LABEL"]
    assert not isinstance(1, runtime) and typing.get_type_hints(names["Mine"].__init__)["other"] is runtime
    for use in (runtime, names["Mine"], runtime.start, lambda: label == "a", lambda: f"{label}", lambda: bool(label)):
        with pytest.raises(NotImplementedError, match="Parameter servers"):
            use()


def test_probes_find_only_what_works_in_the_release(answer_as):
    answer_as("3.3")
    assert not hasattr(paddle.incubate.nn.functional, "fp8_gemm_blockwise")
    probe = (
        "try:\n    from paddle.incubate.nn.functional import fp8_gemm_blockwise as f\nexcept ImportError:\n    f = 0"
    )
    assert run(probe)["f"] == 0
    inside = (
        "import contextlib\nwith contextlib.nullcontext():\n    from paddle.linalg import fp8_fp8_half_gemm_fused as f"
    )
    with pytest.raises(NotImplementedError, match="does not implement"):
        run(inside)["f"]()
    assert not hasattr(paddle.tensor.math, "elementwise_sub")
    answer_as("2.4")
    assert paddle.tensor.math.elementwise_sub is fluid.layers.elementwise_sub


def test_a_module_does_not_hide_the_function_of_its_name(answer_as):
    answer_as("2.6")
    function = paddle.distributed.communication.all_reduce
    assert importlib.import_module("paddle.distributed.communication.all_reduce").all_reduce is function
    assert paddle.distributed.communication.all_reduce is function


def test_importing_paddle_reads_no_catalog_and_restores_nothing():
    script = """import paddle, paddle.nn, paddle.fluid.layers, numpy, sys
print(paddle._core.catalog._rows.cache_info().currsize,
    "paddlewheel.old_libraries" in sys.modules, "int" in vars(numpy))"""
    environment = {name: value for name, value in os.environ.items() if name != "PADDLEWHEEL_AS"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "0 False False\n"


@pytest.mark.parametrize(
    ("name", "kind", "releases", "only_as"),
    [
        ("paddle.fluid.layers.nn.reduce_sum", "works", ["1.8", "2.4"], ()),
        ("paddle.tensor.math.elementwise_sub", "works", ["2.4"], ("2.4",)),
        ("paddle.fluid.DistributeTranspiler", "refuses", ["1.8", "2.4"], ()),
        ("paddle.fluid.load_op_library", "refuses", ["1.8", "2.4"], ()),
        ("paddle.Tensor.set_vocab", "gap", ["2.6", "3.3"], ()),
        ("paddle.optimizer.RMSprop.step", "never", [], ()),
    ],
)
def test_the_status_of_a_name(name, kind, releases, only_as):
    found = status(name)
    assert (found.kind, found.releases, found.only_as) == (kind, releases, only_as)
