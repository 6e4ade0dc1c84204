"""Rewrite src/paddle/_core/entries.tsv: the slots that each of Paddle's private entries takes and returns.

    PYTHON_2_6 tools/peer_entries.py

The interpreter has real Paddle. `paddle/_legacy_C_ops.py` describes the file.
"""

from pathlib import Path

from paddle.base.core import eager

TABLE = Path(__file__).resolve().parent.parent / "src/paddle/_core/entries.tsv"

if __name__ == "__main__":
    entries = eager.ops.legacy
    arguments, kinds = entries.get_core_ops_args_info(), entries.get_core_ops_args_type_info()
    rows = []
    for op, results in sorted(entries.get_core_ops_returns_info().items()):
        taken = [slot for slot, kind in zip(arguments[op], kinds[op], strict=True) if kind != "int"]
        rows.append(f"{op}\t{' '.join(taken)}\t{' '.join(results)}\n")
    TABLE.write_text("".join(rows), encoding="utf-8")
