"""Saving and loading tensors, state dicts, programs, and any nest of them."""

from __future__ import annotations

import collections
import contextlib
import functools
import io
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from paddle._core import dialect
from paddle.base.framework import EagerParamBase as EagerParamBase  # PaddleNLP looks for it here.
from paddle.framework import background
from paddle.framework.random import GeneratorState
from paddle.nn.layer.layers import Layer
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, NotFound, WrongType, of_type
from paddlewheel.dispatch.mode import require_mode
from paddlewheel.formats import (
    atomic,
    graphs,
    model,
    objects,
    pickling,
    program_desc,
    safe_tensors,
    snapshots,
    stamps,
    streams,
    unpickling,
    variables,
)
from paddlewheel.formats.safe_classes import ALLOW_VARIABLE
from paddlewheel.formats.source import DESC, JSON, PICKLE, SAFETENSORS, STREAM, Source, opened
from paddlewheel.ir import Program
from paddlewheel.values.convert import from_numpy
from paddlewheel.values.handles import handle_of

Target = str | os.PathLike[str] | IO[bytes]

# Paddle's own classes, as its tools put them in checkpoints. A generator's state starts with its device and seed.
_KNOWN_CLASSES: dict[str, Any] = {
    "paddle.framework.random.GeneratorState": GeneratorState,
    **{
        f"paddle.{module}.{name}": unpickling.StandIn.using(build)
        for module in ("base.libpaddle", "fluid.libpaddle", "fluid.core_avx", "fluid.core_noavx")
        for name, build in {
            "GeneratorState": lambda state: GeneratorState(int(state[1])),
            "VarDesc.VarType": dtypes.as_dtype,
        }.items()
    },
}


def _options(function: str, given: Mapping[str, Any], **defaults: Any) -> dict[str, Any]:
    if unknown := sorted(given.keys() - defaults.keys()):
        raise InvalidArgument(f"{function} has no option {unknown[0]!r}; it has {', '.join(defaults)}.")
    for name, value in given.items():
        if isinstance(defaults[name], bool) and not isinstance(value, bool | None):
            raise WrongType(f"`{name}` must be a bool, but got {type(value).__name__}.")
    return {**defaults, **given}


def _is_path(target: Any, method: str) -> bool:
    if not isinstance(target, str | os.PathLike) and not hasattr(target, method):
        raise InvalidArgument(f"`path` must be a file's path or a binary file, but got {type(target).__name__}.")
    return isinstance(target, str | os.PathLike)


def save(obj: Any, path: Target, protocol: int = 4, **configs: Any) -> None:
    """Save a state dict, a tensor, a program, or any nest of tensors and plain values.

    The old file stays whole until the new one is complete. `use_binary_format=True` writes one tensor as a tensor
    stream, and `safetensors=True` writes a flat dict of tensors in that format.
    """
    options = _save_options(obj, path, protocol, configs)
    if isinstance(path, str | os.PathLike):
        background.wait_for(path)
    _save(obj, path, options)


def _save_options(obj: Any, path: Any, protocol: int, configs: Mapping[str, Any]) -> dict[str, Any]:
    options = _options("paddle.save", configs, use_binary_format=False, safetensors=False, pickle_protocol=None)
    if options["pickle_protocol"] is not None:
        protocol = options["pickle_protocol"]
        warnings.warn("`pickle_protocol` is the old name of `protocol`.", DeprecationWarning, stacklevel=3)
    pickling.check_protocol(protocol)
    if options["safetensors"] and not isinstance(obj, dict):
        raise WrongType(f"A safetensors file holds a dict of tensors, but got {type(obj).__name__}.")
    if _is_path(path, "write"):
        model.split_prefix(path)
    return {**options, "protocol": protocol}


def _save(obj: Any, path: Any, options: Mapping[str, Any]) -> None:
    protocol = options["protocol"]
    with atomic.writing(path) if _is_path(path, "write") else contextlib.nullcontext(path) as file:
        if options["use_binary_format"]:
            streams.write(file, objects.stored_value(obj))
        elif options["safetensors"]:
            safe_tensors.write(file, {key: objects.stored_value(value) for key, value in obj.items()})
        elif isinstance(obj, Program):
            file.write(program_desc.dumps(obj))
        elif named := [each for each in objects.dump(obj, file, protocol, (Layer,)) if each not in _KNOWN_CLASSES]:
            # Not refused: trainers save their own settings, and `allow` reads those back whole.
            warnings.warn(
                f"paddle.load runs no code from a file, so reading this one will take allow={named}, "
                f"or {ALLOW_VARIABLE}={','.join(named)}.",
                stacklevel=3,
            )


def load(path: Target, **configs: Any) -> Any:
    """Load what `save` wrote, or the parameters of a saved model as a dict of arrays. The format is recognized.

    Options: `return_numpy` gives arrays in place of tensors. `keep_name_table` keeps a state dict's table of internal
    names. `model_filename` and `params_filename` name the files in a 1.x model's folder. Loading never runs code from
    the file, unless `allow` lists the classes, or their dotted names, that you trust it with.
    """
    options = _options(
        "paddle.load", configs, return_numpy=False, keep_name_table=False, safetensors=False, model_filename=None,
        params_filename=None, allow=(),
    )  # fmt: skip
    given: Any = path
    if not _is_path(given, "read"):
        return _read(Source(given if given.seekable() else io.BytesIO(given.read()), "the buffer"), options, False)
    background.wait_for(given)
    return _load_path(given, options)


@snapshots.consistent
def _load_path(path: Any, options: Mapping[str, Any]) -> Any:
    if not snapshots.is_file(path):
        return load_model_state(Path(path), options["model_filename"], options["params_filename"])
    with opened(path) as source:
        return _read(source, options, True)


@snapshots.consistent
def load_together(prefix: str, suffixes: Iterable[str], **configs: Any) -> dict[str, Any]:
    """What `load` gives for each of a checkpoint's files that exists, by suffix. They must be of one save."""
    for suffix in (suffixes := list(suffixes)):
        background.wait_for(prefix + suffix)
    paths = {suffix: prefix + suffix for suffix in suffixes if snapshots.is_file(prefix + suffix)}
    stamps.require_one_save(paths.values())
    return {suffix: load(path, **configs) for suffix, path in paths.items()}


def graph_format() -> str:
    """The format of graphs that the release being answered reads."""
    return "json" if dialect.current.prefers_json else "pdmodel"


def _read(source: Source, options: Mapping[str, Any], alone: bool) -> Any:
    def present(value: Any, name: str | None) -> Any:
        return objects.presented(value, name, as_numpy=options["return_numpy"])

    if streams.is_named_list(source):
        return {name: present(tensor, None) for name, tensor in streams.read_named_list(source).items()}
    kind = SAFETENSORS if options["safetensors"] else graphs.kind_of(source)
    if kind is SAFETENSORS:
        return {name: present(tensor, None) for name, tensor in safe_tensors.read(source).items()}
    if kind is STREAM:
        return present(streams.read_either(source, alone), None)
    if kind in (DESC, JSON):
        return graphs.read(source)[0]
    loaded = read_pickle(source, options["allow"])
    with source.parsing(PICKLE):
        make = (lambda array, _: array) if options["return_numpy"] else lambda a, name: present(from_numpy(a), name)
        return objects.restore(loaded, make, options["keep_name_table"])


def read_pickle(source: Source, allow: Any = ()) -> Any:
    return unpickling.load(source, allow if isinstance(allow, list | tuple | set) else [allow], _KNOWN_CLASSES)


@snapshots.consistent
def load_model_state(path: Path, model_filename: Any = None, params_filename: Any = None) -> dict[str, Any]:
    """The arrays of a saved model, or of a folder with a file for each variable, by their names in a state dict."""
    if path.is_dir() and graphs.exists(path):
        raise InvalidArgument(f"{path} is both a folder and the prefix of a saved model. Rename one of them.")
    if not path.is_dir() and not graphs.exists(path):
        beside = [f"{path}{end}" for end in (".pdparams", ".pdopt") if os.path.isfile(f"{path}{end}")]
        raise NotFound(
            f"Cannot load {path}: there is no such file or model.", f"Is {beside[0]} meant?" if beside else None
        )
    if path.is_dir() and model_filename is None and params_filename is None and not model.graphs_in(path):
        values, info = variables.read_folder(path), {}
        if not values:
            raise NotFound(f"Cannot load {path}: the folder holds neither a model nor files of tensors.")
    else:
        found = model.read_model(path, model_filename, params_filename, check_ops=False, preferred=graph_format())
        values, info = found.parameters, found.info
    return {
        info.get(name, {}).get("structured_name") or name: objects.presented(value, name, as_numpy=True)
        for name, value in values.items()
    }


def _legacy_save(obj: dict[str, Any], path: Target, protocol: int = 2) -> None:
    of_type(obj, dict, "a state dict", "obj")
    save(obj, path, protocol)


def _legacy_load(path: Target, **configs: Any) -> Any:
    return load(path, **{"return_numpy": True, **configs})


def _parse_every_object(obj: Any, condition_func: Callable[[Any], bool], convert_func: Callable[[Any], Any]) -> Any:
    """The nest with each part converted that meets the condition. Other libraries' loaders are built on this."""
    if condition_func(obj):
        return convert_func(obj)
    parse = functools.partial(_parse_every_object, condition_func=condition_func, convert_func=convert_func)
    if type(obj) in (dict, collections.OrderedDict):
        return type(obj)((key, parse(item)) for key, item in obj.items())
    return type(obj)(map(parse, obj)) if type(obj) in (list, tuple, set) else obj


def _transformed_from_lodtensor(obj: Any) -> bool:
    """Whether this is a tensor without a name, as a pickle holds it."""
    return isinstance(obj, np.ndarray)


def _to_LodTensor(ndarray: Any) -> Any:
    return handle_of(from_numpy(ndarray))


def async_save(obj: Any, path: Target, protocol: int = 4, sync_other_task: bool = False, **configs: Any) -> None:
    """Copy `obj` now and save it in the background. Saves happen in order, and the process waits for them at exit.

    If one fails, its error is printed, and the next call or `clear_async_save_task_queue` raises it.
    """
    require_mode("eager", "async_save", "Use paddle.save.")
    of_type(obj, dict | objects.Tensor, "a dict or a tensor", "obj")
    options = _save_options(obj, path, protocol, configs)
    background.collect(wait=sync_other_task)
    named = os.path.join(os.getcwd(), path) if isinstance(path, str | os.PathLike) else None
    background.start(functools.partial(_save, objects.snapshot(obj), named or path, options), named)


def clear_async_save_task_queue() -> None:
    """Wait for the background saves."""
    background.collect(wait=True)
