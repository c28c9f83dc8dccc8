"""`open` and the file functions of `os`, over the host's operations. pathlib, glob and shutil stand on these."""

import builtins
import errno
import io
import os
import sys
import weakref
from collections.abc import Callable
from typing import Any

from . import paths
from .patch import replace, replace_method

# Each flush is a call to the host, and those are counted.
BUFFER_BYTES = 1 << 18
# The path of an open file that has been removed. Nothing is there, so a write fails and cannot bring it back.
REMOVED = ""

# The most that one write may carry.
max_write_bytes = 0
# By the order in which they were opened, which a replay repeats.
writers: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()
opened_count = 0
writable_files: "weakref.WeakSet[File]" = weakref.WeakSet()


class File(io.RawIOBase):
    """A file whose contents are fetched whole. Writing at its end appends, and writing elsewhere replaces it."""

    def __init__(self, path: Any, mode: str) -> None:
        self.name = os.fspath(path)
        self.mode = mode
        self.path = paths.absolute(path)
        self.appends = "a" in mode
        if "x" in mode and os.path.lexists(path):
            raise paths.failure(errno.EEXIST, path)
        if self.writable():
            if "r" in mode:
                paths.status(path)
            # This makes or empties the file, and finds out now whether it may be written.
            paths.write(path, b"", appends="w" not in mode)
        is_read = "r" in mode or (self.appends and self.readable())
        self.contents: bytes | None = paths.read(path) if is_read else None
        if self.contents is not None:
            self.size = len(self.contents)
        else:
            self.size = paths.status(path).st_size if self.appends else 0
        self.position = self.size if self.appends else 0

    def readable(self) -> bool:
        return "r" in self.mode or "+" in self.mode

    def writable(self) -> bool:
        return "r" not in self.mode or "+" in self.mode

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self.position, os.SEEK_END: self.size}[whence]
        if position < 0:
            raise paths.failure(errno.EINVAL, self.name)
        self.position = position
        return position

    def fetch(self) -> bytes:
        if self.contents is None:
            self.contents = paths.read(self.path)
        return self.contents

    def readinto(self, buffer: Any) -> int:
        piece = memoryview(self.fetch())[self.position : self.position + len(buffer)]
        buffer[: len(piece)] = piece
        self.position += len(piece)
        return len(piece)

    def readall(self) -> bytes:
        rest = self.fetch()[self.position :]
        self.position += len(rest)
        return rest

    def write(self, data: Any) -> int:
        piece = bytes(memoryview(data)[:max_write_bytes])
        try:
            if self.appends or self.position == self.size:
                paths.write(self.path, piece, appends=True)
                self.contents = None
                self.position = self.size = self.size + len(piece)
            else:
                before, end = self.fetch(), self.position + len(piece)
                self.rewrite(before[: self.position].ljust(self.position, b"\0") + piece + before[end:])
                self.position = end
        except OSError as error:
            # Python drops the error of a file that is closed by being collected.
            print(f"Writing {self.name} failed: {error}", file=sys.stderr)
            raise
        return len(piece)

    def truncate(self, size: int | None = None) -> int:
        size = self.position if size is None else size
        self.rewrite(self.fetch()[:size].ljust(size, b"\0"))
        return size

    def rewrite(self, contents: bytes) -> None:
        if len(contents) > max_write_bytes:
            raise OSError(f"the file is over the size limit of {max_write_bytes} bytes, so it can only be added to")
        paths.write(self.path, contents, appends=False)
        self.contents, self.size = contents, len(contents)


def open_file(
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: None = None,
) -> Any:
    global opened_count
    check_arguments(file, mode, opener)
    flush()
    raw = File(file, mode)
    opened: Any
    if not raw.writable():
        opened = io.BufferedReader(raw)
    elif raw.readable():
        opened = io.BufferedRandom(raw, BUFFER_BYTES)
    else:
        opened = io.BufferedWriter(raw, BUFFER_BYTES)
    if "b" not in mode:
        opened = io.TextIOWrapper(opened, "utf-8" if encoding in (None, "locale") else encoding, errors, newline)
        opened.mode = mode
    if raw.writable():
        opened_count += 1
        writers[opened_count] = opened
        writable_files.add(raw)
    return opened


def check_arguments(file: object, mode: str, opener: object) -> None:
    if isinstance(file, int) or opener is not None:
        raise PermissionError("there are no file descriptors here; give open() a path, or use io.StringIO")
    letters = set(mode)
    is_repeated = len(letters) < len(mode) or letters >= set("bt")
    if is_repeated or not letters <= set("rwxabt+") or len(letters & set("rwxa")) != 1:
        raise ValueError(f"invalid mode: {mode!r}")


def flush() -> None:
    """Writes out every file that the script has left open."""
    if not writers:
        return
    for number, writer in list(writers.items()):
        try:
            writer.flush()
        except ValueError:
            del writers[number]  # It is closed.


def open_at(path: Any) -> list[File]:
    """The files that are open for writing at a path or below it."""
    prefix = paths.absolute(path) + "/"
    return [file for file in writable_files if f"{file.path}/".startswith(prefix)]


def remove(path: Any, *, dir_fd: None = None) -> None:
    paths.perform(path, "RemoveFile")
    for file in open_at(path):
        file.path = REMOVED


def rename(src: Any, dst: Any) -> None:
    source, target = paths.absolute(src), paths.absolute(dst)
    paths.perform(src, {"Rename": target})
    if source != target:
        for file in open_at(target):
            file.path = REMOVED
    for file in open_at(source):
        file.path = target + file.path.removeprefix(source)


def after_flush(function: Callable[..., Any]) -> Callable[..., Any]:
    """Writes go by path, so they must be out before a file is moved or looked at."""

    def call(*args: Any, **kwargs: Any) -> Any:
        flush()
        return function(*args, **kwargs)

    return call


def install() -> None:
    replace(builtins, "open", open_file)
    setattr(io, "open", builtins.open)
    functions: dict[str, Callable[..., Any]] = {
        "stat": paths.status,
        "lstat": paths.link_status,
        "access": paths.can_access,
        "listdir": paths.names_in,
        "scandir": paths.Scan,
        "getcwd": lambda: paths.working_folder,
        "chdir": paths.change_folder,
        "mkdir": paths.make_folder,
        "rmdir": lambda path, *, dir_fd=None: paths.perform(path, "RemoveFolder"),
        "remove": remove,
        "unlink": remove,
        "rename": rename,
        "replace": rename,
    }
    for name, function in functions.items():
        replace(os, name, after_flush(function))
    replace(os.path, "realpath", paths.resolve)

    # These bind the functions above as they are imported.
    import pathlib
    import shutil

    replace_method(
        pathlib.Path, "touch", lambda path, mode=0, exist_ok=True: open_file(path, "a" if exist_ok else "x").close()
    )
    # A script sees no modes or times but the host's own, so a copy has none to carry over.
    for name in ("copymode", "copystat"):
        replace(shutil, name, lambda src, dst, *, follow_symlinks=True: None)
