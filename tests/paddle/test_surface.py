"""Every module path, name and signature that we share with Paddle stays as `surface.tsv` has it, in each release.

A row holds a name, what it is, the releases in which it is so, and its owners: modules, or classes as `module:Class`.
The name `.` stands for the owner itself, as a path to import. After a change that is meant, record the file again:

    python tests/paddle/test_surface.py [NAMES...]

That also adds whatever has appeared of Paddle's documented names, and of those in the files NAMES, which are written
as tools/peer_names.py prints them.
"""

import collections
import contextlib
import importlib
import inspect
import json
import operator
import os
import subprocess
import sys
from pathlib import Path

import pytest

SNAPSHOT = Path(__file__).with_name("surface.tsv")
RELEASES = ("1.8", "2.4", "2.6", "3.3")


class Shown(str):
    __repr__ = str.__str__


def shown(default):
    if default is inspect.Parameter.empty or isinstance(default, int | float | str | None):
        return default
    if isinstance(default, list | tuple):
        return (list if isinstance(default, list) else tuple)(map(shown, default))
    return default if isinstance(default, dict) and not default else Shown("...")


def describe(value):
    if inspect.ismodule(value):
        return "module"
    if not callable(value):
        return "value"
    kind = "class" if inspect.isclass(value) else ""
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return f"{kind}(?)"
    return kind + str(inspect.Signature([p.replace(annotation=p.empty, default=shown(p.default)) for p in parameters]))


def survey(paths):
    """What each path leads to, for those that lead anywhere. A class has its members under its first path only."""
    found, first_paths = {}, {}
    for path in sorted(paths, key=lambda path: (":" in path, path.count("."), path)):
        module, _, name = path.partition(":")
        with contextlib.suppress(AttributeError, ImportError):
            value = importlib.import_module(module)
            found[path] = describe(operator.attrgetter(name)(value)) if name else "importable", None
            if "." in name:
                kind, member = name.split(".")
                first = first_paths.setdefault((id(getattr(value, kind)), member), path)
                found[path] = found[path][0], first
    return found


def surface(release, paths):
    environment = {**os.environ, "PADDLEWHEEL_AS": release}
    command = [sys.executable, "-W", "ignore", __file__, "--survey"]
    done = subprocess.run(command, input=json.dumps(list(paths)), env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def recorded(release):
    found = {}
    for row in SNAPSHOT.read_text(encoding="utf-8").splitlines():
        name, description, releases, owners = row.split("\t")
        if releases == "all" or release in releases.split():
            for owner in owners.split():
                found[owner if name == "." else f"{owner}{'.' if ':' in owner else ':'}{name}"] = description
    return found


def record(files):
    from paddle._core.missing import paddle_names

    paths = {":".join(name.rsplit(".", 1)) for name in paddle_names()}
    paths.update(*(Path(file).read_text(encoding="utf-8").split() for file in files), *map(recorded, RELEASES))
    paths = {path for path in paths if "__main__" not in path and "._" not in path.partition(":")[0][7:]}
    releases_of = collections.defaultdict(list)
    for release in RELEASES:
        for path, (description, first) in surface(release, paths).items():
            if first in (None, path):
                releases_of[path, description].append(release)
    rows = collections.defaultdict(list)
    for (path, description), releases in sorted(releases_of.items()):
        module, _, name = path.partition(":")
        kind, _, name = name.rpartition(".")
        label = "all" if len(releases) == len(RELEASES) else " ".join(releases)
        group = name or ".".join(module.split(".")[:3])
        rows[name or ".", description, label, group].append(f"{module}:{kind}" if kind else module)
    lines = ("\t".join([*key[:3], " ".join(owners)]) + "\n" for key, owners in sorted(rows.items()))
    SNAPSHOT.write_text("".join(lines), encoding="utf-8")


@pytest.mark.release(None)
@pytest.mark.parametrize("release", RELEASES)
def test_names_and_signatures_are_as_recorded(release):
    expected = recorded(release)
    found = {path: description for path, (description, _) in surface(release, expected).items()}
    changed = [
        f"{path}: {was} -> {found.get(path, 'gone')}" for path, was in expected.items() if found.get(path) != was
    ]
    assert expected
    assert not changed, "\n".join(changed)


@pytest.mark.release(None)
def test_no_member_waits_for_another_import():
    script = """import paddle
x = paddle.ones([2])
print(x.is_dist(), x.placements, x.process_mesh, x.block.program.desc.num_blocks())"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False None None 1\n"


if __name__ == "__main__":
    if sys.argv[1:] == ["--survey"]:
        with contextlib.redirect_stdout(sys.stderr):
            answer = survey(json.load(sys.stdin))
        json.dump(answer, sys.stdout)
    else:
        record(sys.argv[1:])
