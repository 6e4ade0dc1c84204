"""Rewrite the generated part of docs/compatibility.md from the `paddle` that this interpreter imports."""

import collections
import re
from pathlib import Path

from paddle._core.missing import paddle_names
from paddle._core.status import status

PAGE = Path(__file__).resolve().parent.parent / "docs" / "compatibility.md"
RELEASES = ("1.8", "2.6", "3.3")


def namespace(name):
    parts = name.split(".")[:-1]
    return ".".join(parts[: 3 if parts[1:3] in (["fluid", "layers"], ["nn", "functional"]) else 2])


def generated():
    wanted = {name: known.releases for name, known in paddle_names().items() if known.scope == "in"}
    absent = {name for name in wanted if status(name).kind != "works"}
    groups = collections.defaultdict(list)
    for name in wanted:
        groups[namespace(name)].append(name)
    lines = [f"| Namespace | {' | '.join(RELEASES)} |", "|---" + "|--:" * len(RELEASES) + "|"]
    for label, names in [("All", list(wanted)), *((f"`{key}`", groups[key]) for key in sorted(groups))]:
        columns = ([name for name in names if release in wanted[name]] for release in RELEASES)
        cells = (f"{len(set(column) - absent)} of {len(column)}" if column else "" for column in columns)
        if len(names) >= 10 or absent.intersection(names):
            lines.append(f"| {label} | {' | '.join(cells)} |")
    lines += ["", "Smaller namespaces that are complete are left out of the table. These names are missing:", ""]
    for key, names in sorted(groups.items()):
        if lacking := [f"`{name.removeprefix(key + '.')}`" for name in names if name in absent]:
            lines.append(f"- `{key}`: {', '.join(lacking)}")
    return "\n".join(["<!-- generated -->", *lines, "<!-- end of generated -->"])


if __name__ == "__main__":
    text = PAGE.read_text(encoding="utf-8")
    PAGE.write_text(re.sub(r"(?s)<!-- generated -->.*<!-- end of generated -->", lambda _: generated(), text), "utf-8")
