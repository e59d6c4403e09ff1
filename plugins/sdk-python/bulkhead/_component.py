"""Joins a plugin to the bindings that componentize-py generates."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache
from typing import Any

from componentize_py_types import Err

from . import _host
from ._dispatch import Dispatcher
from .errors import BY_CODE, Error, Forbidden

_TABLES = {"files": "dirs", "http": "endpoints", "sql": "databases"}
_NAMES = ("call", "store", "types", "files", "http", "sql", "programs", "jobs", "copies")
_MODULES = {
    name: importlib.import_module(f"wit_world.imports.{name}")
    for name in _NAMES
    if importlib.util.find_spec(f"wit_world.imports.{name}")
} | {"handler": importlib.import_module("wit_world.exports.handler")}


class Handler:
    def __init__(self, dispatcher: Dispatcher) -> None:
        if "asyncio" in sys.modules:
            from ._loop import make_default

            make_default()
        self.call_tool = self._export(dispatcher.call_tool)
        self.read_resource = self._export(dispatcher.read_resource)
        self.get_prompt = self._export(dispatcher.get_prompt)
        self.check = self._export(dispatcher.check)

    def _export(self, function: Callable[..., object]) -> Callable[..., object]:
        def export(*arguments: str) -> object:
            _host.link = self
            try:
                return function(*arguments)
            except Error as error:
                kind = self.member("types.ErrorKind", error.code)
                raise Err(_host.Record(kind=kind, message=str(error).encode(errors="replace").decode())) from None

        return export

    def invoke(self, function: str, arguments: Sequence[object]) -> Any:
        try:
            return _plain(_find(function)(*arguments))
        except Err as failure:
            raise BY_CODE[failure.value.kind.name.lower()](failure.value.message) from None

    def variant(self, kind: str, case: str, value: object) -> object:
        made = _find(f"{kind}_{case.title().replace('_', '')}")
        return made(value) if made.__dataclass_fields__ else made()

    def member(self, kind: str, case: str) -> object:
        return _find(kind)[case.upper()]


def _find(name: str) -> Any:
    interface, _, item = name.partition(".")
    if interface not in _MODULES:
        raise Forbidden(f"the plugin's manifest declares no `{_TABLES.get(interface, 'programs')}`")
    return getattr(_MODULES[interface], item)


def _plain(value: Any) -> object:
    if value is None or isinstance(value, (str, bytes, int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, Enum):
        return value.name.lower()
    if case := _case_of(type(value).__name__):
        return case, _plain(getattr(value, "value", None))
    return {name: _plain(field) for name, field in vars(value).items()}


@cache
def _case_of(class_name: str) -> str:
    """The class of a variant's case is named like `Exit_TimedOut`."""
    return "".join(f"_{one.lower()}" if one.isupper() else one for one in class_name.partition("_")[2])[1:]
