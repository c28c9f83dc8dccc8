"""Imports in a worker, which cannot open a file. Python's own loaders do the work, with the host's bytes."""

import importlib.machinery
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from . import paths

# Why compiled modules could not be imported. A package tends to replace such an error with a guess of its own.
refusals: list[str] = []


class SourceLoader(importlib.machinery.SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        return paths.read(path)

    def path_stats(self, path: str) -> dict[str, float]:
        status = paths.status(path)
        return {"mtime": status.st_mtime, "size": status.st_size}


class ExtensionLoader(importlib.machinery.ExtensionFileLoader):
    """It succeeds for a module that the parent has mapped."""

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        try:
            return super().create_module(spec)
        except ImportError as error:
            package = spec.name.partition(".")[0]
            if package in sys.stdlib_module_names:
                raise ImportError(f"the module {spec.name} is not available here", name=spec.name) from error
            refusals.append(
                f"{package} has compiled parts, so it can be imported only if the host preloads it; "
                "use the standard library"
            )
            raise ImportError(refusals[-1], name=spec.name) from error


class FolderFinder:
    """Finds modules in one folder of the path."""

    def __init__(self, folder: str) -> None:
        self.folder = paths.absolute(folder)
        self.names: set[str] | None = None

    def invalidate_caches(self) -> None:
        self.names = None

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        if self.names is None:
            self.names = names_in(self.folder)
        stem = name.rpartition(".")[2]
        inner = os.path.join(self.folder, stem)
        inner_names = names_in(inner) if stem in self.names else set()
        spec = find_file(name, inner, "__init__", inner_names) or find_file(name, self.folder, stem, self.names)
        if spec is None and inner_names:
            # A folder without `__init__` is a part of a namespace package.
            spec = ModuleSpec(name, None)
            spec.submodule_search_locations = [inner]
        return spec


def names_in(folder: str) -> set[str]:
    try:
        return set(paths.names_in(folder))
    except OSError:
        return set()


def find_file(name: str, folder: str, stem: str, names: set[str]) -> ModuleSpec | None:
    for suffix in [*importlib.machinery.EXTENSION_SUFFIXES, ".py"]:
        if stem + suffix in names:
            path = os.path.join(folder, stem + suffix)
            loader = SourceLoader(name, path) if suffix == ".py" else ExtensionLoader(name, path)
            return importlib.util.spec_from_file_location(name, path, loader=loader)
    return None


def install() -> None:
    """The parent can import no file after this."""
    sys.path_hooks[:] = [FolderFinder]
    sys.path_importer_cache.clear()
    sys.dont_write_bytecode = True
