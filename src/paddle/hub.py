"""Models that a repository offers through its `hubconf.py`. Loading one runs that repository's code."""

from __future__ import annotations

import builtins
import importlib.util
import os
import re
import sys
import zipfile
from pathlib import Path
from types import ModuleType
from typing import Any

import paddle
from paddlewheel.core import places
from paddlewheel.core.errors import InvalidArgument, NotFound, PreconditionNotMet, one_of
from paddlewheel.data.download import cache_folder, cached

__all__ = ["help", "list", "load", "load_state_dict_from_url"]

_ARCHIVES = {
    "github": ("https://github.com/{}/{}/archive/{}.zip", "main"),
    "gitee": ("https://gitee.com/{}/{}/repository/archive/{}.zip", "master"),
}


def _folder(repo_dir: str, source: str, force_reload: bool) -> Path:
    if source == "local":
        return Path(repo_dir)
    one_of(source, [*_ARCHIVES, "local"], "source")
    if not (found := re.fullmatch(r"([\w.-]+)/([\w.-]+)(?::([\w./-]+))?", repo_dir)):
        raise InvalidArgument(f'`repo_dir` must be "owner/name" or "owner/name:branch", but it is {repo_dir!r}.')
    url, default = _ARCHIVES[source]
    parts = found[1], found[2], found[3] or default
    home = cache_folder("hub", "_".join((source, *parts)).replace("/", "_"))
    if force_reload:
        (home / "source.zip").unlink(missing_ok=True)
    with zipfile.ZipFile(cached(url.format(*parts), home, None, name="source.zip")) as archive:
        archive.extractall(home)
        return home / Path(archive.namelist()[0]).parts[0]


def _configuration(repo_dir: str, source: str, force_reload: bool) -> ModuleType:
    path = _folder(repo_dir, source, force_reload) / "hubconf.py"
    spec = importlib.util.spec_from_file_location("hubconf", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise NotFound(f"There is no file {path}.")
    module = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    try:
        spec.loader.exec_module(module)
    finally:
        sys.path.remove(str(path.parent))
    return module


def _entry(module: ModuleType, model: str) -> Any:
    if not callable(entry := getattr(module, model, None)):
        raise NotFound(f"{module.__file__} has no function named {model!r}.")
    return entry


def list(repo_dir: str, source: str = "github", force_reload: bool = False) -> builtins.list[str]:
    """The names of the repository's models."""
    module = _configuration(repo_dir, source, force_reload)
    return [name for name in dir(module) if callable(getattr(module, name)) and not name.startswith("_")]


def help(repo_dir: str, model: str, source: str = "github", force_reload: bool = False) -> str | None:
    """The docstring of one model."""
    return _entry(_configuration(repo_dir, source, force_reload), model).__doc__


def load(repo_dir: str, model: str, source: str = "github", force_reload: bool = False, **kwargs: Any) -> Any:
    """Build one model with these keywords."""
    module = _configuration(repo_dir, source, force_reload)
    if missing := [name for name in getattr(module, "dependencies", ()) if not importlib.util.find_spec(name)]:
        raise PreconditionNotMet(f"{module.__file__} needs the packages {missing}, which are not installed.")
    return _entry(module, model)(**kwargs)


def load_state_dict_from_url(
    url: str,
    model_dir: str | None = None,
    check_hash: bool = False,
    file_name: str | None = None,
    map_location: str | None = None,
) -> Any:
    """Fetch a file into `model_dir` unless it is there, and load it. `map_location` is a device, or "numpy"."""
    if check_hash:
        raise InvalidArgument("`check_hash` is not supported.", hint="Use paddle.utils.download, with an MD5 sum.")
    path = os.fspath(cached(url, model_dir or cache_folder("hub", "checkpoints"), None, name=file_name))
    if map_location in ("numpy", "np"):
        return paddle.load(path, return_numpy=True)
    with places.on(places.as_place(map_location)):
        return paddle.load(path)
