"""A read-only disk in memory. A component has no other, and Python imports from this one as from any."""

import _io
import builtins
import errno
import importlib
import io
import os
import posix
import posixpath
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any, Self

PROJECT = "/plugin"
_DATA = PROJECT + "/data/"
_ADVICE = "A plugin reads its own files from its folder data, and the user's through bulkhead.Dir"

_files: dict[str, bytes] = {}
_folders: dict[str, set[str]] = {}
_read: set[str] = set()
# The plugin must find these again in a call, and fail there if it reads one that was left out.
_listed: set[str] = set()
_left_out: set[str] = set()


def add(path: str, contents: bytes) -> None:
    """Most files are never read, so they are kept compressed."""
    _files[path] = zlib.compress(contents, 1 if path.startswith(PROJECT) else 9)
    add_name(path)


def add_name(path: str) -> None:
    folder, name = posixpath.split(path)
    if name:
        if folder not in _folders:
            add_name(folder)
        _folders.setdefault(folder, set()).add(name)


def add_project(files: list[tuple[str, bytes | None]]) -> None:
    for path, contents in files:
        add(f"{PROJECT}/{path}", contents or b"")
        if contents is None:
            _left_out.add(f"{PROJECT}/{path}")
    sys.path.insert(1, PROJECT)
    importlib.invalidate_caches()


def used_of_project() -> list[str]:
    """What was read, the data, and the other modules of each package that was imported."""
    packages = {posixpath.dirname(path) for path in _read if path.endswith(".py")} - {PROJECT}
    used = (
        path
        for path in _files
        if path in _read or path.startswith(_DATA) or (path.endswith(".py") and posixpath.dirname(path) in packages)
    )
    return _in_project(used)


def listed_of_project() -> list[str]:
    return _in_project(_listed)


def _in_project(paths: Iterable[str]) -> list[str]:
    return [path.removeprefix(PROJECT + "/") for path in paths if path.startswith(PROJECT + "/")]


def replace_real() -> None:
    replacements: list[tuple[list[object], str, object]] = [
        ([builtins, io], "open", _open),
        ([io, _io], "open_code", lambda path: _open(path, "rb")),
        ([os, posix], "stat", _stat),
        ([os, posix], "lstat", _stat),
        # Only importing uses this one.
        ([posix], "listdir", _names),
        ([os], "listdir", _list),
        ([os], "scandir", _Scan),
        ([os], "getcwd", lambda: PROJECT),
        ([sys.modules[name] for name in ("tokenize", "tarfile", "bz2") if name in sys.modules], "_builtin_open", _open),
        ([sys.modules[name] for name in ("tarfile",) if name in sys.modules], "bltn_open", _open),
    ]
    for modules, name, replacement in replacements:
        for module in modules:
            setattr(module, name, replacement)


def _absolute(path: Any) -> str:
    return posixpath.normpath(posixpath.join(PROJECT, os.fsdecode(path)))


def _missing(path: object) -> OSError:
    return FileNotFoundError(errno.ENOENT, f"No such file. {_ADVICE}", str(path))


def _open(
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **_: object,
) -> IO[Any]:
    if set(mode) & set("wax+"):
        raise OSError(errno.EROFS, "A plugin writes files through bulkhead.Dir", str(file))
    path = _absolute(file)
    if path not in _files or path in _left_out:
        raise _missing(file)
    _read.add(path)
    contents = _Opened(zlib.decompress(_files[path]))
    contents.name = path
    return contents if "b" in mode else io.TextIOWrapper(contents, encoding or "utf-8", errors, newline)


class _Opened(io.BytesIO):
    name: str


def _stat(path: Any, **_: object) -> os.stat_result:
    absolute = _absolute(path)
    if absolute in _files:
        _listed.add(absolute)
        return _status(stat.S_IFREG | 0o444, len(zlib.decompress(_files[absolute])))
    if absolute in _folders:
        return _status(stat.S_IFDIR | 0o555, 0)
    raise _missing(path)


def _status(mode: int, size: int) -> os.stat_result:
    return os.stat_result((mode, 0, 0, 1, 0, 0, size, 0, 0, 0))


def _list(path: Any = ".") -> list[str]:
    names = _names(path)
    _listed.update(_absolute(posixpath.join(os.fsdecode(path), name)) for name in names)
    return names


def _names(path: Any) -> list[str]:
    if _absolute(path) not in _folders:
        raise _missing(path)
    return sorted(_folders[_absolute(path)])


class _Entry:
    def __init__(self, folder: str, name: str) -> None:
        self.name, self.path = name, posixpath.join(folder, name)

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return _absolute(self.path) in _folders

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return not self.is_dir()

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return _stat(self.path)


class _Scan:
    def __init__(self, path: Any = ".") -> None:
        self._entries = iter([_Entry(os.fsdecode(path), name) for name in _list(path)])

    def __iter__(self) -> Iterator[_Entry]:
        return self._entries

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    close = __exit__
