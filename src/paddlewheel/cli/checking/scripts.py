"""The check of one script, with all that it imports."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from paddlewheel.cli.checking import history, invocation, modules, release, sources
from paddlewheel.cli.checking.findings import Finding, Place
from paddlewheel.cli.checking.report import Report
from paddlewheel.cli.checking.requirements import Needs


def check_script(script: Path, chosen: release.Verdict | None, parsed: dict[Path, sources.Source]) -> Report:
    how = invocation.choose(script, parsed)
    needs = _needs(script)
    trace = how.trace(parsed, chosen and chosen.release)
    trace.enter_the_rest()
    root = invocation.folders_of(script)[-1]
    # A launcher may reach Paddle only through a module that is missing, or that it names at run time.
    fluid = None if chosen or trace.uses else release.fluid_in(root)
    verdict = chosen or release.infer(trace, needs, False, history.last_commit(root), fluid)
    if trace.reads_version and not chosen:
        trace = how.trace(parsed, verdict.release)
        trace.enter_the_rest()
    warnings = [*trace.warnings, *needs.faults, *needs.warnings(), *_missing_for_notebook(script)]
    return Report(len(trace.files), trace.remaining(verdict.release), warnings, verdict, how)


def _missing_for_notebook(script: Path) -> Iterator[Finding]:
    for name in ("nbconvert", "ipykernel") if script.suffix.lower() == ".ipynb" else ():
        if modules.find(name, [*modules.user_path(), *modules.installed_path()]) is None:
            yield Finding(Place(script), "module", f"the command needs {name}: pip install {name}", name)


def _needs(script: Path) -> Needs:
    """From the nearest folders that say anything, since a repository may hold projects of many years."""
    needs = Needs()
    for folder in invocation.folders_of(script):
        here = Needs()
        for file in sorted(folder.glob("[Rr][Ee]*")):
            if file.is_file():
                here.add(file)
        if not needs.files:
            needs.pins, needs.faults, needs.files = here.pins, here.faults, here.files
        needs.mentions = needs.mentions or here.mentions
    return needs
