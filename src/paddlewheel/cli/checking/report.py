"""The outcome of a check, as text and as JSON."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from paddlewheel.cli.checking.findings import Finding, Findings, grouped
from paddlewheel.cli.checking.invocation import Invocation
from paddlewheel.cli.checking.release import Verdict


@dataclasses.dataclass
class Report:
    """Only the check of a script has an invocation."""

    files: int
    findings: Findings
    warnings: list[Finding]
    verdict: Verdict
    invocation: Invocation | None = None

    def __post_init__(self) -> None:
        self.findings = dict(sorted(self.findings.items(), key=lambda item: _order(item[0])))

    @property
    def fails(self) -> bool:
        return any(self.findings.values()) if self.invocation else bool(self.findings)

    def as_json(self) -> dict[str, Any]:
        run = self.invocation and {
            "command": self.invocation.command(self.verdict.release),
            "folder": str(self.invocation.folder),
            "environment": self.invocation.environment(),
            "arguments": self.invocation.arguments(self.verdict.release),
        }
        return {
            "files": self.files,
            "generation": self.verdict.generation,
            "as": self.verdict.release,
            "reason": self.verdict.reason,
            "findings": [{**each.as_json(), "stops": stops} for each, stops in self.findings.items()],
            "warnings": [each.as_json() for each in self.warnings],
            "run": run,
        }

    def problems(self) -> Iterator[str]:
        # A message that stops the script somewhere is told once, with that place first.
        stopping = {each.message for each, stops in self.findings.items() if stops}
        ordered = sorted(self.findings, key=lambda each: not self.findings[each])
        sections = {"Problems:": list(self.findings)}
        if self.invocation:
            sections = {
                "Stops the script:": [each for each in ordered if each.message in stopping],
                "In code that may never run:": [each for each in ordered if each.message not in stopping],
            }
        for title, findings in {**sections, "Warnings:": self.warnings}.items():
            if findings:
                yield title
                yield from grouped(findings)
        total = len({each.message for each in self.findings})
        counts = f"Stops: {len(stopping)}. Doubts: {total - len(stopping)}" if self.invocation else f"Problems: {total}"
        yield f"Files checked: {self.files}. {counts}."
        yield f"Generation: {self.verdict.generation} ({self.verdict.reason})."

    def last_line(self) -> str:
        if self.invocation:
            return f"Run it with: {self.invocation.command(self.verdict.release)}"
        return f"Run it with: paddlewheel run --as {self.verdict.release} SCRIPT"


def _order(finding: Finding) -> tuple[Any, ...]:
    file, cell, line = finding.place
    return file, cell or 0, line or 0
