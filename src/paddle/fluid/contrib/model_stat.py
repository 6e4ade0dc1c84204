"""A table of the parameters and the arithmetic of a program."""

from __future__ import annotations

import math

from paddle._core.checks import PROGRAM, require
from paddlewheel.ir import Operation, Program

_ACTIVATIONS = ("sigmoid", "tanh", "relu", "leaky_relu", "prelu")
_SLOTS = {
    **dict.fromkeys(["conv2d", "depthwise_conv2d"], ("Input", "Output")),
    **dict.fromkeys(["pool2d", "mul", *_ACTIVATIONS], ("X", "Out")),
    "batch_norm": ("X", "Y"),
}
_HEADINGS = ("No.", "TYPE", "INPUT", "OUTPUT", "PARAMs", "FLOPs")


def _counts(operation: Operation, given: tuple[int, ...], result: tuple[int, ...]) -> tuple[int, int]:
    """Parameters and floating-point operations for one sample."""
    kind, size = operation.type, math.prod(result)
    if kind in _ACTIVATIONS:
        return int(kind == "prelu"), size
    if kind == "batch_norm":
        return 2 * given[0], 2 * size
    if kind == "pool2d":
        return 0, size * math.prod(operation.attr("ksize"))
    weight = operation.block.var_recursive(operation.input("Y" if kind == "mul" else "Filter")[0]).shape
    if kind == "mul":
        return math.prod(weight) + 1, math.prod(weight)
    return math.prod(weight), 2 * size * math.prod(weight[1:])


def summary(main_prog: Program) -> None:
    """Print a row for each convolution, product, pooling, batch norm and common activation, and the totals.

    Paddle counts activations as negative where the batch size is open, and divides a convolution by its groups twice.
    Neither is done here.
    """
    require(PROGRAM, main_prog, "main_prog", "summary")
    rows = []
    for number, operation in enumerate(each for each in main_prog.all_operations() if each.type in _SLOTS):
        first, last = _SLOTS[operation.type]
        names = operation.input(first)[0], operation.output(last)[0]
        given, result = (tuple(operation.block.var_recursive(name).shape[1:]) for name in names)
        parameters, flops = _counts(operation, given or (1,), result)
        rows.append((number, operation.type, given, result, parameters, 0 if -1 in result else flops))
    cells = [list(map(str, row)) for row in (_HEADINGS, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rule = f"+{'+'.join('-' * (width + 2) for width in widths)}+"
    head, *body = (f"| {' | '.join(map(str.rjust, row, widths))} |" for row in cells)
    parameters, flops = sum(row[4] for row in rows), sum(row[5] for row in rows)
    print(rule, head, rule, *body, rule, sep="\n")
    print(f"Total PARAMs: {parameters}({parameters / 1e6:.4f}M)\nTotal FLOPs: {flops}({flops / 1e9:.2f}G)")
    print(f"Only these operations are counted, and FLOPs only where sizes are known: {', '.join(_SLOTS)}.")
