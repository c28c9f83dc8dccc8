"""What the parent does once, so that its forks need not, or because they could not."""

import ctypes
import importlib
import importlib.machinery
import importlib.util
import os
import site
import sys
from collections.abc import Iterator

from . import clock, files, paths, refusals

# Any other module is read through the host when a script imports it. Each one here makes every fork a little dearer.
COMMON_MODULES = """
    asyncio base64 bisect collections copy csv dataclasses datetime decimal enum functools hashlib heapq itertools json
    math operator pathlib random re statistics string textwrap typing urllib.parse _strptime encodings.utf_8_sig
""".split()

# These drive a terminal, a screen or the system, or only test CPython itself.
USELESS_EXTENSIONS = tuple(
    """
    _test _xx xx _ctypes_test _interp _curses _tkinter readline ossaudiodev nis spwd syslog _crypt _dbm _gdbm _lsprof
    """.split()
)


class PreloadError(Exception):
    """A module that the user asked for cannot be imported."""


def warm_up(preload: list[str]) -> dict[str, list[str]]:
    """Gives the folders that the host is to serve: for their source alone, and for all their files."""
    standard_folders = [folder for folder in sys.path if os.path.isdir(folder)]

    # Libraries bind these functions as they are imported, and `site` may import any library.
    files.install()
    clock.install()
    refusals.install()
    site.main()
    for name in COMMON_MODULES:
        importlib.import_module(name)
    for folder in standard_folders:
        if os.path.basename(folder) == "lib-dynload":
            load_extensions(folder)

    packages = preload_packages(preload)
    for folder in packages:
        load_extensions(folder)

    # A `.pth` file can put a whole project on the path, with its secrets. Such folders are left out.
    source_folders = [*standard_folders, *site.getsitepackages(), site.getusersitepackages()]
    sys.path[:] = [folder for folder in sys.path if folder in source_folders]
    data_folders = packages + time_zone_folders()
    paths.library_folders = tuple(f"{folder}/" for folder in sys.path + data_folders)
    return {"source_folders": sys.path, "data_folders": data_folders}


def preload_packages(names: list[str]) -> list[str]:
    """Imports the modules, and gives the folder of each package that came with them."""
    known = set(sys.modules)
    for name in names:
        try:
            importlib.import_module(name)
        except BaseException as error:
            raise PreloadError(f"{name} cannot be imported: {type(error).__name__}: {error}") from error
    loaded = {name.partition(".")[0] for name in [*names, *(set(sys.modules) - known)]}
    packages = [sys.modules.get(name) for name in sorted(loaded - sys.stdlib_module_names)]
    return [folder for package in packages for folder in getattr(package, "__path__", []) if os.path.isdir(folder)]


def time_zone_folders() -> list[str]:
    import zoneinfo

    bundled = importlib.util.find_spec("tzdata")
    folders = [*zoneinfo.TZPATH, *(bundled and bundled.submodule_search_locations or [])]
    return [folder for folder in folders if os.path.isdir(folder)]


def load_extensions(folder: str) -> None:
    """Maps compiled modules without running them. A fork cannot open one, but can import one that is mapped."""
    for path in extensions_in(folder):
        try:
            ctypes.CDLL(path)
        except OSError:
            pass  # A library that it needs is missing. Importing it says so.


def extensions_in(folder: str) -> Iterator[str]:
    suffixes = tuple(importlib.machinery.EXTENSION_SUFFIXES)
    for parent, _, names in os.walk(folder):
        for name in names:
            if name.endswith(suffixes) and not name.startswith(USELESS_EXTENSIONS):
                yield os.path.join(parent, name)
