"""The versions and resources of `pkg_resources`, where setuptools no longer has that."""

from __future__ import annotations

import importlib
import importlib.metadata
import os
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

DistributionNotFound = importlib.metadata.PackageNotFoundError
parse_version = Version


class VersionConflict(Exception):
    """A package is installed in another version than was asked for."""


class Distribution:
    def __init__(self, installed: importlib.metadata.Distribution) -> None:
        self.project_name, self.key, self.version = installed.name, installed.name.lower(), installed.version
        self.location = str(installed.locate_file(""))

    @property
    def parsed_version(self) -> Version:
        return Version(self.version)


def get_distribution(dist: str) -> Distribution:
    wanted = Requirement(dist)
    found = Distribution(importlib.metadata.distribution(wanted.name))
    if not wanted.specifier.contains(found.version, prereleases=True):
        raise VersionConflict(f"{wanted} is required, but {found.version} is installed.")
    return found


def require(*requirements: str) -> list[Distribution]:
    """These distributions, without those that they depend on."""
    return [get_distribution(each) for each in requirements]


def iter_entry_points(group: str, name: str | None = None) -> Iterator[importlib.metadata.EntryPoint]:
    return (each for each in importlib.metadata.entry_points(group=group) if name in (None, each.name))


def declare_namespace(packageName: str) -> None:
    package = sys.modules[packageName]
    package.__path__ = pkgutil.extend_path(package.__path__, packageName)


def resource_filename(package_or_requirement: str, resource_name: str) -> str:
    folder = os.path.dirname(str(importlib.import_module(package_or_requirement).__file__))
    return os.path.join(folder, *resource_name.split("/"))


def resource_string(package_or_requirement: str, resource_name: str) -> bytes:
    return Path(resource_filename(package_or_requirement, resource_name)).read_bytes()
