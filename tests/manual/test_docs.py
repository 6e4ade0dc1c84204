"""The manual's Python blocks and the demo run as they are printed, and its links lead somewhere."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from paddlewheel.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"(?s)```python\n(.*?)```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "page.py").write_text("\n".join(blocks(page)), encoding="utf-8")
    done = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_demo_learns_the_digits(tmp_path, capsys):
    demo = runpy.run_path(str(ROOT / "examples" / "digits.py"))
    demo["train"](str(tmp_path))
    demo["serve"](str(tmp_path))
    assert float(re.search(r"([\d.]+)%", capsys.readouterr().out)[1]) >= 97


def test_check_prints_what_the_manual_shows(tmp_path, monkeypatch, capsys):
    page = ROOT / "docs" / "moving.md"
    command, *shown = re.search(r"(?s)```console\n(.*?)```", page.read_text("utf-8"))[1].splitlines()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PADDLEWHEEL_AS", raising=False)
    (tmp_path / "train.py").write_text(blocks(page)[0])
    assert main(command.split()[2:]) == 0
    assert [re.sub("^`import paddle` finds.*", "...", line) for line in capsys.readouterr().out.splitlines()] == shown
