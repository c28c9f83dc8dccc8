"""Operations on paths, which the host carries out in the folders that were granted."""

import binascii
import errno
import os
import stat
import zlib
from collections.abc import Iterator
from typing import Any, final

from .link import link

ERROR_NUMBERS = {
    FileNotFoundError: errno.ENOENT,
    FileExistsError: errno.EEXIST,
    IsADirectoryError: errno.EISDIR,
    NotADirectoryError: errno.ENOTDIR,
}

# The folders of this Python's own library, each with a final slash. Reading there is no step of the script's.
library_folders: tuple[str, ...] = ()
working_folder = "/"


def absolute(path: Any) -> str:
    return os.path.normpath(os.path.join(working_folder, os.fsdecode(path)))


def perform(path: Any, operation: object, may_be_library: bool = False) -> Any:
    if not os.fspath(path):
        raise failure(errno.ENOENT, path)
    whole = absolute(path)
    if may_be_library and f"{whole}/".startswith(library_folders):
        request: object = {"Library": [whole, operation]}
    else:
        request = {"System": {"File": [whole, operation]}}
    try:
        return link.request(request)
    except OSError as error:
        # pathlib and others go by the number, and scripts by the usual wording.
        if type(error) in ERROR_NUMBERS:
            raise failure(ERROR_NUMBERS[type(error)], path) from None
        raise


def failure(number: int, path: Any) -> OSError:
    return OSError(number, os.strerror(number), os.fspath(path))


def read(path: Any) -> bytes:
    return binascii.a2b_base64(perform(path, {"Read": {"is_binary": True}}, may_be_library=True))


def write(path: Any, data: bytes, appends: bool) -> None:
    contents = binascii.b2a_base64(data, newline=False).decode()
    perform(path, {"Write": {"contents": contents, "is_binary": True, "appends": appends}})


def status(path: Any, *, dir_fd: None = None, follow_symlinks: bool = True) -> os.stat_result:
    found = perform(path, {"Inspect": {"follows_links": follow_symlinks}}, may_be_library=True)
    if found is None:
        raise failure(errno.ENOENT, path)
    if found["is_link"]:
        mode = stat.S_IFLNK | 0o777
    elif found["is_folder"]:
        mode = stat.S_IFDIR | 0o755
    else:
        mode = (stat.S_IFREG if found["is_file"] else stat.S_IFIFO) | 0o644
    if found.get("is_read_only"):
        mode &= ~0o222
    # `samefile` compares these numbers, so each path needs its own.
    inode = zlib.crc32(os.fsencode(absolute(path)))
    seconds = found["modified"]
    times = {name: seconds for name in ("st_atime", "st_mtime", "st_ctime")}
    times |= {f"{name}_ns": int(seconds * 1e9) for name in times}
    return os.stat_result((mode, inode, 1, 1, 0, 0, found["bytes"], *[int(seconds)] * 3), times)


def link_status(path: Any, *, dir_fd: None = None) -> os.stat_result:
    return status(path, follow_symlinks=False)


def can_access(path: Any, mode: int) -> bool:
    try:
        owners_rights = status(path).st_mode >> 6
    except OSError:
        return False
    return owners_rights & mode == mode


def resolve(path: Any, *, strict: object = False) -> str:
    """The host follows links, and never says where they lead."""
    if strict is True:
        status(path)
    return absolute(path)


def names_in(path: Any = ".") -> list[str]:
    names: list[str] = perform(path, "List", may_be_library=True)
    return names


def make_folder(path: Any, mode: int = 0o777) -> None:
    perform(path, {"MakeFolder": {"parents": False, "may_exist": False}})


def change_folder(path: Any) -> None:
    global working_folder
    if not stat.S_ISDIR(status(path).st_mode):
        raise failure(errno.ENOTDIR, path)
    working_folder = absolute(path)


class Entry:
    """What `os.scandir` gives. It asks the host once, unless it is a link."""

    def __init__(self, folder: str, name: str) -> None:
        self.name = name
        self.path = os.path.join(folder, name)
        self.own_status: os.stat_result | None = None

    def __fspath__(self) -> str:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        self.own_status = self.own_status or link_status(self.path)
        return status(self.path) if follow_symlinks and stat.S_ISLNK(self.own_status.st_mode) else self.own_status

    def mode(self, follow_symlinks: bool) -> int:
        try:
            return self.stat(follow_symlinks=follow_symlinks).st_mode
        except OSError:
            return 0  # A link that is broken, or that leads out of the folder.

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISDIR(self.mode(follow_symlinks))

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISREG(self.mode(follow_symlinks))

    def is_symlink(self) -> bool:
        return stat.S_ISLNK(self.mode(follow_symlinks=False))

    def is_junction(self) -> bool:
        return False


@final
class Scan(Iterator[Entry]):
    """Stands for `os.scandir`."""

    def __init__(self, path: Any = ".") -> None:
        folder = os.fsdecode(path)
        self.entries = iter([Entry(folder, name) for name in names_in(folder)])

    def __next__(self) -> Entry:
        return next(self.entries)

    def __enter__(self) -> "Scan":
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def close(self) -> None:
        pass
