"""Run pytest with the other arguments, and list the functions of src/paddle that no test or subprocess entered."""

import argparse
import ast
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

TOOLS = Path(__file__).resolve().parent
SOURCE = TOOLS.parent / "src" / "paddle"
KEPT = TOOLS.parent / "build" / "entered.txt"
LIMIT = 0.10


def definitions(node: ast.AST, owner: str = "") -> Iterator[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield owner + child.name, child
        is_scope = isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        yield from definitions(child, f"{owner}{child.name}." if is_scope else owner)


def functions() -> dict[str, str]:
    """For each function as its code object tells it, a name that holds when lines move."""
    found = {}
    for path in sorted(SOURCE.rglob("*.py")):
        seen: Counter[str] = Counter()
        for name, node in definitions(ast.parse(path.read_bytes())):
            seen[name] += 1
            line = min(each.lineno for each in (node, *node.decorator_list))
            repeat = f"#{seen[name]}" if seen[name] > 1 else ""
            found[f"{path}:{line}:{node.name}"] = f"{path.relative_to(SOURCE).as_posix()}:{name}{repeat}"
    return found


def run_tests(arguments: list[str]) -> tuple[int, set[str]]:
    with tempfile.TemporaryDirectory() as records:
        path = os.pathsep.join(filter(None, [str(TOOLS / "entered"), os.environ.get("PYTHONPATH")]))
        settings = {"ENTERED_SOURCE": f"{SOURCE}{os.sep}", "ENTERED_RECORDS": records, "PYTHONPATH": path}
        status = subprocess.call([sys.executable, "-m", "pytest", *arguments], env=os.environ | settings)
        return status, {line for file in Path(records).iterdir() for line in file.read_text().splitlines()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--add", action="store_true", help="also count what earlier runs entered")
    options, arguments = parser.parse_known_args()
    if options.add and not KEPT.exists():
        parser.error(f"--add needs {KEPT} from an earlier run")
    names = functions()
    status, recorded = run_tests(arguments)
    entered = {names[each] for each in recorded & names.keys()}
    if options.add:
        entered.update(KEPT.read_text().splitlines())
    KEPT.parent.mkdir(exist_ok=True)
    KEPT.write_text("".join(f"{name}\n" for name in sorted(entered)))

    sys.stdout.writelines(f"{name}\n" for name in names.values() if name not in entered)
    shares = []
    for folder in ("", "fluid/"):
        inside = {name for name in names.values() if name.startswith(folder)}
        missed = len(inside - entered)
        shares.append(missed / len(inside))
        print(f"src/paddle/{folder}: {missed} of {len(inside)} functions were never entered, {shares[-1]:.1%}")
    if max(shares) > LIMIT:
        print(f"At most {LIMIT:.0%} may be.")
    return status or int(max(shares) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
