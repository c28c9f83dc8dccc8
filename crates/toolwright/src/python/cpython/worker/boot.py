"""What the interpreter is started with. It reads the other modules from the host, and becomes the parent."""

import sys

# `-c` puts the working folder first on the path. This comes before any import that could look there.
sys.path[:] = [folder for folder in sys.path if folder]

import importlib
import importlib.machinery
import json
import os
from types import ModuleType

PACKAGE = "_toolwright"


class EmbeddedModules:
    """Finds and loads the worker's modules, whose source is in no file."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = {f"{PACKAGE}.{name}": source for name, source in sources.items()}
        self.sources[PACKAGE] = ""

    def find_spec(self, name: str, path: object = None, target: object = None) -> importlib.machinery.ModuleSpec | None:
        if name not in self.sources:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=name == PACKAGE)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))


def read_setup() -> bytes:
    """The host sends nothing more until it has an answer, so this cannot read too far."""
    line = b""
    while not line.endswith(b"\n"):
        line += os.read(0, 1 << 16) or sys.exit("the host has gone")
    return line


setup = json.loads(read_setup())
sys.meta_path.insert(0, EmbeddedModules(setup.pop("sources")))
importlib.import_module(f"{PACKAGE}.parent").main(setup)
