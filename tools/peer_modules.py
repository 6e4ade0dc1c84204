"""Rewrite src/paddle/_core/modules.tsv: Paddle's modules, the names in each, and where each name is defined.

    python tools/peer_modules.py GITDIR PYTHON_1_8 PYTHON_2_6 PYTHON_3_3

The interpreters have real Paddle. Releases that cannot be installed are read from Paddle's history in GITDIR, at the
commits from which they were branched. `paddle/_core/catalog.py` describes the file.
"""

import __future__

import ast
import collections
import functools
import io
import json
import keyword
import subprocess
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

TABLE = Path(__file__).resolve().parent.parent / "src/paddle/_core/modules.tsv"
# For each of the catalog's release codes. Where two commits disagree on a name, the later in the list counts.
HISTORY = {
    "a": ["b3cbc5be7666", "74a28f5ea49d", "269db0d1d16c"],  # 1.5, 1.6, 1.7
    "b": ["e8735ddf1dbd", "5932fee60a56", "ba6107614e4f", "0e07f20e02cf", "e68da187fd59", "db97773b6eb7"],  # 2.5, 2.0-4
}
LEFT_OUT = {"tests", "test", "libs", "include", "__main__", "setup"}
# What a module holds once it has run. Some modules start work when they are imported, so only those loaded are asked.
SURVEY = """
import contextlib, json, sys, paddle
for name in "fluid fluid.contrib incubate distributed.fleet static.quantization utils.cpp_extension".split():
    with contextlib.suppress(ImportError):
        __import__("paddle." + name)
spaces = {name: vars(module) for name, module in list(sys.modules.items()) if name.startswith("paddle") and module}
held = {name: [list(space), space.get("__all__")] for name, space in spaces.items()}
json.dump([paddle.__path__[0], held], open(sys.argv[1], "w"))
"""


def statements(body):
    for node in body:
        if isinstance(node, ast.If) and any(word in ast.unparse(node.test) for word in ("__main__", "TYPE_CHECKING")):
            yield from statements(node.orelse)
        elif isinstance(node, ast.If | ast.With):
            yield from statements([*node.body, *getattr(node, "orelse", ())])
        elif isinstance(node, ast.Try):
            yield from statements(node.body)
        else:
            yield node


@functools.cache
def bindings(source):
    """In order: (name, level of a relative import, module or None, name there), and the strings of `__all__`."""
    found, listed = [], None
    try:
        body = ast.parse(source).body
    except SyntaxError:  # A few tools were only ever run on Python 2.
        body = []
    for node in statements(body):
        if isinstance(node, ast.Import):
            tops = ((each.asname, each.name if each.asname else each.name.partition(".")[0]) for each in node.names)
            found += [(name or module, 0, module, "") for name, module in tops]
        elif isinstance(node, ast.ImportFrom):
            found += [(each.asname or each.name, node.level, node.module or "", each.name) for each in node.names]
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            found.append((node.name, 0, None, node.name))
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
            targets = getattr(node, "targets", None) or [node.target]
            for name in (each.id for target in targets for each in getattr(target, "elts", [target]) if is_name(each)):
                if name == "__all__":
                    parts = list(ast.walk(node.value))
                    listed = [*(listed or ()), *(each.value for each in parts if isinstance(each, ast.Constant))]
                    listed += [
                        (each.value.id,) for each in parts if isinstance(each, ast.Attribute) and is_name(each.value)
                    ]
                else:
                    found.append((name, 0, None, node.value.id if is_name(node.value) else name))
    return found, listed


def is_name(node):
    return isinstance(node, ast.Name)


class Release:
    """The modules of one release, from its files and, if it can be run, from what they held then."""

    def __init__(self, files, held):
        self.sources, self.packages, self.held, self.spaces, self.listed = {}, set(), held, {}, {}
        for path, source in files:
            parts = path.removesuffix(".py").split("/")
            if all(map(str.isidentifier, parts)) and not LEFT_OUT.intersection(parts):
                self.packages.update(".".join(parts[:end]) for end in range(1, len(parts)))
                self.sources[".".join(parts).removesuffix(".__init__")] = source
        self.sources = dict.fromkeys(self.packages, b"") | self.sources

    def space(self, module):
        """For each name, the module that it was taken from and its name there. That of a module is empty."""
        if module in self.spaces or module not in self.sources:
            return self.spaces.get(module, {})
        space = self.spaces[module] = {}
        found, listed = bindings(self.sources[module])
        for name, level, source, original in found:
            if source is None:
                space[name] = space.get(original, (module, original)) if original != name else (module, name)
                continue
            if level:
                source = f"{(module + '.' * (module in self.packages)).rsplit('.', level)[0]}.{source}".rstrip(".")
            space.update(
                {each: (source, each) for each in self.starred(source)} if name == "*" else {name: (source, original)}
            )
        if listed is not None:
            self.listed[module] = [each for each in listed if isinstance(each, str)]
            for (other,) in (each for each in listed if isinstance(each, tuple)):
                self.listed[module] += self.starred(".".join(space.get(other, (module, other))).rstrip("."))
        names, known = self.held.get(module, (None, None))
        if known is not None:
            self.listed[module] = known
        if "paddle" in (names or ()):
            space["paddle"] = "paddle", ""
        for name in names or self.listed.get(module, ()):  # Made by a loop, or by the C++ library.
            if f"{module}.{name}" not in self.sources or name in self.listed.get(module, ()):
                space.setdefault(name, (module, "") if f"{module}.{name}" in self.sources else (module, name))
                if space[name] == (module, ""):
                    space[name] = f"{module}.{name}", ""
        for name in [
            each
            for each in space
            if each.startswith("__")
            or not each.isidentifier()
            or keyword.iskeyword(each)
            or (names and each not in names)
        ]:
            del space[name]
        return space

    def starred(self, module):
        space = self.space(module)
        return [name for name in self.listed.get(module, [each for each in space if each[0] != "_"]) if name in space]

    def origin(self, module, name):
        seen = set()
        while name and (module, name) not in seen:
            seen.add((module, name))
            found = self.space(module).get(name)
            if found is None or (found in seen and f"{module}.{name}" in self.sources):
                return (f"{module}.{name}", "") if f"{module}.{name}" in self.sources else (module, name)
            if found[0].startswith("paddle") and found[0] not in self.sources:  # Paddle's C++ library.
                break
            module, name = found
        return module, name


def from_history(repository, commit):
    command = ["git", "--git-dir", repository, "archive", f"{commit}:python", "paddle", ":!*/tests/*"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command))) as archive:
        files = [
            (each.name, archive.extractfile(each).read())
            for each in archive
            if each.isfile() and each.name.endswith(".py")
        ]
    return Release(files, {})


def from_peer(python):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([python, "-c", SURVEY, "held.json"], check=True, cwd=folder)
        root, held = json.loads(Path(folder, "held.json").read_text())
    files = [(file.relative_to(Path(root).parent).as_posix(), file.read_bytes()) for file in Path(root).rglob("*.py")]
    return Release(files, held)


def rows(releases):
    codes, packages, names = collections.defaultdict(set), set(), collections.defaultdict(dict)
    for code, release in releases:
        packages |= release.packages
        for module in sorted(release.sources):
            codes[module].add(code)
            starred = set(release.starred(module))
            for name in release.space(module):
                source, original = release.origin(module, name)
                if name in __future__.all_feature_names:
                    continue
                if (source, original) != (f"{module}.{name}", "") or name in release.listed.get(module, ()):
                    word = "*" * (name in starred) + name + f"={original}" * (original != name)
                    short = "." if source == module else source[6:] if source.startswith("paddle.") else source
                    names[module][name, code] = short, word
    for module in sorted(codes):
        holds_in, groups = collections.defaultdict(str), collections.defaultdict(list)
        for (_, code), entry in sorted(names[module].items()):
            holds_in[entry] += code
        for (source, word), where in holds_in.items():
            groups[where, source].append(word)
        head = [module, "".join(sorted(codes[module])) + "/" * (module in packages)]
        yield "\t".join([*head, *(" ".join([*key, *words]) for key, words in sorted(groups.items()))]) + "\n"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    repository, *peers = sys.argv[1:]
    found = [(code, from_history(repository, commit)) for code, commits in HISTORY.items() for commit in commits]
    found += zip("acd", map(from_peer, peers), strict=True)
    TABLE.write_text("".join(rows(found)), encoding="utf-8")
