"""The way to Bulkhead: the contract's bindings in a component, and a pipe in a test.

A result is plain: a record is a dict, a variant is `(case, value)`, and cases are in snake case.
"""

from collections.abc import Sequence
from math import ceil
from types import SimpleNamespace
from typing import Any, Protocol

Record = SimpleNamespace


class Link(Protocol):
    def invoke(self, function: str, arguments: Sequence[object]) -> Any: ...

    def variant(self, kind: str, case: str, value: object) -> object: ...

    def member(self, kind: str, case: str) -> object: ...


# Set for the length of a call.
link: Link | None = None


def invoke(function: str, *arguments: object) -> Any:
    """`function` is like `files.list_folder`."""
    return _current().invoke(function, arguments)


def variant(kind: str, case: str, value: object = None) -> object:
    """`kind` is like `files.Condition`."""
    return _current().variant(kind, case, value)


def member(kind: str, case: str) -> object:
    return _current().member(kind, case)


def milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else max(0, ceil(seconds * 1000))


def _current() -> Link:
    if link is None:
        raise RuntimeError("Bulkhead can be used only during a call: in a tool, and in a test through FakeHost")
    return link
