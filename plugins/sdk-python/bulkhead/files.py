"""Files in the folders that the admin granted. Bulkhead keeps a copy of whatever is replaced, for `bulkhead undo`."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from ._host import Record, invoke, milliseconds, variant
from .errors import InvalidArgument

# Absolute, from ~/, or relative to a granted folder.
Place = str | os.PathLike[str]


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Literal["file", "folder", "link", "other"]
    size: int
    modified: datetime
    executable: bool


@dataclass
class File:
    """A file as it was last read or saved. It can be kept in the store for a later call."""

    slot: str
    path: str
    sha256: str
    stamp: str | None

    def save(self, data: str | bytes) -> None:
        """Raises Conflict if someone else has saved it meanwhile."""
        unchanged = variant("files.Condition", "unchanged", self._version())
        saved = invoke("files.write_if", self.slot, self.path, _bytes(data), unchanged, None)
        self.sha256, self.stamp = saved["sha256"], saved["stamp"]

    def save_as(self, folder: "Dir", path: Place, data: str | bytes, *, overwrite: bool = False) -> "File":
        """Makes a file that is as private as this one."""
        target, like = folder.resolve(path), Record(slot=self.slot, path=self.path)
        return File(
            folder.slot, target, **invoke("files.write_if", folder.slot, target, _bytes(data), _if(overwrite), like)
        )

    def has_changed(self) -> bool:
        now = invoke("files.version_of", self.slot, self.path, self._version())
        return now is None or bool(now["sha256"] != self.sha256)

    def remove(self) -> None:
        """Raises Conflict if it has changed."""
        invoke("files.remove_if", self.slot, self.path, self._version())

    def _version(self) -> Record:
        return Record(sha256=self.sha256, stamp=self.stamp)


@dataclass(frozen=True)
class Dir:
    """A slot in the manifest's `dirs`."""

    slot: str

    def roots(self) -> list[str]:
        return list(invoke("files.roots", self.slot))

    def resolve(self, path: Place) -> str:
        """The absolute, link-free spelling of a path, which need not exist yet."""
        return str(self._on("resolve", path))

    def stat(self, path: Place) -> Entry | None:
        found = self._on("stat", path)
        return None if found is None else _entry(**found)

    def entries(self, path: Place = ".") -> list[Entry]:
        return [_entry(**found) for found in self._on("list_folder", path)]

    def read_bytes(self, path: Place, offset: int = 0, length: int | None = None) -> bytes:
        return bytes(self._on("read", path, offset, length))

    def read_text(self, path: Place, encoding: str = "utf-8-sig") -> str:
        try:
            return self.read_bytes(path).decode(encoding)
        except UnicodeDecodeError:
            raise InvalidArgument(f"{path} is not text in {encoding.removesuffix('-sig').upper()}") from None

    def open(self, path: Place) -> tuple[bytes, File]:
        """Reads a file that is to be saved again."""
        resolved = self.resolve(path)
        data, version = self._on("read_whole", resolved)
        return data, File(self.slot, resolved, **version)

    def write(self, path: Place, data: str | bytes, *, overwrite: bool = False, private: bool = False) -> None:
        """Writes atomically, making missing folders. Raises Conflict if the file exists, unless `overwrite`.

        To change a file that someone else may be working on, use `open`.
        """
        if private:
            self._on("write_private", path, _bytes(data), _if(overwrite))
        else:
            self._on("write" if overwrite else "create", path, _bytes(data))

    def append(self, path: Place, data: str | bytes) -> None:
        self._on("append", path, _bytes(data))

    def truncate(self, path: Place, length: int) -> None:
        self._on("truncate", path, length)

    def remove(self, path: Place) -> None:
        """Removes a file, a link or an empty folder."""
        self._on("remove", path)

    def make_private(self, path: Place) -> None:
        self._on("make_private", path)

    def set_executable(self, path: Place, executable: bool = True) -> None:
        self._on("set_executable", path, executable)

    def lock(self, path: Place, wait: float = 0) -> None:
        """Locks a file or folder against other calls and servers, until this call ends. `wait` is in seconds."""
        self._on("lock", path, milliseconds(wait))

    def _on(self, function: str, path: Place, *more: object) -> Any:
        return invoke(f"files.{function}", self.slot, os.fspath(path), *more)


def _entry(modified_nanoseconds: int, **fields: Any) -> Entry:
    return Entry(modified=datetime.fromtimestamp(modified_nanoseconds / 1e9, UTC), **fields)


def _if(overwrite: bool) -> object:
    return variant("files.Condition", "any" if overwrite else "absent")


def _bytes(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else bytes(data)
