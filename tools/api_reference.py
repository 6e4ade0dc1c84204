"""Write the API reference, a page for each namespace, from the `paddle` that this interpreter imports.

python tools/api_reference.py [FOLDER]
"""

import collections
import inspect
import pkgutil
import re
import sys
from pathlib import Path

from compatibility import namespace

import paddle
from paddle._core.missing import paddle_names
from paddle._core.status import status

FOLDER = Path(__file__).resolve().parent.parent / "build" / "api"


def signature(value):
    """Without annotations and `self`. A value that is not callable has none."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return ""
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return re.sub(r"<[^<>]* at 0x\w+>", "...", str(inspect.Signature(bare)))


def summary(value):
    """The first sentence of a docstring. Constants and classes would otherwise show that of their type or base."""
    documented = inspect.isroutine(value) or inspect.isclass(value) or isinstance(value, property)
    text = " ".join(((value.__doc__ if documented else None) or "").strip().partition("\n\n")[0].split())
    return re.split(r"(?<=\.) (?=[A-Z`])", text, maxsplit=1)[0]


def entry(name, page):
    owner, _, member = name.rpartition(".")
    value = getattr(pkgutil.resolve_name(owner), member, None)  # None for a member that a constructor sets.
    head = f"{'class ' * inspect.isclass(value)}{name.removeprefix(page + '.')}{signature(value)}"
    return f"- `{head}` {summary(value)}".rstrip()


def write(folder):
    pages = collections.defaultdict(list)
    for name, known in sorted(paddle_names().items()):
        if known.scope == "in" and status(name).kind == "works":
            pages[namespace(name)].append(entry(name, namespace(name)))
    folder.mkdir(parents=True, exist_ok=True)
    index = ["# API reference", "", f"The signatures are those of Paddlewheel answering as {paddle.__version__}.", ""]
    for page, entries in sorted(pages.items()):
        (folder / f"{page}.md").write_text("\n".join([f"# `{page}`", "", *entries, ""]), encoding="utf-8")
        index.append(f"- [`{page}`]({page}.md): {len(entries)} names")
    (folder / "index.md").write_text("\n".join([*index, ""]), encoding="utf-8")


if __name__ == "__main__":
    write(Path(sys.argv[1]) if sys.argv[1:] else FOLDER)
