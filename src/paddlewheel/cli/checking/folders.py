"""The check of every file in a folder, or of one model."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from paddlewheel.cli.checking import history, modules, release
from paddlewheel.cli.checking.findings import Finding, Findings, Place, merge, unreadable
from paddlewheel.cli.checking.report import Report
from paddlewheel.cli.checking.requirements import Needs
from paddlewheel.cli.checking.tracing import Trace
from paddlewheel.core.errors import EnforceNotMet
from paddlewheel.formats import graphs
from paddlewheel.formats.model import read_model

# The other kinds depend on which script runs and how, so they are warnings here.
_PROBLEMS = ("name", "op", "unreadable")


def is_model(path: Path) -> bool:
    return (
        path.suffix.lower() == ".pdmodel"
        or path.name == "__model__"
        or (path.suffix.lower() == ".json" and graphs.is_pir(path))
    )


def _files(root: Path, findings: Findings) -> Iterator[Path]:
    def note(error: OSError) -> None:
        findings[unreadable(Place(Path(error.filename)), error)] = False

    if not root.is_dir():
        yield root
        return
    for folder, inner, names in os.walk(root, onerror=note):
        skipped = (name for name in inner if name.startswith(".") or Path(folder, name, "pyvenv.cfg").exists())
        inner[:] = sorted(set(inner).difference(skipped, ["site-packages", "node_modules"]))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _missing_operators(model: Path) -> Iterator[Finding]:
    for kind, count in read_model(model, check_ops=False, with_parameters=False).unsupported().items():
        yield Finding(Place(model), "op", f"the operator {kind} is not available ({count}x)", kind)


def check_folder(root: Path, chosen: release.Verdict | None) -> Report:
    trace, needs, models = Trace(None, {}, release=chosen and chosen.release), Needs(), 0
    own_names = {root.name}
    for path in _files(root, trace.findings):
        own_names.update(path.relative_to(root).parts, [path.name.partition(".")[0]])
        try:
            if path.suffix.lower() in (".py", ".ipynb"):
                merge(trace.findings, trace.load("__main__", modules.Found(path)).findings)
                trace.enter_the_rest()
                trace.functions.clear()
                trace.parsed.clear()
            elif is_model(path):
                models += 1
                trace.findings.update(dict.fromkeys(_missing_operators(path), True))
            else:
                needs.add(path)
        except (OSError, ValueError, KeyError, TypeError, RecursionError, EnforceNotMet) as error:
            trace.findings[unreadable(Place(path), error)] = False
    verdict = chosen or release.infer(trace, needs, is_folder=True, last_commit=history.last_commit(root))
    found = [
        each for each in trace.remaining(verdict.release) if each.kind != "module" or each.subject not in own_names
    ]
    problems = dict.fromkeys([*(each for each in found if each.kind in _PROBLEMS), *needs.faults], False)
    warnings = [*(each for each in found if each.kind not in _PROBLEMS), *trace.warnings, *needs.warnings()]
    return Report(len(trace.files) + models + len(needs.files), problems, warnings, verdict)
