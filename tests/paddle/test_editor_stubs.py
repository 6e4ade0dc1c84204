"""What the stubs show to editors is there."""

import ast
import pkgutil
from pathlib import Path

import pytest

import paddle
import paddlewheel

STUBS = sorted(Path(paddle.__file__).with_name("_editor").glob("[a-z]*.pyi"))


def imported(stub):
    return [(node.module, each.name) for node in ast.parse(stub.read_bytes()).body for each in node.names]


@pytest.mark.parametrize("stub", [each for each in STUBS if each.stem != "fleet"], ids=lambda stub: stub.stem)
def test_a_stub_names_the_objects_of_its_namespace(stub):
    namespace = pkgutil.resolve_name(f"paddle.{stub.stem.replace('_', '.')}".removesuffix(".paddle"))
    names = imported(stub)
    assert names
    if ("paddle._editor.base", "*") in names:
        names.remove(("paddle._editor.base", "*"))
        names += imported(stub.with_stem("base"))
    for home, name in names:
        assert getattr(namespace, name) is pkgutil.resolve_name(f"{home}:{name}"), name


def test_a_tensor_has_the_listed_methods():
    _, methods = ast.parse((Path(paddlewheel.__file__).parent / "values" / "methods.pyi").read_bytes()).body
    assert {"backward", "reshape"} < {each.target.id for each in methods.body} <= set(dir(paddle.Tensor))
