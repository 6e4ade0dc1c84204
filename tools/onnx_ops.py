"""Write the table of operators without an ONNX form into docs/onnx.md, from the reasons stated on the ops."""

from __future__ import annotations

import collections
from pathlib import Path

import paddlewheel.ops
from paddlewheel.formats import onnx_export
from paddlewheel.schema import registry

PAGE = Path(__file__).parents[1] / "docs" / "onnx.md"
MARK = "<!-- tools/onnx_ops.py writes the rest. -->\n"


def table() -> str:
    reasons = collections.defaultdict(list)
    for type_, op in sorted(registry.all_types().items()):
        is_built_in = op.plain_kernel.__module__.startswith(f"{paddlewheel.ops.__name__}.")
        if is_built_in and not op.onnx_rule and not op.decomposition:
            reasons[onnx_export.obstacle(op) or ""].append(f"`{type_}`")
    rows = (f"| {why[:1].upper()}{why[1:]} | {', '.join(types)} |\n" for why, types in sorted(reasons.items()))
    return "\n| Reason | Operators |\n|---|---|\n" + "".join(rows)


def page() -> str:
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + table()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
