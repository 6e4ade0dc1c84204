"""Building operators into a package, with setuptools."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import setuptools
from setuptools.command.build_ext import build_ext
from setuptools.command.install import install

from paddle.utils.cpp_extension.extension_utils import as_paths, as_words
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.extension import building

_INIT = '''"""Custom operators for Paddlewheel."""

from paddle.utils.cpp_extension.extension_utils import load_package as _load_package

_load_package(globals())
'''


def CppExtension(sources: Sequence[Any], *args: Any, **kwargs: Any) -> setuptools.Extension:
    """Describe a library of operators for `setup`, with the arguments of `setuptools.Extension`.

    `extra_compile_args` may be a dict with lists under "cxx" (or "cc") and "nvcc".
    """
    name, flags, verbose = kwargs.pop("name", ""), kwargs.pop("extra_compile_args", []), kwargs.pop("verbose", False)
    extension = setuptools.Extension(name, [str(each) for each in sources], *args, **kwargs)
    extension.extra_compile_args, extension.verbose = flags, verbose
    return extension


CUDAExtension = CppExtension


def _recipe(extension: Any) -> building.Recipe:
    flags = extension.extra_compile_args or []
    flags = flags if isinstance(flags, dict) else {"cxx": flags}
    if unknown := flags.keys() - {"cxx", "cc", "nvcc"}:
        raise InvalidArgument(f"The keys of `extra_compile_args` can be 'cxx', 'cc' and 'nvcc', not {sorted(unknown)}.")
    macros = [f"-D{name}" + ("" if value is None else f"={value}") for name, value in extension.define_macros]
    macros += [f"-U{name}" for name in extension.undef_macros]
    link = [
        *extension.extra_objects,
        *(f"-L{folder}" for folder in as_paths("library_dirs", extension.library_dirs)),
        *(f"-Wl,-rpath,{folder}" for folder in extension.runtime_library_dirs),
        *(f"-l{library}" for library in extension.libraries),
        *extension.extra_link_args,
    ]
    cxx, cc, nvcc = (as_words(f"extra_compile_args[{key!r}]", flags.get(key)) for key in ("cxx", "cc", "nvcc"))
    sources, folders = as_paths("sources", extension.sources), as_paths("include_dirs", extension.include_dirs)
    return building.Recipe(
        sources, [*macros, *cxx, *cc], [*macros, *nvcc], link, folders, extension.name.split(".")[-2]
    )


class BuildExtension(build_ext):  # type: ignore[misc]
    """The `build_ext` command for operators. Each extension becomes a package that loads its library."""

    @classmethod
    def with_options(cls, **options: Any) -> type[BuildExtension]:
        """The options choose among file names and build tools of Paddle's, and change nothing here."""
        return cls

    def finalize_options(self) -> None:
        for number, extension in enumerate(self.distribution.ext_modules or ()):
            if "._operators" not in extension.name:
                extension.name = f"{extension.name or self.distribution.get_name()}._operators{number}"
        super().finalize_options()

    def get_ext_filename(self, fullname: str) -> str:
        """The library serves every version of Python."""
        return str(Path(*fullname.split(".")).with_suffix(".so"))

    def run(self) -> None:
        for extension in self.extensions:
            verbose = getattr(extension, "verbose", False)
            built = building.build(extension.name, _recipe(extension), Path(self.build_temp).resolve(), verbose)
            target = Path(self.get_ext_fullpath(extension.name))
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)  # A process that has loaded the old file keeps it.
            shutil.copy(built, target)
            start = target.with_name("__init__.py")
            if not start.exists():
                start.write_text(_INIT)


class _Install(install):  # type: ignore[misc]
    """Scripts look for the one entry of site-packages that has the package's name, so only pip gets its metadata."""

    def get_sub_commands(self) -> list[str]:
        return [name for name in super().get_sub_commands() if name != "install_egg_info" or self.root or self.record]


def setup(**attr: Any) -> None:
    """`setuptools.setup` for operators. The package is called `name`, and has a function for each operator."""
    extensions = attr.get("ext_modules") or []
    attr["ext_modules"] = list(extensions) if isinstance(extensions, list | tuple) else [extensions]
    if not attr.get("name") or not attr["ext_modules"]:
        raise InvalidArgument("setup needs a `name`, and a CppExtension or CUDAExtension as `ext_modules`.")
    attr["cmdclass"] = {"build_ext": BuildExtension, "install": _Install, **attr.get("cmdclass", {})}
    attr.setdefault("packages", [])
    setuptools.setup(**attr)
