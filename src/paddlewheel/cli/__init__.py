"""The `paddlewheel` command. Each subcommand is a module with a `main`, which is imported only when it is chosen."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import re
import sys
from collections.abc import Sequence
from typing import Any

import paddlewheel
from paddlewheel.cli.terminal import printable
from paddlewheel.core.errors import EnforceNotMet

_MODEL = "a folder, a prefix, or either of a model's files"


def _shape(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    if not name or not all(size.strip().isdecimal() for size in sizes.split(",")):
        raise argparse.ArgumentTypeError(f"expected a name and sizes, as in x=1,3,224,224, but got {text!r}")
    return name, [int(size) for size in sizes.split(",")]


def _open_shape(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    if not name or not all(re.fullmatch(r"-1|[1-9][0-9]*", size.strip()) for size in sizes.split(",")):
        raise argparse.ArgumentTypeError(f"expected a name and sizes or -1, as in x=-1,3,224,224, but got {text!r}")
    return name, [int(size) for size in sizes.split(",")]


def _share(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number between 0 and 1, but got {text!r}")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, but got {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="paddlewheel", description="Run, check and convert PaddlePaddle projects.")
    parser.add_argument("--version", action="version", version=f"paddlewheel {paddlewheel.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary.capitalize() + ".", allow_abbrev=False)
        added.set_defaults(module=module)
        return added

    run = command("run", "running", "run a script on Paddlewheel, even where Paddle is installed too")
    run.add_argument("--checkpoint", metavar="DIR_OR_URL", help="save training there, and resume from it")
    run.add_argument("-m", dest="as_module", nargs=argparse.REMAINDER, help="a module to run, and its arguments")
    run.add_argument("script", nargs=argparse.REMAINDER, help="a script to run, and its arguments")

    check = command("check", "checking", "say what would stop a script and how to run it, without running it")
    check.add_argument("path", help="a script, a notebook, a folder or a model file")

    inspect = command("inspect", "inspecting", "describe a saved model")
    inspect.add_argument("--graph", metavar="FILE", help="draw the graph into a .svg or .html file")
    inspect.add_argument("--values", action="store_true", help="list the values at which `convert` can cut")

    convert = command("convert", "converting", "edit a model or write it in another format, and check the result")
    formats = ["pdmodel", "json", "fluid", "onnx", "safetensors", "pdparams"]
    convert.add_argument("--to", required=True, choices=formats)
    convert.add_argument("--opset", type=int, help="of an ONNX file, from 11 up (default: 17, or what the model needs)")
    convert.add_argument("--like", metavar="FILE", help="for pdparams: a state dict of the layer, which gives the keys")
    convert.add_argument("-o", "--output", default="converted/model", help="a prefix (default: %(default)s)")
    convert.add_argument("--force", action="store_true", help="replace files that exist")
    edits, checks = convert.add_argument_group("edits"), convert.add_argument_group("the check")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    edits.add_argument("--from", dest="starts", metavar="NAME", **repeated, help="make this value an input")
    edits.add_argument("--until", dest="ends", metavar="NAME", **repeated, help="end the model at this value")
    edits.add_argument("--expose", metavar="NAME", **repeated, help="add this value to the outputs")
    edits.add_argument(
        "--set-shape", metavar="SHAPE", type=_open_shape, **repeated, help="as in x=-1,3,640,640; -1 is open"
    )
    edits.add_argument("--weights", choices=["float16", "bfloat16"], help="store the weights in this type")
    checks.add_argument("--inputs", metavar="FILE.npz", **repeated, help="real inputs, by name")
    checks.add_argument("--peer", metavar="PYTHON", **repeated, help="an interpreter whose Paddle must run the result")
    checks.add_argument(
        "--tolerance", type=_share, help="of each output's largest value (default: 0.001; more with --weights)"
    )
    checks.add_argument("--no-check", action="store_true", help="write the result without running it")

    bench = command("bench", "benchmarking", "time a model on random inputs")
    bench.add_argument("--runs", type=_count, default=30, help="timed runs (default: %(default)s)")
    bench.add_argument("--threads", type=_count, help="default: as many as PyTorch chooses")
    bench.add_argument(
        "--peer", metavar="PYTHON", action="append", default=[], help="an interpreter with Paddle 2 or 3"
    )

    for each in (run, check):
        each.add_argument("--as", dest="release", choices=["1.8", "2.4", "2.6", "3.3"], help="the release to answer as")
    for each in (inspect, convert, bench):
        each.add_argument("model", help=_MODEL)
        each.add_argument("--params", metavar="FILE", help="the combined parameters, if they have an unusual name")
    for each in (convert, bench):
        each.add_argument("--shape", type=_shape, action="append", default=[], help="of an input, as in x=1,3,224,224")
    for each in (check, inspect, bench):
        each.add_argument("--json", action="store_true", help="print JSON")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status: 0, 1 if `check` foresees a stop, or 2 if the command could not do its work."""
    options = _parser().parse_args(argv)
    try:
        return int(importlib.import_module(f"{__name__}.{options.module}").main(options))
    except (EnforceNotMet, OSError) as error:
        print(*map(printable, f"paddlewheel: {error}".split("\n")), sep="\n", file=sys.stderr)
    except ModuleNotFoundError as error:
        if error.name not in ("onnx", "onnxruntime"):
            raise
        print(f"paddlewheel: this needs {error.name}. In a clone, run: pip install '.[onnx]'", file=sys.stderr)
    return 2
