"""The generated parts of the manual."""

import importlib
import re
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / "tools"


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(TOOLS)
    return importlib.import_module


def test_the_reference_has_signatures_and_first_sentences(tool, tmp_path):
    tool("api_reference").write(tmp_path)

    pages = {path.stem: path.read_text(encoding="utf-8") for path in tmp_path.iterdir()}
    assert set(re.findall(r"\]\((.*)\.md\)", pages.pop("index"))) == set(pages)
    assert re.search(r"^- `class Linear\(in_features, out_features, weight_attr=None.*\)` \S", pages["paddle.nn"], re.M)
    assert "- `fc(input, size, num_flatten_dims=1," in pages["paddle.fluid.layers"]
    (line,) = re.findall(r"^- `cross_entropy\(.*", pages["paddle.nn.functional"], re.M)
    assert line.endswith("of distributions.")
    assert not any(" at 0x" in text for text in pages.values())


def test_the_coverage_table_is_current(tool):
    compatibility = tool("compatibility")
    assert compatibility.generated() in compatibility.PAGE.read_text(encoding="utf-8"), "Run tools/compatibility.py."
