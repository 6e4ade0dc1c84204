"""The Chinese pages have the code and the figures of the English ones."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(params=["README", "docs/moving"])
def pages(request):
    english, chinese = ((ROOT / f"{request.param}{end}").read_text("utf-8") for end in (".md", ".zh-CN.md"))
    return english.partition("\n## Platforms")[0], chinese  # From there on, the Chinese page links to the English one.


def test_the_code_is_the_same_but_for_comments(pages):
    english, chinese = ([re.sub(r" +# .*", "", code) for code in re.findall(r"(?s)```.*?```", page)] for page in pages)
    assert english and chinese == english


def test_the_figures_are_the_same(pages):
    english, chinese = (sorted(re.findall(r"\d+(?:\.\d+)*", page)) for page in pages)
    assert english and chinese == english


def test_the_same_projects_are_listed_with_the_same_commands():
    row = re.compile(r"^\| (\[.*\)) \| (`[0-9a-f]+`) \| .* \| (`.*`) \|$", re.MULTILINE)
    english, chinese = (
        row.findall((ROOT / "docs" / name).read_text("utf-8")) for name in ("moving.md", "moving.zh-CN.md")
    )
    assert english and chinese == english
